"""The SVM for a table as it comes: with gaps, categories and any units."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from upslope.arrays import Floats
from upslope.errors import InputError, listed
from upslope.schema import Rows
from upslope.svm.design import Design
from upslope.svm.estimator import LinearClassifier, ranked_features
from upslope.svm.linear import Linear


class StandardisedSVC(LinearClassifier):
    """`MonotoneSVC` on a table that is first imputed, one-hot encoded and standardised on the training rows.

    A missing value, or a level that training did not see, counts as the training average. Ordered categories
    and dates are numbers, and can take a sign. The parameters are those of `MonotoneSVC`; "increasing" and
    "decreasing" pass over unordered categories.

    Attributes
    ----------
    design_ : the columns that the SVM sees, as a named tuple of arrays.
    coef_, intercept_ : the score on those columns. `structure()` gives it in the table's own units.
    objective_, duality_gap_, converged_ : as in `MonotoneSVC`.
    """

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        matrix, target, weights, signs = self._training_data(X, y, sample_weight)
        self._check_numbers(matrix)
        chain = ranked_features(self.schema_, self.order)
        design = self.design_ = Design.learn(self.schema_, matrix, weights)
        self._solve(
            design.apply(matrix), target, weights, signs[design.features], design.features.searchsorted(chain)
        )
        return self

    def structure(self) -> Linear:
        return self.design_.in_table_units(np.ravel(self.coef_), np.ravel(self.intercept_)[0])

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
