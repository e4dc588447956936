"""The training rows as the matrix A, whose row i is yᵢ·(xᵢ, bias), products with it, and screening.

A is never built, so the solver does not copy X. Weights w are the coefficients, then the intercept, then
zeros up to a whole number of lanes. A row's *shortfall* is 1 − (A·w)ᵢ, and the *pull* of duals α is Aᵀ·α.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import helper, kernel, routine
from upslope.kernels.lanes import WIDTH, Lanes, clip, lane_numbers, load, prefetch, store, where
from upslope.svm.dense import add_product, add_strip, list_nonzero, load_where, sum_of, sums_of, zeros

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
    """Add Σ amount × (x, bias)ᵀ·(x, bias) over the picks to the upper triangle. `batch` is scratch."""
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


_BLOCK_ROWS = 256
_AHEAD = 32  # Rows to prefetch. Without that, a table beyond the cache takes three times as long.
_GOLDEN = 40503  # 2¹⁶ / φ, whose multiples have no period that a table could share.
_STRAY = 4.0  # A row with a larger shortfall is an outlier. Fixing its dual could drag w far off.
_MOST_DOUBT = 1e6  # The doubt of an outlier, which always counts as near.


class Sieve(NamedTuple):
    """A row is near if its shortfall² is under reach² × its doubt.

    A row's *doubt* is above 1 where a sample predicts its margin badly: for a row with unusual values, and
    for one that an earlier change of the weights moved by more than the reach.

    A crowd of rows may lie on the margin itself, where any dual will do. Then only `crowd_share` of them
    count as near, and the rest keep the dual that they have on the rounded hinge.
    """

    reach: float  # 0 for the loss alone
    metric: Floats  # (padded width,) x²·metric is about 1 for a usual row
    moves: Floats  # (any, padded width) those earlier changes of the weights
    crowd_width: float = 0.0  # the width of the hinge's rounded corner, if it holds a crowd
    crowd_share: float = 0.0


class Screened(NamedTuple):
    loss: float  # over all the rows seen
    total: float  # Σα over those that are not near
    pull: Floats  # Aᵀ·α over them
    rows: Ints  # the near ones
    doubts: Floats


def screen(examples: Examples, stride: int, weights: Floats, sieve: Sieve) -> Screened:
    """Find the loss and the rows near their margin, on one row in every `stride`.

    Any other row gets the dual that its side of the margin calls for, which is 0 or its cost.
    """
    room = len(examples.X) // stride if sieve.reach else 0
    pull, rows, doubts = np.zeros(len(weights)), np.empty(room, np.intp), np.empty(room)
    lists, values = np.empty((2, _BLOCK_ROWS + _AHEAD), np.intp), np.empty((3, _BLOCK_ROWS))
    loss, total, count = _screen(examples, stride, weights, sieve, lists, values, pull, rows, doubts)
    return Screened(loss, total, pull, rows[:count], doubts[:count])


@kernel
def _screen(
    examples: Examples,
    stride: int,
    weights: Floats,
    sieve: Sieve,
    lists: Ints,
    values: Floats,
    pull: Floats,
    near_rows: Ints,
    near_doubts: Floats,
) -> tuple[float, float, int]:
    X, bias, reach, stop = examples.X, examples.bias, sieve.reach, len(examples.X) // stride
    rows, picks, targets, amounts, doubts = lists[0], lists[1], values[0], values[1], values[2]
    loss, total, count = zeros(), zeros(), 0
    for first in range(0, stop, _BLOCK_ROWS):
        end = min(_BLOCK_ROWS, (stop - first + WIDTH - 1) & -WIDTH)
        for position in range(0, end + _AHEAD, WIDTH):
            places = lane_numbers() + (first + position)
            places = where(places < stop, places, 0)
            store(rows, position, places * stride + ((places * _GOLDEN & 0xFFFF) * stride >> 16))
        for position in range(end):
            row = np.uintp(rows[position])
            targets[position], amounts[position] = examples.target[row], cost_of(examples, row)
        for position in range(0, end, WIDTH):
            for ahead in range(position + _AHEAD, position + _AHEAD + WIDTH):
                for column in range(0, X.shape[1], WIDTH):
                    prefetch(X, rows[np.uintp(ahead)] * X.shape[1] + column)
            y = load(targets, position) * 2.0 - 1.0
            costs = where(lane_numbers() < stop - first - position, load(amounts, position), 0.0)
            shortfalls = zeros() + (1 + ROUNDING) - y * products(X, bias, rows, position, weights, False)
            duals = where(shortfalls > 0.0, costs, 0.0)
            loss = add_product(loss, duals, shortfalls)  # Any NaN or infinity in X shows here.
            if not reach:
                continue
            leverage = products(X, bias, rows, position, sieve.metric, True)
            doubt = where(leverage > 1.0, leverage * leverage, 1.0)
            for index in range(len(sieve.moves)):
                change = products(X, bias, rows, position, sieve.moves[index], False) * (1 / reach)
                doubt = where(change * change > doubt, change * change, doubt)
            doubt = where((doubt > _MOST_DOUBT) | (shortfalls > _STRAY), zeros() + _MOST_DOUBT, doubt)
            near = (shortfalls * shortfalls < doubt * (reach * reach)) | (doubt >= _MOST_DOUBT)
            duals = where(near, zeros(), duals)
            if sieve.crowd_width:
                slopes, draws = shortfalls * (1 / sieve.crowd_width), load(rows, position) * _GOLDEN & 0xFFFF
                passive = near & (doubt < 9.0) & (draws > int(sieve.crowd_share * 0xFFFF))
                near, duals = near ^ passive, where(passive, clip(costs * (slopes + 0.5), 0.0, costs), duals)
            total = total + duals
            store(amounts, position, duals * y)
            store(doubts, position, where(near & (costs > 0.0), doubt, 0.0))
        if reach:
            accumulate(X, bias, rows, amounts, picks, list_nonzero(amounts, 0, end, picks), pull)
            for index in range(list_nonzero(doubts, 0, end, picks)):
                near_rows[count], near_doubts[count] = rows[picks[index]], doubts[picks[index]]
                count += 1
    return sum_of(loss), sum_of(total), count
