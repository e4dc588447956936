"""Turns a stepped forest's raw output into a probability.

Steps add up on the probability scale, so they carry some rows past 0 or 1. Cutting them off there would
claim a certainty that the rows do not have, and would raise the mean of a rare outcome.
"""

import numpy as np

from upslope.arrays import Floats


def calibrate(raw: Floats, y: Floats, weights: Floats | None) -> tuple[float, Floats]:
    """From out-of-bag rows: a shift that keeps the mean right, and the least and greatest probability."""
    order = np.argsort(raw, kind="stable")
    raw, y = raw[order], y[order]
    weights = np.ones(len(y)) if weights is None else weights[order] / weights.mean()
    shift, mean = 0.0, np.average(raw, weights=weights)
    for _ in range(8):
        shift += mean - np.average(np.clip(raw + shift, 0, 1), weights=weights)
    floor = _floor(raw + shift, y, weights)
    ceiling = 1 - _floor(1 - (raw + shift)[::-1], 1 - y[::-1], weights[::-1])
    return float(shift), np.array([floor, ceiling])


def _floor(raw: Floats, y: Floats, weights: Floats) -> float:
    """The rate among the rows predicted at or below that rate. `raw` ascends."""
    prior = np.average(y, weights=weights)
    # Of the first 0, 1, 2, ... rows, with one row at the overall rate.
    rates = (np.cumsum(np.append(prior, weights * y))) / np.cumsum(np.append(1, weights))
    rates[0] = prior / (len(y) + 1)
    return float(min(rates[np.argmax(rates < np.append(raw, np.inf))], prior / 2))
