"""Top-k selection."""

from typing import Any

import numpy as np


def argsort_integers(keys: np.ndarray) -> np.ndarray:
    """Return `np.argsort(keys, kind="stable")` for the signed integers `keys` (n,), faster.

    This is a radix sort whose digits are sorted with their row, since only `np.sort` uses SIMD.
    """
    rows = np.arange(len(keys))
    if (keys[1:] >= keys[:-1]).all():
        return rows
    row_bits = len(keys).bit_length()
    digit_bits, row_mask = 63 - row_bits, (1 << row_bits) - 1
    keys = np.subtract(keys, keys.min(), dtype=np.int64).view(np.uint64)
    order = rows
    for shift in range(0, int(keys.max()).bit_length(), digit_bits):
        digits = (keys[order] >> np.uint64(shift) if shift else keys) << np.uint64(row_bits + 1)
        packed = (digits >> np.uint64(1)).view(np.int64)
        packed |= rows
        packed.sort()
        packed &= row_mask
        order = order[packed] if shift else packed
    return order


def compute_dense_ranks(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the index of each of `keys` (n,) among their sorted distinct values, and how many."""
    order = argsort_integers(keys)
    sorted_keys, ranks = keys[order], np.zeros(len(keys), np.int64)
    ranks[order[1:]] = np.cumsum(sorted_keys[1:] != sorted_keys[:-1])
    return ranks, int(ranks.max(initial=-1)) + 1


def compute_group_ranks(group_indices: np.ndarray) -> np.ndarray:
    """Return the zero-based position of each row in its run of equal `group_indices` (n,)."""
    starts = np.flatnonzero(group_indices[1:] != group_indices[:-1]) + 1
    ranks = np.ones(len(group_indices), np.int64)
    ranks[:1], ranks[starts] = 0, 1 - np.diff(starts, prepend=0)
    return np.cumsum(ranks, out=ranks)


def select_top_k(
    group_indices: np.ndarray, scores: np.ndarray, k: int, mask: Any = True
) -> np.ndarray:
    """Return the indices of each group's `k` rows of highest `scores` (n,), ordered by group.

    Rows outside `mask` or with negative `group_indices` (n,) are excluded. Scores must be within
    ±1,000 and are compared to six decimals. Ties keep their order.
    """
    rows = np.flatnonzero((group_indices >= 0) & mask)
    fixed_point_scores = np.rint(scores[rows] * 1e6).astype(np.int64)
    score_range = fixed_point_scores.max(initial=0) - fixed_point_scores.min(initial=0) + 1
    groups = group_indices[rows].astype(np.int64, copy=False)
    order = argsort_integers(groups * score_range - fixed_point_scores)
    return rows[order if k >= len(rows) else order[compute_group_ranks(groups[order]) < k]]
