"""Turns a stepped forest's sum into log-odds.

Steps add up on the probability scale, so they carry some rows past 0 or 1. A logistic curve keeps those rows
apart and in order, and its slope folds into the trees.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from upslope.arrays import Floats

EVEN_SLOPE = 4.0  # of the log-odds against the probability, at one half
LEAST_SLOPE = 0.1


def fit_log_odds(sums: Floats, y: Floats, weights: Floats | None, out_of_bag: bool) -> tuple[float, float]:
    """The positive slope and the intercept of a logistic fit.

    A weak prior and half a row of each class keep both finite where the rows are few or cleanly split. Sums
    of trees that saw the rows would give far too steep a slope, so with those only the intercept is fitted.
    """
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    rate = (np.sum(weights * y) + 0.5) / (len(y) + 1)
    centre, prior_width = np.average(sums, weights=weights), 1 / (rate * (1 - rate))
    centred, y, weights = np.append(sums - centre, 0.0), np.append(y, 0.5), np.append(weights, 1.0)

    def loss_and_slopes(line: Floats) -> tuple[float, Floats]:
        raw, doubt = line[0] * centred + line[1], (line[0] - EVEN_SLOPE) / prior_width
        pulls = weights * (expit(raw) - y)
        loss = np.sum(weights * (np.logaddexp(0, raw) - y * raw)) + doubt**2 / 2
        return loss, np.array([np.sum(pulls * centred) + doubt / prior_width, pulls.sum()])

    bounds = [(LEAST_SLOPE, None) if out_of_bag else (EVEN_SLOPE, EVEN_SLOPE), (None, None)]
    slope, height = minimize(loss_and_slopes, [EVEN_SLOPE, logit(rate)], jac=True, bounds=bounds).x
    return float(slope), float(height - slope * centre)
