"""Average-linkage clustering of unit vectors."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from verbspark.arrays.embedding import quantize_vectors, sum_by_group
from verbspark.arrays.groups import compare_labels, compute_group_modes
from verbspark.arrays.jit import jit_in_place, jit_inline

# The similarity matrix of this many rows takes 400 MB.
MAX_ROWS = 10_000
_ROWS_PER_BLOCK = 2048
# Multiplies the hysteresis of a cluster of one row, which often only lacked the evidence to merge.
_SINGLETON_FACTOR = 0.125


def cluster_average_linkage(
    vectors: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    min_similarity: float,
    cluster_count: int | None = None,
    previous_labels: np.ndarray | None = None,
    hysteresis: float = 0.0,
    offsets: sparse.csr_array | None = None,
) -> np.ndarray:
    """Return the cluster label (rows,) of each of `vectors` (rows, dimensions).

    Clusters merge while their mean dot product, weighted by `weights` (rows,), is at least
    `min_similarity`, or else until `cluster_count` remain. The tree covers the `MAX_ROWS` rows of
    largest `sizes` (rows,). Each other row joins the nearest cluster, by the same condition.

    `hysteresis` is added to the dot product of rows with equal `previous_labels` (rows,), and
    subtracted for rows with different ones. It does not apply to rows labelled -1, and is lower for
    a label that only one row has. `offsets` (rows, rows) are also added to the dot products in the
    tree.
    """
    size_order = np.argsort(-sizes, kind="stable")
    rows, other_rows = size_order[:MAX_ROWS], size_order[MAX_ROWS:]
    leaves = vectors[rows]
    similarities = leaves @ leaves.T
    previous = np.full(len(vectors), -1) if previous_labels is None else previous_labels
    label_factors = np.where(np.bincount(previous + 1) > 1, 1, _SINGLETON_FACTOR)
    label_margins = (hysteresis * label_factors).astype(np.float32)

    def compute_hysteresis(labels: np.ndarray, other_labels: np.ndarray) -> np.ndarray:
        margins = np.minimum.outer(label_margins[labels + 1], label_margins[other_labels + 1])
        margins *= compare_labels(labels, other_labels)
        return margins

    for start in range(0, len(rows) if previous_labels is not None else 0, _ROWS_PER_BLOCK):
        block_slice = slice(start, start + _ROWS_PER_BLOCK)
        similarities[block_slice] += compute_hysteresis(previous[rows[block_slice]], previous[rows])
    if offsets is not None:
        cells = offsets[rows][:, rows].tocoo()
        similarities[cells.row, cells.col] += cells.data
    pairs, heights = _compute_merges(similarities, weights[rows].astype(float))
    if cluster_count is None:
        merge_count = (heights >= min_similarity).sum()
    else:
        merge_count = max(len(rows) - cluster_count, 0)
    pairs = pairs[np.argsort(-heights, kind="stable")[:merge_count]]
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(rows), len(rows)))
    labels = np.empty(len(vectors), np.int64)
    label_count, labels[rows] = connected_components(graph, directed=False)
    fractions = weights[rows] / np.bincount(labels[rows], weights[rows])[labels[rows]]
    centroids = quantize_vectors(sum_by_group(labels[rows], fractions, leaves, label_count))
    cluster_modes = compute_group_modes(labels[rows], previous[rows], weights[rows])
    for start in range(0, len(other_rows), _ROWS_PER_BLOCK):
        block = other_rows[start : start + _ROWS_PER_BLOCK]
        similarities = vectors[block] @ centroids.T
        similarities += compute_hysteresis(previous[block], cluster_modes)
        is_merged = (similarities.max(axis=1) >= min_similarity) | (cluster_count is not None)
        labels[block] = np.where(is_merged, similarities.argmax(axis=1), label_count + block)
    return labels


def _compute_merges(similarities: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the merged pairs (n - 1, 2) and their similarities, by nearest-neighbour chain.

    Overwrites `similarities` (n, n) and `weights` (n,).
    """
    n = len(weights)
    pairs, (heights, fractions) = np.empty((n - 1, 2), np.int64), np.empty((2, n - 1))
    buffers = np.arange(n), *np.zeros((3, n), np.int64)
    _follow_chains(similarities, weights, pairs, heights, fractions, *buffers)
    return pairs, heights


@jit_in_place
def _follow_chains(
    similarities: np.ndarray,
    weights: np.ndarray,
    pairs: np.ndarray,
    heights: np.ndarray,
    fractions: np.ndarray,
    active: np.ndarray,
    chain: np.ndarray,
    is_on_chain: np.ndarray,
    applied_counts: np.ndarray,
) -> None:
    """Fill `pairs`, `heights`, and `fractions`, the first cluster's share of each pair's weight.

    Writing a column is slow, so merges are applied to a row lazily, when it is read:
    `applied_counts` has how many.
    """
    n, length = len(weights), 0
    for step in range(n - 1):
        if length == 0:
            chain[0], length = active[0], 1
        while True:
            last = chain[length - 1]
            row, is_on_chain[last] = similarities[last], 1
            _apply_merges(row, pairs, fractions, applied_counts[last], np.int64(step))
            applied_counts[last] = step
            nearest = chain[length - 2] if length > 1 else -1
            max_similarity = row[nearest] if length > 1 else -np.inf
            for index in range(n - step):
                other = active[index]
                # Rounding may break a tie either way, so clusters on the chain are skipped.
                if row[other] > max_similarity and not is_on_chain[other]:
                    nearest, max_similarity = other, row[other]
            if length > 1 and nearest == chain[length - 2]:
                break
            chain[length], length = nearest, length + 1
        length -= 2
        merged_row, is_on_chain[nearest] = similarities[nearest], 0
        _apply_merges(merged_row, pairs, fractions, applied_counts[nearest], np.int64(step))
        fraction = weights[nearest] / (weights[nearest] + weights[last])
        for other in range(n):
            merged_row[other] = fraction * merged_row[other] + (1 - fraction) * row[other]
        pairs[step, 0], pairs[step, 1] = nearest, last
        heights[step], fractions[step] = max_similarity, fraction
        weights[nearest] += weights[last]
        applied_counts[nearest] = step + 1
        for index in range(n - step - 1):
            active[index] = active[index + 1] if active[index] >= last else active[index]


@jit_inline
def _apply_merges(
    row: np.ndarray, pairs: np.ndarray, fractions: np.ndarray, start: int, end: int
) -> None:
    for i in range(start, end):
        fraction = fractions[i]
        row[pairs[i, 0]] = fraction * row[pairs[i, 0]] + (1 - fraction) * row[pairs[i, 1]]
