"""How badly does a model break a sign? The size of each row's wrong-way move, and the decisions it flips.

A *fall* is a move against the sign, so under the sign "down" it is a rise in the response.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from upslope.arrays import Floats
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.explain.curves import Curves, encoded_rows, row_spans, trace
from upslope.interchange.any_model import GridModel, as_model
from upslope.kernels.parallel import run_tasks
from upslope.model.estimator import Model
from upslope.model.schema import Feature, Rows
from upslope.model.signs import Sign, SignLike
from upslope.svm.linear import Linear

_AS_IT_IS = Quantity("response")


@dataclass(frozen=True)
class Severity:
    """Sizes are in the units of the response, and shares count rows by their weight."""

    typical: float  # the median fall among the rows that have one
    worst: float
    tolerance: float
    share: float  # of the rows, whose fall exceeds the tolerance
    cutoff: float | None
    flips: int | None  # rows whose decision a change of the feature reverses against the sign
    n_rows: int

    @classmethod
    def none(cls, tolerance: float, cutoff: float, n_rows: int) -> Self:
        """For a model that is known to keep the sign on these rows."""
        return cls(0.0, 0.0, tolerance, 0.0, cutoff, 0, n_rows)


@dataclass(frozen=True, eq=False)
class Falls:
    """What a `Severity` needs of each row, so that another tolerance or cut-off takes no more work."""

    sizes: Floats  # (rows,) the largest fall between any two values of the feature
    current: Floats  # (rows,) the response for the row as it stands
    lowest: Floats  # (rows,) the lowest response among the values that the sign says give no less
    highest: Floats  # (rows,) and the highest among those that give no more
    weights: Floats | None

    @classmethod
    def worst_of(cls, several: Sequence[Self]) -> Self:
        """For the same rows under several signs: the worst that any one of them does to each row."""
        return replace(
            several[0],
            sizes=np.max([each.sizes for each in several], axis=0),
            lowest=np.min([each.lowest for each in several], axis=0),
            highest=np.max([each.highest for each in several], axis=0),
        )

    def judged(self, tolerance: float | None = None, cutoff: float | None = None) -> Severity:
        tolerance = usual_tolerance(self.current) if tolerance is None else tolerance
        if not (isinstance(tolerance, Real) and 0 <= tolerance < np.inf):
            raise InputError(f"The tolerance is {tolerance!r}. Give a size of zero or more.")
        if not (cutoff is None or (isinstance(cutoff, Real) and np.isfinite(cutoff))):
            raise InputError(f"The cut-off is {cutoff!r}. Give a number, or leave it out.")
        weights = np.ones(len(self.sizes)) if self.weights is None else self.weights
        sizes = np.where(weights > 0, self.sizes, 0.0)
        typical, flips, fallen = 0.0, None, sizes > 0
        if fallen.any():
            typical = float(np.quantile(sizes[fallen], 0.5, method="inverted_cdf", weights=weights[fallen]))
        if cutoff is not None:
            flipped = np.where(self.current >= cutoff, self.lowest < cutoff, self.highest >= cutoff)
            flips = int(np.count_nonzero(flipped & fallen))
        share = float(np.average(sizes > tolerance, weights=weights))
        return Severity(typical, float(sizes.max()), float(tolerance), share, cutoff, flips, len(sizes))


class _Stretch(NamedTuple):
    """Grid points over which the response may go only one way, and the rows whose own value is among them."""

    points: slice
    direction: int
    low: float
    high: float


def severity(
    model: Any,
    feature: Feature,
    sign: SignLike,
    X: Rows,
    sample_weight: ArrayLike | None = None,
    *,
    tolerance: float | None = None,
    cutoff: float | None = None,
) -> Severity:
    """Measure how far the rows of `X` move against a sign as one feature changes.

    A row's fall is its curve's largest move the wrong way between any two values of the feature. Its decision
    flips if changing the feature from its own value takes it across `cutoff` in the direction that the sign
    forbids. The default tolerance is `usual_tolerance` of the rows' predictions.
    """
    model = as_model(model, X)
    matrix, weights = encoded_rows(model, X, sample_weight)
    index = model.schema_.index(feature)
    return falls_of(model, matrix, index, Sign.of(sign), weights).judged(tolerance, cutoff)


def usual_tolerance(predictions: Floats) -> float:
    """A hundredth of the range of the middle 90% of the predictions, to one digit."""
    low, high = np.quantile(predictions, [0.05, 0.95])
    return float(f"{(high - low or np.ptp(predictions)) / 100:.1g}")


def falls_of(
    model: Model, matrix: Floats, feature: int, sign: Sign, weights: Floats | None, unit: Quantity = _AS_IT_IS
) -> Falls:
    """For encoded rows, in the real units that `unit` gives to the response."""
    column = model.schema_.columns[feature]
    if not sign or column.kind == "category":
        raise InputError(f"{column.name!r} has no direction here. Give an ordered feature and its sign.")
    spans_the_rows = not isinstance(model, GridModel) and isinstance(model.structure(), Linear)
    parts = [slice(None)] if spans_the_rows else row_spans(model, len(matrix), feature)
    turn = _turn(sign, (trace(model, matrix[part], feature) for part in parts))
    found = np.empty((4, len(matrix)))

    def measure(part: slice) -> None:
        found[:, part] = _measured(model, trace(model, matrix[part], feature), sign, turn, unit)

    run_tasks(measure, parts)
    sizes, current, lowest, highest = found
    return Falls(sizes, current, lowest, highest, weights)


def falls_along(model: Model, curves: Curves, sign: Sign, unit: Quantity) -> Falls:
    """`falls_of` for rows whose curves are traced already."""
    sizes, current, lowest, highest = _measured(model, curves, sign, _turn(sign, iter([curves])), unit)
    return Falls(sizes, current, lowest, highest, curves.weights)


def _turn(sign: Sign, parts: Iterator[Curves]) -> float:
    """Encoded. If any turn suits every row, then the peak or valley of their average curve does."""
    if not sign.turns:
        return np.inf
    first = next(parts)
    if sign.turn is not None:
        return float(first.column.encode(pd.Series([sign.turn]))[0])
    total = sum(curves.individual.sum(axis=0) for curves in chain([first], parts))
    return float(first.points[np.argmax(sign.first_direction * total)])


def _stretches(curves: Curves, sign: Sign, turn: float) -> Iterator[_Stretch]:
    place = int(np.searchsorted(curves.points[:-1] if curves.edges is None else curves.edges, turn))
    yield _Stretch(slice(0, place + 1), sign.first_direction, -np.inf, turn)
    if sign.turns:
        yield _Stretch(slice(place, len(curves.points)), -sign.first_direction, turn, np.inf)


def _measured(model: Model, curves: Curves, sign: Sign, turn: float, unit: Quantity) -> Floats:
    """(4, rows): the arrays of `Falls`, in its order."""
    current, values = unit.real(model.response(curves.rows)), curves.values_of(curves.column.name)
    sizes, lowest, highest = np.zeros(len(current)), current.copy(), current.copy()
    for points, direction, low, high in _stretches(curves, sign, turn):
        rows = np.flatnonzero((curves.moves[:, points.start : points.stop - 1] == -direction).any(axis=1))
        heights, own = unit.real(curves.individual[rows, points]), values[rows, None]
        along = heights[:, ::direction]
        sizes[rows] = np.maximum(sizes[rows], (np.maximum.accumulate(along, axis=1) - along).max(axis=1))
        ahead = np.where((low <= own) & (own <= high), direction * (curves.points[points] - own), 0.0)
        lowest[rows] = np.minimum(lowest[rows], heights.min(axis=1, where=ahead > 0, initial=np.inf))
        highest[rows] = np.maximum(highest[rows], heights.max(axis=1, where=ahead < 0, initial=-np.inf))
    return np.array([sizes, current, lowest, highest])
