"""The kernels common to both mixtures: score a row against every cluster, and draw a cluster."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from verbspark.arrays.jit import jit_compile

ARGMAX = -1.0  # as `uniform`, makes `draw_cluster` return the most probable cluster
# A cluster whose log weight is this far below the maximum has a probability under 1e-10.
_MAX_LOG_WEIGHT_GAP = 23.0
_ROWS_PER_BLOCK = 4096


class CsrRows(NamedTuple):
    """A CSR matrix for Numba. Unsigned `columns` avoid the check for negative indices."""

    offsets: np.ndarray  # int64
    columns: np.ndarray  # uint32
    values: np.ndarray

    @classmethod
    def from_sparse(cls, matrix: sparse.sparray, dtype: type = np.float64) -> "CsrRows":
        matrix = sparse.csr_array(matrix)
        return cls(
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.uint32),
            matrix.data.astype(dtype),
        )


def update_labels(
    labels: np.ndarray, compute_log_weights: Callable[[slice], np.ndarray], margins: np.ndarray
) -> np.ndarray:
    """Move each row to its most probable cluster if its log weight gains over `margins` (rows,).

    Rows whose `labels` (rows,) are -1 always move. `compute_log_weights` returns (rows, clusters).
    """
    new_labels = labels.copy()
    for start in range(0, len(labels), _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        log_weights, old_labels = compute_log_weights(block), labels[block]
        gains = log_weights.max(axis=1) - log_weights[np.arange(len(old_labels)), old_labels]
        is_moved = (old_labels < 0) | (gains > margins[block])
        new_labels[block] = np.where(is_moved, log_weights.argmax(axis=1), old_labels)
    return new_labels


@jit_compile
def multiply_row(rows: CsrRows, row: int, table: np.ndarray, out: np.ndarray) -> None:
    """Compute `out = rows[row] @ table` in float32, where `table` is (features, clusters)."""
    cell, end = rows.offsets[row], rows.offsets[row + 1]
    for k in range(len(out)):
        out[k] = 0
    # Unrolled by 4, to reduce the loads and stores of `out`.
    while cell + 4 <= end:
        row0, row1 = table[rows.columns[cell]], table[rows.columns[cell + 1]]
        row2, row3 = table[rows.columns[cell + 2]], table[rows.columns[cell + 3]]
        value0, value1 = rows.values[cell], rows.values[cell + 1]
        value2, value3 = rows.values[cell + 2], rows.values[cell + 3]
        for k in range(len(out)):
            out[k] += (value0 * row0[k] + value1 * row1[k]) + (value2 * row2[k] + value3 * row3[k])
        cell += 4
    for tail_cell in range(cell, end):
        row0, value0 = table[rows.columns[tail_cell]], rows.values[tail_cell]
        for k in range(len(out)):
            out[k] += value0 * row0[k]


@jit_compile
def draw_cluster(log_weights: np.ndarray, uniform: float) -> int:
    """Draw an index in proportion to exp(`log_weights`), which is overwritten.

    `uniform` is a random number in [0, 1), or `ARGMAX`.
    """
    max_index, max_log_weight = 0, log_weights[0]
    for k in range(len(log_weights)):
        if log_weights[k] > max_log_weight:
            max_index, max_log_weight = k, log_weights[k]
    if uniform < 0:
        return max_index
    total = 0.0
    for k in range(len(log_weights)):
        if log_weights[k] > max_log_weight - _MAX_LOG_WEIGHT_GAP:
            total += np.exp(np.float32(log_weights[k] - max_log_weight))
        log_weights[k] = total
    index = int(np.searchsorted(log_weights, uniform * total, side="right"))
    return min(index, len(log_weights) - 1)
