"""Estimate the memory that step 1 needs, and reject a job that cannot fit before it starts."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from verbspark.base.errors import VerbsparkError
from verbspark.runtime.engine import Engine
from verbspark.senses.sampler.matrix import pad_to_lanes
from verbspark.senses.sampler.shard import MAX_EXPANDED_COUNT

_INTERPRETER_BYTES = 300 * 2**20  # with NumPy, Arrow and Numba loaded
# Building a shard sorts and copies its instances, and the counts are held in several formats.
_BYTES_PER_INSTANCE, _BYTES_PER_FEATURE, _BYTES_PER_CELL = 75, 24, 60
# The passes over the instances. The driver keeps the senses' profiles, whose size has a limit, and
# a task combines the counts of a limited number of rows at once.
_DRIVER_BYTES, _DRIVER_BYTES_PER_ROW, _MAX_DRIVER_ROWS = 100 * 2**20, 26, 25_000_000
_TASK_BYTES_PER_ROW, _MAX_TASK_ROWS = 170, 1_500_000
_BYTES_PER_EMBEDDED_FILLER = 4500  # the SVD's dense matrices
_CGROUP_LIMIT_PATHS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

log = logging.getLogger(__name__)


class MemoryEstimate(NamedTuple):
    """Excludes the Python interpreter and Spark's JVM."""

    driver_bytes: int
    task_bytes: int


def estimate_memory(
    feature_counts: np.ndarray,
    verb_counts: np.ndarray,
    total_cost: int,
    topic_count: int,
    shard_count: int,
    embedded_count: int = 0,
) -> MemoryEstimate:
    """Estimate peak memory from `feature_counts` (features,) and `verb_counts` (verbs,).

    `total_cost` is the sum of `estimate_sampling_costs` over all instances, and `embedded_count`
    the number of fillers that have a vector.
    """
    counts, occurrence_count = np.concatenate([feature_counts, verb_counts]), verb_counts.sum()
    shard_fraction = total_cost / occurrence_count / shard_count
    used_rows = -np.expm1(-counts * shard_fraction).sum() if shard_count > 1 else len(counts)
    item_size = 4 if counts.max() < 2**31 else 8
    max_weighted_rows = min(total_cost / MAX_EXPANDED_COUNT, occurrence_count - total_cost)
    dense_rows = used_rows + max_weighted_rows / shard_count
    dense_bytes = dense_rows * pad_to_lanes(topic_count) * item_size
    instance_bytes = shard_fraction * (
        occurrence_count * _BYTES_PER_INSTANCE + feature_counts.sum() * _BYTES_PER_FEATURE
    )
    # The occurrences of a row concentrate in few topics.
    nonzero_count = np.minimum(np.sqrt(counts), topic_count).sum()
    driver_bytes = _DRIVER_BYTES + min(total_cost, _MAX_DRIVER_ROWS) * _DRIVER_BYTES_PER_ROW
    driver_bytes += nonzero_count * _BYTES_PER_CELL + embedded_count * _BYTES_PER_EMBEDDED_FILLER
    pass_bytes = min(total_cost, _MAX_TASK_ROWS) * _TASK_BYTES_PER_ROW
    return MemoryEstimate(int(driver_bytes), int(max(dense_bytes + instance_bytes, pass_bytes)))


def check_memory(engine: Engine, estimate: MemoryEstimate, shard_count: int) -> None:
    """Raise `VerbsparkError` if `estimate` exceeds the memory of `engine`'s driver or tasks."""
    driver_bytes, task_bytes = (_INTERPRETER_BYTES + size for size in estimate)
    driver_size, task_size = _format_mib(driver_bytes), _format_mib(task_bytes)
    log.info("senses: memory, about %s on the driver and %s for a task", driver_size, task_size)
    advice = "lower --topics or --max-features"
    if driver_bytes > (available_bytes := get_machine_memory()):
        raise VerbsparkError(
            f"the driver needs about {driver_size} and has {_format_mib(available_bytes)}: "
            f"{advice}, or raise its memory (in a container, spark.driver.memoryOverhead)"
        )
    if engine.is_single_host:
        task_count = min(shard_count, engine.parallelism)
        bytes_per_task = estimate.task_bytes if engine.is_in_process else task_bytes
        if (total_bytes := driver_bytes + task_count * bytes_per_task) > available_bytes:
            raise VerbsparkError(
                f"sampling {task_count} shards at once needs about {_format_mib(total_bytes)}, and "
                f"this machine has {_format_mib(available_bytes)}: raise --shards from "
                f"{shard_count}, or {advice}"
            )
    elif (limit := engine.get_task_memory_limit()) and task_bytes > limit[0]:
        raise VerbsparkError(
            f"a task needs about {task_size} and may use {_format_mib(limit[0])}: raise "
            f"{limit[1]}, raise --shards from {shard_count}, or {advice}"
        )


def get_machine_memory() -> int:
    """Return the physical memory in bytes, or the cgroup limit if that is lower."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMIT_PATHS:
        with suppress(OSError, ValueError):  # no cgroup, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)


def _format_mib(byte_count: float) -> str:
    return f"{byte_count / 2**20:,.0f} MiB"
