"""Accumulated local effects (Apley and Zhu, 2020): an average curve that keeps rows near their own values."""

import numpy as np
from numpy.typing import ArrayLike

from upslope.arrays import Floats
from upslope.data.spread import Spread, sample_rows
from upslope.explain.curves import Effect, encoded_rows
from upslope.model.estimator import Model
from upslope.model.schema import Feature, Rows

ALE_ROWS = 4000
QUANTILES, EVEN_POINTS = 40, 10


def ale(model: Model, X: Rows, feature: Feature, sample_weight: ArrayLike | None = None) -> Effect:
    """Move each row across its own interval only, average the changes by interval, and add them up.

    The curve is shifted so that its mean over the rows is the mean response, which puts it on a PDP's scale.
    Unordered levels are chained in the order of their rows' mean response, to make neighbours alike.
    """
    matrix, weights = encoded_rows(model, X, sample_weight)
    index = model.schema_.index(feature)
    column = model.schema_.columns[index]
    known = np.isfinite(column.ordinary(matrix[:, index])) * (1.0 if weights is None else weights)
    if not known.any():
        level = float(np.average(model.response(matrix), weights=weights))
        coded = np.full(len(column.codes), level)
        return Effect(column, np.zeros(1), np.zeros(0), np.full(1, level), level, code_averages=coded)
    drawn = sample_rows(len(matrix), ALE_ROWS, known)
    rows, weights = matrix[drawn], known[drawn]
    own, response = rows[:, index], model.response(rows)

    def moved(values: Floats | float) -> Floats:
        changed = rows.copy()
        changed[:, index] = values
        return model.response(changed)

    if column.has_levels:
        points, place = np.unique(own, return_inverse=True)
    else:
        points = _points(Spread.of(own))
        place = np.searchsorted(points, own)
    order = np.arange(len(points))
    if column.kind == "category":
        order = np.argsort(np.bincount(place, weights * response) / np.bincount(place, weights))
    chain, rank = points[order], np.argsort(order)[place]

    # Interval j ends at chain[j]. A row that sits on a point also speaks for the interval after it.
    before, after = np.maximum(rank - 1, 0), np.minimum(rank + 1, len(chain) - 1)
    here = moved(chain[rank])
    intervals = np.append(rank, rank + 1)
    votes = np.append(weights, weights * (own == chain[rank]))
    changes = np.append(here - moved(chain[before]), moved(chain[after]) - here)
    steps = np.bincount(intervals, votes * changes)[:-1] / np.bincount(intervals, votes)[:-1]
    curve = np.empty(len(points))
    curve[order] = steps.cumsum()

    curve += np.average(response - np.interp(own, points, curve), weights=weights)
    edges = (points[:-1] + points[1:]) / 2 if column.has_levels or len(points) == 1 else None
    apart = np.array([np.average(moved(value), weights=weights) for value in (*column.codes, np.nan)])
    return Effect(column, points, edges, curve, float(apart[-1]), code_averages=apart[:-1])


def _points(spread: Spread) -> Floats:
    """Values that occur: quantiles, both extremes, and a few evenly spaced to give a thin tail its shape."""
    even = np.searchsorted(spread.values, np.linspace(spread.low, spread.high, EVEN_POINTS))
    return np.union1d(spread.quantiles(QUANTILES), spread.values[[0, *even, -1]])
