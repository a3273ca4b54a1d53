"""The PPMI mixture: P(cluster k) ∝ (size[k] + α/C) · exp(X·Yᵀ / τ), all rows drawn at once."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy import sparse

from verbspark.arrays.jit import jit_compile
from verbspark.arrays.ppmi import compute_ppmi
from verbspark.classes.sampling import ARGMAX, CsrRows, draw_cluster, multiply_row, update_labels
from verbspark.classes.settings import ClassSettings

_ROWS_PER_TASK = 2048
_MIN_COSINE_GAIN = 0.2  # for a row to leave its previous cluster


def fit_ppmi_mixture(
    counts: sparse.sparray, settings: ClassSettings, thread_count: int = 1
) -> np.ndarray:
    """Return the cluster of each row of `counts` (rows, features), for any `thread_count`."""
    rng = np.random.default_rng(settings.seed)
    row_count, sweep_count = counts.shape[0], settings.class_iterations
    initial_tau, final_tau = settings.anneal_from or settings.temperature, settings.temperature
    chain = PpmiChain(counts, settings, thread_count)
    labels = rng.integers(settings.max_classes, size=row_count)
    for sweep in range(sweep_count):
        temperature = initial_tau * (final_tau / initial_tau) ** ((sweep + 1) / sweep_count)
        labels = chain.run_sweep(labels, temperature, rng.random(row_count))
    return chain.run_sweep(labels, final_tau, np.full(row_count, ARGMAX))


def continue_ppmi_mixture(
    counts: sparse.sparray, settings: ClassSettings, labels: np.ndarray
) -> np.ndarray:
    """Assign the rows of `counts` whose `labels` (rows,) are -1, and move clear outliers."""
    cluster_count, is_labelled = max(settings.max_classes, labels.max() + 1), labels >= 0
    vectors = compute_ppmi(counts, smoothing=settings.ppmi_smoothing) / settings.temperature
    rows = np.flatnonzero(is_labelled)
    memberships = sparse.csr_array(
        (np.ones(len(rows)), (labels[rows], rows)), (cluster_count, len(labels))
    )
    centroids = compute_ppmi(memberships @ counts, smoothing=settings.ppmi_smoothing)
    scales = 1 / np.maximum(sparse.linalg.norm(centroids, axis=1), 1e-9)
    log_prior = np.log(memberships.sum(axis=1) + settings.class_alpha / cluster_count)
    # The second term bounds the log ratio of two cluster sizes, so the prior alone moves no row.
    margins = _MIN_COSINE_GAIN * sparse.linalg.norm(vectors, axis=1) + np.log(len(labels))
    return update_labels(
        labels, lambda block: (vectors[block] @ centroids.T).toarray() * scales + log_prior, margins
    )


class PpmiChain:
    """A Markov chain over the labels of `counts` (rows, features)."""

    def __init__(
        self, counts: sparse.sparray, settings: ClassSettings, thread_count: int = 1
    ) -> None:
        self._alpha, self._smoothing = settings.class_alpha, settings.ppmi_smoothing
        self._thread_count, cluster_count = thread_count, settings.max_classes
        vectors = compute_ppmi(counts, smoothing=self._smoothing)
        self._vectors = CsrRows.from_sparse(vectors, np.float32)  # X
        self._transposed_counts = CsrRows.from_sparse(counts.T)
        self._row_totals = counts.sum(axis=1, dtype=float)
        self._table = np.zeros((counts.shape[1], cluster_count), np.float32)  # Yᵀ, unnormalized

    def run_sweep(self, labels: np.ndarray, temperature: float, uniforms: np.ndarray) -> np.ndarray:
        """Compute Y from `labels` (rows,) and resample them. See `draw_cluster` for `uniforms`."""
        cluster_count = self._table.shape[1]
        prior = np.bincount(labels, minlength=cluster_count) + self._alpha / cluster_count
        totals = np.bincount(labels, self._row_totals, cluster_count)
        norms = _compute_cluster_vectors(
            self._transposed_counts, labels.astype(np.uint32), totals, self._smoothing, self._table
        )
        scales = 1 / (np.where(norms > 0, norms, 1) * temperature)
        new_labels = np.empty(len(labels), np.int64)
        task = partial(_draw_rows, self._vectors, self._table, scales, prior, uniforms, new_labels)
        with ThreadPoolExecutor(self._thread_count) as pool:
            list(pool.map(task, range(0, len(labels), _ROWS_PER_TASK)))
        return new_labels


@jit_compile
def _compute_cluster_vectors(
    transposed: CsrRows, labels: np.ndarray, totals: np.ndarray, smoothing: float, table: np.ndarray
) -> np.ndarray:
    """Fill `table` with the PPMI of each cluster's summed counts, and return the L2 norms.

    `totals` (clusters,) are the sums of those counts, and `smoothing` is as in `compute_ppmi`.
    """
    offsets, feature_weights = transposed.offsets, np.empty(len(table))
    for feature in range(len(table)):
        feature_total = transposed.values[offsets[feature] : offsets[feature + 1]].sum()
        feature_weights[feature] = feature_total**smoothing
    inverse_probabilities = feature_weights.sum() / totals
    sums, squared_norms = np.zeros(len(totals)), np.zeros(len(totals))
    for feature in range(len(table)):
        row, inverse_weight = table[feature], 1 / feature_weights[feature]
        for cell in range(offsets[feature], offsets[feature + 1]):
            sums[labels[transposed.columns[cell]]] += transposed.values[cell]
        for k in range(len(row)):
            row[k] = sums[k] * inverse_probabilities[k] * inverse_weight if sums[k] > 0 else 0.0
            sums[k] = 0.0
        for k in range(len(row)):
            if row[k] > 1:
                row[k] = np.log(row[k])
                squared_norms[k] += row[k] * row[k]
            else:
                row[k] = 0
    return np.sqrt(squared_norms)


@jit_compile
def _draw_rows(
    vectors: CsrRows,
    table: np.ndarray,
    scales: np.ndarray,
    prior: np.ndarray,
    uniforms: np.ndarray,
    labels: np.ndarray,
    first_row: int,
) -> None:
    log_prior = np.log(prior)
    products, log_weights = np.empty(len(prior), np.float32), np.empty(len(prior))
    for row in range(first_row, min(first_row + _ROWS_PER_TASK, len(labels))):
        multiply_row(vectors, row, table, products)
        for k in range(len(prior)):
            log_weights[k] = log_prior[k] + products[k] * scales[k]
        labels[row] = draw_cluster(log_weights, uniforms[row])
