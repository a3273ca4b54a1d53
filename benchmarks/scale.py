"""Steps 1 and 2 on synthetic corpora of growing size: `python -m benchmarks.scale [PRESET...]`."""

import re
import sys
from collections.abc import Iterator
from typing import Any

from benchmarks import corpora
from benchmarks.measure import VERBSPARK, print_table, run_process
from benchmarks.senses import LOCAL_MASTER, run_senses

SWEEP_COUNT = 20
# (row count, maximum `count` of a row)
SIZES = [(1_000_000, 1), (10_000_000, 1), (100_000_000, 1), (10_000_000, 10**9)]


def measure_rows(preset: str) -> Iterator[list[Any]]:
    run_senses(corpora.extract_english(), preset, "none", sweep_count=1)  # fills Numba's cache
    for row_count, max_count in SIZES:
        corpus = corpora.extract_synthetic(row_count, max_count=max_count)
        senses, manifest = run_senses(corpus, preset, LOCAL_MASTER, SWEEP_COUNT)
        classes = run_process([*VERBSPARK, "classes", corpora.TIMED_RUN])
        shuffle_bytes = (r["bytes_to_ranges"] + r["bytes_to_shards"] for r in manifest["trace"])
        yield [
            *(preset, row_count, manifest["instances"], manifest["features"], manifest["shards"]),
            *(senses.seconds, senses.seconds / row_count * 1e6, manifest["kernel_seconds"]),
            *(classes.seconds, senses.peak_mib, senses.driver_mib, senses.worker_mib),
            *re.findall(r"about ([\d,]+) MiB on the driver and ([\d,]+) MiB", senses.log)[0],
            classes.peak_mib,
            max(shuffle_bytes) / 2**20,
        ]


def main(presets: list[str]) -> None:
    header = [
        *("model", "rows", "instances", "features", "shards"),
        *("senses, s", "µs per row", "kernel, core-s", "classes, s"),
        *("senses, peak MiB", "driver", "largest worker", "driver, estimated", "task, estimated"),
        *("classes", "max shuffle MiB per round"),
    ]
    title = f"Synthetic corpora, {SWEEP_COUNT} sweeps"
    print_table(title, header, (row for preset in presets for row in measure_rows(preset)))


if __name__ == "__main__":
    main(sys.argv[1:] or ["paper", "default"])
