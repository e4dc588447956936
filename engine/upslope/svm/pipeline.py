"""The SVM for a table as it comes: gaps are imputed, categories one-hot encoded, numbers standardised."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from upslope.arrays import Floats, Ints
from upslope.errors import InputError, listed
from upslope.kernels.parallel import run_tasks
from upslope.model.codes import Codes
from upslope.model.docstrings import documented
from upslope.model.schema import Rows, Schema
from upslope.model.signs import FREE, Sign
from upslope.svm.estimator import (
    ATTRIBUTES,
    PARAMETERS,
    LinearClassifier,
    directions_of,
    examples_of,
    ranked_features,
)
from upslope.svm.linear import CodedTerm, Linear
from upslope.svm.solver import solve

MOST_PER_CATEGORY = 100
_MOST_ONE_HOT_COLUMNS = 500
_MOST_ONE_HOT_CELLS = 100_000_000


class Coded(NamedTuple):
    """A number with special codes. It has a 0/1 column for each, after its own.

    In its own column a code is a gap, unless it is ranked. Then it stands at the end of the training values
    that suits its rank, values beyond that end count as the end, and the code's 0/1 column takes a sign.
    """

    codes: Floats
    stand_ins: Floats  # (codes,) `low`, `high` or NaN
    low: float
    high: float

    @classmethod
    def of(cls, codes: tuple[float, ...], sign: Sign, values: Floats) -> Self:
        ends = np.array([sign.ranked.get(code, 0) * sign.direction for code in codes])
        low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
        stand_ins = np.array([low, np.nan, high])[ends + 1]
        return cls(np.array(codes), stand_ins, low if -1 in ends else -np.inf, high if 1 in ends else np.inf)

    def columns(self, values: Floats) -> Floats:
        is_code = values[:, None] == self.codes
        own = np.where(is_code.any(axis=1), self.stand_ins[is_code.argmax(axis=1)], values)
        flags = np.where(np.isnan(values)[:, None], np.nan, is_code)
        return np.column_stack([own.clip(self.low, self.high), flags])


class Design(NamedTuple):
    """A column is (value − centre) × factor, and 0 where the value is missing: gaps get the training mean.

    A category has a 0/1 column for each of its common levels and one for all the rest. These are centred but
    not scaled, so that a rare level gets a cautious coefficient.
    """

    features: Ints  # (columns,) the feature that each comes from, ascending
    centres: Floats  # (columns,)
    factors: Floats  # (columns,) 0 for a constant
    level_counts: Ints  # (features,) the levels of a category; −1 for any other feature
    level_columns: Ints  # every category's levels in turn: the level's column, or −1 if training lacked it
    coded: dict[int, Coded]  # by feature

    @classmethod
    def learn(cls, schema: Schema, matrix: Floats, weights: Floats | None, rules: dict[int, Sign]) -> Self:
        counts = np.array([len(c.levels) if c.kind == "category" else -1 for c in schema.columns])
        most = _columns_per_category(counts[counts > 0], len(matrix))
        features: list[int] = []
        scalings: list[tuple[float, float]] = []
        level_columns, coded = [np.empty(0, np.intp)], {}
        for feature, count in enumerate(counts):
            values, mass = _present(matrix[:, feature], weights)
            if codes := schema.columns[feature].codes:
                ordinary = _present(schema.columns[feature].ordinary(matrix[:, feature]), weights)
                coded[feature] = Coded.of(codes, rules.get(feature, FREE), ordinary[0])
                shares = [np.average(values == code, weights=mass) if len(values) else 0.0 for code in codes]
                scalings += [_scaling(*ordinary), *((share, 1.0) for share in shares)]
            elif count < 0:
                scalings.append(_scaling(values, mass))
            else:
                active, pooled = _pool_levels(np.bincount(values.astype(np.intp), mass, count), most)
                level_columns.append(np.where(active < 0, -1, len(scalings) + active))
                scalings += [(share, 1.0) for share in pooled]
            features += [feature] * (len(scalings) - len(features))
        centres, factors = np.array(scalings).reshape(-1, 2).T.copy()
        return cls(
            np.array(features, np.intp), centres, factors, counts, np.concatenate(level_columns), coded
        )

    def columns_of(self, feature: int) -> slice:
        return slice(*np.searchsorted(self.features, [feature, feature + 1]).tolist())

    def categories(self) -> dict[int, Ints]:
        """For each one-hot encoded feature, the column of each level."""
        ends = np.cumsum(np.maximum(self.level_counts, 0))
        return {
            feature: self.level_columns[ends[feature] - count : ends[feature]]
            for feature, count in enumerate(self.level_counts)
            if count >= 0
        }

    def apply(self, matrix: Floats) -> Floats:
        """Encoded rows as the SVM sees them."""
        columns = np.take(matrix, self.features, axis=1)
        for feature, level_columns in self.categories().items():
            levels = np.nan_to_num(matrix[:, feature], nan=-1).astype(np.intp)
            hot, block = np.append(level_columns, -1)[levels], self.columns_of(feature)
            columns[:, block] = hot[:, None] == np.arange(block.start, block.stop)
            columns[hot < 0, block] = np.nan
        for feature, coded in self.coded.items():
            columns[:, self.columns_of(feature)] = coded.columns(matrix[:, feature])
        columns -= self.centres
        columns *= self.factors
        columns[np.isnan(columns)] = 0
        return columns

    def in_table_units(self, coefficients: Floats, intercept: float) -> Linear:
        """The same score as a function of the encoded table."""
        per_unit, n_features = coefficients * self.factors, len(self.level_counts)
        means = np.bincount(self.features, per_unit * self.centres, n_features).astype(np.float64)
        slopes = np.where(self.level_counts < 0, np.bincount(self.features, per_unit, n_features), 0.0)
        level_terms = {
            feature: np.append(per_unit, means[feature])[level_columns]
            for feature, level_columns in self.categories().items()
            if len(level_columns)
        }
        coded = {}
        for feature, (codes, stand_ins, low, high) in self.coded.items():
            block = self.columns_of(feature)
            slopes[feature], places = (
                per_unit[block.start],
                np.nan_to_num(stand_ins, nan=self.centres[block.start]),
            )
            coded[feature] = CodedTerm(codes, slopes[feature] * places + per_unit[block][1:], low, high)
        return Linear(float(intercept - means.sum()), slopes, means, level_terms, coded)


def _present(values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    values = np.ascontiguousarray(values)
    kept = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    return (values, weights) if kept.all() else (values[kept], None if weights is None else weights[kept])


def _scaling(values: Floats, weights: Floats | None) -> tuple[float, float]:
    """The mean, and 1 / the standard deviation."""
    if not len(values):
        return 0.0, 0.0
    lowest, highest = values.min(), values.max()
    if highest - lowest <= 1e-14 * abs(highest):  # Constant but for rounding, which scaling would inflate.
        return lowest, 0.0
    unit = (values - lowest) / (highest - lowest)
    mean = np.average(unit, weights=weights)
    deviation = np.sqrt(np.average(np.square(unit - mean), weights=weights))
    return lowest + mean * (highest - lowest), 1 / (deviation * (highest - lowest))


def _columns_per_category(level_counts: Ints, n_rows: int) -> int:
    """The largest allowance that keeps the one-hot columns, and so time and memory, within bounds."""
    budget = min(_MOST_ONE_HOT_COLUMNS, _MOST_ONE_HOT_CELLS // n_rows)
    allowances = range(MOST_PER_CATEGORY, 2, -1)
    return next((most for most in allowances if np.minimum(level_counts, most).sum() <= budget), 2)


def _pool_levels(mass: Floats | Ints, most: int) -> tuple[Ints, Floats]:
    """Each level's column (−1 for none; the rarest share the last), and each column's share of rows."""
    seen = np.flatnonzero(mass)
    own = seen if len(seen) <= most else np.sort(np.argsort(-mass, kind="stable")[: most - 1])
    active = np.where(mass > 0, len(own), -1)
    active[own] = np.arange(len(own))
    return active, np.bincount(active[seen], mass[seen]) / mass.sum()


@documented(parameters=PARAMETERS, attributes=ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class StandardisedSVC(LinearClassifier):
    """`MonotoneSVC` on a table that is first imputed, one-hot encoded and standardised on the training rows.

    Parameters
    ----------
    $parameters
    $codes

    Attributes
    ----------
    design_ : Design
        The columns that the SVM sees. ``design_.features`` gives the feature that each comes from.
    coef_ : ndarray of shape (1, n_columns)
        A coefficient for each of those columns. ``structure().slopes`` has them in the table's own units.
    $attributes
    $input_attributes

    Notes
    -----
    Numbers, dates and ordered categories are standardised, and can take a sign. Text and unordered categories
    are one-hot encoded and cannot, and "increasing" and "decreasing" pass over them. A category gets at most
    100 columns, and fewer in a very large table: its rarest levels share one. A missing value, or a level
    that training did not see, counts as the training average. Infinity raises `InputError`.

    Examples
    --------
    >>> import pandas as pd
    >>> from upslope.svm.pipeline import StandardisedSVC
    >>> X = pd.DataFrame({"debt": [1, 2, None, 8, 9], "city": ["a", "b", "a", "b", "a"]})
    >>> StandardisedSVC(monotonic_cst={"debt": 1}).fit(X, [0, 0, 1, 1, 1]).predict(X[:2]).tolist()
    [0, 0]
    """

    codes: Codes = None

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        columns, target, weights = self._learn_design(X, y, sample_weight)
        self._solve(columns, target, weights, *self.constraints())
        return self

    def constraints(self) -> tuple[Ints, Ints]:
        """The sign of each column of `design_`, and the ordered columns from the smallest coefficient up."""
        features = self.design_.features
        chain = features.searchsorted(ranked_features(self.schema_, self.order))
        rules = self.schema_.rules(self.monotonic_cst)
        signs = directions_of(self.schema_, rules)[features]
        for feature, coded in self.design_.coded.items():
            ranked = rules.get(feature, FREE).ranked
            signs[self.design_.columns_of(feature)][1:] = [ranked.get(code, 0) for code in coded.codes]
        return signs, chain

    def path(
        self, X: Rows, y: ArrayLike, Cs: Sequence[float], sample_weight: ArrayLike | None = None
    ) -> Floats:
        """The coefficients that `fit` would find for each C, as (Cs, columns). NaN where it would warn."""
        model = clone(self)
        columns, target, weights = model._learn_design(X, y, sample_weight)
        constraints = model.constraints()

        def coefficients(C: float) -> Floats:
            solution = solve(examples_of(columns, target, weights, C, self.fit_intercept), *constraints)
            return np.where(solution.converged, solution.weights[:-1], np.nan)

        return np.array(run_tasks(coefficients, Cs))

    def structure(self) -> Linear:
        return self.design_.in_table_units(np.ravel(self.coef_), np.ravel(self.intercept_)[0])

    def _learn_design(
        self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Floats, Floats, Floats | None]:
        table, target, weights, rules = self._training_data(X, y, sample_weight)
        matrix = table.matrix()
        self._check_numbers(matrix)
        self.design_ = Design.learn(self.schema_, matrix, weights, rules)
        return self.design_.apply(matrix), target, weights

    def _check_numbers(self, matrix: Floats) -> None:
        if np.isinf(matrix).any():
            names = np.array(self.schema_.names)[np.isinf(matrix).any(axis=0)]
            raise InputError(
                f"The SVM cannot use the infinity in {listed(names)}. Correct or empty those cells."
            )
