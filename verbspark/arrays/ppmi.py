"""Positive pointwise mutual information of a sparse matrix of counts."""

import numpy as np
from scipy import sparse

from verbspark.arrays.jit import jit_in_place


def compute_ppmi(
    counts: sparse.sparray, *, smoothing: float = 1.0, shift: float = 1.0
) -> sparse.csr_array:
    """Return max(0, log(P(row, column) / (P(row) · P(column) · shift))) of `counts`, as float32.

    Column totals are raised to the power `smoothing`, which below 1 discounts rare columns.
    """
    matrix = sparse.csr_array(counts, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    cells = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data
    values = np.zeros(matrix.nnz, np.float32)
    _compute_ppmi_values(*cells, matrix.sum(axis=0), float(smoothing), float(shift), values)
    result = sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
    result.eliminate_zeros()
    return result


@jit_in_place
def _compute_ppmi_values(
    offsets: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    smoothing: float,
    shift: float,
    values: np.ndarray,
) -> None:
    """Fill `values`, which is zero. `weights` has the column totals, and is overwritten."""
    # Compiled because NumPy's own log rounds differently from one CPU to another.
    total_weight = 0.0
    for column in range(len(weights)):
        weights[column] **= smoothing
        total_weight += weights[column]
    scale = total_weight / shift
    for row in range(len(offsets) - 1):
        row_total = 0.0
        for cell in range(offsets[row], offsets[row + 1]):
            row_total += counts[cell]
        for cell in range(offsets[row], offsets[row + 1]):
            ratio = counts[cell] * scale / (row_total * weights[columns[cell]])
            if ratio > 1:
                values[cell] = np.log(ratio)
