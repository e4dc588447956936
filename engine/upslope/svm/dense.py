"""Dense linear algebra for the solver, on vectors and square matrices that are padded to whole lanes.

These matrices are too small for a threaded BLAS, whose workers stall for milliseconds on a busy server and
whose rounding depends on how many of them there are.
"""

from typing import NamedTuple

from upslope.arrays import Floats
from upslope.kernels.jit import helper, routine
from upslope.kernels.lanes import WIDTH, lane_numbers, load, store, where
from upslope.svm.sums import add_product, sum_of, zeros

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
