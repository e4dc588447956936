"""A fitted smooth model: a sum of curves, alone or with boosted trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.model.additive import Additive
from upslope.model.claim import Claim
from upslope.model.form import Inputs
from upslope.model.function import Answer, Function, Inquiry, Trace
from upslope.model.language import Language, Value
from upslope.model.schema import Column
from upslope.trees.ensemble import Ensemble

LARGEST = 1e100  # Values beyond it count as this, so that no product overflows.
EVEN_POINTS = 50  # A link bends the lines between knots, so curves are also traced at this many values.


def n_apart(column: Column) -> int:
    return 1 + len(column.levels if column.kind == "category" else column.codes)


@dataclass(frozen=True, eq=False)
class Curve:
    """One feature's term: straight between its knots, and with an entry for each code and for missing values.

    The heights are added up from the slopes, just as `at` computes a value. So every piece ends exactly where
    the next begins, and rounding cannot break a sign.
    """

    column: Column
    knots: Floats  # (k,) encoded and ascending
    slopes: Floats  # (k + 1,) before the first knot, and after each
    start: float  # the height at the first knot
    apart: Floats  # the term of each code, or of an unordered category's levels, and then of a missing value
    errors: Floats  # the standard error of each height, and of each entry of `apart`

    @classmethod
    def flat(cls, column: Column) -> "Curve":
        apart = np.zeros(n_apart(column))
        return cls(column, np.zeros(1), np.zeros(2), 0.0, apart, np.append(0, apart))

    def with_levels(self, kept: Ints) -> "Curve":
        """An unordered category's, for only the levels at these positions."""
        column, places = (
            replace(self.column, levels=tuple(self.column.levels[at] for at in kept)),
            np.append(kept, -1),
        )
        return replace(
            self, column=column, apart=self.apart[places], errors=np.append(0, self.errors[1:][places])
        )

    @property
    def is_flat(self) -> bool:
        return not self.slopes.any() and bool((self.apart == self.start).all())

    @property
    def level_terms(self) -> Floats:
        return self.at(np.arange(len(self.column.levels), dtype=np.float64))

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
        if self.column.kind == "category":
            return apart[np.nan_to_num(values, nan=-1).astype(np.intp)]
        for code, own in zip(self.column.codes, apart, strict=False):
            results[values == code] = own
        results[np.isnan(values)] = apart[-1]
        return results

    def emit(self, do: Language[Value], value: Value) -> Value:
        if self.column.levels:
            return do.lookup(value, self.level_terms, float(self.apart[-1]))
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

        term = pieces(0, len(slopes)) if any(slopes) else self.start
        for code, own in zip(self.column.codes, self.apart.tolist(), strict=False):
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

    @property
    def curve_sum(self) -> "CurveSum":
        return self

    def term(self, feature: int, values: Floats) -> Floats:
        return self.curves[feature].at(values)

    def reads(self, feature: int) -> bool:
        return not self.curves[feature].is_flat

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

    def usual_value(self, feature: int) -> float:
        knots = self.curves[feature].knots
        return float(knots[len(knots) // 2])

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

    curve_sum: CurveSum  # flat in the trees' features
    trees: Ensemble
    in_trees: tuple[int, ...]

    def part_with(self, feature: int) -> Function:
        return self.trees if feature in self.in_trees else self.curve_sum

    def reads(self, feature: int) -> bool:
        return self.part_with(feature).reads(feature)

    def raw(self, matrix: Floats) -> Floats:
        return self.curve_sum.raw(matrix) + self.trees.raw(matrix)

    def emit(self, do: Language[Value], features: Sequence[Value]) -> Value:
        curves = (
            curve.emit(do, value)
            for curve, value in zip(self.curve_sum.curves, features, strict=True)
            if not curve.is_flat
        )
        return do.total([self.curve_sum.intercept, *curves, self.trees.emit(do, features)])

    def trace(self, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
        stepped = [feature for feature in features if feature in self.in_trees]
        smooth = [feature for feature in features if feature not in self.in_trees]
        of_trees = self.trees.trace(inputs, matrix, stepped), self.curve_sum.raw(matrix)
        of_curves = self.curve_sum.trace(inputs, matrix, smooth), self.trees.raw(matrix)
        for feature in features:
            traces, other_part = of_trees if feature in self.in_trees else of_curves
            grid, raw = next(traces)
            yield Trace(grid, raw + other_part[:, None])

    def n_points(self, feature: int) -> int:
        return self.part_with(feature).n_points(feature)

    def row_spans(self, n_rows: int, feature: int) -> list[slice]:
        return self.part_with(feature).row_spans(n_rows, feature)

    def stops(self, points: Floats, usual: Floats) -> Floats:
        return self.curve_sum.stops(points, usual)

    def plainly_holds(self, inputs: Inputs, feature: int, claim: Claim) -> bool:
        return self.part_with(feature).plainly_holds(inputs, feature, claim)

    def search(self, inquiry: Inquiry) -> Answer:
        return self.part_with(inquiry.feature).search(inquiry)

    def keeps_bend(self, feature: int, bend: int) -> bool:
        return self.part_with(feature).keeps_bend(feature, bend)

    def standard_errors(self, feature: int, values: Floats) -> Floats | None:
        return self.part_with(feature).standard_errors(feature, values)

    def shapley(self, matrix: Floats, background: Floats) -> Floats:
        return self.curve_sum.shapley(matrix, background) + self.trees.shapley(matrix, background)
