"""Threads for the driver's own work."""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def count_cores() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def map_on_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Return `function` of each of `items`, in order. It should release the GIL."""
    with ThreadPoolExecutor(count_cores()) as pool:
        return list(pool.map(function, items))
