"""Similarities between the rows of a matrix. Distances are negated, so higher is always closer.

Each measure is a sum over the contexts that two words share, corrected by a total for each word.
Sparse rows are therefore compared through an inverted index, which skips absent contexts.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from verbspark.arrays.jit import jit_compile, jit_inline
from verbspark.words.settings import DISTANCES

_CELLS_PER_BLOCK = 4_000_000
_PRODUCT, _SUM, _MINIMUM, _IRAD, _KL = range(5)
_TERM_KINDS = {
    "cosine": _PRODUCT,
    "euclidean": _PRODUCT,
    "lin": _SUM,
    "l1": _MINIMUM,
    "irad": _IRAD,
    "kl": _KL,
}

CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr, indices, data


class Measure:
    """The measure `name` over the rows of `vectors` (words, contexts).

    `vectors` must be sparse and non-negative; cosine and euclidean also accept any dense array.
    irad is D(p‖m) + D(q‖m) for the mean m, and kl is D(p‖`skew`·q + (1 - `skew`)·p), both in nats
    and on rows scaled to sum to 1. lin is Lin (1998): the shared contexts' fraction of the two
    rows' sums.
    """

    def __init__(self, vectors: Any, name: str, skew: float = 0.99) -> None:
        self.name, self.skew, self.is_sparse = name, skew, sparse.issparse(vectors)
        self.vectors, self._term_kind = vectors.astype(float), _TERM_KINDS[name]
        if self.is_sparse:
            self.vectors.eliminate_zeros()
            self.vectors.sum_duplicates()
        if name in ("irad", "kl"):
            self.vectors = to_probabilities(self.vectors)
        summands = self.vectors**2 if self._term_kind == _PRODUCT else self.vectors
        self._totals = np.asarray(summands.sum(axis=1))

    def compare_pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the similarity of rows `first[i]` and `second[i]`, as (pairs,)."""
        if self.is_sparse:
            arrays = to_csr_arrays(self.vectors)
            sums = _sum_pair_terms(arrays, first, second, self._term_kind, self.skew)
        else:
            sums = (self.vectors[first] * self.vectors[second]).sum(axis=1)
        return self._finalize_sums(sums, self._totals[first], self._totals[second])

    def compare_all(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the similarity of each index in `rows` to each in `columns`: (rows, columns)."""
        blocks = [block for _, block in self._iterate_blocks(rows, columns)]
        return np.vstack([np.empty((0, len(columns))), *blocks])

    def find_nearest(
        self, rows: np.ndarray, candidates: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `k` nearest `candidates` to each of `rows` and their similarities: (rows, k).

        A row's similarity to itself counts as -inf.
        """
        k = min(k, len(candidates))
        neighbours, similarities = [np.empty((0, k), np.int64)], [np.empty((0, k))]
        for block_rows, block in self._iterate_blocks(rows, candidates):
            block[block_rows[:, None] == candidates] = -np.inf
            top_columns = _select_top_k_per_row(block, k)
            neighbours.append(candidates[top_columns])
            similarities.append(np.take_along_axis(block, top_columns, axis=1))
        return np.vstack(neighbours), np.vstack(similarities)

    def _iterate_blocks(
        self, rows: np.ndarray, columns: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield consecutive slices of `rows`, each with its similarities to `columns`."""
        transposed = self.vectors[columns].T
        inverted_index = to_csr_arrays(transposed.tocsr()) if self.is_sparse else None
        step = max(1, _CELLS_PER_BLOCK // max(len(columns), 1))
        for block_rows in (rows[start : start + step] for start in range(0, len(rows), step)):
            if inverted_index is None:
                sums = self.vectors[block_rows] @ transposed
            else:
                sums = np.zeros((len(block_rows), len(columns)))
                arrays = to_csr_arrays(self.vectors[block_rows])
                _add_block_terms(arrays, inverted_index, self._term_kind, self.skew, sums)
            row_totals = self._totals[block_rows, None]
            yield block_rows, self._finalize_sums(sums, row_totals, self._totals[columns])

    def _finalize_sums(
        self, sums: np.ndarray, first_totals: np.ndarray, second_totals: np.ndarray
    ) -> np.ndarray:
        tiny = np.finfo(float).tiny
        if self.name == "cosine":
            return sums / np.maximum(np.sqrt(first_totals) * np.sqrt(second_totals), tiny)
        if self.name == "lin":
            return sums / np.maximum(first_totals + second_totals, tiny)
        if self.name == "irad":
            distance = np.log(4) - sums
        elif self.name == "kl":
            distance = -np.log1p(-self.skew) - sums
        else:
            distance = first_totals + second_totals - 2 * sums
        distance = np.maximum(distance, 0)
        return 0 - (np.sqrt(distance) if self.name == "euclidean" else distance)


def to_distances(similarities: np.ndarray, measure: str) -> np.ndarray:
    """Convert `similarities` (words, words) under `measure` to symmetric distances.

    Negated distances are negated again, and other values are subtracted from the maximum.
    """
    distances = (0 if measure in DISTANCES else similarities.max()) - similarities
    return (distances + distances.T) / 2


def to_probabilities(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each non-empty row of `matrix` to sum to 1."""
    totals = np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return sparse.csr_array((matrix.data / totals, matrix.indices, matrix.indptr), matrix.shape)


def to_csr_arrays(matrix: sparse.csr_array) -> CsrArrays:
    """Return the arrays of `matrix` in the dtypes that the kernels are compiled for."""
    return (
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(float, copy=False),
    )


@jit_inline
def _compute_term(kind: int, p: float, q: float, skew: float) -> float:
    if kind == _PRODUCT:
        return p * q
    if kind == _SUM:
        return p + q
    if kind == _MINIMUM:
        return min(p, q)
    if kind == _IRAD:
        return p * np.log1p(q / p) + q * np.log1p(p / q)
    return p * np.log1p(skew * q / ((1 - skew) * p))


@jit_compile
def _add_block_terms(
    rows: CsrArrays, inverted_index: CsrArrays, kind: int, skew: float, sums: np.ndarray
) -> None:
    offsets, contexts, values = rows
    starts, columns, weights = inverted_index
    for row in range(len(sums)):
        row_sums = sums[row]
        for cell in range(offsets[row], offsets[row + 1]):
            value, context = values[cell], contexts[cell]
            for entry in range(np.uint64(starts[context]), np.uint64(starts[context + 1])):
                term = _compute_term(kind, value, weights[entry], skew)
                row_sums[np.uint32(columns[entry])] += term


@jit_compile
def _sum_pair_terms(
    rows: CsrArrays, first: np.ndarray, second: np.ndarray, kind: int, skew: float
) -> np.ndarray:
    offsets, contexts, values = rows
    sums = np.zeros(len(first))
    for pair in range(len(first)):
        i, j = offsets[first[pair]], offsets[second[pair]]
        while i < offsets[first[pair] + 1] and j < offsets[second[pair] + 1]:
            if contexts[i] == contexts[j]:
                sums[pair] += _compute_term(kind, values[i], values[j], skew)
            i, j = i + (contexts[i] <= contexts[j]), j + (contexts[j] <= contexts[i])
    return sums


@jit_compile
def _select_top_k_per_row(values: np.ndarray, k: int) -> np.ndarray:
    """Return the (rows, k) columns of the highest `values`, descending. Ties go to the first."""
    top_indices = np.zeros((len(values), k), np.int64)
    for row in range(len(values) if k else 0):
        row_values, row_indices = values[row], top_indices[row]
        for column in range(len(row_values)):
            if column < k or row_values[column] > row_values[row_indices[k - 1]]:
                rank = min(column, k - 1)
                while rank and row_values[column] > row_values[row_indices[rank - 1]]:
                    row_indices[rank] = row_indices[rank - 1]
                    rank -= 1
                row_indices[rank] = column
    return top_indices
