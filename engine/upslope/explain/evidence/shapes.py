"""Which shape do a feature's estimated rises support? Order-restricted tests of each sign.

A shape's *misfit* is the squared distance, in standard errors, from the rises to the nearest that it allows.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import nnls
from scipy.special import fdtrc, ndtri

from upslope.arrays import Floats
from upslope.model.signs import Shape

LEAN = 1.96  # Standard errors from which the data lean one way,
TURN = 2.2  # and from which a turn fits better than either direction.
BLEMISH = 0.08  # A turn that explains less than this share of an effect leaves its direction standing.
ZIGZAG = 0.25  # If one turn leaves more than this share of it unexplained, there are several.


class Finding(NamedTuple):
    shape: Shape  # "free" if none stands out or, if clear, none fits
    clear: bool  # Otherwise the data only lean that way.
    strength: float  # in standard errors


def best_shape(
    rises: Floats, covariance: Floats, freedom: float, clear: float, may_turn: bool = True
) -> Finding:
    """`clear` is the strength from which a finding is more than a lean."""
    count = len(rises)
    whitening = linalg.inv(linalg.cholesky(covariance, lower=True))
    target = whitening @ rises

    def misfit(n_rising: int, first: int = 1) -> float:
        directions = np.where(np.arange(count) < n_rising, first, -first)
        return float(nnls(whitening * directions, target)[1] ** 2)

    def strength(gain: float) -> float:
        return _standard_errors(gain, count, freedom)

    flat, up, down = float(target @ target), misfit(count), misfit(0)
    peak, valley = (min(misfit(turn, first) for turn in range(count + 1)) for first in (1, -1))
    straight, turning = min(up, down), min(peak, valley)
    turn = strength(straight - turning)
    if may_turn and turn > TURN and straight > BLEMISH * flat and strength(flat - turning) > clear + 0.3:
        zigzags = turning > ZIGZAG * flat and strength(turning) > clear + 1
        return Finding("free" if zigzags else "peak" if peak < valley else "valley", True, turn)
    way = strength(abs(up - down))
    return Finding("free" if way < LEAN else "up" if up < down else "down", way > clear, way)


def _standard_errors(gain: float, n_rises: int, freedom: float) -> float:
    """The normal quantile that is as unlikely as this gain in misfit from a direction, if there is no effect.

    The gain is then a mixture of chi-squares, weighted by the chance that so many rises have the right sign
    (Bartholomew's test for ordered means). F stands in for chi-square, since the variance is estimated.
    """
    chances = reduce(np.convolve, ([1 - 1 / size, 1 / size] for size in range(2, n_rises + 2)), np.ones(1))
    counts = np.arange(1, n_rises + 1)
    tail = chances[1:] @ fdtrc(counts, freedom, max(gain, 0) / counts)
    return max(float(-ndtri(max(tail, 1e-300))), 0.0)
