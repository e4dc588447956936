"""Other views of a feature's effect: local effects, two features at once, and rows in groups."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from upslope import progress
from upslope.arrays import Flags, Floats
from upslope.data.dataset import Dataset
from upslope.data.spread import Spread, sample_rows
from upslope.errors import InputError
from upslope.explain.curves import Effect, encoded_rows, mean_curve, trace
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


@dataclass(frozen=True, eq=False)
class Surface:
    across: Floats  # (k,) encoded values of the first feature
    up: Floats  # (m,) and of the second
    average: Floats  # (m, k)


def surface(
    model: Model,
    X: Rows,
    features: tuple[Feature, Feature],
    values: tuple[Floats, Floats],
    sample_weight: ArrayLike | None = None,
) -> Surface:
    """The weighted mean response of the rows with both features set to each pair of encoded values."""
    matrix, weights = encoded_rows(model, X, sample_weight)
    first, second = (model.schema_.index(feature) for feature in features)
    if first == second:
        raise InputError(f"Both features are {model.schema_.names[first]!r}. Choose two different ones.")
    across, up = values
    average = np.empty((len(up), len(across)))
    rows = matrix.copy()
    for line, value in enumerate(up):
        with progress.stage(line / len(up), (line + 1) / len(up)):
            rows[:, second] = value
            curves = trace(model, rows, first)
            average[line] = mean_curve(curves.at(across, curves.individual), weights)
    return Surface(across, up, average)


GROUPS = 12


class Contrast(NamedTuple):
    effect: Effect
    spread: Spread
    values: Floats  # (groups,) the feature's encoded mean in each group of rows
    means: Floats  # (groups,) the target's


def contrast(effect: Effect, train: Dataset) -> Contrast:
    own = effect.column.ordinary(effect.column.encode(train.X[effect.column.name]))
    spread = Spread.of(own, effect.column.has_levels)
    weights = np.ones(len(own)) if train.weights is None else train.weights
    kept = (spread.low <= own) & (own <= spread.high) & (weights > 0)
    tops = np.unique(own[kept])
    if len(tops) > 2 * GROUPS:
        tops = np.unique(np.quantile(own[kept], np.arange(1, GROUPS + 1) / GROUPS, method="inverted_cdf"))
    group, weights = tops.searchsorted(own[kept]), weights[kept]
    values, means = (
        np.bincount(group, weights * column[kept]) / np.bincount(group, weights)
        for column in (own, train.y.to_numpy())
    )
    return Contrast(effect, spread, values, means)


QUARTERS = 4


def row_groups(values: Floats, most: int, is_category: bool) -> list[Flags]:
    """One group a value if there are few, else quartiles or the commonest levels. A row may be in none."""
    found, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(found) <= most or is_category:
        return [values == value for value in np.sort(found[np.argsort(-counts, kind="stable")[:most]])]
    cuts = np.nanquantile(values, np.arange(1, QUARTERS) / QUARTERS, method="inverted_cdf")
    quarter = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return [quarter == index for index in np.unique(quarter[quarter >= 0])]
