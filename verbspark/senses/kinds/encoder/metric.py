"""Learn from the lemmas alone which directions of the encoder's space carry meaning.

Tense, position and genre vary alike within every verb, and meaning varies between verbs. Linear
discriminant analysis with the lemmas as classes therefore keeps the second and damps the first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import linalg

from verbspark.arrays.embedding import sum_by_group
from verbspark.arrays.lookup import factorize_hashes, hash_rows
from verbspark.arrays.matrices import unpack_rows
from verbspark.arrays.ranking import compute_group_ranks

SCATTER_COLUMNS = ["verb", "vector", "early_vector"]
# The mean of many vectors has less noise than one, so it gains from more dimensions.
_DIMENSIONS, _SENSE_DIMENSIONS = 70, 200
_MAX_ROWS_PER_VERB = 150  # so that frequent verbs do not decide the metric alone
_SHRINKAGE, _EARLY_SHRINKAGE = 0.7, 0.1  # towards the diagonal covariance
_TIE_BREAK = 1e-3
_EARLY_GAIN = 1.5  # regression shrinks differences, which would favour a verb's central sense


class Scatter(NamedTuple):
    """Sufficient statistics of some verbs' vectors and early vectors."""

    verb_means: np.ndarray  # (verbs, hidden size)
    verb_sizes: np.ndarray  # (verbs,)
    # (3, hidden size, hidden size): products within verbs, of vector by vector, early vector by
    # early vector, and early vector by vector.
    products: np.ndarray


class Projections(NamedTuple):
    """Each matrix is float32 (hidden size, dimensions)."""

    matrix: np.ndarray
    early_matrix: np.ndarray  # predicts the projected vector from the early vector
    sense_matrix: np.ndarray  # `matrix` with further dimensions, for a sense's mean vector
    mean: np.ndarray  # (hidden size,)

    @property
    def center(self) -> np.ndarray:
        return self.mean @ self.matrix


def compute_scatter(table: pa.Table) -> Scatter:
    """Summarise `table`, the `SCATTER_COLUMNS` of a file of the stage `vectors`."""
    verb_codes = factorize_hashes(hash_rows(table["verb"]))[1]
    mask = compute_group_ranks(verb_codes) < _MAX_ROWS_PER_VERB
    verb_codes, sizes = verb_codes[mask], np.bincount(verb_codes[mask])
    means, residuals = [], []
    for name in ("vector", "early_vector"):
        vectors = unpack_rows(table[name], np.float16)[mask].astype(float)
        means.append(sum_by_group(verb_codes, 1 / sizes[verb_codes], vectors, len(sizes)))
        residuals.append(vectors - means[-1][verb_codes])
    late, early = residuals
    products = np.array([late.T @ late, early.T @ early, early.T @ late], np.float32)
    return Scatter(means[0].astype(np.float32), sizes, products)


def fit_projections(scatters: Sequence[Scatter]) -> Projections:
    """Return the discriminant directions of `scatters`, and their regression on early vectors."""
    means = np.vstack([scatter.verb_means for scatter in scatters]).astype(float)
    sizes = np.concatenate([scatter.verb_sizes for scatter in scatters])
    within, early, cross = sum(s.products.astype(float) for s in scatters) / sizes.sum()
    center = sizes @ means / sizes.sum()
    between = (means - center).T * sizes @ (means - center) / sizes.sum()
    # Few verbs span few directions. The rest are then those of most variance within verbs.
    matrix = linalg.eigh(between + _TIE_BREAK * within, _shrink_covariance(within, _SHRINKAGE))[1]
    matrix = matrix[:, : -_SENSE_DIMENSIONS - 1 : -1]
    matrix = matrix * np.sign(matrix[np.abs(matrix).argmax(axis=0), np.arange(matrix.shape[1])])
    matrix, sense_matrix = matrix[:, :_DIMENSIONS], matrix
    early_matrix = linalg.solve(
        _shrink_covariance(early, _EARLY_SHRINKAGE), cross @ matrix, assume_a="pos"
    )
    early_matrix *= _EARLY_GAIN
    return Projections(
        *(x.astype(np.float32) for x in (matrix, early_matrix, sense_matrix, center))
    )


def _shrink_covariance(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    return covariance + np.diag(shrinkage * np.diag(covariance) + 1e-9)
