"""The dense, SIMD-aligned count matrices that the kernel uses."""

import numpy as np

from verbspark.arrays.simd import LANES

_CACHE_LINE_BYTES = 64


def pad_to_lanes(topic_count: int) -> int:
    """Round `topic_count` up to a multiple of `LANES`."""
    return -(-topic_count // LANES) * LANES


def allocate_aligned_zeros(row_count: int, topic_count: int, dtype: type) -> np.ndarray:
    """Return zeros (`row_count`, padded `topic_count`), each row aligned to a cache line."""
    width = pad_to_lanes(topic_count)
    byte_count = row_count * width * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(dtype).reshape(row_count, width)
