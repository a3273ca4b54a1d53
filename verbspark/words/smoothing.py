"""P(w2|w1) for seen and unseen pairs (Katz 1987; Dagan, Lee & Pereira 1997).

Count matrices have a row for each w1 and a column for each w2. A *fallback* is a dense array of
distributions over w2, according to which `BackOff` redistributes the discounted probability mass.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from verbspark.arrays.ppmi import compute_ppmi
from verbspark.words.measures import Measure, to_probabilities
from verbspark.words.settings import SIMILARITIES
from verbspark.words.vectors import reduce_dimensions

_MAX_DISCOUNTED_COUNT = 5  # Katz's k


class BackOff:
    """Katz back-off with Good-Turing discounting of `counts` (w1, w2)."""

    def __init__(self, counts: sparse.csr_array) -> None:
        self.counts = counts
        self.unigram = counts.sum(axis=0) / counts.sum()
        self._discount_ratios = compute_discount_ratios(counts.data)

    def compute_distributions(
        self, rows: np.ndarray, fallback: np.ndarray, gamma: float = 0
    ) -> np.ndarray:
        """Return P(w2|w1) for the w1 indices `rows`, as (rows, w2).

        Unseen pairs are proportional to `gamma`·P(w2) + (1 - `gamma`)·`fallback`.
        """
        counts = self.counts[rows].toarray()
        discounted = counts * self._discount_ratios[np.minimum(counts, _MAX_DISCOUNTED_COUNT + 1)]
        weights = np.where(counts > 0, 0, gamma * self.unigram + (1 - gamma) * fallback)
        is_zero_row = ~weights.any(axis=1)
        weights[is_zero_row] = np.where(counts[is_zero_row] > 0, 0, self.unigram)
        unseen_mass = (counts - discounted).sum(axis=1, keepdims=True)
        unseen_mass[unseen_mass == 0] = 1  # a row with no discounted count gets one pseudo-count
        return normalize_distributions(discounted + unseen_mass * normalize_distributions(weights))


def compute_discount_ratios(counts: np.ndarray) -> np.ndarray:
    """Return the Good-Turing ratios for counts of 0, 1, ..., k and over k, as (k + 2,).

    k is lowered if the frequencies of `counts` (pairs,) give ratios outside (0, 1].
    """
    ratios = np.ones(_MAX_DISCOUNTED_COUNT + 2)
    mass = np.bincount(counts[counts < len(ratios)], minlength=len(ratios)) * np.arange(len(ratios))
    for k in range(_MAX_DISCOUNTED_COUNT, 1, -1):
        if mass[1 : k + 1].all() and (correction := mass[k + 1] / mass[1]) < 1:
            candidates = (mass[2 : k + 2] / mass[1 : k + 1] - correction) / (1 - correction)
            if ((candidates > 0) & (candidates <= 1)).all():
                ratios[1 : k + 1] = candidates
                break
    return ratios


def compute_distances(
    counts: sparse.csr_array, measure: str, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return `measure` between the `rows` and `columns` (both row indices) of `counts`.

    cosine and lin give 1 - similarity of PPMI vectors; other measures compare probabilities.
    """
    if measure in SIMILARITIES:
        vectors = compute_ppmi(counts, smoothing=0.75)
        return np.maximum(1 - Measure(vectors, measure).compare_all(rows, columns), 0)
    return -Measure(to_probabilities(counts), measure).compare_all(rows, columns)


def compute_neighbour_weights(
    distances: np.ndarray,
    measure: str,
    beta: float,
    max_neighbours: int | None = None,
    max_distance: float | None = None,
) -> np.ndarray:
    """Return the paper's W for `distances` (rows, neighbours) under `measure`.

    W is proportional to (2 - L1)^`beta`, or to 10^(-`beta`·distance) for a divergence. It is 0 at
    infinite distance, beyond `max_distance`, and outside the nearest `max_neighbours`.
    """
    if measure == "l1" or measure in SIMILARITIES:
        weights = np.maximum(1 - distances / (2 if measure == "l1" else 1), 0) ** beta
    else:
        weights = (10.0**-beta) ** distances
    weights[np.isinf(distances) if max_distance is None else distances > max_distance] = 0
    if max_neighbours is not None:
        excluded = np.argsort(distances, kind="stable")[:, max_neighbours:]
        np.put_along_axis(weights, excluded, 0, axis=1)
    return weights


def average_neighbours(weights: np.ndarray, evidence: sparse.csr_array) -> np.ndarray:
    """Average `evidence` (neighbours, w2) with `weights` (rows, neighbours), as distributions.

    In the paper, the rows of `evidence` are P(w2|w1').
    """
    return normalize_distributions(weights @ evidence)


def damp_counts(counts: sparse.csr_array) -> sparse.csr_array:
    """Log-scale `counts` to downweight fixed phrases, and upweight the rows of frequent words."""
    log_counts = counts.log1p()
    return sparse.diags_array(np.sqrt(log_counts.sum(axis=1))) @ to_probabilities(log_counts)


def fit_class_model(
    counts: sparse.csr_array, class_count: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Cluster the rows of `counts` into `class_count` classes by k-means on PPMI-SVD vectors.

    Return a function from w1 indices to P(w2|class of w1), as (rows, w2).
    """
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    points = normalize(reduce_dimensions(compute_ppmi(counts), 50))
    class_count = min(class_count, len(np.unique(points.round(4), axis=0)))
    labels = KMeans(class_count, random_state=0).fit_predict(points, None, 1 + counts.sum(axis=1))
    membership = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    class_distributions = to_probabilities(membership @ counts)
    return lambda rows: class_distributions[labels[rows]].toarray()


def normalize_distributions(rows: np.ndarray) -> np.ndarray:
    """Scale each non-zero row of the dense array `rows` to sum to 1."""
    return rows / np.maximum(rows.sum(axis=1, keepdims=True), np.finfo(float).tiny)
