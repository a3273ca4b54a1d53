"""Filler classes, learnt from the verbs and slots that fillers occur in."""

import numpy as np
from scipy import sparse

from verbspark.arrays.embedding import normalize_rows, sum_by_group

_ITERATION_COUNT = 20
# A filler is generic, like a pronoun, if its mutual information with its contexts is below this
# fraction of the mean.
MAX_GENERIC_INFORMATION = 0.65


def cluster_fillers(
    vectors: np.ndarray, counts: np.ndarray, class_count: int, seed: int, fixed_labels: np.ndarray
) -> np.ndarray:
    """Cluster `vectors` (fillers, dimensions) by spherical k-means, weighted by √`counts`.

    A filler keeps its entry of `fixed_labels` (fillers,), unless that is -1.
    """
    weights, is_fixed = np.sqrt(counts), fixed_labels >= 0
    if is_fixed.any():
        class_count = int(fixed_labels.max()) + 1
        sums = sum_by_group(np.maximum(fixed_labels, 0), weights * is_fixed, vectors, class_count)
        centroids = normalize_rows(sums)
    else:
        centroids = _draw_centroids(vectors, weights, class_count, np.random.default_rng(seed))
    float64_vectors = vectors.astype(float)
    for _ in range(_ITERATION_COUNT):
        labels = np.where(is_fixed, fixed_labels, (vectors @ centroids.T).argmax(axis=1))
        centroids = normalize_rows(sum_by_group(labels, weights, float64_vectors, len(centroids)))
    return labels


def _draw_centroids(
    vectors: np.ndarray, weights: np.ndarray, class_count: int, rng: np.random.Generator
) -> np.ndarray:
    """k-means++ initialization."""
    distances, indices = np.ones(len(vectors)), []
    for _ in range(min(class_count, len(vectors))):
        sums = np.cumsum(weights**2 * distances**2)
        indices.append(min(np.searchsorted(sums, rng.random() * sums[-1]), len(vectors) - 1))
        distances = np.minimum(distances, np.maximum(1 - vectors @ vectors[indices[-1]], 0))
    return vectors[indices]


def find_generic_fillers(counts: sparse.csr_array) -> np.ndarray:
    """Return a mask of the rows of `counts` (fillers, contexts) that barely predict a context."""
    cells, totals = counts.tocoo(), counts.sum(axis=1, dtype=float)
    expected = totals[cells.row] * counts.sum(axis=0)[cells.col] / max(totals.sum(), 1)
    information = np.bincount(cells.row, cells.data * np.log(cells.data / expected), len(totals))
    return information * totals.sum() < MAX_GENERIC_INFORMATION * information.sum() * totals
