"""Choose the sweep of an instance's next visit: the one in which its topic should next change."""

import numpy as np

from verbspark.arrays.jit import jit_inline


@jit_inline
def compute_interval(change_rate: float, max_interval: int) -> int:
    """Return the sweeps until the next visit, given the `change_rate` per sweep. At least 1."""
    interval = np.float32(1) / np.float32(change_rate)
    interval = interval if interval < np.float32(max_interval) else np.float32(max_interval)
    return np.int64(interval if interval > np.float32(1) else np.float32(1))  # type: ignore[return-value]
