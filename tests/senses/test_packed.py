import numpy as np
import pytest

from verbspark.senses.sampler.matrix import allocate_aligned_zeros
from verbspark.senses.sampler.packed import PackedRows


@pytest.mark.parametrize("seed", range(12))
def test_packed_rows_round_trip(seed):
    rng = np.random.default_rng(seed)
    dtype, topic_count = (np.int32, np.int64)[seed % 2], (1, 64, 100, 1000)[seed % 4]
    dense = allocate_aligned_zeros(int(rng.integers(0, 40)) * (seed > 0), topic_count, dtype)
    shape, limits = (len(dense), topic_count), np.iinfo(dtype)
    values = rng.integers(-limits.max, limits.max, shape) >> rng.integers(limits.bits, size=shape)
    dense[:, :topic_count] = values * (rng.random(shape) < rng.random((len(dense), 1)) ** 6)
    dense[-1:, 0], dense[-1:, topic_count - 1] = -limits.max, limits.max

    source_rows = rng.permutation(len(dense))[: len(dense) // 2 + 1]
    target_rows = rng.permutation(50)[: len(source_rows)]
    actual, expected = (
        allocate_aligned_zeros(50, topic_count, dtype),
        allocate_aligned_zeros(50, topic_count, dtype),
    )
    expected[target_rows] = -dense[source_rows]
    PackedRows.from_dense(dense).take(source_rows).add_to(actual, target_rows, -1)
    assert np.array_equal(actual, expected)


def test_a_small_count_takes_two_bytes():
    dense = allocate_aligned_zeros(10, 100, np.int32)
    dense[:, ::20] = -63
    assert len(PackedRows.from_dense(dense).data) == 2 * np.count_nonzero(dense)
