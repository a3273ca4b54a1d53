"""The Dirichlet-multinomial mixture, by collapsed Gibbs sampling.

With a row's own counts removed, it joins cluster k with probability proportional to

    (size[k] + α/C) · Π over features f of ((n[f,k] + β) / (n[k] + V·β)) ^ w[f]

where w is the row's normalized counts (the geometric mean) or its raw counts (the raw product).
The logarithms are cached in a table, so scoring a row is one sparse product.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from verbspark.arrays.jit import jit_compile
from verbspark.classes.sampling import ARGMAX, CsrRows, draw_cluster, multiply_row, update_labels
from verbspark.classes.settings import ClassSettings

_UNIFORM_PRIOR_ALPHA = 1e9  # makes the prior independent of the cluster sizes
_MIN_LOG_ODDS = 7.0  # for a row to leave its previous cluster, which was a random draw


def fit_dm_mixture(counts: sparse.sparray, settings: ClassSettings) -> np.ndarray:
    """Return the cluster of each row of `counts` (rows, features) in the last sweep.

    The geometric mean weights a row like a single token, so draws are noisy and the most probable
    cluster is nearly always the largest. If `settings.classes` is set, the prior is therefore
    uniform, and sampling is followed by greedy sweeps until no label changes.
    """
    settings = _apply_class_count(settings)
    rng = np.random.default_rng(settings.seed)
    row_count = counts.shape[0]
    chain = DmChain(counts, rng.integers(settings.max_classes, size=row_count), settings)
    for _ in range(settings.class_iterations):
        chain.run_sweep(rng.random(row_count))
    for _ in range(settings.class_iterations if settings.classes else 0):
        if np.array_equal(chain.labels.copy(), chain.run_sweep(np.full(row_count, ARGMAX))):
            break
    return chain.labels


def continue_dm_mixture(
    counts: sparse.csr_array, settings: ClassSettings, labels: np.ndarray
) -> np.ndarray:
    """Assign the rows of `counts` whose `labels` (rows,) are -1, and move clear outliers."""
    settings, is_labelled = _apply_class_count(settings), labels >= 0
    settings = replace(settings, max_classes=max(settings.max_classes, labels.max() + 1))
    chain = DmChain(counts[is_labelled], labels[is_labelled], settings)
    totals = counts.sum(axis=1, dtype=float)
    scales = np.ones(len(totals)) if settings.raw_product else 1 / np.maximum(totals, 1e-300)
    weights, rng = sparse.diags_array(scales) @ counts, np.random.default_rng(settings.seed)

    def compute_log_weights(block: slice) -> np.ndarray:
        log_weights = chain.compute_log_weights(weights[block])
        if not settings.classes:  # as in `fit_dm_mixture`, a new row's cluster is drawn
            log_weights += rng.gumbel(size=log_weights.shape) * ~is_labelled[block, None]
        return log_weights

    return update_labels(labels, compute_log_weights, np.full(len(labels), _MIN_LOG_ODDS))


def _apply_class_count(settings: ClassSettings) -> ClassSettings:
    if not settings.classes:
        return settings
    return replace(settings, max_classes=settings.classes, class_alpha=_UNIFORM_PRIOR_ALPHA)


class DmChain:
    """A Markov chain over the `labels` (rows,) of `counts` (rows, features)."""

    def __init__(self, counts: sparse.sparray, labels: np.ndarray, settings: ClassSettings) -> None:
        self.labels, self._counts = labels.astype(np.int64), CsrRows.from_sparse(counts)
        totals = np.repeat(counts.sum(axis=1, dtype=float), np.diff(self._counts.offsets))
        weights = self._counts.values / (1 if settings.raw_product else np.maximum(totals, 1e-300))
        self._weights = self._counts._replace(values=weights.astype(np.float32))
        shape = feature_count, cluster_count = counts.shape[1], settings.max_classes
        self._clusters = _ClusterStatistics(
            settings.class_alpha / cluster_count,
            settings.class_beta,
            max(feature_count, 1) * settings.class_beta,
            np.zeros(shape),
            np.zeros(shape, np.float32),
            *np.zeros((4, cluster_count)),
        )
        _initialize_clusters(self._clusters, self._counts, self.labels)

    def run_sweep(self, uniforms: np.ndarray) -> np.ndarray:
        """Resample each row in order and return the labels. See `draw_cluster` for `uniforms`."""
        _run_sweep(self._clusters, self._counts, self._weights, self.labels, uniforms)
        return self.labels.copy()

    def compute_log_weights(self, weights: sparse.csr_array) -> np.ndarray:
        """Return (rows, clusters) for the exponents `weights` (rows, features) of further rows."""
        clusters, exponents = self._clusters, weights.sum(axis=1)[:, None]
        return clusters.log_sizes + weights @ clusters.log_counts - exponents * clusters.log_totals


class _ClusterStatistics(NamedTuple):
    size_prior: float  # α/C
    beta: float
    beta_sum: float  # V·β
    counts: np.ndarray  # (features, clusters)
    log_counts: np.ndarray  # log(1 + counts/β), which is 0 for an unseen feature
    sizes: np.ndarray  # (clusters,)
    log_sizes: np.ndarray  # log(sizes + α/C)
    totals: np.ndarray  # (clusters,)
    log_totals: np.ndarray  # log(totals + V·β)


@jit_compile
def _initialize_clusters(clusters: _ClusterStatistics, counts: CsrRows, labels: np.ndarray) -> None:
    clusters.log_sizes[:] = np.log(clusters.size_prior)
    clusters.log_totals[:] = np.log(clusters.beta_sum)
    for row in range(len(labels)):
        _add_row(clusters, counts, row, labels[row], 1.0)


@jit_compile
def _add_row(clusters: _ClusterStatistics, counts: CsrRows, row: int, k: int, sign: float) -> None:
    inverse_beta = 1 / clusters.beta
    for cell in range(counts.offsets[row], counts.offsets[row + 1]):
        feature, delta = counts.columns[cell], sign * counts.values[cell]
        # Fractional counts can leave a negative rounding error.
        count = max(clusters.counts[feature, k] + delta, 0.0)
        clusters.counts[feature, k] = count
        clusters.log_counts[feature, k] = np.log(np.float32(1 + count * inverse_beta))
        clusters.totals[k] += delta
    clusters.sizes[k] += sign
    clusters.log_sizes[k] = np.log(clusters.sizes[k] + clusters.size_prior)
    clusters.log_totals[k] = np.log(max(clusters.totals[k], 0.0) + clusters.beta_sum)


@jit_compile
def _run_sweep(
    clusters: _ClusterStatistics,
    counts: CsrRows,
    weights: CsrRows,
    labels: np.ndarray,
    uniforms: np.ndarray,
) -> None:
    log_weights = np.empty(len(clusters.sizes))
    products = np.empty(len(log_weights), np.float32)
    for row in range(len(labels)):
        _add_row(clusters, counts, row, labels[row], -1.0)
        multiply_row(weights, row, clusters.log_counts, products)
        exponent = 0.0
        for cell in range(weights.offsets[row], weights.offsets[row + 1]):
            exponent += weights.values[cell]
        for k in range(len(log_weights)):
            log_weights[k] = clusters.log_sizes[k] + products[k] - exponent * clusters.log_totals[k]
        labels[row] = draw_cluster(log_weights, uniforms[row])
        _add_row(clusters, counts, row, labels[row], 1.0)
