"""A Chinese restaurant process over items that are bags of features, by collapsed Gibbs sampling.

With its own counts removed, an item joins cluster k with probability proportional to

    size[k] · Π over its features f of (n[f,k] + β + r) / (n[k] + V·β + j)

where j counts the item's earlier features and r the earlier copies of f. A new cluster has size α
and no counts. Each feature lists only the clusters in which its count is nonzero, so memory is
proportional to the data for any number of clusters.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from verbspark.arrays.jit import jit_compile, jit_inline

# Up to this many features, the product of ratios fits in a float64 without logarithms.
_MAX_LINEAR_LENGTH = 16


class CrpSampler:
    """`items` has integer counts of shape (items, V). The first sweep assigns initial labels."""

    def __init__(self, items: sparse.csr_array, alpha: float, beta: float) -> None:
        item_count, feature_count = items.shape
        capacities = np.bincount(items.indices, minlength=feature_count)
        self.labels = np.full(item_count, -1)
        self._items = _Items(
            *(array.astype(np.int64) for array in (items.indptr, items.indices, items.data))
        )
        starts = capacities.cumsum() - capacities
        self._state = _State(
            float(alpha),
            float(beta),
            float(feature_count * beta),
            starts,
            starts.copy(),
            np.zeros(items.nnz, np.uint32),
            np.zeros(items.nnz),
            *np.zeros((2, item_count + 1)),
        )

    def run_sweep(self, uniforms: np.ndarray) -> np.ndarray:
        """Resample each label from `uniforms` (items,) in [0, 1). -1 selects the mode."""
        _run_sweep(self._state, self._items, self.labels, uniforms)
        return self.labels

    def compute_log_likelihood(self) -> float:
        """Return log P(features, partition)."""
        alpha, beta, beta_sum, _, _, _, counts, sizes, totals = self._state
        sizes, totals = sizes[sizes > 0], totals[sizes > 0]
        clusters = np.log(alpha) + gammaln(sizes) + gammaln(beta_sum) - gammaln(beta_sum + totals)
        cells = gammaln(counts[counts > 0] + beta) - gammaln(beta)
        return clusters.sum() + cells.sum() + gammaln(alpha) - gammaln(alpha + len(self.labels))


class _Items(NamedTuple):
    offsets: np.ndarray
    features: np.ndarray
    counts: np.ndarray


class _State(NamedTuple):
    alpha: float
    beta: float
    beta_sum: float  # V·β
    starts: np.ndarray  # feature f's list is at starts[f]:ends[f] in `clusters` and `counts`
    ends: np.ndarray
    clusters: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray  # items in each cluster
    totals: np.ndarray  # features in each cluster


@jit_compile
def _run_sweep(state: _State, items: _Items, labels: np.ndarray, uniforms: np.ndarray) -> None:
    sizes, weights = state.sizes, np.empty(len(state.sizes))
    cluster_count = labels.max() + 1  # all clusters from this index on are empty
    for item in range(len(labels)):
        start, stop = items.offsets[item], items.offsets[item + 1]
        length = 0
        for cell in range(start, stop):
            length += items.counts[cell]
        if labels[item] >= 0:
            _update_counts(state, items, start, stop, labels[item], -1)
        while cluster_count and sizes[cluster_count - 1] == 0:
            cluster_count -= 1
        new_cluster = 0
        while sizes[new_cluster] > 0:
            new_cluster += 1
        cluster_count = max(cluster_count, new_cluster + 1)
        for k in range(cluster_count):
            weights[k] = sizes[k]
        weights[new_cluster] = state.alpha
        if length <= _MAX_LINEAR_LENGTH:
            _apply_likelihoods(state, items, start, stop, length, weights, cluster_count)
        else:
            _apply_log_likelihoods(state, items, start, stop, length, weights, cluster_count)
        labels[item] = _draw_cluster(weights, cluster_count, uniforms[item])
        _update_counts(state, items, start, stop, labels[item], 1)


@jit_inline
def _update_counts(state: _State, items: _Items, start: int, stop: int, k: int, sign: int) -> None:
    state.sizes[k] += sign
    for cell in range(start, stop):
        feature, delta = items.features[cell], sign * items.counts[cell]
        index, end = state.starts[feature], state.ends[feature]
        while index < end and state.clusters[index] != k:
            index += 1
        if index == end:
            state.clusters[index], end = k, end + 1
        state.counts[index] += delta
        if state.counts[index] == 0:
            end -= 1
            state.clusters[index], state.counts[index] = state.clusters[end], state.counts[end]
            state.counts[end] = 0
        state.ends[feature] = end
        state.totals[k] += delta


@jit_inline
def _apply_likelihoods(
    state: _State,
    items: _Items,
    start: int,
    stop: int,
    length: int,
    weights: np.ndarray,
    cluster_count: int,
) -> None:
    for j in range(length):
        for k in range(cluster_count):
            weights[k] /= state.totals[k] + (state.beta_sum + j)
    for cell in range(start, stop):
        feature = items.features[cell]
        for earlier_copies in range(items.counts[cell]):
            scale = 1 / (state.beta + earlier_copies)
            for index in range(state.starts[feature], state.ends[feature]):
                weights[state.clusters[index]] *= 1 + state.counts[index] * scale


@jit_compile
def _apply_log_likelihoods(
    state: _State,
    items: _Items,
    start: int,
    stop: int,
    length: int,
    weights: np.ndarray,
    cluster_count: int,
) -> None:
    for k in range(cluster_count):
        log_divisor = _log_rising_factorial(state.totals[k] + state.beta_sum, length)
        weights[k] = math.log(weights[k]) - log_divisor
    for cell in range(start, stop):
        feature, count = items.features[cell], items.counts[cell]
        zero_count_term = _log_rising_factorial(state.beta, count)
        for index in range(state.starts[feature], state.ends[feature]):
            gain = _log_rising_factorial(state.counts[index] + state.beta, count) - zero_count_term
            weights[state.clusters[index]] += gain
    max_weight = weights[:cluster_count].max()
    for k in range(cluster_count):
        weights[k] = math.exp(weights[k] - max_weight)


@jit_inline
def _log_rising_factorial(x: float, n: int) -> float:
    """Return log(x · (x + 1) ··· (x + n - 1))."""
    return math.log(x) if n == 1 else math.lgamma(x + n) - math.lgamma(x)


@jit_inline
def _draw_cluster(weights: np.ndarray, cluster_count: int, uniform: float) -> int:
    if uniform < 0:
        return int(weights[:cluster_count].argmax())
    for k in range(1, cluster_count):
        weights[k] += weights[k - 1]
    target, k = uniform * weights[cluster_count - 1], 0
    while weights[k] <= target and weights[k] < weights[cluster_count - 1]:
        k += 1
    return k
