"""Reductions over groups of array elements."""

import numpy as np


def compute_group_maxima(group_indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the maximum of the non-negative `values` (n,) for each of `group_indices` (n,)."""
    maxima = np.zeros(group_indices.max(initial=-1) + 1)
    np.maximum.at(maxima, group_indices, values)
    return maxima


def compute_group_modes(
    group_indices: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the label of the highest total weight for each group. All arrays have shape (n,).

    Negative `labels` are ignored, and a group without any other gets -1.
    """
    modes, mask = np.full(group_indices.max(initial=-1) + 1, -1), labels >= 0
    pairs, pair_indices = np.unique(np.c_[group_indices, labels][mask], axis=0, return_inverse=True)
    totals = np.bincount(pair_indices, weights[mask])
    pairs = pairs[np.argsort(-totals, kind="stable")]
    groups, first_rows = np.unique(pairs[:, 0], return_index=True)
    modes[groups] = pairs[first_rows, 1]
    return modes


def compare_labels(labels: np.ndarray, other_labels: np.ndarray) -> np.ndarray:
    """Return int8 (n, m): 1 where two labels are equal, -1 where not, and 0 if one is negative."""
    comparisons = 2 * (labels[:, None] == other_labels).view(np.int8) - 1
    return comparisons * (labels[:, None] >= 0) * (other_labels >= 0)


def sum_by_key(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return, for each element, the sum of the `values` (n,) that share its entry of `keys`."""
    group_indices = np.unique(keys, return_inverse=True)[1]
    return np.bincount(group_indices, values)[group_indices]
