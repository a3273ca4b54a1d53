"""Reduce many Arrow tables to one, with equal results in one process and on a cluster.

`arrays.lookup` is imported lazily, since it imports Numba.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.ranking import argsort_integers
from verbspark.arrays.strings import decode_dictionary, encode_sorted, take_encoded
from verbspark.runtime.engine import Dataset, Engine

_MAX_PENDING_ROWS = 2_000_000
_MAX_ROWS_PER_TASK = 4_000_000
_MIN_ROWS_PER_TASK = 100_000  # a worker takes a second or two to start


class Reducer(Protocol):
    @property
    def keys(self) -> tuple[str, ...]:
        """Rows with equal values in these columns are reduced in the same task."""

    def combine_rows(self, table: pa.Table) -> pa.Table:
        """Reduce the partial results in `table`. May be applied repeatedly, to any rows."""

    def finalize_rows(self, table: pa.Table) -> pa.Table:
        """Filter and sort `table`, whose keys are fully combined. May be reapplied to a union."""


@dataclass(frozen=True)
class SumReducer:
    """Sums every other column by `keys`, and keeps the `limit` rows of highest `count`.

    Rows below `min_count` are dropped, and the result is sorted by key. Strings are
    dictionary-encoded until `finalize_rows`, so that each is hashed, copied and compared once.
    """

    keys: tuple[str, ...]
    min_count: int = 1
    limit: int | None = None

    def sum_rows(self, table: pa.Table) -> pa.Table:
        """Return the final result for the rows of `table` alone."""
        return self.finalize_rows(self.combine_rows(table))

    def combine_rows(self, table: pa.Table) -> pa.Table:
        from verbspark.arrays.lookup import factorize_hashes, hash_rows

        first_indices, group_indices = factorize_hashes(
            hash_rows(*(table[key] for key in self.keys))
        )
        columns = {key: take_encoded(table[key], first_indices) for key in self.keys}
        for name in table.drop_columns(self.keys).column_names:
            values = table[name].to_numpy()
            sums = np.zeros(len(first_indices), float if values.dtype.kind == "f" else np.int64)
            np.add.at(sums, group_indices, values.astype(sums.dtype, copy=False))
            columns[name] = sums
        return pa.table(columns)

    def finalize_rows(self, table: pa.Table) -> pa.Table:
        if self.min_count > 1:
            table = table.filter(pc.field("count") >= self.min_count)
        order = _argsort_rows(table.select(self.keys))
        if self.limit is not None and len(table) > self.limit:
            top_indices = argsort_integers(-table["count"].to_numpy()[order])[: self.limit]
            order = order[np.sort(top_indices)]
        table = table.take(order)
        return pa.table({name: decode_dictionary(table[name]) for name in table.column_names})


def _argsort_rows(table: pa.Table) -> np.ndarray:
    """Return the indices that sort `table` by its columns in turn. Null is last."""
    keys, key_count = np.zeros(len(table), np.int64), 1
    for column in table.columns:
        if not pa.types.is_integer(column.type) or column.null_count:
            ranks = encode_sorted(column, encode_nulls=True)[0]
        else:
            ranks = column.to_numpy()
        minimum, maximum = int(ranks.min(initial=0)), int(ranks.max(initial=0))
        if (key_count := key_count * (maximum - minimum + 1)) >= 2**63:
            decoded = pa.table(list(map(decode_dictionary, table.columns)), table.column_names)
            return pc.sort_indices(
                decoded, [(n, "ascending") for n in table.column_names]
            ).to_numpy()
        keys = keys * (maximum - minimum + 1) + (ranks.astype(np.int64, copy=False) - minimum)
    return argsort_integers(keys)


@dataclass(frozen=True)
class TopKReducer:
    """Keeps the first `k` rows for each key. `order` must be total for deterministic results."""

    keys: tuple[str, ...]
    order: tuple[tuple[str, str], ...]
    k: int

    def combine_rows(self, table: pa.Table) -> pa.Table:
        sort_keys = [*((key, "ascending") for key in self.keys), *self.order]
        sort_columns = pa.table({name: decode_dictionary(table[name]) for name, _ in sort_keys})
        order = pc.sort_indices(sort_columns, sort_keys)
        is_group_start = np.zeros(len(table), bool)
        for key in self.keys:
            column = decode_dictionary(table[key]).take(order)
            is_group_start[1:] |= pc.not_equal(column[1:], column[:-1]).to_numpy()
        rows = np.arange(len(table))
        rank = rows - np.maximum.accumulate(rows * is_group_start)
        top_rows = table.take(order.filter(rank < self.k))
        return pa.table({name: decode_dictionary(top_rows[name]) for name in top_rows.column_names})

    def finalize_rows(self, table: pa.Table) -> pa.Table:
        return self.combine_rows(table)


BatchMapper = Callable[[Any], Mapping[str, pa.Table]]


class Batches(Protocol):
    """A collection of batches (of instances, or of sentences), in this process or on a cluster."""

    def aggregate(
        self, map_batch: BatchMapper, reducers: Mapping[str, Reducer]
    ) -> dict[str, pa.Table]:
        """In one pass, map each batch to named tables with `map_batch`, and apply `reducers`.

        The result has one table for each name, unless there was no batch.
        """


@dataclass(frozen=True)
class LocalBatches:
    """Batches in this process."""

    batches: Iterable[Any]

    def aggregate(
        self, map_batch: BatchMapper, reducers: Mapping[str, Reducer]
    ) -> dict[str, pa.Table]:
        combined = combine_tables(map(map_batch, self.batches), reducers)
        return {name: reducers[name].finalize_rows(table) for name, table in combined.items()}


@dataclass(frozen=True)
class DatasetBatches:
    """Batches on an engine. Tables are reduced by key on executors, and only results collected."""

    engine: Engine
    dataset: Dataset
    row_count: int = 0  # if known; bounds the rows per reduce task

    def aggregate(
        self, map_batch: BatchMapper, reducers: Mapping[str, Reducer]
    ) -> dict[str, pa.Table]:
        slot_count = self.engine.parallelism
        tasks_per_slot = -(-self.row_count // (slot_count * _MAX_ROWS_PER_TASK))
        partition_count = slot_count * max(tasks_per_slot, 1)
        if self.row_count:
            partition_count = min(partition_count, -(-self.row_count // _MIN_ROWS_PER_TASK))
        partition_reducers = {
            name: _scale_limit(partition_count, reducer) for name, reducer in reducers.items()
        }
        reduced = (
            self.dataset.map_partitions(
                partial(_map_and_partition, map_batch, reducers, partition_count)
            )
            .shuffle(partition_count)
            .map_partitions(
                lambda _, parts: [LocalBatches(parts).aggregate(dict, partition_reducers)]
            )
        )
        parts = reduced.collect()
        return {
            name: reducer.finalize_rows(
                pa.concat_tables(part[name] for part in parts if name in part)
            )
            for name, reducer in reducers.items()
            if any(name in part for part in parts)
        }


def _scale_limit(partition_count: int, reducer: Reducer) -> Reducer:
    """Lower the limit of `reducer` to one hash partition's mean plus ten standard deviations."""
    if not isinstance(reducer, SumReducer) or reducer.limit is None:
        return reducer
    mean = reducer.limit / partition_count
    return replace(reducer, limit=min(reducer.limit, int(mean + 10 * mean**0.5) + 100))


def _map_and_partition(
    map_batch: BatchMapper,
    reducers: Mapping[str, Reducer],
    partition_count: int,
    _: int,
    batches: Iterator[Any],
) -> Iterator[tuple[int, dict[str, pa.Table]]]:
    from verbspark.arrays.lookup import hash_rows

    for name, table in combine_tables(map(map_batch, batches), reducers).items():
        keys = [table[key] for key in reducers[name].keys]
        hashes = hash_rows(*keys) >> np.uint64(40) if keys else np.zeros(len(table))
        partition_indices = hashes % partition_count
        order = np.argsort(partition_indices.astype(np.uint16), kind="stable")
        boundaries = np.searchsorted(partition_indices[order], np.arange(1, partition_count))
        for partition_index, rows in enumerate(np.split(order, boundaries)):
            columns = [  # a dictionary must not include the other partitions' strings
                take_encoded(column, rows)
                if pa.types.is_dictionary(column.type)
                else column.take(rows)
                for column in table.columns
            ]
            yield partition_index, {name: pa.table(columns, table.column_names)}


def combine_tables(
    parts: Iterable[Mapping[str, pa.Table]], reducers: Mapping[str, Reducer]
) -> dict[str, pa.Table]:
    """Combine the named tables in `parts` by `reducers`, in memory proportional to the result."""
    pending: dict[str, list[pa.Table]] = {}

    def combine_pending(name: str) -> pa.Table:
        tables = pending[name]
        return (
            tables[0] if len(tables) == 1 else reducers[name].combine_rows(pa.concat_tables(tables))
        )

    for part in parts:
        for name, table in part.items():
            tables = pending.setdefault(name, [])
            tables.append(reducers[name].combine_rows(table))
            if sum(map(len, tables[1:])) > max(len(tables[0]), _MAX_PENDING_ROWS):
                pending[name] = [combine_pending(name)]
    return {name: combine_pending(name) for name in pending}
