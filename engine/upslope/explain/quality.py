"""Whether predictions can be taken at face value, and what a cut-off on them decides."""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.explain.metrics import by_position, yeses


class Calibration(NamedTuple):
    """Rows in groups of about equal weight, from the lowest predictions to the highest."""

    predicted: Floats  # (groups,) the mean prediction
    observed: Floats  # (groups,) the mean target
    share: Floats  # (groups,) of all the weight


class Rates(NamedTuple):
    """One entry a cut-off."""

    cutoffs: Floats
    approval: Floats  # the share of rows approved
    bad: Floats  # the share of the approved rows that turned out bad; NaN if none is approved


def calibration(y: Floats, predicted: Floats, weights: Floats | None = None, groups: int = 10) -> Calibration:
    """Rows with equal predictions stay in one group, so there may be fewer groups than asked for."""
    y, predicted, weights = by_position(y, predicted, weights)
    shares = np.arange(1, groups) / groups
    group = np.searchsorted(np.quantile(predicted, shares, weights=weights, method="inverted_cdf"), predicted)
    totals = np.bincount(group, weights)
    kept = totals > 0
    means = (np.bincount(group, weights * values)[kept] / totals[kept] for values in (predicted, y))
    return Calibration(next(means), next(means), totals[kept] / totals.sum())


def rates(
    y: Floats, predicted: Floats, cutoffs: Floats, high_is_good: bool, weights: Floats | None = None
) -> Rates:
    """Approval and bad rates of a yes/no model. A prediction at the cut-off or above it counts as high."""
    y, predicted, weights = by_position(y, predicted, weights)
    order = np.argsort(predicted)
    low = np.searchsorted(predicted[order], cutoffs)
    if high_is_good:
        order, n_approved, bad = order[::-1], len(y) - low, ~yeses(y)
    else:
        n_approved, bad = low, yeses(y)
    approved, failed = (np.append(0, part[order].cumsum())[n_approved] for part in (weights, weights * bad))
    return Rates(cutoffs, approved / weights.sum(), failed / np.where(approved > 0, approved, np.nan))
