"""Made-up rows that show a wrong-way move, for when no real row does."""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats
from upslope.explain.curves import points_between
from upslope.explain.exact.branch_and_bound import search
from upslope.explain.violations.counterexamples import Counterexample, inspect_rows
from upslope.model.estimator import Model
from upslope.model.schema import Column
from upslope.svm.linear import Linear
from upslope.trees.binning import Bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import MISSING

PROBES = 200  # Random rows whose curves are tried before the search.
NEIGHBOURS = 2000  # Rows among which the one nearest to a cell is looked for.
_LONGEST_DAYS = 36_500


class Witness(NamedTuple):
    """If there is no counterexample, `complete` says whether none exists or the budget ran out."""

    found: Counterexample | None
    complete: bool = True


def along_line(model: Model, linear: Linear, feature: int) -> Witness:
    """A line that goes the wrong way does so for every row: take a step that rounding cannot hide."""
    column = model.schema_.columns[feature]
    longest = _LONGEST_DAYS if column.kind == "date" else 1e300
    if column.has_levels:
        values = np.arange(len(column.levels), dtype=np.float64)
    else:
        values = np.array([0, np.ceil(1 / max(abs(linear.slopes[feature]), 1 / longest))])
    others = [np.nan if other.has_levels and not other.levels else 0.0 for other in model.schema_.columns]
    rows = np.tile(others, (len(values), 1))
    rows[:, feature] = values
    found = _worst_of(model, rows, feature, -int(np.sign(linear.slopes[feature])))
    return Witness(found, complete=found is not None)


def among_trees(
    model: Model,
    ensemble: Ensemble,
    feature: int,
    sign: int,
    doubts: Floats,
    like: Floats | None,
    budget: int,
) -> Witness:
    """Try random rows, then search all inputs. What the search finds is made to resemble a row of `like`."""
    bins = ensemble.bins
    values = np.array([_bin_values(bins, *item) for item in enumerate(model.schema_.columns)])
    features = np.arange(len(values))
    probes = values[
        features, np.random.default_rng(0).integers(bins.counts.clip(1), size=(PROBES, len(values)))
    ]
    if found := _worst_of(model, probes, feature, sign):
        return Witness(found)

    boundaries = np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts)]
    present, window = ~np.isnan(values), model.raw_range
    cell = None
    if present.any(axis=1).all():  # A row without gaps is the more convincing one.
        cell = search(ensemble, feature, sign, boundaries, present, window, budget // 4).cell
    if cell is None:
        anything = present | (np.arange(MISSING + 1) == MISSING)
        cell, complete = search(ensemble, feature, sign, boundaries, anything, window, budget)
        if cell is None:
            return Witness(None, complete)
    row = _nearest_inside(cell, values, bins, probes if like is None else like[:NEIGHBOURS])
    found = _worst_of(model, row, feature, sign)
    return Witness(found, complete=found is not None)


def _worst_of(model: Model, rows: Floats, feature: int, sign: int) -> Counterexample | None:
    worst = inspect_rows(model, rows, feature, sign, 1).worst
    return Counterexample(worst[0].inputs, worst[0].responses) if worst else None


def _bin_values(bins: Bins, feature: int, column: Column) -> Floats:
    """(256,) a value that the column can hold in each bin, and NaN for the missing and the unused bins."""
    count, values = bins.counts[feature], np.full(MISSING + 1, np.nan)
    if bins.categorical[feature]:
        values[:count] = bins.edges[feature, :count]
    elif not column.has_levels:
        values[:count] = points_between(bins.edges[feature, : count - 1])
    elif column.levels:
        tops = np.floor(bins.edges[feature, : count - 1])
        values[:count] = np.append(tops, tops.max(initial=-1) + 1)
    return values


def _nearest_inside(cell: Flags, values: Floats, bins: Bins, rows: Floats) -> Floats:
    """(1, features): the row that needs the fewest changes to lie in the cell, with those changes made."""
    binned = bins.apply(rows)
    inside = cell[np.arange(len(cell)), binned]
    nearest = inside.sum(axis=1).argmax()
    distances = np.abs(np.arange(MISSING + 1) - binned[nearest, :, None].astype(np.intp))
    distances[:, MISSING] = MISSING + 1
    moved = np.where(cell, distances, np.inf).argmin(axis=1)
    return np.where(inside[nearest], rows[nearest], values[np.arange(len(cell)), moved])[None]
