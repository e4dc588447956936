"""What sums of products need of lanes, beyond their operators."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import as_int, helper, routine
from upslope.kernels.lanes import (
    WIDTH,
    Lanes,
    address_of,
    as_lanes,
    call_llvm,
    count_true,
    load,
    repeat,
    store,
    to_floats,
    true_lanes,
)


@intrinsic
def add_product(_: Any, total: Any, lanes: Any, factor: Any) -> Any:
    """total + lanes × factor, in one instruction where the processor has it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = values[1], as_lanes(context, builder, values[2], factor, lanes), values[0]
        return call_llvm(builder, f"llvm.fmuladd.v{WIDTH}f64", values[0].type, *operands)

    return total(total, lanes, factor), lower


@intrinsic
def sum_of(_: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name, double = f"llvm.vector.reduce.fadd.v{WIDTH}f64", ir.DoubleType()
        total = call_llvm(builder, name, double, double(-0.0), values[0])
        total.fastmath.add("reassoc")
        return total

    return types.float64(lanes), lower


@intrinsic
def sums_of(_: Any, eight: Any) -> Any:
    """`sum_of` each of a tuple of eight, as lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts, indices = cgutils.unpack_tuple(builder, values[0]), ir.VectorType(ir.IntType(32), WIDTH)
        evens, odds = (indices(list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
        while len(parts) > 1:
            parts = [
                builder.fadd(builder.shuffle_vector(*pair, evens), builder.shuffle_vector(*pair, odds))
                for pair in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]

    return eight.dtype(eight), lower


@intrinsic
def load_where(_: Any, array: Any, place: Any, truths: Any, otherwise: Any) -> Any:
    """`where(truths, load(array, place), otherwise)`, without touching the memory of the other lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[3].type
        operands = address_of(context, builder, signature, values, kind), ir.IntType(32)(8), *values[2:]
        return call_llvm(builder, f"llvm.masked.load.v{WIDTH}f64.p0", kind, *operands)

    return otherwise(array, place, truths, otherwise), lower


@helper
def zeros() -> Lanes:
    return to_floats(repeat(0))


@routine
def list_nonzero(values: Floats, first: int, end: int, places: Ints) -> int:
    """List where `values[first:end]`, whole lanes, is not zero. Returns how many places there are."""
    count = 0
    for start in range(first, end, WIDTH):
        lanes = load(values, start)
        found = (lanes > 0.0) | (lanes < 0.0)
        store(places, count, true_lanes(found) + start)
        count += as_int(count_true(found))
    return count
