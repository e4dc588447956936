"""Vector helpers for dot products, and dense linear algebra on arrays that are padded to whole lanes.

These matrices are too small for a threaded BLAS, whose workers stall for milliseconds on a busy server and
whose rounding depends on how many of them there are.
"""

from typing import Any, NamedTuple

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
    lane_numbers,
    load,
    repeat,
    store,
    to_floats,
    true_lanes,
    where,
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


_PIVOT_FLOOR = 1e-14


class Factor(NamedTuple):
    """A symmetric matrix as Uᵀ·D·U, where U is upper triangular with ones on its diagonal."""

    scaled: Floats  # D·U; before `factorise`, the matrix's upper triangle
    negated: Floats  # I − U


def padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


@helper
def copy_scaled(source: Floats, factor: float, out: Floats) -> None:
    for place in range(0, out.size, WIDTH):
        store(out, place, load(source, place) * factor)


@helper
def dot(left: Floats, right: Floats) -> float:
    total = zeros()
    for place in range(0, len(left), WIDTH):
        total = add_product(total, load(left, place), load(right, place))
    return sum_of(total)


@routine
def add_strip(left: Floats, right: Floats, depth: int, top: int, total: Floats) -> None:
    """Add leftᵀ·right, over their first `depth` rows, to the upper triangle in eight rows of `total`."""
    size = len(total)
    for column in range(top, size, WIDTH):
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = zeros()
        for row in range(depth):
            values, place = load(right, row * size + column), row * size + top
            sum0 = add_product(sum0, values, left.flat[place])
            sum1 = add_product(sum1, values, left.flat[place + 1])
            sum2 = add_product(sum2, values, left.flat[place + 2])
            sum3 = add_product(sum3, values, left.flat[place + 3])
            sum4 = add_product(sum4, values, left.flat[place + 4])
            sum5 = add_product(sum5, values, left.flat[place + 5])
            sum6 = add_product(sum6, values, left.flat[place + 6])
            sum7 = add_product(sum7, values, left.flat[place + 7])
        place = top * size + column
        for sums in (sum0, sum1, sum2, sum3, sum4, sum5, sum6, sum7):
            store(total, place, load(total, place) + sums)
            place += size


@routine
def factorise(factor: Factor, width: int, diagonal: Floats) -> float:
    """Factorise the first `width` rows. `diagonal` is scratch space.

    Returns the least share of a diagonal entry that survived cancellation: near 1e-16, U is noise.
    """
    scaled, negated = factor
    size, least = len(scaled), 1.0
    for row in range(width):
        diagonal[row] = scaled[row, row]
    for row in range(width):
        top = row & -WIDTH
        if row == top:
            add_strip(negated, scaled, top, top, scaled)
        inverse = 0.0
        for column in range(top, size, WIDTH):
            values = load(scaled, row * size + column)
            for above in range(top, row):
                values = add_product(
                    values, load(scaled, above * size + column), negated.flat[above * size + row]
                )
            store(scaled, row * size + column, values)
            if column == top:
                scaled[row, row] = pivot = max(scaled[row, row], _PIVOT_FLOOR * diagonal[row])
                least, inverse = min(least, pivot / diagonal[row]), -1 / pivot
            store(negated, row * size + column, where(lane_numbers() > row - column, values * inverse, 0.0))
    return least


@routine
def solve_factored(factor: Factor, width: int, vector: Floats) -> None:
    """Replace `vector` by the matrix's inverse times it."""
    scaled, negated = factor
    size = len(scaled)
    for row in range(width):
        known = vector[row]
        for column in range(row & -WIDTH, size, WIDTH):
            store(
                vector, column, add_product(load(vector, column), load(negated, row * size + column), known)
            )
    for row in range(width - 1, -1, -1):
        total, top = zeros(), row & -WIDTH
        for column in range(size - WIDTH, top - 1, -WIDTH):
            total = add_product(total, load(vector, column), load(negated, row * size + column))
        # A whole lane is stored, since the next load would have to wait for a store of one number.
        solved = zeros() + (vector[row] / scaled[row, row] + sum_of(total))
        store(vector, top, where((lane_numbers() ^ (row - top)) < 1, solved, load(vector, top)))
