"""Eight numbers at once, for kernels whose loops are too short for LLVM to vectorise by itself.

Lanes hold int64, float64 or truth values. Operators work lane by lane, and repeat a scalar on the right.
LLVM turns them into whatever vector instructions the processor has. Places are flat and unchecked.
"""

import operator
from collections.abc import Callable
from itertools import chain
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from upslope.arrays import Ints
from upslope.kernels.jit import helper

WIDTH = 8
Lanes = Any  # Exists in compiled code only.

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def aligned_zeros(*shape: int) -> Ints:
    """An int64 array whose lanes do not straddle cache lines."""
    spare = np.zeros(prod(shape) + WIDTH, np.int64)
    first = -spare.ctypes.data // 8 % WIDTH
    return spare[first : first + prod(shape)].reshape(shape)


class _LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes({element})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), WIDTH))


_INTS, _FLOATS, _TRUTHS = _LanesType(types.int64), _LanesType(types.float64), _LanesType(types.boolean)


def as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: _LanesType) -> Any:
    if isinstance(given, _LanesType):
        return value
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, given, wanted.element), _I32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_I32, WIDTH), None))


def _define(symbol: Any, on_ints: str, on_floats: str = "", comparison: str = "") -> None:
    def typer(left: Any, right: Any) -> Any:
        if isinstance(left, _LanesType) and (right == left or not isinstance(right, _LanesType)):
            return _TRUTHS if comparison else left
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, right = signature.args
        emit = getattr(builder, on_floats if kind == _FLOATS else on_ints)
        operands = values[0], as_lanes(context, builder, values[1], right, kind)
        return emit(comparison, *operands) if comparison else emit(*operands)

    type_callable(symbol)(lambda context: typer)
    lower_builtin(symbol, _LanesType, types.Any)(lower)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "sdiv", "fdiv")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.rshift, "ashr")
for _symbol, _text in ((operator.lt, "<"), (operator.gt, ">"), (operator.ge, ">=")):
    _define(_symbol, "icmp_signed", "fcmp_ordered", _text)


def address_of(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """The address of `array.flat[place]`, where those are the first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    place = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [place]), pointee.as_pointer())


@intrinsic
def load(_: Any, array: Any, place: Any) -> Any:
    """Eight float64 or 64-bit integer values from `place` on."""
    kind = _FLOATS if array.dtype == types.float64 else _INTS

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointee = context.get_value_type(kind)
        return builder.load(address_of(context, builder, signature, values, pointee), align=8)

    return kind(array, place), lower


@intrinsic
def store(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address_of(context, builder, signature, values, values[2].type), align=8)

    return types.void(array, place, lanes), lower


@intrinsic
def add_pair(_: Any, array: Any, place: Any, pair: Any) -> Any:
    """Add a tuple of two int64 values to the two at `place`, in one instruction."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.Constant(ir.VectorType(_I64, 2), ir.Undefined)
        for lane in range(2):
            vector = builder.insert_element(vector, builder.extract_value(values[2], lane), _I32(lane))
        target = address_of(context, builder, signature, values, vector.type)
        builder.store(builder.add(builder.load(target, align=8), vector), target, align=8)

    return types.void(array, place, pair), lower


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature, values, ir.IntType(8))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, place), lower


@intrinsic
def where(_: Any, truths: Any, lanes: Any, otherwise: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], values[1], as_lanes(context, builder, values[2], otherwise, lanes))

    return lanes(truths, lanes, otherwise), lower


@intrinsic
def repeat(_: Any, whole: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return as_lanes(context, builder, values[0], whole, _INTS)

    return _INTS(whole), lower


@intrinsic
def lane_numbers(_: Any) -> Any:
    return _INTS(), lambda *_: ir.Constant(ir.VectorType(_I64, WIDTH), list(range(WIDTH)))


@intrinsic
def odd_lanes(_: Any, first: Any, second: Any) -> Any:
    """Every second lane of two sets of lanes, end to end."""
    odd = ir.Constant(ir.VectorType(_I32, WIDTH), list(range(1, 2 * WIDTH, 2)))
    return first(first, second), lambda context, builder, _, values: builder.shuffle_vector(*values, odd)


def _true_lanes(builder: Any, truths: Any, result: Any) -> Any:
    """The numbers of the true lanes, from a table, as few processors have an instruction for this."""
    entry, patterns = ir.VectorType(ir.IntType(8), WIDTH), range(1 << WIDTH)
    lanes = [sorted(range(WIDTH), key=lambda lane: ~pattern >> lane & 1) for pattern in patterns]
    table = cgutils.global_constant(builder, "true_lanes", cgutils.make_bytearray(bytes(chain(*lanes))))
    pattern = builder.zext(builder.bitcast(truths, ir.IntType(WIDTH)), _I64)
    found = builder.gep(builder.bitcast(table, entry.as_pointer()), [pattern])
    return builder.zext(builder.load(found, align=1), result)


def _unary(given: _LanesType, result: Any, emit: Callable[[Any, Any, Any], Any]) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], context.get_value_type(result))

    return intrinsic(lambda _, lanes: (result(given), lower))


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _reduction(name: str) -> Any:
    full_name = f"llvm.vector.reduce.{name}.v{WIDTH}i64"
    return _unary(
        _INTS, types.int64, lambda builder, lanes, result: call_llvm(builder, full_name, result, lanes)
    )


to_floats = _unary(_INTS, _FLOATS, ir.IRBuilder.sitofp)
float_bits = _unary(_FLOATS, _INTS, ir.IRBuilder.bitcast)  # Positive floats sort as their bits do.
count_true = _unary(
    _TRUTHS,
    types.uint64,
    lambda builder, truths, result: builder.zext(
        builder.ctpop(builder.bitcast(truths, ir.IntType(WIDTH))), result
    ),
)
true_lanes = _unary(_TRUTHS, _INTS, _true_lanes)
greatest = _reduction("smax")
union = _reduction("or")
least = _reduction("smin")


@helper
def clip(values: Lanes, low: Any, high: Any) -> Lanes:
    """Each bound is a number, or lanes."""
    values = where(values > low, values, low)
    return where(values < high, values, high)
