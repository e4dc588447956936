"""The training rows as the matrix A, whose row i is yᵢ·(xᵢ, bias), and products with some of its rows.

A is never built, so the solver does not copy X. Weights w are the coefficients, then the intercept, then
zeros up to a whole number of lanes.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import helper, routine
from upslope.kernels.lanes import WIDTH, Lanes, lane_numbers, load, store, where
from upslope.svm.dense import add_strip
from upslope.svm.sums import add_product, load_where, sums_of, zeros

BATCH_ROWS = 64
ROUNDING = 1e-13  # Taken off each margin, so that the objective is as good in another order of summation.


class Examples(NamedTuple):
    """X and the weights are read-only, so that kernels see one type."""

    X: Floats  # (rows, features), C-ordered
    target: Floats  # (rows,) 0 or 1, for a y of −1 or 1
    weights: Floats  # (rows,), or empty if all are 1
    C: float  # a row's cost is C × its weight
    bias: float  # 1 with an intercept, 0 without

    @classmethod
    def of(cls, X: Floats, target: Floats, weights: Floats | None, C: float, bias: float) -> Self:
        X, weights = np.ascontiguousarray(X).view(), np.empty(0) if weights is None else weights.view()
        X.setflags(write=False)
        weights.setflags(write=False)
        return cls(X, target, weights, C, bias)

    @property
    def width(self) -> int:
        return self.X.shape[1] + 1

    @property
    def costs(self) -> Floats:
        return self.C * self.weights if len(self.weights) else np.full(len(self.X), self.C)


@helper
def cost_of(examples: Examples, row: Any) -> float:
    return examples.C * examples.weights[row] if len(examples.weights) else examples.C


@helper
def _entries(X: Floats, bias: float, row: int, column: int, squared: bool) -> Lanes:
    """Eight entries of (x, bias, 0, 0, …)."""
    left = X.shape[1] - column
    beyond = where(lane_numbers() > left, zeros(), bias)
    entries = load_where(X, row * X.shape[1] + column, lane_numbers() < left, beyond)
    return entries * entries if squared else entries


@helper
def products(X: Floats, bias: float, rows: Ints, position: int, vector: Floats, squared: bool) -> Lanes:
    """(x, bias)·vector for the eight rows from `position` on, or the same with their entries squared."""
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = zeros()
    eight = rows[position:]
    for column in range(0, len(vector), WIDTH):
        factors = load(vector, column)
        sum0 = add_product(sum0, _entries(X, bias, eight[0], column, squared), factors)
        sum1 = add_product(sum1, _entries(X, bias, eight[1], column, squared), factors)
        sum2 = add_product(sum2, _entries(X, bias, eight[2], column, squared), factors)
        sum3 = add_product(sum3, _entries(X, bias, eight[3], column, squared), factors)
        sum4 = add_product(sum4, _entries(X, bias, eight[4], column, squared), factors)
        sum5 = add_product(sum5, _entries(X, bias, eight[5], column, squared), factors)
        sum6 = add_product(sum6, _entries(X, bias, eight[6], column, squared), factors)
        sum7 = add_product(sum7, _entries(X, bias, eight[7], column, squared), factors)
    return sums_of((sum0, sum1, sum2, sum3, sum4, sum5, sum6, sum7))


@routine
def accumulate(
    X: Floats, bias: float, rows: Ints, amounts: Floats, picks: Ints, count: int, total: Floats
) -> None:
    """total += Σ amount × (x, bias), over the first `count` picks from `rows` and `amounts`."""
    for start in range(0, count, BATCH_ROWS):
        for column in range(0, len(total), WIDTH):
            sums = others = zeros()
            for index in range(start, min(start + BATCH_ROWS, count)):
                position = np.uintp(picks[np.uintp(index)])
                # Two sums take turns, so that no addition waits for the one before.
                sums, others = (
                    others,
                    add_product(sums, _entries(X, bias, rows[position], column, False), amounts[position]),
                )
            store(total, column, load(total, column) + sums + others)


@routine
def add_gram(
    X: Floats, bias: float, rows: Ints, amounts: Floats, picks: Ints, count: int, batch: Floats, gram: Floats
) -> None:
    """Add Σ amount × (x, bias)ᵀ·(x, bias) to the upper triangle, likewise. `batch` is scratch."""
    size, plain, scaled = len(gram), batch[0], batch[1]
    for start in range(0, count, BATCH_ROWS):
        depth = min(BATCH_ROWS, count - start)
        for column in range(0, size, WIDTH):
            for index in range(depth):
                position = np.uintp(picks[np.uintp(start + index)])
                values = _entries(X, bias, rows[position], column, False)
                store(plain, index * size + column, values)
                store(scaled, index * size + column, values * amounts[position])
        for top in range(0, size, WIDTH):
            add_strip(scaled, plain, depth, top, gram)
