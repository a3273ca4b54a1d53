"""The Numba decorators that all compiled functions use.

Every new installation and executor compiles these functions, so they should compile quickly:
allocate arrays in Python, and write loops, because Numba compiles each NumPy function anew.
Fast-math is disabled: results must not depend on the CPU.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import IndexDataCacheFile
from numba.extending import register_jitable

from verbspark import __version__

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without reference counting, a function compiles faster, but cannot allocate or return an array.
_IN_PLACE_OPTIONS: dict[str, Any] = _OPTIONS | {"_nrt": False}
_INLINE_OPTIONS: dict[str, Any] = dict(_IN_PLACE_OPTIONS, forceinline=True, no_cpython_wrapper=True)


def jit_compile(function: Callable[..., Any]) -> Any:
    """Compile `function` on its first call, without the GIL, and cache it if possible."""
    return _enable_caching(numba.njit(**_OPTIONS)(function))


def jit_in_place(function: Callable[..., Any]) -> Any:
    """As `jit_compile`, for a `function` that neither allocates nor returns an array."""
    return _enable_caching(numba.njit(**_IN_PLACE_OPTIONS)(function))


def jit_inline(function: Callable[..., Any]) -> Any:
    """Inline `function` into each compiled caller. Python cannot call it. It cannot allocate."""
    return numba.njit(**_INLINE_OPTIONS)(function)


def jit_portable(function: Callable[..., Any]) -> Any:
    """As `jit_inline` in compiled code. From Python, `function` is called without compiling it."""
    return register_jitable(**_INLINE_OPTIONS)(function)


def to_read_only(array: np.ndarray) -> np.ndarray:
    """Return a read-only view. Numba compiles separately for read-only and writable arguments."""
    view = array.view()
    view.flags.writeable = False
    return view


def has_empty_cache(dispatcher: Any) -> bool:
    """Return whether the compiled function `dispatcher` has a cache, without any signature yet."""
    files = getattr(dispatcher._cache, "_cache_file", None)
    return isinstance(files, _CacheFiles) and files.is_empty()


def _enable_caching(dispatcher: Any) -> Any:
    # Executors may have no writable cache directory: a zipped package, a read-only home.
    with suppress(RuntimeError, OSError):
        dispatcher.enable_caching()
        dispatcher._cache._cache_file = _CacheFiles(
            dispatcher._cache, inspect.getfile(dispatcher.py_func)
        )
    return dispatcher


class _CacheFiles:
    """Stores each compiled signature of a function under a digest of its own.

    Numba numbers a function's files without a lock, so workers that share a directory could load
    one signature's code for another. It also misses a change to a callee in another module.
    """

    def __init__(self, cache: Any, source_path: str) -> None:
        self._directory = cache.cache_path
        self._source_stamp = cache._impl.locator.get_source_stamp()
        versions = self._source_stamp, __version__, numba.__version__
        self._name = f"{cache._impl.filename_base}-{_compute_digest(versions)}"
        # `make dist` compiles into this one. An executor may be unable to write to it.
        self._package_directory = str(Path(source_path).with_name("__pycache__"))

    def is_empty(self) -> bool:
        directories = self._directory, self._package_directory
        return not any(any(Path(path).glob(f"{self._name}-*.nbc")) for path in directories)

    def load(self, key: Any) -> Any:
        data = self._open_index(self._directory, key).load(key)
        return data or self._open_index(self._package_directory, key).load(key)

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk
            self._open_index(self._directory, key).save(key, data)

    def _open_index(self, directory: str, key: Any) -> IndexDataCacheFile:
        name = f"{self._name}-{_compute_digest(key)}"
        return IndexDataCacheFile(directory, name, self._source_stamp)


def _compute_digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
