"""Counts of string pairs, as a sparse matrix with named rows and columns."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

_MIN_PENDING_CELLS = 8_000_000
OCCURRENCES_COLUMN = ""  # the column that holds the frequency of each row's word


class CountMatrix(NamedTuple):
    row_names: pa.Array
    column_names: pa.Array
    counts: sparse.csr_array

    @classmethod
    def from_pairs(
        cls, rows: pa.DictionaryArray, columns: pa.DictionaryArray, counts: np.ndarray
    ) -> Self:
        """Sum `counts` by (`rows`, `columns`) pair. All three have shape (pairs,)."""
        cells = rows.indices.to_numpy(), columns.indices.to_numpy()
        shape = len(rows.dictionary), len(columns.dictionary)
        # Two transpositions sort the cells in linear time.
        matrix = sparse.coo_array((counts, cells), shape)
        matrix.has_canonical_format = True
        summed = matrix.tocsc().tocsr()
        summed.sum_duplicates()
        return cls(rows.dictionary, columns.dictionary, summed)

    @property
    def occurrences(self) -> np.ndarray:
        """The values of `OCCURRENCES_COLUMN`, as (rows,)."""
        indicator = pc.equal(self.column_names, OCCURRENCES_COLUMN).cast(pa.int64())
        return self.counts @ indicator.to_numpy()

    def take_rows(self, indices: np.ndarray) -> "CountMatrix":
        """Return the rows at `indices`, without the columns that become empty."""
        counts = self.counts[indices]
        is_used = np.zeros(len(self.column_names), bool)
        is_used[counts.indices] = True
        columns = (np.cumsum(is_used, dtype=np.int32) - 1)[counts.indices]
        shape = len(indices), is_used.sum()
        counts = sparse.csr_array((counts.data, columns, counts.indptr), shape)
        return CountMatrix(self.row_names.take(indices), self.column_names.filter(is_used), counts)

    def sort_by_frequency(self) -> "CountMatrix":
        """Sort the rows by descending frequency, then by name, whatever the partitioning was."""
        table = pa.table({"count": self.occurrences, "name": self.row_names})
        order = pc.sort_indices(table, [("count", "descending"), ("name", "ascending")])
        return self.take_rows(order.to_numpy().astype(np.int64))


def sum_matrices(matrices: Iterable[CountMatrix]) -> CountMatrix:
    """Sum `matrices` by row and column name, in memory proportional to the result."""
    no_names = pa.array([], pa.large_string())
    pending = [CountMatrix(no_names, no_names, sparse.csr_array((0, 0), dtype=np.int64))]
    pending_cell_count = 0
    for matrix in matrices:
        pending.append(matrix)
        pending_cell_count += matrix.counts.nnz
        if pending_cell_count > max(2 * pending[0].counts.nnz, _MIN_PENDING_CELLS):
            pending, pending_cell_count = [_sum_batch(pending)], 0
    return _sum_batch(pending)


def _sum_batch(matrices: Sequence[CountMatrix]) -> CountMatrix:
    cells = [matrix.counts.tocoo(copy=False) for matrix in matrices]
    return CountMatrix.from_pairs(
        _unify_codes([matrix.row_names for matrix in matrices], [coo.row for coo in cells]),
        _unify_codes([matrix.column_names for matrix in matrices], [coo.col for coo in cells]),
        np.concatenate([coo.data for coo in cells]),
    )


def _unify_codes(dictionaries: list[pa.Array], codes: list[np.ndarray]) -> pa.DictionaryArray:
    """Concatenate `codes`, which index their respective `dictionaries`, over one dictionary."""
    all_names = pa.concat_arrays([names.cast(pa.large_string()) for names in dictionaries])
    encoded = all_names.dictionary_encode()
    boundaries = np.cumsum([len(names) for names in dictionaries[:-1]])
    mappings = np.split(encoded.indices.to_numpy(), boundaries)
    indices = np.concatenate([new.take(old) for new, old in zip(mappings, codes, strict=True)])
    return pa.DictionaryArray.from_arrays(indices, encoded.dictionary, safe=False)
