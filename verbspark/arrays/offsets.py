"""Offsets of ragged arrays."""

import numpy as np


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    """Return the int64 offsets (n + 1,) of consecutive segments with these `lengths` (n,)."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
