"""Time the `verbspark senses` process, with Spark's start-up, against baselines on two cores.

`python -m benchmarks.senses PART...` selects from: shared, large, executors, mllib. Add `paper` or
`default` to select one model.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import corpora
from benchmarks.baselines import CORE_COUNT
from benchmarks.measure import VERBSPARK, ProcessResult, print_table, run_process
from benchmarks.tokens import Tokens, build_shared_settings
from verbspark.run.directory import Run
from verbspark.runtime.store import StageManifest

SWEEP_COUNT = 200
PRESETS = ("paper", "default")
LOCAL_MASTER = f"local[{CORE_COUNT}]"


def run_senses(
    corpus: Path,
    preset: str,
    master: str,
    sweep_count: int = SWEEP_COUNT,
    core_count: int = CORE_COUNT,
) -> tuple[ProcessResult, StageManifest]:
    """Run `verbspark senses` on a copy of the extracted run `corpus`, pinned to `core_count`."""
    run = corpora.create_timed_run(corpus)
    options = ["--preset", preset, "--master", master, "--sweeps", sweep_count]
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:core_count]))
    result = run_process(["taskset", "--cpu-list", cores, *VERBSPARK, "senses", run, *options])
    return result, Run(run).require_stage("senses")


def run_baseline(name: str, corpus: Path, preset: str) -> ProcessResult:
    if name == "threads":
        return run_senses(corpus, preset, "none")[0]
    settings, documents = build_shared_settings(preset), corpora.WORK_DIRECTORY / "documents.txt"
    Tokens.from_run(corpus, settings).write_documents(documents)
    options = [documents, settings.topics, settings.alpha, settings.beta, SWEEP_COUNT]
    return run_process([sys.executable, "-m", "benchmarks.baselines", name, *options])


def compare_baselines(
    corpus: Path, baseline_names: list[str], presets: tuple[str, ...]
) -> Iterator[list[Any]]:
    for preset in presets:
        reference, manifest = run_senses(corpus, preset, LOCAL_MASTER)
        overhead = f"{1 - manifest['kernel_seconds'] / CORE_COUNT / reference.seconds:.0%}"
        peaks = f"{reference.peak_mib:,.0f}, driver {reference.driver_mib:,.0f}"
        peaks += f", worker {reference.worker_mib:,.0f}"
        yield [preset, "verbspark", reference.seconds, 1.0, peaks, overhead]
        for name in baseline_names:
            if name == "mallet" and not shutil.which(name):
                yield [preset, "mallet: not on the PATH", "", "", "", ""]
                continue
            result = run_baseline(name, corpus, preset)
            title = "verbspark --master none" if name == "threads" else name
            ratio = result.seconds / reference.seconds
            yield [preset, title, result.seconds, ratio, result.peak_mib, ""]


def compare_executor_counts(corpus: Path, presets: tuple[str, ...]) -> Iterator[list[Any]]:
    for preset in presets:
        single, dual = (
            run_senses(corpus, preset, f"local-cluster[{n},1,4096]", core_count=n)[0]
            for n in (1, 2)
        )
        speedup = single.seconds / dual.seconds
        yield [preset, single.seconds, dual.seconds, speedup, single.peak_mib, dual.peak_mib]


def main(parts: list[str]) -> None:
    presets = tuple(name for name in PRESETS if name in parts) or PRESETS
    english = corpora.extract_english()
    for preset in presets:  # fills Numba's cache
        run_senses(english, preset, "none", sweep_count=1)
    header = ["model", "program", "seconds", "time / verbspark", "peak MiB", "outside the kernel"]
    if "shared" in parts:
        rows = compare_baselines(english, ["threads", "tomotopy", "mallet"], presets)
        print_table("senses, the English corpus", header, rows)
    if "large" in parts:
        rows = compare_baselines(corpora.extract_enlarged(), ["tomotopy"], presets)
        print_table("senses, 13M instances", header, rows)
    if "executors" in parts:
        titles = ["model", "one executor, seconds", "two", "ratio", "one, peak MiB", "two"]
        rows = compare_executor_counts(corpora.extract_enlarged(), presets)
        print_table("senses, 13M instances, by executors", titles, rows)
    if "mllib" in parts:
        rows = compare_baselines(english, ["mllib"], presets)
        print_table("senses, the English corpus, against MLlib", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["shared", "large", "executors", "mllib"])
