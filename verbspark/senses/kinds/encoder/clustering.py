"""Cluster one verb's feature vectors into prototypes, and merge the prototypes into senses."""

from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from verbspark.arrays.embedding import normalize_rows, sum_by_group

MAX_ROWS = 1500  # a verb's further rows are only classified
_MAX_PROTOTYPES, _ROWS_PER_PROTOTYPE = 20, 5
_NEIGHBOUR_COUNT, _NEIGHBOUR_WEIGHT, _SMOOTHING_STEPS = 15, 2.0, 2
_SIZE_EXPONENT, _SELECTION_BIAS = 0.2, 0.3
_MIN_SENSE_ROWS = 4


class Prototypes(NamedTuple):
    """Small clusters of a verb's rows. Each array has a row for each."""

    sums: np.ndarray  # (prototypes, dimensions) of unit vectors
    sizes: np.ndarray


def find_prototypes(features: np.ndarray) -> Prototypes:
    """Cut Ward's tree of the unit vectors `features` (rows, dimensions)."""
    labels = np.zeros(len(features), np.int64)
    if (prototype_count := min(_MAX_PROTOTYPES, len(features) // _ROWS_PER_PROTOTYPE)) > 1:
        vectors = _smooth_vectors(features - features.mean(axis=0))
        distances = np.sqrt(np.maximum(2 - 2 * vectors @ vectors.T, 0))
        tree = hierarchy.ward(squareform(distances, checks=False))
        labels = hierarchy.fcluster(tree, prototype_count, "maxclust") - 1
    sizes = np.bincount(labels)
    return Prototypes(sum_by_group(labels, np.ones(len(labels)), features, len(sizes)), sizes)


def merge_prototypes(prototypes: Prototypes, min_distance: float) -> np.ndarray:
    """Return each prototype's sense, from 0. Senses are `min_distance` apart, and none is tiny."""
    sums, sizes = prototypes.sums.copy(), prototypes.sizes.astype(float)
    senses = np.arange(len(sizes))
    while len(sizes) > 1:
        distances = _compute_distances(sums, sizes)
        if distances.min() >= min_distance:
            if sizes.min() >= _MIN_SENSE_ROWS:
                break
            distances[sizes >= _MIN_SENSE_ROWS] = np.inf
        target, source = sorted(divmod(int(distances.argmin()), len(sizes)))
        sums[target] += sums[source]
        sizes[target] += sizes[source]
        sums, sizes = np.delete(sums, source, axis=0), np.delete(sizes, source)
        senses[senses == source] = target
        senses[senses > source] -= 1
    return senses


def estimate_squared_norms(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Estimate without bias the squared norm of each group's mean of unit vectors.

    That is the mean cosine between two of its rows. With the plain norm, small groups never merge.
    `sums` is (groups, dimensions), and `sizes` is (groups,).
    """
    pair_counts = np.maximum(sizes * (sizes - 1), 1)
    return np.maximum(((sums**2).sum(axis=1) - sizes) / pair_counts, 1e-3)


def _smooth_vectors(vectors: np.ndarray) -> np.ndarray:
    """Average each of `vectors` with its nearest neighbours, which removes its own noise."""
    directions = normalize_rows(vectors)
    count = min(_NEIGHBOUR_COUNT, len(vectors) // 4 + 2)
    similarities = directions @ directions.T
    is_neighbour = similarities >= np.partition(similarities, -count, axis=1)[:, [-count]]
    weights = _NEIGHBOUR_WEIGHT * is_neighbour / is_neighbour.sum(axis=1, keepdims=True)
    smoothed = vectors
    for _ in range(_SMOOTHING_STEPS):
        smoothed = (vectors + weights @ smoothed) / (1 + _NEIGHBOUR_WEIGHT)
    return normalize_rows(smoothed)


def _compute_distances(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the cosine distances between the groups' means, lowered where a group is small."""
    scaled = sums / (sizes * np.sqrt(estimate_squared_norms(sums, sizes)))[:, None]
    inverse_sizes = np.add.outer(1 / sizes, 1 / sizes)
    dispersion = 1 - estimate_squared_norms(sums.sum(axis=0)[None], sizes.sum()[None])
    # Clustering pulls small groups apart even in noise.
    distances = 1 - scaled @ scaled.T - _SELECTION_BIAS * dispersion * inverse_sizes
    distances *= (2 / inverse_sizes / sizes.sum()) ** _SIZE_EXPONENT
    np.fill_diagonal(distances, np.inf)
    return distances.round(9)
