"""Individual conditional expectation (ICE) and partial dependence (PDP), exact at every value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.errors import InputError
from upslope.interchange.importing import as_model
from upslope.kernels.parallel import spans
from upslope.model.claim import Claim
from upslope.model.estimator import Model, check_weights
from upslope.model.schema import Column, Feature, Rows
from upslope.model.signs import Sign, SignLike, Turn

FEATURES_AT_ONCE = 32  # Bounds the memory that a wide table's curves take.
LONG_CURVE = 1024  # More points than this come only from another library's trees or a category's levels.
BAND_ERRORS = 1.96  # A 95% band reaches this many standard errors to either side.
MOST_POINTS = 200_000_000  # in all the long curves that `ice` returns


@dataclass(frozen=True, eq=False)
class Effect:
    """How the average response follows one feature."""

    column: Column
    points: Floats  # (k,) the grid of ordinary values, encoded
    # (k - 1,) Point j stands for the values in (edges[j - 1], edges[j]]. None if lines join the points.
    edges: Floats | None
    average: Floats  # (k,)
    missing_average: float  # with the feature missing
    code_averages: Floats = field(default_factory=lambda: np.empty(0), kw_only=True)  # (column.codes,)

    def __repr__(self) -> str:
        rows = f"{len(self.falls):,} rows, " if isinstance(self, Dependence) else ""
        span = (
            f", average from {self.average.min():,.6g} to {self.average.max():,.6g}"
            if len(self.points)
            else ""
        )
        return f"{type(self).__name__}({self.column.name!r}, {rows}{len(self.points):,} points{span})"

    @property
    def grid(self) -> NDArray[Any]:
        """The points as the table holds them: numbers, dates, or levels in their order."""
        return np.asarray(self.column.decode(self.points))

    @property
    def borders(self) -> Floats:
        """(k - 1,) A turn above border j, and up to the next, is at point j + 1."""
        return self.points[:-1] if self.edges is None else self.edges

    def claim(self, sign: SignLike) -> Claim:
        """A peak or a valley without a turn gets that of the average."""
        claim = Claim.of(self.column, Sign.of(sign))
        top = self.points[np.argmax(claim.sign.first_direction * self.average)]
        return claim._replace(turn=float(top)) if claim.lacks_turn else claim

    def directions(self, sign: SignLike, values: Floats | None = None) -> Ints:
        """The way that a curve may move from each ascending encoded value to the next: ±1, or 0 for any."""
        claim = self.claim(sign)
        low, high = (self.borders, self.borders) if values is None else (values[:-1], values[1:])
        return claim.sign.directions(low, high, claim.turn)

    def average_apart(self, values: Sequence[float]) -> Floats:
        """The average at special codes, and at NaN for a missing value."""
        return np.append(self.code_averages, self.missing_average)[self._places_apart(values)]

    def _places_apart(self, values: Sequence[float]) -> Ints:
        return np.searchsorted(self.column.codes, values)  # NaN sorts last.

    def at(self, values: Floats, curves: Floats | None = None) -> Floats:
        """The average, or other (..., k) curves on this grid, at any ordinary encoded values."""
        curves = self.average if curves is None else curves
        if self.edges is not None:
            return curves[..., np.searchsorted(self.edges, values)]
        left = np.searchsorted(self.points[1:-1], values)
        along = (values - self.points[left]) / (self.points[left + 1] - self.points[left])
        return curves[..., left] + along * (curves[..., left + 1] - curves[..., left])


@dataclass(frozen=True, eq=False, repr=False)
class Dependence(Effect):
    """A PDP, and which of the rows' curves behind it ever fall or rise."""

    falls: Flags  # (rows,)
    rises: Flags  # (rows,)

    def wrong_way_rows(self, sign: SignLike) -> Flags:
        """(rows,): whose curve goes against the sign anywhere."""
        sign = Sign.of(sign)
        if not sign.is_plain:
            raise InputError("A peak, a valley or a ranked code is checked on each row's curve. Use ice.")
        return (self.falls if sign.direction > 0 else self.rises) & bool(sign.direction)

    def wrong_way_share(self, sign: SignLike) -> float:
        return float(self.wrong_way_rows(sign).mean())


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Dependence):
    """`individual[i, j]` is the response for row i with the feature set to `grid[j]`."""

    individual: Floats  # (rows, k)
    missing: Floats  # (rows,) with the feature missing
    coded: Floats  # (rows, column.codes) with the feature set to each special code
    # (rows, column.codes, 2): whether some ordinary value gives more than the code, and some less
    code_passed: Flags
    moves: Ints  # (rows, k - 1) int8: -1, 0 or 1 as a curve falls, stays or rises to the next point
    rows: Floats  # (rows, features) encoded
    names: list[str]  # of the features in `rows`
    weights: Floats | None

    def wrong_way(self, sign: SignLike) -> Flags:
        """(rows, k - 1): where a curve goes against the sign between one point and the next."""
        return self.moves * self.directions(sign) < 0

    def wrong_way_rows(self, sign: SignLike) -> Flags:
        sign = Sign.of(sign)
        return super().wrong_way_rows(sign) if sign.is_plain else self.breaking(self.claim(sign))

    def breaking(self, claim: Claim) -> Flags:
        """(rows,): whose curve goes against the claim anywhere, or passes a code that it ranks."""
        if claim.sign.turns:
            ways = claim.sign.directions(self.borders, self.borders, claim.turn)
            wrong = (self.moves * ways).min(axis=1, initial=0) < 0
        else:
            wrong = super().wrong_way_rows(claim.sign.unranked)
        for code, rank in claim.sign.ranked.items():
            wrong |= self.code_passed[:, self.column.codes.index(code), int(rank < 0)]
        return wrong

    def claim(self, sign: SignLike) -> Claim:
        """A peak or a valley without a turn gets the one that the rows break least."""
        claim = Claim.of(self.column, Sign.of(sign))
        if claim.lacks_turn:
            return claim._replace(turn=self.cheapest_turn(self.turn_costs(claim.sign)))
        return claim

    def turn_costs(self, sign: Sign) -> Floats:
        """(k,): the sum of the moves that would go the wrong way with the turn at each point."""
        moves = sign.first_direction * self.moves * np.abs(np.diff(self.individual))
        early, late = np.fmax(-moves, 0).sum(axis=0), np.fmax(moves, 0).sum(axis=0)
        return np.append(0, early.cumsum()) + np.append(late[::-1].cumsum()[::-1], 0)

    def cheapest_turn(self, costs: Floats, preferred: Turn | None = None) -> float:
        """Encoded. Among equals, the middle one unless another is preferred."""
        best = np.flatnonzero(costs == costs.min())
        position = None if preferred is None else self.column.position(preferred)
        if position is not None and self.borders.searchsorted(position) in best:
            return position
        return float(self.points[best[len(best) // 2]])

    def apart(self, values: Sequence[float]) -> Floats:
        """(rows, values): the response at special codes, and at NaN for a missing value."""
        return np.column_stack([self.coded, self.missing])[:, self._places_apart(values)]

    def first_at(self, values: Floats) -> Floats:
        """The first row's responses at any encoded values: ordinary ones, special codes and NaN."""
        is_apart = np.isnan(values) | np.isin(values, self.column.codes)
        found = self.at(values, self.individual[0])
        found[is_apart] = self.apart(values[is_apart].tolist())[0]
        return found

    def values_of(self, name: str) -> Floats:
        """The rows' own encoded values of a feature."""
        return self.rows[:, self.names.index(name)]


def ice(model: Any, X: Rows, feature: Feature, sample_weight: ArrayLike | None = None) -> Curves:
    """Every row's curve as one feature varies, and their weighted mean, the partial dependence.

    Curves show a regressor's prediction, a tree classifier's probability of the positive class, or the SVM's
    score. For trees, the grid has a point in every interval between the model's thresholds, both ends
    included, whatever `X` holds. For the SVM it spans `X`.

    Parameters
    ----------
    model : fitted model
        Upslope's, or another library's. Trees are read exactly. Any other model is tried at up to 100 of the
        values in `X`.
    X : DataFrame or array-like of shape (rows, features)
        The rows whose curves are traced.
    feature : str or int
        Its name or position.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    Curves
        With the `grid`, each row's curve in `individual`, and their `average`. Special codes are not on the
        grid, but in `coded`.

    Examples
    --------
    >>> from upslope import BoostedRegressor, ice
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = BoostedRegressor().fit(area, price)
    >>> ice(model, area, 0).average.round().tolist()
    [100.0, 130.0, 120.0, 160.0]
    """
    model = as_model(model, X)
    matrix, weights = encoded_rows(model, X, sample_weight)
    index = model.schema_.index(feature)
    if len(matrix) * (n_points := model.structure().n_points(index)) > MOST_POINTS and n_points > LONG_CURVE:
        raise InputError(
            f"This model's curves of {model.schema_.names[index]!r} have {n_points:,} points each, too many "
            f"for {len(matrix):,} rows. Give it up to {MOST_POINTS // n_points:,} rows."
        )
    return trace(model, matrix, index, weights)


def trace(model: Model, matrix: Floats, feature: int, weights: Floats | None = None) -> Curves:
    """`ice` for encoded rows."""
    return next(_curves(model, matrix, [feature], weights))


def band_of(model: Model, curves: Curves, first_row: bool = False) -> tuple[Effect, Effect] | None:
    """The ends of a 95% band around the average curve, or the first row's. Only smooth curves have one.

    It is for this feature's effect, measured from its mean over the training rows. The rest counts as known.
    """
    form, count = model.form_, len(curves.points)
    feature, values = curves.names.index(curves.column.name), [*curves.points, *curves.column.codes, np.nan]
    if (errors := form.function.standard_errors(feature, np.array(values))) is None:
        return None
    raw = next(form.function.trace(form.inputs, curves.rows, [feature])).raw
    raw, weights = (raw[:1], None) if first_row else (raw, curves.weights)
    low, high = (
        Effect(curves.column, curves.points, curves.edges, end[:count], end[-1], code_averages=end[count:-1])
        for end in (mean_curve(model.respond(raw + way * BAND_ERRORS * errors), weights) for way in (-1, 1))
    )
    return low, high


def dependences(model: Model, X: Rows, sample_weight: ArrayLike | None = None) -> dict[str, Dependence]:
    """What `ice` gives for every feature, without the individual curves."""
    matrix, weights = encoded_rows(model, X, sample_weight)
    features, n_points = range(matrix.shape[1]), model.structure().n_points
    found = {}
    for span in spans(len(features), FEATURES_AT_ONCE):
        with progress.stage(span.start / len(features), span.stop / len(features)):
            short = [feature for feature in features[span] if n_points(feature) <= LONG_CURVE]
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
    average, apart, falls, rises = np.zeros(1), np.zeros(1), [], []
    for rows in model.structure().row_spans(len(matrix), feature):
        curves = trace(model, matrix[rows], feature)
        average = average + (curves.individual * shares[rows, None]).sum(axis=0)
        apart = apart + shares[rows] @ np.column_stack([curves.coded, curves.missing])
        falls.append(curves.falls)
        rises.append(curves.rises)
    return replace(
        _without_rows(curves),
        average=average,
        missing_average=float(apart[-1]),
        code_averages=apart[:-1],
        falls=np.concatenate(falls),
        rises=np.concatenate(rises),
    )


def wrong_way_share(found: Mapping[str, Dependence], signs: Mapping[str, SignLike]) -> float | None:
    """The share of all the signed features' curves that go the wrong way, or None if there is no sign."""
    shares = [found[name].wrong_way_share(sign) for name, sign in signs.items() if sign and name in found]
    return float(np.mean(shares)) if shares else None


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
    form = model.form_
    columns, names, noise = form.inputs.schema.columns, form.inputs.schema.names, form.function.noise
    traces = form.function.trace(form.inputs, matrix, features)
    for feature, ((points, edges), raw) in zip(features, traces, strict=True):
        response, count = model.respond(raw), len(points)
        average, individual = mean_curve(response, weights), response[:, :count]
        moves, passed = _moves(raw[:, :count], noise), _passed(raw, count, noise)
        if response is not raw:  # Rounding in the response can hide a move, but must never make one.
            moves *= moves == _moves(individual)
            passed &= _passed(response, count)
        falls, rises = moves.min(axis=1, initial=0) < 0, moves.max(axis=1, initial=0) > 0
        yield Curves(
            columns[feature],
            points,
            edges,
            average=average[:count],
            missing_average=float(average[-1]),
            code_averages=average[count:-1],
            falls=falls,
            rises=rises,
            individual=individual,
            missing=response[:, -1],
            coded=response[:, count:-1],
            code_passed=passed,
            moves=moves,
            rows=matrix,
            names=names,
            weights=weights,
        )


def _passed(traced: Floats, count: int, noise: float = 0.0) -> Flags:
    ordinary, coded = traced[:, :count], traced[:, count:-1]
    if not coded.size:
        return np.empty((*coded.shape, 2), bool)
    highest, lowest = ordinary.max(axis=1, keepdims=True), ordinary.min(axis=1, keepdims=True)
    return np.stack([highest - coded > noise, coded - lowest > noise], axis=-1)


def _moves(curves: Floats, noise: float = 0.0) -> Ints:
    before, after = curves[:, :-1], curves[:, 1:]
    if not noise:
        return (after > before).view(np.int8) - (after < before).view(np.int8)
    moves = np.empty(after.shape, np.int8)
    for rows in spans(len(curves), 1 + 30_000 // curves.shape[1]):  # The changes stay in cache.
        changes = after[rows] - before[rows]
        moves[rows] = (changes > noise).view(np.int8) - (changes < -noise).view(np.int8)
    return moves
