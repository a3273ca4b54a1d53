"""Kill a job at random times, or limit its file sizes, and check that its tables are unchanged.

    python -m scripts.faults [--driver N] [--executor N] [--worker N] [--threads N] [--disk N]

The job is `run`, `run --overwrite`, `run --from` or `assign`, on a synthetic corpus. It gets up to
three kills, in successive stages. Whenever a fault terminates it, the same command is run again.
The tables and the ledgers of ids are then compared with those of the same job without Spark and
without a fault.
"""

import argparse
import hashlib
import os
import random
import resource
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import count, cycle, groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import pyarrow.compute as pc
import pyarrow.parquet as pq

from verbspark.demo import generate_planted_corpus
from verbspark.run.ledgers import read_ledger
from verbspark.runtime.store import METADATA_DIRECTORY, Store

CLUSTER_MASTER = "local-cluster[2,1,1024]"  # its executors are separate processes
LOCAL_MASTER = "local[2,4]"  # a task has 4 attempts, as on a cluster
# Fault type -> (master, default trial count).
FAULTS = {
    "driver": (LOCAL_MASTER, 7),
    "worker": (LOCAL_MASTER, 5),
    "executor": (CLUSTER_MASTER, 3),
    "threads": ("none", 15),  # kills the driver, when it is the only process
    "disk": ("none", 4),
}
# Successive jobs, and the stages of their kills. "sampling" is the part of `senses` after its first
# checkpoint, which a uniform delay rarely hits. `classes` has no tasks, so needs a driver's kill.
SCENARIOS = (
    ("overwrite", ("extract", "senses", "classes")),
    ("from", ("extract", "sampling", "classes")),
    ("assign", ("assign",)),
    ("overwrite", ("extract", "sampling", "examples")),
    ("from", ("senses", "examples")),
    ("run", ("extract", "sampling", "examples")),
    ("run", ("senses", "classes")),
)
RUN_OPTIONS = ("--sweeps", "8", "--shards", "2")
_POLL_SECONDS = 0.02
_TIMEOUT_SECONDS = 1200


class Outcome(NamedTuple):
    fault: str
    job: str
    fault_time: str
    recovery: str
    is_identical: bool


class Job:
    """A job of a `kind` in `SCENARIOS`. It replaces, continues or assigns with `old_run`."""

    def __init__(
        self,
        corpus: Path,
        directory: Path,
        master: str,
        kind: str = "run",
        old_run: Path | None = None,
    ) -> None:
        directory.mkdir()
        self.log_path, self.output_directory = directory / "log", directory / "out"
        if old_run and kind == "overwrite":
            shutil.copytree(old_run, self.output_directory)
        self.store = Store(self.output_directory)
        self.master, self.start_time_ns = master, 0
        self.orphans: list[psutil.Process] = []  # the descendants of killed drivers
        arguments = {
            "run": ["run", corpus, *RUN_OPTIONS],
            "overwrite": ["run", corpus, "--overwrite"],
            "from": ["run", corpus, "--from", old_run],
            "assign": ["assign", old_run, corpus],
        }[kind]
        self.command = [sys.executable, "-m", "verbspark", *arguments, "--checkpoint-seconds", "0"]
        self.command += ["--out", self.output_directory, "--master", master]
        self.env = os.environ | {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # for short jobs
            "SPARK_LOCAL_DIRS": str(directory / "spark"),
        }

    def start_process(self, max_file_bytes: int = 0) -> psutil.Popen:
        """Start the job. `max_file_bytes` limits the size of its files, unless it is 0."""
        set_limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (max_file_bytes,) * 2)
        self.start_time_ns = time.time_ns()
        with self.log_path.open("a") as log:
            return psutil.Popen(
                self.command,
                env=self.env,
                stdout=log,
                stderr=log,
                preexec_fn=set_limit if max_file_bytes else None,
            )

    def run_to_completion(self, driver: psutil.Popen | None = None) -> "Job":
        """Wait for `driver`, or else for a new process."""
        if (driver or self.start_process()).wait(_TIMEOUT_SECONDS):
            raise SystemExit(f"a job failed:\n{self.log_path.read_text()[-4000:]}")
        for process in self.orphans:  # only now, so that they could interfere with the retries
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return self

    def hash_tables(self) -> dict[Path, str]:
        """Return a digest of each table that is independent of its partitioning into files."""
        root = self.output_directory
        files = (path for path in root.rglob("*.parquet") if METADATA_DIRECTORY not in path.parts)
        partitioned_tables = (root, root / "instances", root / "training_labels")
        digests = {}
        for path in {file.parent if file.parent in partitioned_tables else file for file in files}:
            table = pq.read_table(path)
            if path in partitioned_tables:
                # Label files have no key columns, but are row-aligned with the instance files.
                keys = (
                    table if "source" in table.column_names else pq.read_table(root / "instances")
                )
                sort_keys = [(name, "ascending") for name in ("source", "position", "token")]
                table = table.take(pc.sort_indices(keys, sort_keys))
            text = repr(table.to_pydict()).encode()
            digests[path.relative_to(root)] = hashlib.sha256(text).hexdigest()
        for name in ("senses", "classes"):
            if ledger := read_ledger(self.store, name):
                text = repr((ledger.metadata, ledger.table.to_pydict())).encode()
                digests[Path("ledgers", name)] = hashlib.sha256(text).hexdigest()
        return digests

    def is_running(self, stage: str) -> bool:
        """Return whether the latest process has started `stage`, and not finished it."""
        pattern = "senses/scratch/*/checkpoint.json" if stage == "sampling" else f"{stage}/begun"
        with suppress(FileNotFoundError):
            paths = (self.output_directory / METADATA_DIRECTORY / "work").glob(pattern)
            return any(path.stat().st_mtime_ns >= self.start_time_ns for path in paths)
        return False


def run_trials(
    directory: Path, trial_counts: dict[str, int], seed: int, sentence_count: int
) -> Iterator[Outcome]:
    """Inject `trial_counts[fault]` faults of each type into jobs under `directory`."""
    rng, corpus, job_numbers = random.Random(seed), directory / "corpus", count()
    corpus.mkdir()
    for index in range(3):
        if index == 2:
            old_run = Job(corpus, directory / "old", "none").run_to_completion().output_directory
        text = generate_planted_corpus(sentence_count // 3, index)
        (corpus / f"{index}.conllu").write_text(text, "utf-8")

    def create_job(master: str, kind: str) -> Job:
        return Job(corpus, directory / str(next(job_numbers)), master, kind, old_run)

    @cache
    def get_reference_job(kind: str) -> Job:
        return create_job("none", kind).run_to_completion()

    kills = (
        (index, kind, stage)
        for index, (kind, stages) in enumerate(cycle(SCENARIOS))
        for stage in stages
    )
    for fault, trial_count in trial_counts.items():
        for (_, kind), group in groupby(islice(kills, trial_count), lambda kill: kill[:2]):
            reference, stages = get_reference_job(kind), [stage for *_, stage in group]
            for attempt in range(8):  # a job may finish before its last fault
                job = create_job(FAULTS[fault][0], kind)
                if fault == "disk":
                    results = _limit_file_size(job, reference, rng)
                else:
                    seconds = {name: _get_stage_seconds(reference.store, name) for name in stages}
                    delays = [(name, rng.random() * s / 2**attempt) for name, s in seconds.items()]
                    results = _kill_processes(job, fault, delays, rng)
                is_identical = job.hash_tables() == reference.hash_tables() != {}
                yield from (Outcome(fault, kind, *result, is_identical) for result in results)
                if not (stages := stages[len(results) :]):
                    break
            else:
                raise SystemExit(f"could not inject a {fault} fault during {stages[0]}")


def _get_stage_seconds(store: Store, stage: str) -> float:
    if stage == "sampling":
        return _get_stage_seconds(store, "senses") / 10
    return store.require_stage(stage)["seconds"]


def _kill_processes(
    job: Job, fault: str, delays: list[tuple[str, float]], rng: random.Random
) -> list[tuple[str, str]]:
    """Finish `job`, with a kill after each of `delays`. Return the time and recovery of each."""
    driver, results = job.start_process(), []
    for stage, delay in delays:
        if not (fault_time := _kill_process(job, driver, fault, stage, delay, rng)):
            break
        recovery = "continued"
        if fault in ("threads", "driver"):
            driver.wait(_TIMEOUT_SECONDS)
            sweeps = job.store.list_unfinished_stages().get("senses")
            recovery = f"resumed from sweep {sweeps}" if sweeps else "restarted"
            driver = job.start_process()
        results.append((fault_time, recovery))
    job.run_to_completion(driver)
    return results


def _kill_process(
    job: Job, driver: psutil.Popen, fault: str, stage: str, delay: float, rng: random.Random
) -> str | None:
    """Kill a process `delay` seconds into `stage`, or later. Return None if `driver` exits."""

    def wait_until(condition: Callable[[], object], poll_seconds: float) -> None:
        while driver.poll() is None and not condition():
            time.sleep(poll_seconds)

    wait_until(lambda: job.is_running(stage), _POLL_SECONDS)
    if job.master != "none" and stage != "classes":  # or most kills would hit the JVM's startup
        wait_until(lambda: _find_targets(driver, "worker"), 20 * _POLL_SECONDS)
    time.sleep(delay)
    while driver.poll() is None:
        with suppress(psutil.NoSuchProcess):
            targets, descendants = _find_targets(driver, fault), driver.children(recursive=True)
            stages = [*filter(job.is_running, job.store.list_unfinished_stages())]
            if targets and stages:
                rng.choice(targets).kill()
                job.orphans += descendants
                return f"in {' and '.join(stages)}, {delay:.2f} s after {stage} started"
        time.sleep(_POLL_SECONDS)
    return None


def _find_targets(driver: psutil.Popen, fault: str) -> list[psutil.Process]:
    """Return the processes that `fault` may kill: only `driver` or its descendants."""
    if fault in ("threads", "driver"):
        return [driver]
    targets = []
    with suppress(psutil.Error):
        for process in driver.children(recursive=True):
            arguments, parent = process.cmdline(), process.parent()
            if fault == "executor":
                targets += [process] * any(arg.endswith("ExecutorBackend") for arg in arguments)
            elif parent and arguments == parent.cmdline() and arguments[1:2] == ["-m"]:
                # Requires -m, since the subshells of spark-submit also name the daemon's module.
                targets += [process] * arguments[2].endswith("spark.daemon")
    return targets


def _limit_file_size(job: Job, reference: Job, rng: random.Random) -> list[tuple[str, str]]:
    """Truncate a write with RLIMIT_FSIZE, as a full disk would. Return [] if `job` succeeds."""
    sizes = [path.stat().st_size for path in reference.output_directory.rglob("*.parquet")]
    max_file_bytes = rng.randrange(1, rng.choice(sizes))
    if job.start_process(max_file_bytes).wait(_TIMEOUT_SECONDS) == 0:
        return []
    running_stages = " and ".join(filter(job.is_running, job.store.list_unfinished_stages()))
    job.run_to_completion()
    return [(f"files limited to {max_file_bytes:,} bytes, in {running_stages}", "restarted")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for fault, (_, default) in FAULTS.items():
        parser.add_argument(f"--{fault}", type=int, default=default, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sentences", type=int, default=900)
    args = parser.parse_args()
    trial_counts, matches = {fault: getattr(args, fault) for fault in FAULTS}, []
    print("| fault | job | time | recovery | tables |\n| --- | --- | --- | --- | --- |", flush=True)
    with TemporaryDirectory() as directory:
        for outcome in run_trials(Path(directory), trial_counts, args.seed, args.sentences):
            cells = [*outcome[:-1], "identical" if outcome.is_identical else "DIFFER"]
            print("|", " | ".join(cells), "|", flush=True)
            matches.append(outcome.is_identical)
    print(f"\n{sum(matches)} of {len(matches)} results are identical to the fault-free one")
    return 0 if all(matches) else 1


if __name__ == "__main__":
    sys.exit(main())
