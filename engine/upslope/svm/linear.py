"""A fitted linear score, as one term for each of the model's features."""

from dataclasses import dataclass, field

import numpy as np

from upslope.arrays import Floats


@dataclass(frozen=True, eq=False)
class Linear:
    """intercept + Σ terms. A term is slope × value, or a level's entry for a one-hot category."""

    intercept: float
    slopes: Floats  # (features,) per encoded unit
    missing: Floats  # (features,) the term of a missing value
    level_terms: dict[int, Floats] = field(default_factory=dict)  # feature -> (levels,)

    def term(self, feature: int, values: Floats) -> Floats:
        absent = np.isnan(values)
        present = np.where(absent, 0.0, values)
        if feature in self.level_terms:
            terms = self.level_terms[feature][present.astype(np.intp)]
        else:
            terms = self.slopes[feature] * present
        return np.where(absent, self.missing[feature], terms)

    def raw(self, matrix: Floats) -> Floats:
        """Every row is summed in the same order, so rounding cannot break a sign."""
        total = np.full(len(matrix), self.intercept)
        for feature in range(len(self.slopes)):
            total += self.term(feature, matrix[:, feature])
        return total
