"""The SVM for a table as it comes: with gaps, categories and any units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from upslope.arrays import Floats, Ints
from upslope.errors import InputError, listed
from upslope.kernels.parallel import run_tasks
from upslope.model.codes import Codes
from upslope.model.docstrings import documented
from upslope.model.schema import Rows
from upslope.model.signs import FREE
from upslope.svm.design import Design
from upslope.svm.estimator import (
    ATTRIBUTES,
    PARAMETERS,
    LinearClassifier,
    directions_of,
    examples_of,
    ranked_features,
)
from upslope.svm.linear import Linear
from upslope.svm.solver import solve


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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
