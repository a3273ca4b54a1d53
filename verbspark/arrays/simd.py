"""Sixteen float32 lanes as a value in Numba code, and unchecked pointers for loads and stores.

Explicit lanes fix the order of every sum. LLVM maps them onto the CPU's available registers,
so draws are the same with AVX-512, AVX2, NEON or no vector unit at all.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 16

# Numba supplies the first argument of an intrinsic, which its type hints do not declare.
intrinsic: Any = extending.intrinsic

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, LANES)
_ZEROS = ir.Constant(_FLOATS, None)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _emit_splat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INTS, None))


def _emit_bitmask(builder: Any, conditions: Any) -> Any:
    return builder.zext(builder.bitcast(conditions, ir.IntType(LANES)), cgutils.intp_t)


def _emit_vector_pointer(builder: Any, start: Any, index: Any, element: Any) -> Any:
    address = builder.gep(start, [index])
    return builder.bitcast(address, ir.VectorType(element, LANES).as_pointer())


@intrinsic
def get_pointer(typing_context: Any, array: Any) -> Any:
    """Return a pointer to the contiguous `array`, without a reference or bounds checks."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return (types.CPointer(array.dtype)(array), generate_code) if array.layout == "C" else None


@intrinsic
def offset_pointer(typing_context: Any, start: Any, index: Any) -> Any:
    """Return a pointer to `start[index]`."""
    return start(start, types.intp), lambda c, builder, _, args: builder.gep(args[0], [args[1]])


@intrinsic
def allocate_stack(typing_context: Any, number_type: Any) -> Any:
    """Allocate 16 values of `number_type` on the stack, or in registers if indices are constant."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(number_type.dtype), size=LANES)

    return types.CPointer(number_type.dtype)(number_type), generate_code


@intrinsic
def prefetch(typing_context: Any, start: Any, index: Any) -> Any:
    """Prefetch the cache line of `start[index]`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(start, types.intp), generate_code


@intrinsic
def load(typing_context: Any, start: Any, index: Any) -> Any:
    """Load `start[index : index + 16]`, converting integers to float32."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = context.get_value_type(start.dtype)
        values = builder.load(_emit_vector_pointer(builder, args[0], args[1], element), align=4)
        return builder.sitofp(values, _FLOATS) if start.dtype in types.integer_domain else values

    return _lanes(start, types.intp), generate_code


@intrinsic
def store(typing_context: Any, start: Any, index: Any, values: Any) -> Any:
    """Store `values` in `start[index : index + 16]`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(
            args[2], _emit_vector_pointer(builder, args[0], args[1], ir.FloatType()), align=4
        )

    return types.void(start, types.intp, _lanes), generate_code


@intrinsic
def splat(typing_context: Any, value: Any) -> Any:
    """Broadcast `value` to every lane."""
    return _lanes(types.float32), lambda context, builder, _, args: _emit_splat(builder, args[0])


@intrinsic
def compute_prefix_sums(typing_context: Any, values: Any) -> Any:
    """Return the inclusive prefix sums of `values`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for step in (1, 2, 4, 8):
            shifted = ir.Constant(_INTS, list(range(LANES - step, 2 * LANES - step)))
            sums = builder.fadd(sums, builder.shuffle_vector(_ZEROS, sums, shifted))
        return sums

    return _lanes(_lanes), generate_code


@intrinsic
def get_last_lane(typing_context: Any, values: Any) -> Any:
    """Return the last lane of `values`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], _INT(LANES - 1))

    return types.float32(_lanes), generate_code


@intrinsic
def find_first_above(typing_context: Any, values: Any, bound: Any) -> Any:
    """Return the index of the first of `values` above `bound`, or 15 if there is none."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        above = builder.fcmp_ordered(">", args[0], _emit_splat(builder, args[1]))
        bits = builder.or_(_emit_bitmask(builder, above), cgutils.intp_t(1 << (LANES - 1)))
        return builder.cttz(bits, cgutils.true_bit)

    return types.intp(_lanes, types.float32), generate_code


@intrinsic
def get_nonzero_mask(typing_context: Any, values: Any) -> Any:
    """Return a bitmask of the nonzero lanes of `values`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_bitmask(builder, builder.fcmp_ordered("!=", args[0], _ZEROS))

    return types.intp(_lanes), generate_code


@intrinsic
def count_trailing_zeros(typing_context: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of `bits`, which must be nonzero."""
    return types.intp(types.intp), lambda c, builder, s, a: builder.cttz(a[0], cgutils.true_bit)


@intrinsic
def add(typing_context: Any, left: Any, right: Any) -> Any:
    """Return the sums of corresponding lanes."""
    return _lanes(_lanes, _lanes), lambda context, builder, _, args: builder.fadd(*args)


@intrinsic
def multiply(typing_context: Any, left: Any, right: Any) -> Any:
    """Return the products of corresponding lanes."""
    return _lanes(_lanes, _lanes), lambda context, builder, _, args: builder.fmul(*args)
