"""Dense linear algebra for the solver.

These matrices are too small for a threaded BLAS, whose workers stall for milliseconds on a busy server and
whose rounding depends on how many of them there are.
"""

from typing import Any

import numpy as np
from numba import float64
from numba.extending import intrinsic

from upslope.arrays import Floats
from upslope.jit import helper, kernel, routine

Four = tuple[float, float, float, float]

TILE = 4
_PIVOT_FLOOR = 1e-14


@intrinsic
def add_product(typing_context: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left × right, in a sum that the compiler may reorder and so vectorise."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = ("reassoc", "contract", "nsz")
        return builder.fadd(values[0], builder.fmul(values[1], values[2], flags=flags), flags=flags)

    return float64(float64, float64, float64), generate


@helper
def dot(left: Floats, right: Floats, length: int) -> float:
    total = 0.0
    for index in range(length):
        total = add_product(total, left[index], right[index])
    return total


@helper
def dot_four(left: Four, right: Four) -> float:
    first_pair = add_product(left[0] * right[0], left[1], right[1])
    return add_product(add_product(first_pair, left[2], right[2]), left[3], right[3])


@helper
def add_products(totals: Four, factor: float, values: Four) -> Four:
    return (
        add_product(totals[0], factor, values[0]),
        add_product(totals[1], factor, values[1]),
        add_product(totals[2], factor, values[2]),
        add_product(totals[3], factor, values[3]),
    )


@helper
def four_down(matrix: Floats, top: int, column: int) -> Four:
    return matrix[top, column], matrix[top + 1, column], matrix[top + 2, column], matrix[top + 3, column]


@routine
def add_gram(panel: Floats, length: int, gram: Floats) -> None:
    """Add P·Pᵀ, for P = panel[:, :length], to the lower triangle of `gram`, whose size TILE divides."""
    for down in range(len(gram) // TILE):
        for across in range(down + 1):
            top, left = TILE * down, TILE * across
            first = second = third = fourth = (0.0, 0.0, 0.0, 0.0)
            for index in range(length):
                factors, values = four_down(panel, top, index), four_down(panel, left, index)
                first = add_products(first, factors[0], values)
                second = add_products(second, factors[1], values)
                third = add_products(third, factors[2], values)
                fourth = add_products(fourth, factors[3], values)
            for offset in range(TILE):
                gram[top, left + offset] += first[offset]
                gram[top + 1, left + offset] += second[offset]
                gram[top + 2, left + offset] += third[offset]
                gram[top + 3, left + offset] += fourth[offset]


@routine
def cholesky(matrix: Floats) -> float:
    """Replace the lower triangle by L, where L·Lᵀ is the matrix.

    Returns the least share of a diagonal entry that survived cancellation: near 1e-16, L is noise.
    """
    least = 1.0
    for column in range(len(matrix)):
        known, diagonal = matrix[column], matrix[column, column]
        share = max(1 - dot(known, known, column) / diagonal, _PIVOT_FLOOR)
        least = min(least, share)
        pivot = np.sqrt(share * diagonal)
        matrix[column, column] = pivot
        for row in range(column + 1, len(matrix)):
            matrix[row, column] = (matrix[row, column] - dot(matrix[row], known, column)) / pivot
    return least


@kernel
def solve_lower(lower: Floats, vector: Floats) -> None:
    """Replace `vector` by L⁻¹·vector."""
    for row in range(len(vector)):
        vector[row] = (vector[row] - dot(lower[row], vector, row)) / lower[row, row]


@kernel
def solve_transposed(lower: Floats, vector: Floats) -> None:
    """Replace `vector` by L⁻ᵀ·vector."""
    for row in range(len(vector) - 1, -1, -1):
        solved = vector[row] / lower[row, row]
        vector[row] = solved
        for column in range(row):
            vector[column] -= solved * lower[row, column]
