"""The SVM for a table as it comes: with gaps, categories and any units."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from upslope.arrays import Floats, Ints
from upslope.errors import InputError, listed
from upslope.kernels.parallel import run_tasks
from upslope.model.codes import Codes
from upslope.model.schema import Rows, Signs
from upslope.model.signs import FREE
from upslope.svm.design import Design
from upslope.svm.estimator import LinearClassifier, Order, directions_of, examples_of, ranked_features
from upslope.svm.linear import Linear
from upslope.svm.solver import solve


class StandardisedSVC(LinearClassifier):
    """`MonotoneSVC` on a table that is first imputed, one-hot encoded and standardised on the training rows.

    A missing value, or a level that training did not see, counts as the training average. Ordered categories
    and dates are numbers, and can take a sign. The parameters are those of `MonotoneSVC`; "increasing" and
    "decreasing" pass over unordered categories. `codes`, a list for all numeric columns or a dict by column,
    are special codes, each of which gets a coefficient of its own.

    Attributes
    ----------
    design_ : the columns that the SVM sees, as a named tuple.
    coef_, intercept_ : the score on those columns. `structure()` gives it in the table's own units.
    objective_, duality_gap_, converged_ : as in `MonotoneSVC`.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        monotonic_cst: Signs = None,
        codes: Codes = None,
        order: Order = None,
        fit_intercept: bool = True,
    ) -> None:
        super().__init__(C, monotonic_cst=monotonic_cst, order=order, fit_intercept=fit_intercept)
        self.codes = codes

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
