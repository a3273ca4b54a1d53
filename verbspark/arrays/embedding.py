"""Dense vectors from sparse counts, quantised so that later results are the same on every CPU."""

import numpy as np
from scipy import sparse

from verbspark.arrays.ppmi import compute_ppmi
from verbspark.base.threads import count_cores, map_on_threads

# At this resolution, float32 holds the dot product of two unit vectors exactly, in any sum order.
_QUANTIZATION_SCALE = 2.0**11
_CONTEXT_SMOOTHING = 0.75
_CELLS_PER_BLOCK = 2**15
_OVERSAMPLING = 10
_POWER_ITERATIONS = 2
_MIN_COLUMNS_PER_THREAD = 16


def compute_smoothed_ppmi(counts: sparse.sparray) -> sparse.csr_array:
    """Return the PPMI of `counts` (rows, columns) as float64, with rare columns discounted."""
    return compute_ppmi(counts, smoothing=_CONTEXT_SMOOTHING).astype(float)


def compute_truncated_svd(
    matrix: sparse.sparray, rank: int, *, seed: int = 0, power_iterations: int = _POWER_ITERATIONS
) -> tuple[np.ndarray, np.ndarray]:
    """Return U (rows, rank) and the singular values (rank,) of `matrix` (rows, columns).

    Both are padded with zeros where `rank` exceeds the rank of `matrix`.
    """
    left, singular_values = np.zeros((matrix.shape[0], rank)), np.zeros(rank)
    if matrix.count_nonzero():
        right, values = _compute_right_vectors(matrix, rank, seed, power_iterations)
        left[:, : len(values)], singular_values[: len(values)] = matrix @ (right / values), values
    return left, singular_values


def compute_principal_axes(matrix: sparse.csr_array, dimensions: int, seed: int) -> np.ndarray:
    """Return the (columns, ≤ dimensions) projection that maps a row of `matrix` to its U·√Σ."""
    if not matrix.count_nonzero():
        return np.zeros((matrix.shape[1], 1))
    right, singular_values = _compute_right_vectors(matrix, dimensions, seed, _POWER_ITERATIONS)
    return right / np.sqrt(singular_values)


def _compute_right_vectors(
    matrix: sparse.sparray, rank: int, seed: int, power_iterations: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `rank` right singular vectors of `matrix`, and their singular values.

    This is randomised subspace iteration (Halko et al. 2011). Only small symmetric matrices are
    factorised, which is several times faster than QR of a tall matrix.
    """
    width = min(rank + _OVERSAMPLING, *matrix.shape)
    rng = np.random.default_rng(seed)
    basis = _multiply_matrices(matrix, rng.standard_normal((matrix.shape[1], width)))
    for _ in range(power_iterations):
        basis = _orthonormalize_columns(basis)[0]
        basis = _multiply_matrices(matrix, _multiply_matrices(matrix.T, basis))
    right, singular_values = _orthonormalize_columns(
        _multiply_matrices(matrix.T, _orthonormalize_columns(basis)[0])
    )
    return right[:, :rank], singular_values[:rank]


def _multiply_matrices(matrix: sparse.sparray, dense: np.ndarray) -> np.ndarray:
    """Return `matrix @ dense`, computing blocks of columns on threads."""
    block_count = np.clip(dense.shape[1] // _MIN_COLUMNS_PER_THREAD, 1, count_cores())
    return np.hstack(map_on_threads(matrix.__matmul__, np.array_split(dense, block_count, axis=1)))


def _orthonormalize_columns(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the left singular vectors and the nonzero singular values, in descending order."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix.T @ matrix)
    nonzero_indices = np.flatnonzero(eigenvalues > 1e-11 * eigenvalues[-1])[::-1]
    singular_values = np.sqrt(eigenvalues[nonzero_indices])
    return matrix @ (eigenvectors[:, nonzero_indices] / singular_values), singular_values


def embed_counts(counts: sparse.sparray, dimensions: int, seed: int) -> np.ndarray:
    """Return (rows, ≤ dimensions) unit vectors by truncated SVD of the PPMI of `counts`.

    An empty row has the zero vector.
    """
    matrix = compute_smoothed_ppmi(counts)
    axes = compute_principal_axes(matrix, dimensions, seed)
    return normalize_rows(_multiply_matrices(matrix, axes))


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` (rows, dimensions) to unit norm and quantise. Near-zero rows become zero."""
    unit_vectors = np.empty(vectors.shape, np.float32)
    # In blocks, so that the intermediate arrays stay in the CPU's cache.
    rows_per_block = _CELLS_PER_BLOCK // max(vectors.shape[1], 1) + 1
    for start in range(0, len(vectors), rows_per_block):
        block = vectors[start : start + rows_per_block].astype(float, copy=False)
        norms = np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
        scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms > 1e-5)
        unit_vectors[start : start + rows_per_block] = quantize_vectors(block * scales)
    return unit_vectors


def quantize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Round `vectors` to multiples of 2⁻¹¹, as float32."""
    return np.rint(vectors * _QUANTIZATION_SCALE).astype(np.float32) / _QUANTIZATION_SCALE


def sum_by_group(
    group_indices: np.ndarray, weights: np.ndarray, vectors: np.ndarray, group_count: int
) -> np.ndarray:
    """Return the (group_count, dimensions) sums of `vectors` (rows, dimensions).

    `group_indices` (rows,) and `weights` (rows,) give each vector's group and weight.
    """
    rows = np.arange(len(group_indices))
    return sparse.csc_array((weights, (group_indices, rows)), (group_count, len(rows))) @ vectors
