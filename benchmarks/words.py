"""Compare the thesaurus with gensim's word2vec, and run the pseudo-word test.

word2vec reads the same lower-cased lemmas, from a text file whose creation is not timed.
"""

import argparse
import json
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.measure import (
    DATA_DIRECTORY,
    VERBSPARK,
    ProcessResult,
    list_english_corpus,
    print_table,
    run_process,
)
from verbspark.corpus.reading import read_sentences
from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings
from verbspark.text_io.streams import read_file_chunks
from verbspark.words.pairs import compute_spearman, read_pairs, score_pairs
from verbspark.words.sources import SimilaritySource

RATING_PATHS = {
    "SimVerb dev": DATA_DIRECTORY / "lexical/simverb/SimVerb-500-dev.txt",
    "SimLex-999": DATA_DIRECTORY / "lexical/simlex/SimLex-999.txt",
}
WORD2VEC_SCRIPT = """
import json, os, sys
from gensim.models import Word2Vec
options = json.loads(sys.argv[3])
Word2Vec(corpus_file=sys.argv[1], workers=os.cpu_count(), **options).wv.save(sys.argv[2])
"""
BASELINE_OPTIONS = {
    "word2vec, defaults": {},
    "word2vec, skip-gram, window 2": {"sg": 1, "window": 2},
}


def write_text(
    files: list[Path], path: Path, *, lemmas: bool = False, limit: int | None = None
) -> int:
    """Write the sentences of `files` to `path`, one per line, and return the token count."""
    reports = {str(file): ReadReport() for file in files}
    with path.open("w", encoding="utf-8") as text:
        for file, report in reports.items():
            for batch in read_sentences(
                read_file_chunks(file), file, CorpusSettings(limit=limit), report
            ):
                words = (batch.lemmas if lemmas else batch.forms).cast(pa.string())
                words = pc.utf8_lower(words) if lemmas else words
                lines = pc.binary_join(pa.LargeListArray.from_arrays(batch.offsets, words), " ")
                text.writelines(f"{line}\n" for line in lines.to_pylist())
    return sum(report.tokens for report in reports.values())


def compare_models(
    files: list[Path], directory: Path, baseline_names: list[str]
) -> Iterator[list[Any]]:
    from gensim.models import KeyedVectors

    pair_lists, run = [read_pairs(path) for path in RATING_PATHS.values()], directory / "run"
    build_command = (*VERBSPARK, "words", "build", "--master", "none")
    run_process([*build_command, files[0], "--limit", 500, "--out", directory / "warm-up"])
    reference, source = run_process([*build_command, *files, "--out", run]), SimilaritySource(run)

    def build_row(name: str, result: ProcessResult, scores: list[np.ndarray]) -> list[Any]:
        correlations = [
            f"{compute_spearman(pairs, similarities):.3f} ({np.isfinite(similarities).mean():.0%})"
            for pairs, similarities in zip(pair_lists, scores, strict=True)
        ]
        return [
            name,
            *correlations,
            result.seconds,
            result.seconds / reference.seconds,
            result.peak_mib,
        ]

    yield build_row("verbspark", reference, [score_pairs(source, pairs) for pairs in pair_lists])
    write_text(files, text := directory / "lemmas.txt", lemmas=True)
    for name in baseline_names:
        vectors_path = str(directory / "vectors")
        result = run_process(
            [
                sys.executable,
                "-c",
                WORD2VEC_SCRIPT,
                text,
                vectors_path,
                json.dumps(BASELINE_OPTIONS[name]),
            ]
        )
        vectors = KeyedVectors.load(vectors_path)
        scores = [
            np.array(
                [
                    vectors.similarity(a, b) if a in vectors and b in vectors else math.nan
                    for a, b, *_ in pairs
                ]
            )
            for pairs in pair_lists
        ]
        yield build_row(name, result, scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-gram", action="store_true", help="add a slower, tuned word2vec")
    parser.add_argument("--files", type=int, help="use only the first N files")
    args = parser.parse_args()
    with TemporaryDirectory() as temporary_directory:
        directory, files = Path(temporary_directory), list_english_corpus()[: args.files]
        print_table(
            f"Word similarity: ρ (coverage), and building on {os.cpu_count()} cores",
            ["model", *RATING_PATHS, "seconds", "time / verbspark", "peak MiB"],
            compare_models(files, directory, list(BASELINE_OPTIONS)[: 1 + args.skip_gram]),
        )
        result = run_process([*VERBSPARK, "words", "pseudowords", directory / "run"])
        header, *rows = (line.split("\t") for line in result.output.splitlines())
        print_table("Pseudo-words", header, rows)


if __name__ == "__main__":
    main()
