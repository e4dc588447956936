"""A fitted smooth model: a sum of curves, alone or with boosted trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from upslope.arrays import Floats
from upslope.model.additive import Additive
from upslope.model.claim import Claim
from upslope.model.form import Inputs
from upslope.model.function import Answer, Function, Inquiry, Trace
from upslope.model.language import Language, Value
from upslope.model.schema import Column
from upslope.trees.ensemble import Ensemble

LARGEST = 1e100  # Values beyond it count as this, so that no product overflows.
EVEN_POINTS = 50  # A link bends the lines between knots, so curves are also traced at this many values.


@dataclass(frozen=True, eq=False)
class Curve:
    """One feature's term: straight between its knots, and with an entry for each code and for missing values.

    The heights are added up from the slopes, just as `at` computes a value. So every piece ends exactly where
    the next begins, and rounding cannot break a sign.
    """

    knots: Floats  # (k,) encoded and ascending
    slopes: Floats  # (k + 1,) before the first knot, and after each
    start: float  # the height at the first knot
    codes: Floats  # ascending
    apart: Floats  # (codes + 1,) the term of each code, and then of a missing value
    n_levels: int = 0  # of a category, whose encoded values are 0, 1, 2 and so on
    # (k + codes + 1,) the standard error of each height and of each entry of `apart`
    errors: Floats = field(default_factory=lambda: np.zeros(2))

    @classmethod
    def flat(cls) -> "Curve":
        return cls(np.zeros(1), np.zeros(2), 0.0, np.empty(0), np.zeros(1))

    @cached_property
    def heights(self) -> Floats:
        return np.append(self.start, self.slopes[1:-1] * np.diff(self.knots)).cumsum()

    def at(self, values: Floats) -> Floats:
        piece = self.knots.searchsorted(values, side="right")
        knot = np.maximum(piece - 1, 0)
        terms = self.heights[knot] + self.slopes[piece] * (values.clip(-LARGEST, LARGEST) - self.knots[knot])
        return self._with_apart(terms, values, self.apart)

    def error_at(self, values: Floats) -> Floats:
        """The standard error of `at`. Between two knots, it is at most this."""
        ordinary, apart = np.split(self.errors, [len(self.knots)])
        return self._with_apart(np.interp(values, self.knots, ordinary), values, apart)

    def _with_apart(self, results: Floats, values: Floats, apart: Floats) -> Floats:
        for code, own in zip(self.codes, apart, strict=False):
            results[values == code] = own
        results[np.isnan(values)] = apart[-1]
        return results

    def emit(self, do: Language[Value], value: Value) -> Value:
        if self.n_levels:
            return do.lookup(value, self.at(np.arange(float(self.n_levels))), float(self.apart[-1]))
        knots, heights, slopes = self.knots.tolist(), self.heights.tolist(), self.slopes.tolist()
        bounded = do.kept(do.clip(value, -LARGEST, LARGEST)) if slopes[0] or slopes[-1] else value

        def pieces(first: int, end: int) -> Value | float:
            if end - first > 1:
                middle = (first + end) // 2
                is_below = do("Less", value, knots[middle - 1])
                return do("Where", is_below, pieces(first, middle), pieces(middle, end))
            knot = max(first - 1, 0)
            if not slopes[first]:
                return heights[knot]
            return do("Add", heights[knot], do("Mul", slopes[first], do("Sub", bounded, knots[knot])))

        term = pieces(0, len(slopes))
        for code, own in zip(self.codes.tolist(), self.apart.tolist(), strict=False):
            term = do("Where", do("Equal", value, code), own, term)
        return do("Where", do("IsNaN", value), float(self.apart[-1]), term)

    def obeys(self, claim: Claim) -> bool:
        """Whether every slope goes the claimed way, and no ordinary value passes a ranked code."""
        low, high = np.append(-np.inf, self.knots), np.append(self.knots, np.inf)
        slopes = claim.sign.first_direction * self.slopes
        turn = claim.turn if claim.sign.turns else np.inf
        if (slopes[low < turn] < 0).any() or (slopes[high > turn] > 0).any():
            return False
        reach = self.at(np.array([-np.inf, np.inf])), self.heights
        return all(
            (rank * (self.at(np.array([code])) - np.concatenate(reach)) >= 0).all()
            for code, rank in claim.sign.ranked.items()
        )


@dataclass(frozen=True, eq=False)
class CurveSum(Additive):
    """intercept + Σ curves."""

    intercept: float
    curves: tuple[Curve, ...]
    in_trees: ClassVar[tuple[int, ...]] = ()

    def term(self, feature: int, values: Floats) -> Floats:
        return self.curves[feature].at(values)

    def emit_term(self, do: Language[Value], feature: int, value: Value) -> Value:
        return self.curves[feature].emit(do, value)

    def grid(self, feature: int, column: Column, values: Floats) -> Floats:
        knots, ordinary = self.curves[feature].knots, column.ordinary(values)
        known = np.append(knots, ordinary[np.isfinite(ordinary)].clip(-LARGEST, LARGEST))
        low, high = known.min(), known.max()
        margin = 0.0 if low < high else max(abs(low) / 100, 1.0)
        even = np.linspace(low - margin, high + margin, EVEN_POINTS)
        # A point that nearly meets a knot would make a piece too short to measure.
        is_apart = np.abs(even[:, None] - knots).min(axis=1) > (even[1] - even[0]) / 100
        return np.setdiff1d([*knots, even[0], *even[is_apart], even[-1]], column.codes)

    def n_points(self, feature: int) -> int:
        return len(self.curves[feature].knots) + EVEN_POINTS

    def stops(self, points: Floats, usual: Floats) -> Floats:
        return np.union1d(usual[[0, -1]], points[(usual[0] < points) & (points < usual[-1])])

    def telling_values(self, feature: int, column: Column) -> Floats:
        knots = self.curves[feature].knots
        margin = knots[-1] - knots[0] or 1.0
        return np.array([knots[0] - margin, knots[-1] + margin])

    def plainly_holds(self, inputs: Inputs, feature: int, claim: Claim) -> bool:
        return not claim.lacks_turn and self.curves[feature].obeys(claim)

    def search(self, inquiry: Inquiry) -> Answer:
        """A peak or a valley without a turn holds if it does with the turn that suits the curve best."""
        answer = super().search(inquiry)
        holds = answer.found is None and self.curves[inquiry.feature].obeys(answer.claim)
        return Answer(answer.claim, by_parts=True) if holds else answer

    def keeps_bend(self, feature: int, bend: int) -> bool:
        curve = self.curves[feature]
        return bool((bend * np.diff(curve.slopes) >= 0).all())

    def standard_errors(self, feature: int, values: Floats) -> Floats | None:
        return self.curves[feature].error_at(values)


@dataclass(frozen=True, eq=False)
class CurvesAndTrees(Function):
    """Each feature has a curve or is in the trees, never both. So each part explains its own features."""

    curves: CurveSum  # flat in the trees' features
    trees: Ensemble
    in_trees: tuple[int, ...]

    def _owner(self, feature: int) -> Function:
        return self.trees if feature in self.in_trees else self.curves

    def raw(self, matrix: Floats) -> Floats:
        return self.curves.raw(matrix) + self.trees.raw(matrix)

    def emit(self, do: Language[Value], features: Sequence[Value]) -> Value:
        return do("Add", self.curves.emit(do, features), self.trees.emit(do, features))

    def trace(self, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
        stepped = [feature for feature in features if feature in self.in_trees]
        smooth = [feature for feature in features if feature not in self.in_trees]
        of_trees = self.trees.trace(inputs, matrix, stepped), self.curves.raw(matrix)
        of_curves = self.curves.trace(inputs, matrix, smooth), self.trees.raw(matrix)
        for feature in features:
            traces, other_part = of_trees if feature in self.in_trees else of_curves
            grid, raw = next(traces)
            yield Trace(grid, raw + other_part[:, None])

    def n_points(self, feature: int) -> int:
        return self._owner(feature).n_points(feature)

    def row_spans(self, n_rows: int, feature: int) -> list[slice]:
        return self._owner(feature).row_spans(n_rows, feature)

    def stops(self, points: Floats, usual: Floats) -> Floats:
        return self.curves.stops(points, usual)

    def plainly_holds(self, inputs: Inputs, feature: int, claim: Claim) -> bool:
        return self._owner(feature).plainly_holds(inputs, feature, claim)

    def search(self, inquiry: Inquiry) -> Answer:
        return self._owner(inquiry.feature).search(inquiry)

    def keeps_bend(self, feature: int, bend: int) -> bool:
        return self._owner(feature).keeps_bend(feature, bend)

    def standard_errors(self, feature: int, values: Floats) -> Floats | None:
        return self._owner(feature).standard_errors(feature, values)

    def shapley(self, matrix: Floats, background: Floats) -> Floats:
        return self.curves.shapley(matrix, background) + self.trees.shapley(matrix, background)
