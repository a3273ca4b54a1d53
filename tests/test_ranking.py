"""Sorting and ranking, against NumPy's and Python's own sorts."""

import numpy as np
import pytest

from verbspark.arrays.ranking import argsort_integers, compute_dense_ranks, select_top_k


@pytest.mark.parametrize("row_count", [0, 1, 2, 1000])
@pytest.mark.parametrize(("dtype", "bits"), [(np.int32, 31), (np.int64, 2), (np.int64, 63)])
def test_integer_sorts_agree_with_numpy(row_count, dtype, bits):
    rng = np.random.default_rng(row_count)
    keys = rng.choice(rng.integers(-(2**bits), 2**bits, 300, dtype), row_count)
    keys[::3] ^= 1  # equal high digits with different low ones
    assert argsort_integers(keys).tolist() == np.argsort(keys, kind="stable").tolist()
    distinct_keys, expected_ranks = np.unique(keys, return_inverse=True)
    ranks, distinct_count = compute_dense_ranks(keys)
    assert (ranks.tolist(), distinct_count) == (expected_ranks.tolist(), len(distinct_keys))


@pytest.mark.parametrize("k", [1, 3, 500])
def test_top_k_agrees_with_a_stable_sort_of_each_group(k):
    rng = np.random.default_rng(k)
    groups, scores = rng.integers(-1, 9, 200), rng.choice([-999, -0.5, 0, 1e-6, 999], 200)
    mask = rng.random(200) < 0.8
    expected = [
        row
        for group in range(9)
        for row in sorted(np.flatnonzero(mask & (groups == group)), key=lambda i: -scores[i])[:k]
    ]
    assert select_top_k(groups, scores, k, mask).tolist() == expected
