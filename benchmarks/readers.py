"""Time extraction on one core, against only decompressing or only parsing the same file.

python -m benchmarks.readers [--spark] [--memory]

The n-gram and Annotated Gigaword files are synthetic: the real corpus's words and trees in those
layouts, with random counts and years. Times are the minimum CPU time of several calls, except under
--spark, where they are wall time.
"""

import argparse
import gzip
import logging
import os
import random
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.sax.saxutils import escape

from benchmarks.measure import (
    VERBSPARK,
    list_english_corpus,
    measure_seconds,
    print_table,
    run_process,
)
from verbspark.corpus.reading import read_instances
from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings
from verbspark.text_io.streams import read_file_chunks

Word = list[str]  # the columns of CoNLL-U
FORM, LEMMA, TAG, HEAD, LABEL = 1, 2, 4, 6, 7
_LAYERS = ("basic", "collapsed", "collapsed-ccprocessed")
_FUNCTION_LABELS = ("punct", "aux", "auxpass", "mark", "cc", "det")


def read_parses(path: Path) -> Iterator[list[Word]]:
    for block in gzip.decompress(path.read_bytes()).decode().split("\n\n")[:-1]:
        yield [line.split("\t") for line in block.split("\n") if line[0] != "#"]


def generate_verbargs(path: Path) -> Iterator[str]:
    """Yield a line for each verb, with its dependents, their `pobj`s, and about 15 years."""
    rng = random.Random(0)
    for words in read_parses(path):
        for verb in (word for word in words if word[TAG].startswith("VB")):
            dependents = [
                w for w in words if w[HEAD] == verb[0] and w[LABEL] not in _FUNCTION_LABELS
            ]
            ids = {verb[0], *(word[0] for word in dependents)}
            fragment_words = [
                w for w in words if w[0] in ids or (w[HEAD] in ids and w[LABEL] == "pobj")
            ]
            new_ids = {word[0]: number for number, word in enumerate(fragment_words, 1)}
            fragment = " ".join(
                f"{w[FORM].lower()}/{w[TAG]}/{w[LABEL]}/{new_ids.get(w[HEAD], 0)}"
                for w in fragment_words
            )
            years = sorted(rng.sample(range(1800, 2009), min(200, int(7 * rng.paretovariate(1.8)))))
            counts = [int(rng.paretovariate(1.5)) for _ in years]
            fields = "\t".join(f"{year},{n}" for year, n in zip(years, counts, strict=True))
            yield f"{verb[FORM].lower()}\t{fragment}\t{sum(counts)}\t{fields}\n"


def format_gigaword_document(number: int, parses: list[list[Word]]) -> str:
    trees = [" ".join(f"(NP ({w[TAG]} {escape(w[FORM])}))" for w in words) for words in parses]
    lines = [f'<DOC id="SYN_ENG_{number:08d}" type="story">', "<TEXT>"]
    lines += [f"<P>\n( (S {tree}))\n</P>" for tree in trees]
    lines += ["</TEXT>", "<sentences>"]
    offset = 0
    for position, (words, tree) in enumerate(zip(parses, trees, strict=True), 1):
        lines += [f'  <sentence id="{position}">', "    <tokens>"]
        for word in words:
            fields = {
                "word": escape(word[FORM]),
                "lemma": escape(word[LEMMA]),
                "CharacterOffsetBegin": offset,
                "CharacterOffsetEnd": offset + len(word[FORM]),
                "POS": escape(word[TAG]),
                "NER": "PERSON" if word[TAG] == "NNP" else "O",
            }
            offset += len(word[FORM]) + 1
            lines.append(f'      <token id="{word[0]}">')
            lines += [f"        <{name}>{value}</{name}>" for name, value in fields.items()]
            lines.append("      </token>")
        lines += ["    </tokens>", f"    <parse>(ROOT (S {tree}))</parse>"]
        arcs = [
            f'      <dep type="{word[LABEL].lower()}">\n        <governor>{word[HEAD]}</governor>\n'
            f"        <dependent>{word[0]}</dependent>\n      </dep>"
            for word in words
            if word[LABEL] != "punct"
        ]
        for layer in _LAYERS:
            lines += [f"    <{layer}-dependencies>", *arcs, f"    </{layer}-dependencies>"]
        lines.append("  </sentence>")
    return "\n".join([*lines, "</sentences>", "</DOC>", ""])


def generate_gigaword(path: Path, document_count: int) -> list[bytes]:
    parses = read_parses(path)
    return [
        format_gigaword_document(n, list(islice(parses, 20))).encode()
        for n in range(document_count)
    ]


def extract_file(path: Path) -> ReadReport:
    report = ReadReport()
    for _ in read_instances(read_file_chunks(path), str(path), CorpusSettings(), report):
        pass
    assert report.instances and report.rejected < report.sentences / 1_000, report
    return report


def measure_cpu_seconds(function: Callable[[], Any], repeat_count: int = 4) -> float:
    """Return the minimum CPU time of `function`, including that of its child processes."""
    return measure_seconds(
        function, repeat_count, clock=lambda: time.process_time() + sum(os.times()[2:4])
    )


def time_gunzip(path: Path) -> float:
    command = [
        "gzip",
        "-dc",
        *[str(path)] * 4,
    ]  # repeated, since child CPU time has a 10 ms resolution
    return (
        measure_cpu_seconds(
            lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True), 3
        )
        / 4
    )


def time_lxml(documents: list[bytes]) -> float:
    from lxml import etree

    return measure_cpu_seconds(
        lambda: sum(len(etree.fromstring(document)) for document in documents)
    )


def compare_readers(files: list[Path], directory: Path) -> Iterator[list[Any]]:
    import conllu

    def build_rows(name: str, path: Path, baselines: dict[str, float]) -> Iterator[list[Any]]:
        token_count, seconds = (
            extract_file(path).tokens,
            measure_cpu_seconds(lambda: extract_file(path)),
        )
        for baseline, baseline_seconds in baselines.items():
            rate, ratio = token_count / seconds / 1e6, seconds / baseline_seconds
            yield [name, token_count, rate, seconds, baseline, baseline_seconds, ratio]

    def parse_conllu() -> None:
        with gzip.open(files[0], "rt", encoding="utf-8") as file:
            for _ in conllu.parse_incr(file):
                pass

    baselines = {
        "gzip -dc": time_gunzip(files[0]),
        "conllu, parse only": measure_cpu_seconds(parse_conllu, 1),
    }
    yield from build_rows("CoNLL-U, gzip", files[0], baselines)

    ngrams = directory / "verbargs.00-of-99.gz"
    lines = sorted(line for file in files[:3] for line in generate_verbargs(file))
    ngrams.write_bytes(gzip.compress("".join(lines).encode(), 6))
    yield from build_rows("verbargs, gzip", ngrams, {"gzip -dc": time_gunzip(ngrams)})

    documents, xml = generate_gigaword(files[0], 400), directory / "syn_eng.xml.gz"
    xml.write_bytes(gzip.compress(b"".join([b"<FILE>\n", *documents, b"</FILE>\n"]), 6))
    # Use a new process: lxml can take twice as long on this process's heap.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        baselines = {"lxml, parse only, from memory": pool.submit(time_lxml, documents).result()}
    yield from build_rows("Annotated Gigaword, gzip", xml, baselines)


def compare_spark(files: list[Path], directory: Path) -> Iterator[list[Any]]:
    from verbspark.run.directory import Run
    from verbspark.run.settings import Settings
    from verbspark.runtime.backends import open_engine
    from verbspark.stages.extract import run_extract_stage

    logging.getLogger("verbspark").setLevel(logging.ERROR)
    token_count = sum(extract_file(file).tokens for file in files)
    bare_seconds = measure_seconds(lambda: list(map(extract_file, files)), 1)
    yield ["bare reader", token_count / bare_seconds / 1e6, 1.0]
    runs = (Run(directory / f"run-{number}") for number in count())
    with open_engine("local[1]") as engine:
        seconds = measure_seconds(
            lambda: run_extract_stage(
                engine, list(map(str, files)), next(runs), Settings.from_sources()
            ),
            2,
        )
    yield ["extract on local[1], to Parquet", token_count / seconds / 1e6, bare_seconds / seconds]


def measure_memory(file: Path, directory: Path) -> Iterator[list[Any]]:
    """Extract one file of concatenated gzip members, which cannot be split across tasks."""
    from isal import igzip

    text, path = gzip.decompress(file.read_bytes()), directory / "large.conllu.gz"
    member = igzip.compress(text)
    for megabytes in (100, 1_000):
        copy_count = -(-megabytes * 10**6 // len(text))
        path.write_bytes(member * copy_count)
        command = [*VERBSPARK, "extract", path, "--out", directory / "large", "--master", "none"]
        yield [copy_count * len(text) // 10**6, run_process(command).peak_mib]
        shutil.rmtree(directory / "large")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", action="store_true", help="measure the rate through Spark")
    parser.add_argument("--memory", action="store_true", help="measure peak memory by file size")
    args = parser.parse_args()
    files = [file for file in list_english_corpus() if file.stat().st_size > 5_000_000]
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        if args.spark:
            header = ["path", "M tokens/s", "fraction of the bare rate"]
            print_table(
                "Through Spark, excluding start-up", header, compare_spark(files, directory)
            )
        if args.memory:
            header = ["MB of CoNLL-U", "peak MiB"]
            print_table(
                "Memory of extract, on one file", header, measure_memory(files[0], directory)
            )
        if not args.spark and not args.memory:
            header = ["input", "tokens", "M tokens/s", "s", "baseline", "baseline, s", "ratio"]
            print_table("From file to instances", header, compare_readers(files, directory))


if __name__ == "__main__":
    main()
