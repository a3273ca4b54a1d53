"""The records exchanged between shards, row ranges of the count matrix, and the driver."""

from typing import NamedTuple

import numpy as np

from verbspark.senses.sampler.packed import PackedRows


class ShardState(NamedTuple):
    """A shard's `Assignments` between rounds."""

    shard_index: int
    topics: np.ndarray
    topic_counts: PackedRows


class RangeState(NamedTuple):
    """A range of the count matrix between rounds."""

    range_index: int
    counts: PackedRows


class CountDelta(NamedTuple):
    """From a shard to a range: the rows that the shard uses, and the changes to their counts."""

    shard_index: int
    rows: np.ndarray
    counts: PackedRows


class MergedRows(NamedTuple):
    """From a range to a shard: the rows that the shard uses, and the range's partial totals."""

    first_row: int  # of the range
    counts: PackedRows
    totals: np.ndarray  # (channels, topics)


class RangeSummary(NamedTuple):
    """From a range to the driver. See `summarize_counts` for `totals` and `likelihood_terms`."""

    completed_sweeps: int
    range_index: int
    totals: np.ndarray
    likelihood_terms: float
    instance_count: int
    received_bytes: int
    sent_bytes: int = 0


class KernelTiming(NamedTuple):
    """From a shard to the driver: the CPU time of one round's sweeps."""

    start_sweep: int
    shard_index: int
    seconds: float
