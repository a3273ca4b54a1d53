"""Kernel ridge regression from a verb's vector to its classes."""

import numpy as np
from scipy import linalg

KERNEL_GAMMA, L2_PENALTY = 2.0, 0.4
_DECIMALS = 4  # so that floating-point summation order cannot decide a tie
_ROWS_PER_BLOCK = 512


class KernelRidge:
    """A score approximates the probability of membership, and is near 0 far from all members."""

    def __init__(self, vectors: np.ndarray, memberships: np.ndarray) -> None:
        """Fit to unit `vectors` (verbs, dimensions) and `memberships` (verbs, classes)."""
        self._vectors, self._memberships = vectors, memberships
        gram = self._compute_kernel(vectors)
        gram[np.diag_indices_from(gram)] += L2_PENALTY
        # The transpose has LAPACK's layout, so both routines work in place, on one triangle.
        factor = linalg.cholesky(gram.T, overwrite_a=True, check_finite=False)
        self._inverse = linalg.lapack.dpotri(factor, overwrite_c=True)[0].T
        self._inverse += np.tril(self._inverse, -1).T
        self._weights = self._inverse @ memberships

    def predict_training_rows(self) -> np.ndarray:
        """Return `predict` of the training vectors, each with itself left out, in closed form."""
        residuals = self._weights / self._inverse.diagonal()[:, None]
        return (self._memberships - residuals).round(_DECIMALS).astype(np.float32)

    def predict(self, vectors: np.ndarray, held_out_indices: np.ndarray) -> np.ndarray:
        """Return leave-one-out scores (rows, classes) for `vectors` (rows, dimensions).

        `held_out_indices` (rows,) gives the training row to leave out for each, or -1 for none.
        """
        scores = np.empty((len(vectors), self._weights.shape[1]), np.float32)
        for start in range(0, len(vectors), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            kernel, held_out = self._compute_kernel(vectors[block]), held_out_indices[block]
            block_scores, rows = kernel @ self._weights, np.flatnonzero(held_out >= 0)
            held_out = held_out[rows]
            influence = np.einsum("ij,ij->i", kernel[rows], self._inverse[held_out])
            influence /= self._inverse[held_out, held_out]
            block_scores[rows] -= influence[:, None] * self._weights[held_out]
            scores[block] = block_scores.round(_DECIMALS)
        return scores

    def _compute_kernel(self, vectors: np.ndarray) -> np.ndarray:
        kernel = np.multiply(vectors @ self._vectors.T, KERNEL_GAMMA, dtype=float)
        np.exp(kernel, out=kernel)
        kernel -= 1
        kernel *= 1 / np.expm1(KERNEL_GAMMA)
        return kernel
