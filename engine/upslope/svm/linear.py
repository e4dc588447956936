"""A fitted linear score, as one term for each of the model's features."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats


class CodedTerm(NamedTuple):
    """A number with special codes. Beyond `low` and `high` it stays level, or it would pass a ranked code."""

    codes: Floats  # ascending
    terms: Floats  # one for each code
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True, eq=False)
class Linear:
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

    def limits(self, feature: int) -> tuple[float, float]:
        """The values between which a feature's term is a straight line."""
        return self.coded[feature][2:] if feature in self.coded else (-np.inf, np.inf)

    def raw(self, matrix: Floats) -> Floats:
        """Every row is summed in the same order, so rounding cannot break a sign."""
        total = np.full(len(matrix), self.intercept)
        for feature in range(len(self.slopes)):
            total += self.term(feature, matrix[:, feature])
        return total
