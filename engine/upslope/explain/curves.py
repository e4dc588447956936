"""Individual conditional expectation (ICE) and partial dependence (PDP), exact at every value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.errors import InputError
from upslope.explain.exact.ensemble_curves import trace_bins
from upslope.kernels.parallel import spans
from upslope.model.estimator import Model, check_weights
from upslope.model.schema import Column, Feature, Rows
from upslope.model.signs import Sign, SignLike
from upslope.svm.linear import Linear
from upslope.trees.ensemble import Ensemble

LINE_POINTS = 100  # The grid of a linear model, which has no thresholds.
FEATURES_AT_ONCE = 32  # Bounds the memory that a wide table's curves take.


@dataclass(frozen=True, eq=False)
class Effect:
    """How the average response follows one feature."""

    column: Column
    points: Floats  # (k,) the grid, encoded
    # (k - 1,) Point j stands for the values in (edges[j - 1], edges[j]]. None if lines join the points.
    edges: Floats | None
    average: Floats  # (k,)
    missing_average: float  # with the feature missing

    @property
    def grid(self) -> NDArray[Any]:
        """The points as the table holds them: numbers, dates, or levels in their order."""
        return np.asarray(self.column.decode(self.points))

    def directions(self, sign: SignLike, values: Floats | None = None) -> Ints:
        """The way that a curve may move from each ascending encoded value to the next: ±1, or 0 for any."""
        values = self.points if values is None else values
        return np.full(len(values), Sign.of(sign).direction, np.int8)[1:]

    def at(self, values: Floats, curves: Floats | None = None) -> Floats:
        """The average, or other (..., k) curves on this grid, at any encoded values that are not missing."""
        curves = self.average if curves is None else curves
        if self.edges is not None:
            return curves[..., np.searchsorted(self.edges, values)]
        left = np.searchsorted(self.points[1:-1], values)
        along = (values - self.points[left]) / (self.points[left + 1] - self.points[left])
        return curves[..., left] + along * (curves[..., left + 1] - curves[..., left])


@dataclass(frozen=True, eq=False)
class Dependence(Effect):
    """A PDP, and which of the rows' curves behind it ever fall or rise."""

    falls: Flags  # (rows,)
    rises: Flags  # (rows,)

    def wrong_way_share(self, sign: SignLike) -> float:
        """The share of rows whose curve goes against the sign anywhere."""
        direction = Sign.of(sign).direction
        return float((self.falls if direction > 0 else self.rises).mean()) if direction else 0.0


@dataclass(frozen=True, eq=False)
class Curves(Dependence):
    """`individual[i, j]` is the response for row i with the feature set to `grid[j]`."""

    individual: Floats  # (rows, k)
    missing: Floats  # (rows,) with the feature missing
    moves: Ints  # (rows, k - 1) int8: -1, 0 or 1 as a curve falls, stays or rises to the next point
    rows: Floats  # (rows, features) encoded
    names: list[str]  # of the features in `rows`
    weights: Floats | None

    def wrong_way(self, sign: SignLike) -> Flags:
        """(rows, k - 1): where a curve goes against the sign between one point and the next."""
        return self.moves * self.directions(sign) < 0

    def values_of(self, name: str) -> Floats:
        """The rows' own encoded values of a feature."""
        return self.rows[:, self.names.index(name)]


class _Trace(NamedTuple):
    points: Floats
    edges: Floats | None
    raw: Floats  # (rows, k + 1): the raw output at each point, and then with the feature missing


def ice(model: Model, X: Rows, feature: Feature, sample_weight: ArrayLike | None = None) -> Curves:
    """Every row's curve as one feature varies, and their weighted mean, the PDP.

    For trees, the grid has a point in every interval between the model's thresholds, both ends included,
    whatever X holds. For the SVM it spans X. Curves show a regressor's prediction, a tree classifier's
    probability of the positive class, or the SVM's score.
    """
    matrix, weights = encoded_rows(model, X, sample_weight)
    return trace(model, matrix, model.schema_.index(feature), weights)


def trace(model: Model, matrix: Floats, feature: int, weights: Floats | None = None) -> Curves:
    """`ice` for encoded rows."""
    return next(_curves(model, matrix, [feature], weights))


def dependences(model: Model, X: Rows, sample_weight: ArrayLike | None = None) -> dict[str, Dependence]:
    """What `ice` gives for every feature, without the individual curves."""
    matrix, weights = encoded_rows(model, X, sample_weight)
    features = range(matrix.shape[1])
    found = {}
    for span in spans(len(features), FEATURES_AT_ONCE):
        with progress.stage(span.start / len(features), span.stop / len(features)):
            for c in _curves(model, matrix, features[span], weights):
                found[c.column.name] = Dependence(
                    c.column, c.points, c.edges, c.average, c.missing_average, c.falls, c.rises
                )
    return found


def wrong_way_share(found: Mapping[str, Dependence], signs: Mapping[str, SignLike]) -> float | None:
    """The share of all the signed features' curves that go the wrong way, or None if there is no sign."""
    shares = [found[name].wrong_way_share(sign) for name, sign in signs.items() if sign and name in found]
    return float(np.mean(shares)) if shares else None


def require_model(model: Model) -> None:
    if not isinstance(model, Model):
        raise InputError(
            f"A {type(model).__name__} cannot be explained here. Pass a fitted Upslope estimator itself."
        )
    check_is_fitted(model)


def encoded_rows(model: Model, X: Rows, sample_weight: ArrayLike | None) -> tuple[Floats, Floats | None]:
    """Check the rows and weights that an explanation is asked about."""
    require_model(model)
    matrix = model.encode(X)
    if not len(matrix):
        raise InputError("The table has no rows. Give it at least one.")
    return matrix, None if sample_weight is None else check_weights(sample_weight, len(matrix))


def mean_curve(curves: Floats, weights: Floats | None) -> Floats:
    """Sum every column in the same order, unlike BLAS, so that rounding cannot put a dip in the mean."""
    return np.average(np.ascontiguousarray(curves), axis=0, weights=weights)


def _curves(
    model: Model, matrix: Floats, features: Sequence[int], weights: Floats | None
) -> Iterator[Curves]:
    structure, columns, names = model.structure(), model.schema_.columns, model.schema_.names
    if isinstance(structure, Linear):
        traces = _trace_linear(structure, columns, matrix, features)
    else:
        traces = _trace_trees(structure, columns, matrix, features)
    for feature, (points, edges, raw) in zip(features, traces, strict=True):
        response = model.respond(raw)
        average, individual = mean_curve(response, weights), response[:, :-1]
        moves = _moves(raw[:, :-1])
        if response is not raw:  # Rounding in the response can hide a move, but must never make one.
            moves *= moves == _moves(individual)
        falls, rises = moves.min(axis=1, initial=0) < 0, moves.max(axis=1, initial=0) > 0
        yield Curves(
            columns[feature],
            points,
            edges,
            average=average[:-1],
            missing_average=float(average[-1]),
            falls=falls,
            rises=rises,
            individual=individual,
            missing=response[:, -1],
            moves=moves,
            rows=matrix,
            names=names,
            weights=weights,
        )


def _moves(curves: Floats) -> Ints:
    before, after = curves[:, :-1], curves[:, 1:]
    return (after > before).view(np.int8) - (after < before).view(np.int8)


def _trace_trees(
    ensemble: Ensemble, columns: Sequence[Column], matrix: Floats, features: Sequence[int]
) -> Iterator[_Trace]:
    bins = ensemble.bins
    for feature, raw in zip(features, trace_bins(ensemble, bins.apply(matrix), features), strict=True):
        count = bins.counts[feature]
        if not columns[feature].has_levels:
            edges = bins.edges[feature, : count - 1]
            yield _Trace(points_between(edges), edges, raw)
            continue
        points, edges = _level_grid(columns[feature])
        found = np.searchsorted(bins.edges[feature], points)
        if bins.categorical[feature]:
            found[bins.edges[feature, found] != points] = count
        yield _Trace(points, edges, raw[:, np.append(found, count)])


def _trace_linear(
    linear: Linear, columns: Sequence[Column], matrix: Floats, features: Sequence[int]
) -> Iterator[_Trace]:
    raw = linear.raw(matrix)
    for feature in features:
        own, column = matrix[:, feature], columns[feature]
        points, edges = _level_grid(column) if column.has_levels else (_points_across(own), None)
        others = raw - linear.term(feature, own)
        yield _Trace(points, edges, others[:, None] + linear.term(feature, np.append(points, np.nan)))


def _level_grid(column: Column) -> tuple[Floats, Floats]:
    points = np.arange(len(column.levels), dtype=np.float64)
    return points, points[:-1] + 0.5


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


def _points_across(values: Floats) -> Floats:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = 0.0 if low < high else max(abs(low) / 100, 1.0)
    return np.unique(np.linspace(low - margin, high + margin, LINE_POINTS))
