"""A sum of trees' curves: the values at which they are traced, and the raw output there."""

from collections.abc import Iterator, Sequence

import numpy as np

from upslope.arrays import Floats
from upslope.model.form import Inputs
from upslope.model.function import Grid, Trace
from upslope.model.schema import Column
from upslope.trees.binning import code_edges
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.ensemble_curves import trace_bins


def traces(ensemble: Ensemble, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
    bins = ensemble.bins
    for feature, raw in zip(features, trace_bins(ensemble, bins.apply(matrix), features), strict=True):
        count, column = bins.counts[feature], inputs.schema.columns[feature]
        span = inputs.ordinary_spans.get(feature)
        grid = Grid.of_levels(column) if column.has_levels else tree_grid(ensemble, feature, column, span)
        if not column.has_levels and not column.codes:
            yield Trace(grid, raw)
            continue
        points = np.append(grid.points, column.codes)
        found = np.searchsorted(bins.edges[feature], points)
        if bins.categorical[feature]:
            found[bins.edges[feature][found] != points] = count
        yield Trace(grid, raw[:, np.append(found, count)])


def tree_grid(ensemble: Ensemble, feature: int, column: Column, span: tuple[float, float] | None) -> Grid:
    """A point in every interval between the thresholds, or in those that reach into the `span`."""
    edges = ensemble.bins.edges[feature][: ensemble.bins.counts[feature] - 1]
    if ensemble.source_type is None:  # Training treats the values on both sides of a code alike.
        trained = [code for code in column.codes if np.isin(code_edges([code]), edges).all()]
        edges = edges[~np.isin(edges, code_edges(trained))] if trained else edges
    if span is not None:
        edges = edges[(span[0] <= edges) & (edges < span[1])]
    points = _points(ensemble, edges)
    if span is not None:
        points = points.clip(*span)
    while column.codes and (coded := np.isin(points, column.codes)).any():
        tops, bottoms = np.append(edges, points[-1] + 1), np.append(points[0] - 1, edges)
        toward = np.where(points < tops, tops, bottoms)
        if np.array_equal(moved := np.where(coded, points / 2 + toward / 2, points), points):
            break
        points = moved
    return Grid(points, edges)


def bin_points(ensemble: Ensemble, feature: int) -> Floats:
    """A number in each of a feature's bins."""
    return _points(ensemble, ensemble.bins.edges[feature][: ensemble.bins.counts[feature] - 1])


def _points(ensemble: Ensemble, edges: Floats) -> Floats:
    return points_between(edges) if ensemble.source_type is None else _round_points(edges)


def _round_points(edges: Floats) -> Floats:
    """Other libraries' thresholds lie a hair from round numbers, so take the roundest in each interval."""
    points = points_between(edges)
    with np.errstate(all="ignore"):
        gaps = np.diff(edges)
        outer = np.median(gaps[gaps > 1e-30]) if (gaps > 1e-30).any() else 1.0
        low, high = np.append(edges[:1] - outer, edges), np.append(edges, edges[-1:] + outer)
        middle, coarsest = low / 2 + high / 2, np.ceil(np.log10(high - low))
        for power in (coarsest - 1, coarsest) if len(edges) else ():
            scale = 10.0 ** np.abs(power)
            rounded = np.where(power < 0, np.rint(middle * scale) / scale, np.rint(middle / scale) * scale)
            points = np.where(
                (low < rounded) & (rounded <= high) & np.isfinite(rounded), rounded + 0.0, points
            )
    return points


def points_between(edges: Floats) -> Floats:
    """One value in each interval (edges[j - 1], edges[j]]. Edges at halves give whole numbers."""
    if not len(edges):
        return np.zeros(1)
    halves = np.diff(edges / 2) if len(edges) > 1 else np.array([min(abs(edges[0]), 0.5) or 0.5])
    largest = np.finfo(np.float64).max
    with np.errstate(over="ignore"):
        points = np.concatenate(
            [edges[:1] - halves[0], edges[:-1] / 2 + edges[1:] / 2, edges[-1:] + halves[-1]]
        )
    return np.clip(points, np.append(-largest, np.nextafter(edges, np.inf)), np.append(edges, largest))
