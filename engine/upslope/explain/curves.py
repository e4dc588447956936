"""Individual conditional expectation (ICE) and partial dependence (PDP), exact at every value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.errors import InputError
from upslope.explain.exact.ensemble_curves import row_blocks, trace_bins
from upslope.explain.violations.rounding import noise_of
from upslope.interchange.any_model import GridModel, as_model
from upslope.kernels.parallel import spans
from upslope.model.estimator import Model, check_weights
from upslope.model.schema import Column, Feature, Rows
from upslope.model.signs import Sign, SignLike
from upslope.svm.linear import Linear
from upslope.trees.ensemble import Ensemble

LINE_POINTS = 100  # The grid of a linear model, which has no thresholds.
FEATURES_AT_ONCE = 32  # Bounds the memory that a wide table's curves take.
LONG_CURVE = 1024  # More points than this come only from another library's trees or a category's levels.
MOST_POINTS = 200_000_000  # in all the long curves that `ice` returns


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


def ice(model: Any, X: Rows, feature: Feature, sample_weight: ArrayLike | None = None) -> Curves:
    """Every row's curve as one feature varies, and their weighted mean, the PDP.

    For trees, the grid has a point in every interval between the model's thresholds, both ends included,
    whatever X holds. For the SVM it spans X. Curves show a regressor's prediction, a tree classifier's
    probability of the positive class, or the SVM's score.

    Another library's trees are as exact. Any other fitted model is tried at up to 100 of the values in X.
    """
    model = as_model(model, X)
    matrix, weights = encoded_rows(model, X, sample_weight)
    index = model.schema_.index(feature)
    if len(matrix) * (n_points := _n_points(model, index)) > MOST_POINTS and n_points > LONG_CURVE:
        raise InputError(
            f"This model's curves of {model.schema_.names[index]!r} have {n_points:,} points each, too many "
            f"for {len(matrix):,} rows. Give it up to {MOST_POINTS // n_points:,} rows."
        )
    return trace(model, matrix, index, weights)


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
            short = [feature for feature in features[span] if _n_points(model, feature) <= LONG_CURVE]
            for curves in _curves(model, matrix, short, weights) if short else ():
                found[curves.column.name] = _without_rows(curves)
            for feature in sorted(set(features[span]).difference(short)):
                found[model.schema_.names[feature]] = _in_blocks(model, matrix, feature, weights)
    return {name: found[name] for name in model.schema_.names}


def _without_rows(curves: Curves) -> Dependence:
    return Dependence(**{field.name: getattr(curves, field.name) for field in fields(Dependence)})


def _in_blocks(model: Model, matrix: Floats, feature: int, weights: Floats | None) -> Dependence:
    """Long curves are added up a block of rows at a time."""
    shares = np.full(len(matrix), 1 / len(matrix)) if weights is None else weights / weights.sum()
    average, missing, falls, rises = np.zeros(1), 0.0, [], []
    for rows in row_spans(model, len(matrix), feature):
        curves = trace(model, matrix[rows], feature)
        average = average + (curves.individual * shares[rows, None]).sum(axis=0)
        missing += float(curves.missing @ shares[rows])
        falls.append(curves.falls)
        rises.append(curves.rises)
    moves = {"falls": np.concatenate(falls), "rises": np.concatenate(rises)}
    return replace(_without_rows(curves), average=average, missing_average=missing, **moves)


def wrong_way_share(found: Mapping[str, Dependence], signs: Mapping[str, SignLike]) -> float | None:
    """The share of all the signed features' curves that go the wrong way, or None if there is no sign."""
    shares = [found[name].wrong_way_share(sign) for name, sign in signs.items() if sign and name in found]
    return float(np.mean(shares)) if shares else None


def row_spans(model: Model, n_rows: int, feature: int) -> list[slice]:
    """Blocks of rows to trace in turn, so that their curves take little memory."""
    return row_blocks(n_rows, _n_points(model, feature))


def _n_points(model: Model, feature: int) -> int:
    if isinstance(model, GridModel):
        return len(model.grids[feature]) + 1
    structure = model.structure()
    return LINE_POINTS if isinstance(structure, Linear) else int(structure.bins.counts[feature]) + 1


def encoded_rows(model: Model, X: Rows, sample_weight: ArrayLike | None) -> tuple[Floats, Floats | None]:
    """Check the rows and weights that an explanation is asked about."""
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
    columns, names, noise = model.schema_.columns, model.schema_.names, noise_of(model)
    if isinstance(model, GridModel):
        traces = _trace_grid(model, matrix, features)
    elif isinstance(structure := model.structure(), Linear):
        traces = _trace_linear(structure, columns, matrix, features)
    else:
        traces = _trace_trees(structure, columns, matrix, features)
    for feature, (points, edges, raw) in zip(features, traces, strict=True):
        response = model.respond(raw)
        average, individual = mean_curve(response, weights), response[:, :-1]
        moves = _moves(raw[:, :-1], noise)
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


def _moves(curves: Floats, noise: float = 0.0) -> Ints:
    before, after = curves[:, :-1], curves[:, 1:]
    if not noise:
        return (after > before).view(np.int8) - (after < before).view(np.int8)
    moves = np.empty(after.shape, np.int8)
    for rows in spans(len(curves), 1 + 30_000 // curves.shape[1]):  # The changes stay in cache.
        changes = after[rows] - before[rows]
        moves[rows] = (changes > noise).view(np.int8) - (changes < -noise).view(np.int8)
    return moves


def _trace_grid(model: GridModel, matrix: Floats, features: Sequence[int]) -> Iterator[_Trace]:
    for feature in features:
        points, column = model.grids[feature], model.schema_.columns[feature]
        if not len(points):
            raise InputError(f"{column.name!r} is empty, so there are no values to try. Give other rows.")
        edges = points[:-1] + 0.5 if column.has_levels or len(points) == 1 else None
        yield _Trace(points, edges, model.on_grid(matrix, feature))


def _trace_trees(
    ensemble: Ensemble, columns: Sequence[Column], matrix: Floats, features: Sequence[int]
) -> Iterator[_Trace]:
    bins = ensemble.bins
    for feature, raw in zip(features, trace_bins(ensemble, bins.apply(matrix), features), strict=True):
        count = bins.counts[feature]
        if not columns[feature].has_levels:
            yield _Trace(bin_points(ensemble, feature), bins.edges[feature][: count - 1], raw)
            continue
        points, edges = _level_grid(columns[feature])
        found = np.searchsorted(bins.edges[feature], points)
        if bins.categorical[feature]:
            found[bins.edges[feature][found] != points] = count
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


def bin_points(ensemble: Ensemble, feature: int) -> Floats:
    """A number in each of a feature's bins."""
    edges = ensemble.bins.edges[feature][: ensemble.bins.counts[feature] - 1]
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


def _points_across(values: Floats) -> Floats:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    margin = 0.0 if low < high else max(abs(low) / 100, 1.0)
    return np.unique(np.linspace(low - margin, high + margin, LINE_POINTS))
