"""Measure how many senses change class under --from, and what that costs in class scores.

    python -m benchmarks.class_stability [--directory DIR]

The English corpus is doubled in ten nightly runs, which each add one file. The last run is scored
against a cold run of the same files. The cold run is then continued with 0.4% more text.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measure import DATA_DIRECTORY, list_english_corpus, print_table
from verbspark.evaluation.evaluate import evaluate_run
from verbspark.run.directory import Run
from verbspark.run.predecessor import PreviousRun
from verbspark.run.settings import Settings
from verbspark.runtime.engine import Engine
from verbspark.stages.classes import run_classes_stage
from verbspark.stages.extract import run_extract_stage
from verbspark.stages.senses import run_senses_stage

_SMALL_ADDITION = ("gentle.conllu.gz", "partut.conllu.gz")
_GOLD_NAMES = ("ewt-dev", "semcor-dev")
_SCORE_NAMES = ("class_f1", "cross_verb_f1")


def train_run(files: Sequence[Path], directory: Path, old_run: Run | None = None) -> Run:
    run, engine, settings = Run(directory), Engine(1), Settings.from_sources()
    previous = PreviousRun(old_run, run) if old_run else None
    run_extract_stage(engine, list(map(str, files)), run, settings, previous=previous)
    run_senses_stage(engine, run, settings, previous=previous)
    run_classes_stage(run, settings)
    return run


def describe_run(name: str, run: Run, old_run: Run | None, *, is_scored: bool = False) -> list[Any]:
    instance_count, manifest = (
        run.require_stage("extract")["instances"],
        run.require_stage("classes"),
    )
    row: list[Any] = [name, instance_count, manifest["classes"], "", ""]
    if old_run:
        growth = instance_count / old_run.require_stage("extract")["instances"] - 1
        row[-2:] = [100 * growth, 100 * manifest["senses_changing_class"]]
    for gold_name in _GOLD_NAMES:
        path = DATA_DIRECTORY / "gold" / f"{gold_name}.conllu.gz"
        scores = evaluate_run(run, path, min_instances=20)["scores"] if is_scored else {}
        row += [scores.get(score_name, "") for score_name in _SCORE_NAMES]
    return row


def iterate_runs(directory: Path) -> Iterator[list[Any]]:
    all_files = [path for path in list_english_corpus() if path.name.endswith(".conllu.gz")]
    files = [path for path in all_files if path.name not in _SMALL_ADDITION]
    files.sort(key=lambda path: -path.stat().st_size)
    initial_files, added_files = files[::2], files[1::2]
    run = train_run(initial_files, directory / "0")
    yield describe_run("cold, half of the files", run, None)
    for night in range(1, len(added_files) + 1):
        old_run = run
        run = train_run(initial_files + added_files[:night], directory / str(night), old_run)
        yield describe_run(f"night {night}", run, old_run, is_scored=night == len(added_files))
    cold_run = train_run(files, directory / "cold")
    yield describe_run("cold", cold_run, None, is_scored=True)
    yield describe_run(
        "cold, continued", train_run(all_files, directory / "all", cold_run), cold_run
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--directory", type=Path, help="keep the runs here, and reuse them")
    args = parser.parse_args()
    header = ["run", "instances", "classes", "growth, %", "senses that changed class, %"]
    header += [f"{gold_name} {name}" for gold_name in _GOLD_NAMES for name in _SCORE_NAMES]
    with TemporaryDirectory() as directory:
        print_table("Class stability", header, iterate_runs(args.directory or Path(directory)))


if __name__ == "__main__":
    main()
