"""A fitted linear score, as one term for each of the model's features."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.model.additive import Additive
from upslope.model.claim import Claim
from upslope.model.form import Inputs
from upslope.model.language import Language, Value
from upslope.model.schema import Column

LINE_POINTS = 100  # A line has no thresholds, so its curves are traced at evenly spaced values.
_LONGEST_DAYS = 36_500


class CodedTerm(NamedTuple):
    """A number with special codes. Beyond `low` and `high` it stays level, or it would pass a ranked code."""

    codes: Floats  # ascending
    terms: Floats  # one for each code
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True, eq=False)
class Linear(Additive):
    """intercept + Σ terms. A term is slope × value, or the entry of a category's level or a special code."""

    intercept: float
    slopes: Floats  # (features,) per encoded unit
    missing: Floats  # (features,) the term of a missing value
    level_terms: dict[int, Floats] = field(default_factory=dict)  # feature -> (levels,)
    coded: dict[int, CodedTerm] = field(default_factory=dict)

    def term(self, feature: int, values: Floats) -> Floats:
        absent = np.isnan(values)
        present = np.where(absent, 0.0, values)
        if feature in self.level_terms:
            terms = self.level_terms[feature][present.astype(np.intp)]
        elif feature in self.coded:
            codes, own, low, high = self.coded[feature]
            nearest = codes.searchsorted(present).clip(max=len(codes) - 1)
            line = self.slopes[feature] * present.clip(low, high)
            terms = np.where(codes[nearest] == present, own[nearest], line)
        else:
            terms = self.slopes[feature] * present
        return np.where(absent, self.missing[feature], terms)

    def emit_term(self, do: Language[Value], feature: int, value: Value) -> Value:
        missing, slope = float(self.missing[feature]), float(self.slopes[feature])
        if feature in self.level_terms:
            return do.lookup(value, self.level_terms[feature], missing)
        term = do("Mul", slope, do.clip(value, *self.limits(feature)))
        if coded := self.coded.get(feature):
            for code, own in zip(coded.codes.tolist(), coded.terms.tolist(), strict=True):
                term = do("Where", do("Equal", value, code), own, term)
        return do("Where", do("IsNaN", value), missing, term)

    def limits(self, feature: int) -> tuple[float, float]:
        """The values between which a feature's term is a straight line."""
        return self.coded[feature][2:] if feature in self.coded else (-np.inf, np.inf)

    def grid(self, feature: int, column: Column, values: Floats) -> Floats:
        limits = self.limits(feature)
        ordinary = column.ordinary(values)
        finite = ordinary[np.isfinite(ordinary)]
        low, high = np.clip((finite.min(), finite.max()) if len(finite) else (0.0, 0.0), *limits)
        margin = 0.0 if low < high else max(abs(low) / 100, 1.0)
        ends = (
            np.clip([low - margin, high + margin], *limits) if limits[0] < limits[1] else (low - 1, low + 1)
        )
        points = np.unique(np.linspace(ends[0], ends[1], LINE_POINTS))
        return points[~np.isin(points, column.codes)]

    def n_points(self, feature: int) -> int:
        return LINE_POINTS

    def stops(self, points: Floats, usual: Floats) -> Floats:
        return usual[[0, -1]]

    def telling_values(self, feature: int, column: Column) -> Floats:
        slope = max(abs(self.slopes[feature]), 1 / (_LONGEST_DAYS if column.kind == "date" else 1e300))
        if not column.codes:
            return np.array([0, np.ceil(1 / slope)])
        height = 1 + 2 * np.abs(self.term(feature, np.array(column.codes))).max()
        reach = np.ceil(height / slope) + np.abs(column.codes).max()
        return np.array([-reach, reach]).clip(*self.limits(feature))

    def keeps_bend(self, feature: int, bend: int) -> bool:
        return feature not in self.level_terms and bool(np.isinf(self.limits(feature)).all())

    def plainly_holds(self, inputs: Inputs, feature: int, claim: Claim) -> bool:
        column, sign, slope = claim.column, claim.sign, self.slopes[feature]
        if sign.turns:
            raise InputError(
                f"The SVM's score is a straight line in {column.name!r}, so it has no {sign.shape}. "
                "Check 1 or -1, or fit a forest or boosting."
            )
        low, high = self.limits(feature)
        varies = low < high and (column.kind != "ordered" or len(column.levels) > 1)
        reach = slope * np.array([low, high]) if slope else np.zeros(2)
        return not (varies and sign.direction * slope < 0) and not any(
            (rank * (self.term(feature, np.array([code])) - reach) < 0).any()
            for code, rank in sign.ranked.items()
        )
