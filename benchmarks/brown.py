"""Compare Brown clustering with Percy Liang's wcluster, on the same text and cores.

Give the path of the wcluster binary as --wcluster or in $WCLUSTER. wcluster dominates the run
time. It gets its own output directory, since it deletes the files there.
"""

import argparse
import os
import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.metrics import mutual_info_score

from benchmarks.measure import VERBSPARK, list_english_corpus, print_table, run_process
from benchmarks.words import write_text
from verbspark.words.paths import read_paths

# Cluster count -> sentence count. wcluster's time is quadratic in the cluster count, so 1,000
# clusters would take hours on the larger text.
SENTENCE_COUNTS = {100: 100_000, 1000: 800}
FILE_COUNT = 4


def compute_mutual_information(text_path: Path, clusters_directory: Path) -> float:
    """Return the class-bigram mutual information in bits, as scikit-learn computes it."""
    paths = read_paths(clusters_directory).to_pydict()
    codes = dict(zip(paths["word"], np.unique(paths["bits"], return_inverse=True)[1], strict=True))
    labels = np.array([codes.get(word.decode(), -1) for word in text_path.read_bytes().split()])
    return mutual_info_score(labels[:-1], labels[1:]) / np.log(2)


def compare_programs(
    directory: Path, cluster_count: int, sentence_count: int, wcluster: str | None
) -> Iterator[list[Any]]:
    text_path, output = directory / "text.txt", directory / "verbspark"
    files = list_english_corpus()[:FILE_COUNT]
    token_count = write_text(files, text_path, limit=sentence_count // FILE_COUNT)
    brown = (*VERBSPARK, "words", "brown", text_path, "--out", output)
    run_process([*brown, "--overwrite", "--clusters", 2, "--master", "none"])  # fills Numba's cache
    command = [*brown, "--clusters", cluster_count]
    programs = {
        "verbspark": (command, output),
        "verbspark --master none": ([*command, "--master", "none"], output),
    }
    if wcluster:
        output = directory / "wcluster"
        options = ("--c", cluster_count, "--threads", os.cpu_count(), "--output_dir", output)
        programs["wcluster"] = [wcluster, "--text", text_path, *options], output
    reference = None
    for name, (command, output) in programs.items():
        shutil.rmtree(output, ignore_errors=True)
        result, bits = run_process(command), compute_mutual_information(text_path, output)
        reference = reference or (result.seconds, bits)
        costs = result.seconds, result.seconds / reference[0], result.peak_mib
        yield [
            cluster_count,
            token_count,
            name,
            *costs,
            f"{bits:.4f}",
            f"{bits / reference[1]:.4f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wcluster", default=os.environ.get("WCLUSTER"), metavar="BINARY")
    wcluster = parser.parse_args().wcluster
    header = ["clusters", "tokens", "program", "seconds", "time / verbspark", "peak MiB", "bits"]
    with TemporaryDirectory() as directory:
        cases = (
            compare_programs(Path(directory), *case, wcluster) for case in SENTENCE_COUNTS.items()
        )
        print_table("Brown clusters", [*header, "bits / verbspark"], chain.from_iterable(cases))
    if not wcluster:
        print("\nwcluster was skipped: set WCLUSTER to the path of its binary.")


if __name__ == "__main__":
    main()
