"""One round: row ranges of the count matrix merge the shards' deltas, then the shards sample.

Each partition function takes the records sent to a partition and yields `(destination, record)`.
All state is passed on in the records, so tasks are stateless and can be retried on any executor.
"""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from verbspark.runtime.engine import Broadcast, Dataset
from verbspark.senses.sampler.assignments import (
    Assignments,
    count_assignments,
    create_random_assignments,
    draw_assignments,
)
from verbspark.senses.sampler.conditional import ChainState
from verbspark.senses.sampler.matrix import allocate_aligned_zeros, pad_to_lanes
from verbspark.senses.sampler.messages import (
    CountDelta,
    KernelTiming,
    MergedRows,
    RangeState,
    RangeSummary,
    ShardState,
)
from verbspark.senses.sampler.packed import PackedRows
from verbspark.senses.sampler.priors import Priors, summarize_counts
from verbspark.senses.sampler.schedule import RoundSpec
from verbspark.senses.sampler.settings import SamplerSettings
from verbspark.senses.sampler.shard import Shard
from verbspark.senses.sampler.sweeps import ShardSampler

RoutedRecords = Iterator[tuple[int, Any]]


class MatrixLayout(NamedTuple):
    """The partitioning of the count matrix into row ranges."""

    bounds: np.ndarray  # (ranges + 1,): range r has the rows bounds[r] to bounds[r + 1] - 1
    dtype: type  # wide enough for any cell
    shard_count: int

    @property
    def range_count(self) -> int:
        return len(self.bounds) - 1


class _MergedRange(NamedTuple):
    counts: PackedRows
    rows_by_shard: dict[int, np.ndarray]
    shard_states: list[ShardState]
    received_bytes: int


@dataclass(frozen=True)
class Round:
    layout: MatrixLayout
    priors: Priors
    settings: SamplerSettings
    spec: RoundSpec
    send_report: Callable[[RangeSummary | KernelTiming], None]

    def run(self, shards: Dataset, deltas: Dataset) -> Dataset:
        """Merge the previous round's `deltas`, sample `shards`, and return the new deltas."""
        merged_rows = deltas.map_partitions(self.merge_range).shuffle(self.layout.shard_count)
        new_deltas = shards.union_partitions(merged_rows).map_partitions(self.sample_shard)
        return new_deltas.shuffle(self.layout.range_count)

    def initialize_shard(
        self, initial_model: Broadcast | None, shard_index: int, records: Iterator[Any]
    ) -> RoutedRecords:
        """Yield a shard's counts as deltas from zero.

        The topics come from a `ShardState` in `records`. If there is none, they are drawn from
        `initial_model`, a pair (counts, totals), or else uniformly.
        """
        records_by_type = {type(record): record for record in records}
        shard, topic_count = records_by_type[Shard], self.priors.topic_count
        if ShardState in records_by_type:
            assignments = self._unpack_assignments(records_by_type[ShardState])
        else:
            rng = np.random.default_rng([self.settings.seed, shard_index])
            assignments = create_random_assignments(shard, topic_count, self.layout.dtype, rng)
            if initial_model is not None:
                counts, totals = initial_model.value
                initial_chain = self._build_chain(shard, [], counts.dtype)
                initial_chain.counts[:, :topic_count] = counts[shard.rows].toarray()
                initial_chain.totals[:, :topic_count] = totals
                draw_assignments(shard, assignments, initial_chain, rng)
        chain = self._build_chain(shard, [], self.layout.dtype)
        count_assignments(shard, assignments, chain)
        yield from self._route_deltas(shard_index, shard, assignments, chain.counts)

    def sample_shard(self, shard_index: int, records: Iterator[Any]) -> RoutedRecords:
        """Sweep the shard in `records` against a local copy of the counts, and yield the deltas."""
        merged_rows = []
        for record in records:
            if isinstance(record, Shard):
                shard = record
            elif isinstance(record, ShardState):
                assignments = self._unpack_assignments(record)
            elif isinstance(record, MergedRows):
                merged_rows.append(record)
            else:
                yield record.range_index, record
        chain = self._build_chain(shard, merged_rows, self.layout.dtype)
        rng = np.random.default_rng([self.settings.seed, shard_index, 1 + self.spec.start_sweep])
        sampler, start_time = ShardSampler(shard, assignments, chain, rng), time.thread_time()
        sampler.run_sweeps(
            self.spec.get_shard_sweeps(shard_index), self.settings.max_visit_interval
        )
        seconds = time.thread_time() - start_time
        self.send_report(KernelTiming(self.spec.start_sweep, shard_index, seconds))
        for rows in merged_rows:
            rows.counts.add_to(chain.counts, _find_local_rows(shard, rows), -1)
        yield from self._route_deltas(shard_index, shard, assignments, chain.counts)

    def merge_range(self, range_index: int, records: Iterator[Any]) -> RoutedRecords:
        """Sum the deltas in `records`, and yield to each shard the rows that it uses."""
        counts, rows_by_shard, states, received_bytes = self._sum_deltas(range_index, records)
        summary = self._summarize_range(range_index, self._unpack_counts(counts), received_bytes)
        first_row = self.layout.bounds[range_index]
        outgoing = itertools.chain(
            ((state.shard_index, state) for state in states),
            (
                (shard_index, MergedRows(first_row, counts.take(rows), summary.totals))
                for shard_index, rows in rows_by_shard.items()
            ),
            [(range_index % self.layout.shard_count, RangeState(range_index, counts))],
        )
        sent_bytes = 0
        for shard_index, record in outgoing:
            sent_bytes += _count_array_bytes(record)
            yield shard_index, record
        self.send_report(summary._replace(sent_bytes=sent_bytes))

    def collect_range(self, range_index: int, records: Iterator[Any]) -> Iterator[sparse.csr_array]:
        """Sum the deltas in `records`, and yield the range's counts (rows, topics)."""
        merged = self._sum_deltas(range_index, records)
        counts = self._unpack_counts(merged.counts)
        self.send_report(self._summarize_range(range_index, counts, merged.received_bytes))
        yield counts

    def _sum_deltas(self, range_index: int, records: Iterator[Any]) -> _MergedRange:
        first_row, end_row = self.layout.bounds[range_index : range_index + 2].tolist()
        dense = allocate_aligned_zeros(
            end_row - first_row, self.priors.topic_count, self.layout.dtype
        )
        rows_by_shard, states, received_bytes = {}, [], 0
        for record in records:
            if isinstance(record, CountDelta):
                rows_by_shard[record.shard_index] = record.rows - first_row
                record.counts.add_to(dense, rows_by_shard[record.shard_index])
            elif isinstance(record, RangeState):
                record.counts.add_to(dense, np.arange(len(dense)))
            else:
                states.append(record)
            received_bytes += _count_array_bytes(record)
        return _MergedRange(PackedRows.from_dense(dense), rows_by_shard, states, received_bytes)

    def _summarize_range(
        self, range_index: int, counts: sparse.csr_array, received_bytes: int
    ) -> RangeSummary:
        first_row = int(self.layout.bounds[range_index])
        totals, row_terms = summarize_counts(counts, first_row, self.priors)
        verb_counts = counts[max(self.priors.feature_count - first_row, 0) :]
        instance_count = int(verb_counts.data.sum(dtype=np.int64))
        return RangeSummary(
            self.spec.start_sweep, range_index, totals, row_terms, instance_count, received_bytes
        )

    def _build_chain(self, shard: Shard, merged_rows: list[MergedRows], dtype: Any) -> ChainState:
        alpha, beta, _ = self.priors
        counts = allocate_aligned_zeros(len(shard.rows), len(alpha), dtype)
        totals = np.zeros((len(beta), pad_to_lanes(len(alpha))))
        for rows in merged_rows:
            rows.counts.add_to(counts, _find_local_rows(shard, rows))
            totals[:, : len(alpha)] += rows.totals
        channels = self.priors.find_channels(shard.rows)
        return ChainState(counts, totals, channels, alpha, beta, self.priors.beta_sums)

    def _unpack_counts(self, counts: PackedRows) -> sparse.csr_array:
        return counts.to_sparse(self.priors.topic_count, self.layout.dtype)

    def _unpack_assignments(self, state: ShardState) -> Assignments:
        topic_counts = allocate_aligned_zeros(
            state.topic_counts.row_count, self.priors.topic_count, self.layout.dtype
        )
        state.topic_counts.add_to(topic_counts, np.arange(len(topic_counts)))
        return Assignments(state.topics.astype(np.uint16), topic_counts)

    def _route_deltas(
        self, shard_index: int, shard: Shard, assignments: Assignments, deltas: np.ndarray
    ) -> RoutedRecords:
        local_bounds = np.searchsorted(shard.rows, self.layout.bounds)
        for range_index, (start, end) in enumerate(itertools.pairwise(local_bounds)):
            packed_deltas = PackedRows.from_dense(deltas[start:end])
            yield range_index, CountDelta(shard_index, shard.rows[start:end], packed_deltas)
        topics = assignments.topics.astype(np.min_scalar_type(self.priors.topic_count - 1))
        state = ShardState(shard_index, topics, PackedRows.from_dense(assignments.topic_counts))
        yield shard_index % self.layout.range_count, state


def _find_local_rows(shard: Shard, rows: MergedRows) -> np.ndarray:
    return np.searchsorted(shard.rows, rows.first_row) + np.arange(rows.counts.row_count)


def _count_array_bytes(record: Any) -> int:
    return sum(getattr(field, "nbytes", 0) for field in record)
