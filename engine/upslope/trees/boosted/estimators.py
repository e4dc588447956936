"""Gradient boosting with a sign per feature."""

from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.errors import InputError
from upslope.model.estimator import Link, check_weights
from upslope.model.schema import Rows, Signs
from upslope.trees.boosted.booster import BoostSettings, boost, validation_curve
from upslope.trees.boosted.folds import deal_folds
from upslope.trees.boosted.losses import LINKS, Loss
from upslope.trees.estimator import COUNT, Training, TreeClassifier, TreeModel, TreeRegressor

FOLDS = 5


class _Boosted(TreeModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "learning_rate": [Interval(Real, 0, 2, closed="neither")],
        "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
        "early_stopping": ["boolean", StrOptions({"cv"})],
        "n_iter_no_change": [COUNT],
    }
    loss: Loss

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        monotonic_cst: Signs = None,
        early_stopping: bool | Literal["cv"] = False,
        n_iter_no_change: int = 20,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.monotonic_cst = monotonic_cst
        self.early_stopping = early_stopping
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def n_estimators_(self) -> int:
        return self.ensemble_.n_trees

    @property
    def link(self) -> Link:
        return LINKS[self.loss]

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        training, signs = self._prepare(X, y, sample_weight)
        settings = BoostSettings(
            self.n_estimators,
            self.loss,
            self.learning_rate,
            self.max_leaf_nodes,
            self.max_depth,
            self.min_samples_leaf,
        )
        self.validation_loss_ = np.empty(0)
        searched = 0.8 if self.early_stopping == "cv" else 0.5 if self.early_stopping else 0.0
        if self.early_stopping:
            folds = self._folds(training)[: FOLDS if self.early_stopping == "cv" else 1]
            with progress.stage(0, searched):
                patience = self.n_iter_no_change
                self.validation_loss_ = validation_curve(
                    training, signs, settings, folds, patience, self.n_jobs
                )
            settings = settings._replace(n_trees=int(self.validation_loss_.argmin()) + 1)
        with progress.stage(searched, 1):
            self.ensemble_ = boost(training, signs, settings, self.n_jobs)
        return self

    def _folds(self, training: Training) -> list[tuple[Ints, Ints]]:
        rows = check_random_state(self.random_state).permutation(len(training.y))
        folds = deal_folds(training.y, np.arange(len(rows)), rows, self.loss, FOLDS)
        if not folds:
            raise InputError(
                f"Early stopping needs at least {FOLDS} rows, and two of each outcome, to hold some out. "
                "Add rows, or turn early stopping off."
            )
        return folds


class BoostedRegressor(TreeRegressor, _Boosted):
    """Boosted trees that are monotone, for every input, in each feature that has a sign.

    Parameters mean what those of scikit-learn's histogram boosting do. `monotonic_cst` is a `{name: ±1}` dict
    or one sign a column. `early_stopping` chooses the number of trees, up to `n_estimators`, on one held-out
    fifth (True) or on five folds ("cv"), and then refits on all rows. `n_estimators_` is the number chosen.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Boosted._parameter_constraints,
        "loss": [StrOptions({"squared_error", "poisson", "gamma"})],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: Literal["squared_error", "poisson", "gamma"] = "squared_error",
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        monotonic_cst: Signs = None,
        early_stopping: bool | Literal["cv"] = False,
        n_iter_no_change: int = 20,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_estimators,
            learning_rate=learning_rate,
            max_leaf_nodes=max_leaf_nodes,
            max_depth=max_depth,
            min_samples_leaf=min_samples_leaf,
            monotonic_cst=monotonic_cst,
            early_stopping=early_stopping,
            n_iter_no_change=n_iter_no_change,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.loss = loss

    def fit(
        self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None, exposure: ArrayLike | None = None
    ) -> Self:
        """With `exposure`, y is each row's total, and the model predicts the rate per unit of exposure."""
        if exposure is None:
            return super().fit(X, y, sample_weight)
        totals = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y").ravel()
        exposures = check_weights(exposure, len(totals), "exposure")
        if totals[exposures == 0].any():
            raise InputError(
                "A row has a target above zero on no exposure. Correct its exposure, or drop it."
            )
        rates = totals / np.where(exposures > 0, exposures, 1)
        weights = 1.0 if sample_weight is None else check_weights(sample_weight, len(totals))
        return super().fit(X, rates, exposures * weights)


class BoostedClassifier(TreeClassifier, _Boosted):
    """`BoostedRegressor` for yes/no targets, with log loss. Signs refer to the odds of `classes_[1]`."""

    loss: Loss = "log_loss"

    def decision_function(self, X: Rows) -> Floats:
        """The log-odds of `classes_[1]`."""
        return self._raw(X)
