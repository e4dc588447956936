"""Made-up rows that show a wrong-way move, for when no real row does."""

from functools import partial
from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.explain.exact.branch_and_bound import Falls, Inputs, search
from upslope.explain.exact.doubted import doubted_moves
from upslope.explain.grids import bin_points
from upslope.explain.violations.counterexamples import Counterexample, inspect_rows
from upslope.explain.violations.rounding import margins
from upslope.explain.violations.wrong_moves import claim_on
from upslope.model.claim import Claim
from upslope.model.estimator import Model
from upslope.model.schema import Column
from upslope.model.signs import Sign
from upslope.svm.linear import Linear
from upslope.trees.ensemble import Ensemble

PROBES = 200  # Random rows whose curves are tried before the search.
NEIGHBOURS = 2000  # Rows among which the one nearest to a cell is looked for.
_LONGEST_DAYS = 36_500


class SearchResult(NamedTuple):
    """If there is no counterexample, `complete` says whether none exists or the budget ran out."""

    found: Counterexample | None
    complete: bool = True
    each_tree_obeys: bool = False


def along_line(model: Model, linear: Linear, feature: int, claim: Claim) -> SearchResult:
    """A line that goes the wrong way does so for every row: take a step that rounding cannot hide."""
    column, slope = claim.column, abs(linear.slopes[feature])
    longest = _LONGEST_DAYS if column.kind == "date" else 1e300
    if column.has_levels:
        values = np.arange(len(column.levels), dtype=np.float64)
    elif column.codes:
        height = 1 + 2 * np.abs(linear.term(feature, np.array(column.codes))).max()
        values = np.array([-1, 1]) * (np.ceil(height / max(slope, 1 / longest)) + np.abs(column.codes).max())
        values = values.clip(*linear.limits(feature))
    else:
        values = np.array([0, np.ceil(1 / max(slope, 1 / longest))])
    others = [np.nan if other.has_levels and not other.levels else 0.0 for other in model.schema_.columns]
    rows = np.tile(others, (len(values), 1))
    rows[:, feature] = values
    found = _worst_of(model, rows, feature, claim)
    return SearchResult(found, complete=found is not None)


def among_trees(
    model: Model, ensemble: Ensemble, feature: int, sign: Sign, like: Floats | None, budget: int
) -> tuple[SearchResult, Claim]:
    """Try random rows, then search all inputs. What the search finds is made to resemble a row of `like`.

    Without a given turn, each input found joins the rows that the next turn must suit, until there is none.
    """
    values = [_bin_values(ensemble, *item) for item in enumerate(model.schema_.columns)]
    drawn = np.random.default_rng(0).integers(ensemble.bins.counts.clip(1), size=(PROBES, len(values)))
    probes = np.column_stack([own[bins] for own, bins in zip(values, drawn.T, strict=True)])
    near, rows, tried = probes if like is None else like, probes, set()
    while True:
        claim = claim_on(model, rows, feature, sign)
        if found := _worst_of(model, rows, feature, claim):
            return SearchResult(found), claim
        result = SearchResult(None, each_tree_obeys=True)
        for doubted in doubted_moves(model, ensemble, feature, claim):
            each = _among_moves(model, ensemble, feature, claim, doubted, values, near, budget)
            if each.found:
                result = each
                break
            alone = result.each_tree_obeys and each.each_tree_obeys
            result = SearchResult(None, result.complete and each.complete, alone)
        if result.found is None or not sign.turns or sign.turn is not None or claim.turn in tried:
            return result, claim
        tried.add(claim.turn)
        rows = np.vstack([rows, result.found.inputs[:1]])


def _among_moves(
    model: Model,
    ensemble: Ensemble,
    feature: int,
    claim: Claim,
    doubted: tuple[int, Ints],
    values: list[Floats],
    near: Floats,
    budget: int,
) -> SearchResult:
    counts = np.array([np.isfinite(own).sum() for own in values])
    for margin, negligible in margins(ensemble):
        find = partial(search, ensemble, feature, *doubted, falls=Falls(model.raw_range, margin))
        # A row without gaps is the more convincing one.
        cell = find(Inputs(counts, missing=False), budget=budget // 4).cell if counts.all() else None
        if cell is None:
            cell, complete, each_tree_obeys = find(Inputs(counts, missing=True), budget=budget)
            if cell is None:
                return SearchResult(None, complete and negligible, each_tree_obeys)
        if found := _worst_of(
            model, _nearest_inside(cell, values, ensemble, near[:NEIGHBOURS]), feature, claim
        ):
            return SearchResult(found)
    return SearchResult(None, complete=False)


def _worst_of(model: Model, rows: Floats, feature: int, claim: Claim) -> Counterexample | None:
    worst = inspect_rows(model, rows, feature, claim, 1).worst
    return Counterexample(worst[0].inputs, worst[0].responses) if worst else None


def _bin_values(ensemble: Ensemble, feature: int, column: Column) -> Floats:
    """(bins + 1,) a value that the column can hold in each bin, and then NaN for the missing one."""
    bins = ensemble.bins
    count, edges = bins.counts[feature], bins.edges[feature]
    values = np.full(count + 1, np.nan)
    if bins.categorical[feature]:
        values[:count] = edges[:count]
    elif not column.has_levels:
        values[:count] = bin_points(ensemble, feature)
    elif column.levels:
        tops = np.floor(edges[: count - 1])
        values[:count] = np.append(tops, tops.max(initial=-1) + 1)
    return values


def _nearest_inside(cell: list[Flags], values: list[Floats], ensemble: Ensemble, rows: Floats) -> Floats:
    """(1, features): the row that needs the fewest changes to lie in the cell, with those changes made."""
    binned = np.minimum(ensemble.bins.apply(rows), ensemble.bins.counts)
    inside = np.column_stack([flags[bins] for flags, bins in zip(cell, binned.T, strict=True)])
    nearest = inside.sum(axis=1).argmax()
    row = rows[nearest].copy()
    for feature in np.flatnonzero(~inside[nearest]):
        bins = np.flatnonzero(cell[feature][:-1])
        moved = bins[np.abs(bins - binned[nearest, feature]).argmin()] if len(bins) else -1
        row[feature] = values[feature][moved]
    return row[None]
