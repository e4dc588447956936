"""A pass over the table, or a sample of it: the loss at some weights, and the rows near their margin.

Any other row gets the dual α that its side of the margin calls for, which is 0 or its cost.
"""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import kernel
from upslope.kernels.lanes import WIDTH, clip, lane_numbers, load, prefetch, store, where
from upslope.svm.examples import ROUNDING, Examples, accumulate, cost_of, products
from upslope.svm.sums import add_product, list_nonzero, sum_of, zeros

_BLOCK_ROWS = 256
_AHEAD = 32  # Rows to prefetch. Without that, a table beyond the cache takes three times as long.
_GOLDEN = 40503  # 2¹⁶ / φ, whose multiples have no period that a table could share.
_STRAY = 4.0  # A row that falls this far short is an outlier, whose fixed pull could run away with w.
_MOST_DOUBT = 1e6  # That of such a row.


class Sieve(NamedTuple):
    """A row is near if its shortfall² is under reach² × its doubt.

    The doubt is above 1 where a sample foretells the margin badly: for a row with unusual values, and for
    one that an earlier change of the weights moved by more than the reach.

    A crowd of rows may lie on the margin itself, where any dual will do. Then only `crowd_share` of them
    count as near, and the rest keep the dual that they have on the rounded hinge.
    """

    reach: float  # 0 for the loss alone
    metric: Floats  # (padded width,) x²·metric is about 1 for a usual row
    moves: Floats  # (any, padded width) those changes
    crowd_width: float = 0.0  # of the curve, if it holds a crowd
    crowd_share: float = 0.0


class Screened(NamedTuple):
    loss: float  # over all the rows seen
    total: float  # Σα over those that are not near
    pull: Floats  # Aᵀ·α over them
    rows: Ints  # the near ones
    doubts: Floats


def screen(examples: Examples, stride: int, weights: Floats, sieve: Sieve) -> Screened:
    """Look at one row in every `stride`."""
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
