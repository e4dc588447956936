"""The linear SVM as a scikit-learn estimator."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from upslope.arrays import Floats, Ints
from upslope.errors import InputError, listed
from upslope.model.docstrings import documented
from upslope.model.estimator import BinaryClassifier
from upslope.model.schema import Feature, Rows, Schema, Signs
from upslope.model.signs import Sign
from upslope.svm.examples import Examples
from upslope.svm.linear import Linear
from upslope.svm.solver import solve

Order = Literal["increasing", "decreasing"] | Sequence[Feature] | None

PARAMETERS = """
    C : float, default=1.0
        The cost of a row on the wrong side of the margin. Smaller values regularise more.
    monotonic_cst : dict or sequence, default=None
        Signs of 1, -1 or 0, by column name or one for each column. With 1 the score never falls as the
        feature rises, and with -1 it never rises.
    order : "increasing", "decreasing" or sequence, default=None
        An order for the coefficients: over the columns as given, or as a list of names or positions from the
        smallest coefficient to the largest.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is penalised, and is never under a sign or in the order.
    """
ATTRIBUTES = """
    intercept_ : ndarray of shape (1,)
        The constant in the score.
    objective_ : float
        The objective at the fitted coefficients.
    duality_gap_ : float
        A proved bound on how far `objective_` is above the optimum.
    converged_ : bool
        Whether that gap is within 1e-7 of the objective. If not, `fit` warns, and the constraints still hold.
    n_iter_ : int
        The solver's Newton steps, plus any interior-point steps.
    $classes_
    """


@dataclass(eq=False, repr=False)
class LinearClassifier(BinaryClassifier):
    """What the two SVM estimators share: their parameters, the call to the solver, and prediction."""

    _is_score = True

    C: float = 1.0
    _: KW_ONLY
    monotonic_cst: Signs = None
    order: Order = None
    fit_intercept: bool = True

    def decision_function(self, X: Rows) -> Floats:
        """The score of each row: above zero predicts `classes_[1]`."""
        return self._raw(X)

    def _raw(self, X: Rows) -> Floats:
        self._check_numbers(matrix := self.encode(X))
        return self.structure().raw(matrix)

    def _validate_params(self) -> None:
        """Check by hand, because scikit-learn's own check would take a tenth of a small fit."""
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept is {self.fit_intercept!r}. Use True or False.")

    @abstractmethod
    def _check_numbers(self, matrix: Floats) -> None:
        """Refuse encoded rows that the model cannot score."""

    def _solve(
        self, matrix: Floats, target: Floats, weights: Floats | None, signs: Ints, chain: Ints
    ) -> None:
        solution = solve(examples_of(matrix, target, weights, self.C, self.fit_intercept), signs, chain)
        if not solution.converged:
            self._check_numbers(matrix)  # Only now, since it takes a pass over the table.
        self.coef_, self.intercept_ = solution.weights[None, :-1], solution.weights[-1:]
        self.objective_, self.duality_gap_ = solution.objective, solution.gap
        self.converged_, self.n_iter_ = solution.converged, solution.n_steps
        if not self.converged_:
            warnings.warn(
                f"The SVM's objective, {solution.objective:.6g}, may be up to {solution.gap:.2g} above the "
                "optimum: rounding stopped the solver. The constraints hold. Standardise X or lower C.",
                ConvergenceWarning,
                stacklevel=4,
            )


@documented(parameters=PARAMETERS, attributes=ATTRIBUTES)
class MonotoneSVC(LinearClassifier):
    """A linear SVM for two classes, whose coefficients obey signs, an order, or both.

    It minimises C·Σ weightᵢ·max(0, 1 − yᵢ(βᵀxᵢ + b)) + ½‖β‖² + ½b². It takes finite numbers and does not
    rescale them, so standardise X before using an order, or use `upslope.svm.pipeline.StandardisedSVC`.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        The coefficients β. Every constraint holds exactly.
    $attributes
    $input_attributes

    Examples
    --------
    >>> from upslope import MonotoneSVC
    >>> model = MonotoneSVC(100, monotonic_cst=[1]).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    >>> model.coef_.round(3).tolist(), model.intercept_.round(3).tolist()
    ([[2.0]], [-5.0])
    """

    _takes_missing = False

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table, target, weights, rules = self._training_data(X, y, sample_weight)
        signs = directions_of(self.schema_, rules)
        self._check_kinds()
        self._solve(table.matrix(), target, weights, signs, ranked_features(self.schema_, self.order))
        return self

    def structure(self) -> Linear:
        slopes = np.ravel(self.coef_)
        return Linear(float(np.ravel(self.intercept_)[0]), slopes, np.zeros(len(slopes)))

    def _check_kinds(self) -> None:
        if text := [column.name for column in self.schema_.columns if column.kind == "category"]:
            raise InputError(
                f"MonotoneSVC needs numbers, not the unordered categories in {listed(text)}. "
                "Order their levels, or use StandardisedSVC, which one-hot encodes them."
            )

    def _check_numbers(self, matrix: Floats) -> None:
        self._check_kinds()
        if not np.isfinite(matrix).all():
            gaps = [self.schema_.names[index] for index in np.flatnonzero(~np.isfinite(matrix).all(axis=0))]
            raise InputError(
                f"X contains NaN, infinity or an unknown level in {listed(gaps)}. "
                "Fill those cells, or use StandardisedSVC, which imputes them."
            )


def examples_of(
    matrix: Floats, target: Floats, weights: Floats | None, C: float, intercept: bool
) -> Examples:
    """Check C and the weights, and pack the rows for the solver. The target is 0 or 1."""
    if not isinstance(C, Real) or not 0 < C < np.inf:
        raise InputError(f"C is {C!r}. Give it a finite number above zero, such as 1.")
    if weights is not None and float(C) * weights.min() == 0:
        weighty = target[float(C) * weights > 0]
        if not 0 < weighty.sum() < len(weighty):
            raise InputError("Only one class has any weight. Give rows of both classes a weight above zero.")
    return Examples.of(matrix, target, weights, float(C), float(intercept))


def directions_of(schema: Schema, rules: dict[int, Sign]) -> Ints:
    """One int8 of -1, 0 or 1 a feature."""
    directions = np.zeros(len(schema.columns), np.int8)
    for index, sign in rules.items():
        sign.refuse_bend(schema.names[index], "The SVM")
        if sign.turns:
            raise InputError(
                f"The SVM cannot take a {sign.shape} in {schema.names[index]!r}: its score is a straight "
                "line in each feature. Use a forest or boosting, or the sign 1 or -1."
            )
        directions[index] = sign.direction
    return directions


def ranked_features(schema: Schema, order: Order) -> Ints:
    """The positions of the features in `order`, smallest coefficient first."""
    if order is None:
        return np.empty(0, np.intp)
    if isinstance(order, str) and order in ("increasing", "decreasing"):
        chain = [index for index, column in enumerate(schema.columns) if column.kind != "category"]
        return np.array(chain if order == "increasing" else chain[::-1], np.intp)
    if np.ndim(order) != 1:
        raise InputError(
            f"order is {order!r}. Use 'increasing', 'decreasing', or a list of features from the smallest "
            "coefficient to the largest."
        )
    ranks: dict[int, None] = {}
    for feature in order:
        index = schema.index(feature)
        column = schema.columns[index]
        if index in ranks:
            raise InputError(f"{column.name!r} is in the order twice. List each feature once.")
        if column.kind == "category":
            raise InputError(
                f"{column.name!r} is an unordered category, with a coefficient for each level, so it cannot "
                "be ranked. Leave it out of the order, or make it an ordered category."
            )
        ranks[index] = None
    return np.array(list(ranks), np.intp)
