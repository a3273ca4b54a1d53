"""Shared by all benchmarks: the English corpus, timers, peak memory and Markdown tables."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import psutil

DATA_DIRECTORY = Path(
    os.environ.get("VERBSPARK_DATA", Path(__file__).parents[2] / "shared" / "data")
)
VERBSPARK = (sys.executable, "-m", "verbspark")
_WORKER_MODULES = {"pyspark.daemon", "verbspark.runtime.spark.daemon"}


class ProcessResult(NamedTuple):
    seconds: float
    peak_mib: float  # of the process and its descendants, summed
    output: str
    worker_mib: float  # of its largest Spark Python worker
    driver_mib: float  # of the process alone
    log: str  # its standard error


def list_english_corpus() -> list[Path]:
    files = sorted(path for path in DATA_DIRECTORY.glob("corpus/en-*/**/*") if path.is_file())
    if not files:
        raise SystemExit(f"no English corpus in {DATA_DIRECTORY}/corpus/en-*; set VERBSPARK_DATA")
    return files


def measure_seconds(
    function: Callable[[], Any],
    repeat_count: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """Return the minimum time of `repeat_count` calls, to exclude compilation and cold caches."""
    durations = []
    for _ in range(repeat_count):
        start_time = clock()
        function()
        durations.append(clock() - start_time)
    return min(durations)


def run_process(
    command: Sequence[Any], env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> ProcessResult:
    """Run `command` in `cwd`, with the additional variables `env`. Exit if it fails."""
    peak_kib = {"total": 0, "worker": 0, "driver": 0}
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            env={**os.environ, **(env or {})},
        )
        while process.poll() is None:
            _update_peak_memory(process.pid, peak_kib)
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(0.25, 0.01 + (time.perf_counter() - start_time) / 10))
        seconds = time.perf_counter() - start_time
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise SystemExit(f"{process.args!r} failed:\n{stderr.read()[-3000:]}")
        total_mib, worker_mib, driver_mib = (kib / 1024 for kib in peak_kib.values())
        return ProcessResult(
            seconds, total_mib, stdout.read(), worker_mib, driver_mib, stderr.read()
        )


def _update_peak_memory(pid: int, peak_kib: dict[str, int]) -> None:
    """Update `peak_kib` from the resident sizes of `pid` and its descendants. Linux only."""
    processes, total_kib = [], 0
    with suppress(psutil.Error):
        processes = [root := psutil.Process(pid), *root.children(recursive=True)]
    for process in processes:
        with suppress(psutil.Error, OSError):  # the process has exited, or is a zombie
            status = Path(f"/proc/{process.pid}/status").read_text()
            sizes = {name: int(kib) for name, kib in re.findall(r"Vm(HWM|RSS):\s*(\d+)", status)}
            total_kib += sizes.get("RSS", 0)
            peak_kib["total"] = max(peak_kib["total"], total_kib, sizes.get("HWM", 0))
            if process.pid == pid or _WORKER_MODULES.intersection(process.cmdline()):
                role = "driver" if process.pid == pid else "worker"
                peak_kib[role] = max(peak_kib[role], sizes.get("HWM", 0))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table. Each row is flushed, so a generator of `rows` shows progress."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_format_cell, row))} |", flush=True)


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
