"""Draw from NumPy's distributions in compiled code, through the C API of `numpy.random`.

Numba's own ports of them take seconds to compile, and again for each function that calls them.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numpy.random import _generator

BINOMIAL_STATE_SIZE = 32  # float64 values; more than a `binomial_t` takes

_LIBRARY = ctypes.CDLL(_generator.__file__)


def get_generator_address(rng: np.random.Generator) -> int:
    """Return the address of the `bitgen_t` of `rng`, which must outlive its use."""
    return int(rng.bit_generator.ctypes.bit_generator.value or 0)


def _declare_function(name: str, signature: Any) -> Any:
    binding.add_symbol(name, ctypes.cast(getattr(_LIBRARY, name), ctypes.c_void_p).value)
    return types.ExternalFunction(name, signature)


# (generator address)
draw_uniform = _declare_function("random_standard_uniform", types.float64(types.intp))
# (generator address, probability, count, state that is initially zero)
draw_binomial = _declare_function(
    "random_binomial",
    types.int64(types.intp, types.float64, types.int64, types.CPointer(types.float64)),
)
