"""Gradient boosting with a sign per feature."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from upslope import progress
from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.model.codes import Codes
from upslope.model.docstrings import documented
from upslope.model.estimator import check_weights
from upslope.model.schema import Signs
from upslope.trees.boosted.booster import Booster, BoostSettings
from upslope.trees.boosted.folds import FOLDS, RowOrigins
from upslope.trees.boosted.loss_models import Given, LossClassifier, LossModel, LossRegressor
from upslope.trees.boosted.losses import (
    LOSSES,
    LogLinkSquaredError,
    Loss,
    NumericLossName,
    SquaredError,
    loss_of,
)
from upslope.trees.boosted.tuning import choose_settings, validation_curve
from upslope.trees.boosted.work import InteractionLimits, Interactions
from upslope.trees.estimator import COUNT, TreeModel
from upslope.trees.expansion import Expansion

_SHARE = Interval(Real, 0, 1, closed="right")
# The parameters that tuning chooses, and their fields in `BoostSettings`.
_TUNED = {
    "n_estimators": "n_trees",
    "learning_rate": "learning_rate",
    "max_leaf_nodes": "max_leaves",
    "min_samples_leaf": "min_rows",
    "fading": "fading",
    "head_start": "head_start",
    "subsample": "subsample",
    "max_features": "max_features",
    "l2_regularization": "l2",
    "max_thresholds": "max_thresholds",
}
_PARAMETERS = """
    n_estimators : int, default=100
        The number of trees, or the most under early stopping.
    learning_rate : float or "auto", default="auto"
        The share of each tree that is added. "auto" is 0.1, and under squared error rises to 0.2 between
        2,000 and 8,000 rows.
    max_leaf_nodes : int or None, default=31
        The most leaves in a tree.
    max_depth : int, default=None
        The most splits on a branch.
    min_samples_leaf : int, default=20
        The fewest rows in a leaf.
    fading : float, default=0.15
        How much earlier trees shrink, so that later ones can take an overshoot back. 0 turns it off.
    head_start : bool, default=True
        Whether free features go first in a long fit with signs.
    subsample : float, default=1.0
        The share of rows drawn for each tree.
    max_features : float, default=1.0
        The share of features tried at each split.
    l2_regularization : float, default=0.0
        A penalty that draws each leaf towards zero.
    max_thresholds : int, default=None
        Try only this many thresholds of a feature, from a random start. A few give smoother curves.
    $monotonic_cst
    $codes
    interaction_cst : "no_interactions", "pairwise" or sequence of groups, default=None
        Which features may share a branch. A group lists columns by name or position, and those in no group
        form one more. A model without interactions has an exact `scorecard`.
    tune : bool, default=False
        Choose the settings on the training rows, then fit once on all of them. This replaces `n_estimators`,
        `learning_rate`, `max_leaf_nodes`, `min_samples_leaf`, `fading`, `subsample`, `max_features`,
        `l2_regularization`, `max_thresholds` and `early_stopping`. It may also turn `head_start` off.
    early_stopping : bool or "cv", default=False
        Choose only the number of trees, on a held-out fifth (True) or five folds ("cv"), then fit all rows.
    n_iter_no_change : int, default=20
        Early stopping ends after this many trees without a better held-out loss.
    random_state : int or RandomState, default=None
        Seeds the draws and the folds. Without it, every fit is the same.
    $n_jobs
    """
_ATTRIBUTES = """
    n_estimators_ : int
        The number of trees grown.
    best_params_ : dict
        The settings that tuning chose, if `tune` is True.
    validation_loss_ : ndarray
        The held-out loss after each tree. It is empty without early stopping.
    $tree_attributes
    """


@dataclass(eq=False, repr=False)
class _Boosted(LossModel, TreeModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "learning_rate": [Interval(Real, 0, 2, closed="neither"), StrOptions({"auto"})],
        "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
        "fading": [Interval(Real, 0, 1, closed="both")],
        "head_start": ["boolean"],
        "subsample": [_SHARE],
        "max_features": [_SHARE],
        "l2_regularization": [Interval(Real, 0, 1e12, closed="both")],
        "max_thresholds": [COUNT, None],
        "interaction_cst": "no_validation",
        "tune": ["boolean"],
        "early_stopping": ["boolean", StrOptions({"cv"})],
        "n_iter_no_change": [COUNT],
    }

    n_estimators: int = 100
    _: KW_ONLY
    learning_rate: float | Literal["auto"] = "auto"
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    fading: float = 0.15
    head_start: bool = True
    subsample: float = 1.0
    max_features: float = 1.0
    l2_regularization: float = 0.0
    max_thresholds: int | None = None
    monotonic_cst: Signs = None
    codes: Codes = None
    interaction_cst: InteractionLimits = None
    tune: bool = False
    early_stopping: bool | Literal["cv"] = False
    n_iter_no_change: int = 20
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    @property
    def n_estimators_(self) -> int:
        return self.ensemble_.n_trees

    def _fit(self, given: Given) -> None:
        table, origins = self._prepare_rows(given)
        settings, searched, self.validation_loss_ = self._settings(table), 0.0, np.empty(0)
        if self.tune:
            with progress.stage(0, searched := 0.7):
                self.best_params_ = self._best_parameters(table, origins)
            settings = self._settings(table)
        elif self.early_stopping:
            with progress.stage(0, searched := 0.8 if self.early_stopping == "cv" else 0.5):
                self.validation_loss_ = self._validation_curve(table, origins, settings)
            settings = settings._replace(n_trees=int(self.validation_loss_.argmin()) + 1)
        with progress.stage(searched, 1):
            booster = Booster(table.training, table.signs, settings, self.n_jobs)
            self.ensemble_ = table.folded(booster.finish())
        self._finish(lambda: booster.raw, table.training.y, table.training.weights)
        self.turns_ = table.turns
        self.floor_ = 0.0 if self.link == "identity" and table.training.y.min() >= 0 else -np.inf

    def _search(self, given: Given) -> dict[str, Any]:
        return self._best_parameters(*self._prepare_rows(given))

    def _prepare_rows(self, given: Given) -> tuple[Expansion, RowOrigins]:
        X, y, sample_weight, groups, dates = given
        training, rules = self._binned(X, y, sample_weight)
        self.loss_function.check(training.y)
        table = Expansion.of(training, rules, self.schema_, self.n_jobs)
        if groups is None and dates is None:
            return table, RowOrigins()
        n_rows = len(np.asarray(y))
        weights = np.ones(n_rows) if sample_weight is None else check_weights(sample_weight, n_rows)
        return table, RowOrigins.of(groups, dates, n_rows).take(np.flatnonzero(weights))

    def _in_effect(self, name: str) -> Any:
        return getattr(self, "best_params_", {}).get(name, getattr(self, name))

    def _seed(self) -> int:
        """Without a `random_state`, every fit is the same."""
        state = self._in_effect("random_state")
        return int(state.randint(2**32) if isinstance(state, np.random.RandomState) else state or 0)

    def _settings(self, table: Expansion) -> BoostSettings:
        fields = {field: self._in_effect(name) for name, field in _TUNED.items()}
        if fields["learning_rate"] == "auto":
            fields["learning_rate"] = _usual_rate(self.loss_function, len(table.training.y))
        return BoostSettings(
            loss=self.loss_function,
            max_depth=self.max_depth,
            seed=self._seed(),
            interactions=Interactions.of(self.interaction_cst, self.schema_.names).over(table.origins.owners),
            **fields,
        )

    def _best_parameters(self, table: Expansion, origins: RowOrigins) -> dict[str, Any]:
        given, any_link = self._settings(table), getattr(self, "log_link", None) == "auto"
        best = choose_settings(table.training, table.signs, given, origins, any_link, self.n_jobs)
        chosen = {name: getattr(best, field) for name, field in _TUNED.items()} | {"random_state": best.seed}
        if hasattr(self, "log_link"):
            chosen["log_link"] = isinstance(best.loss, LogLinkSquaredError)
        return chosen

    def _validation_curve(self, table: Expansion, origins: RowOrigins, settings: BoostSettings) -> Floats:
        folds = origins.folds(table.training.y, settings.loss, check_random_state(settings.seed))
        if not folds:
            raise InputError(
                f"Early stopping needs at least {FOLDS} rows or groups, two dates and two of each outcome, "
                "to hold some out. Add rows, or turn early stopping off."
            )
        settings = settings._replace(head_start=False)  # A head start needs the final number of trees.
        folds = folds if self.early_stopping == "cv" else folds[:1]
        return validation_curve(
            table.training, table.signs, settings, folds, self.n_iter_no_change, self.n_jobs
        )


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
@dataclass(eq=False, repr=False, kw_only=True)
class BoostedRegressor(LossRegressor, _Boosted):
    """Boosted trees that are monotone, for every input, in each feature that has a sign.

    Parameters
    ----------
    $parameters
    loss : {"squared_error", "poisson", "gamma", "tweedie", "quantile"}, default="squared_error"
        Squared error suits averages. "poisson" suits counts and "tweedie" amounts with many zeros: both need
        a target of zero or more. "gamma" suits amounts above zero. These three have a log link.
    power : float, default=1.5
        The Tweedie loss's power, between 1 and 2.
    quantile : float, default=0.5
        Under the quantile loss, the share of rows that should lie at or below the prediction.
    log_link : bool or "auto", default="auto"
        Whether trees fitted to squared error add up to the prediction's logarithm, so that effects multiply.
        With "auto" they do only where tuning finds that it lowers the error.

    Attributes
    ----------
    $attributes
    floor_ : float
        0 if no training target is negative and there is no log link, else -inf. No prediction lies below it.
    $input_attributes

    Notes
    -----
    $tree_input

    Examples
    --------
    >>> from upslope import BoostedRegressor
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = BoostedRegressor(monotonic_cst=[1]).fit(area, price)
    >>> bool(model.predict([[70]])[0] >= model.predict([[60]])[0])
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Boosted._parameter_constraints,
        "loss": [StrOptions(set(LOSSES) - {"log_loss"})],
        "power": [Interval(Real, 1, 2, closed="neither")],
        "quantile": [Interval(Real, 0, 1, closed="neither")],
        "log_link": ["boolean", StrOptions({"auto"})],
    }

    loss: NumericLossName = "squared_error"
    power: float = 1.5
    quantile: float = 0.5
    log_link: bool | Literal["auto"] = "auto"

    @property
    def loss_function(self) -> Loss:
        log_link = self._in_effect("log_link")
        return loss_of(self.loss, self.power, self.quantile, log_link != "auto" and bool(log_link))


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class BoostedClassifier(LossClassifier, _Boosted):
    """Boosted trees for two classes, whose probability is monotone in each feature that has a sign.

    They minimise the log loss. For an ordered pandas Categorical of more classes, a sign holds for the chance
    of every class or higher.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $ordered_classes
    $attributes
    $input_attributes

    Notes
    -----
    $tree_input

    Examples
    --------
    >>> from upslope import BoostedClassifier
    >>> debt, outcome = [[1], [2], [3], [4]] * 30, ["paid", "paid", "unpaid", "unpaid"] * 30
    >>> BoostedClassifier(monotonic_cst=[1]).fit(debt, outcome).predict([[0], [9]]).tolist()
    ['paid', 'unpaid']
    """

    def _shift(self, amount: float) -> None:
        self.ensemble_ = replace(self.ensemble_, base=self.ensemble_.base + amount)


def _usual_rate(loss: Loss, n_rows: int) -> float:
    """Squared error on a large table gains from a higher rate. Other losses and small tables overfit."""
    return float(np.clip(0.1 * np.sqrt(n_rows / 2000), 0.1, 0.2)) if isinstance(loss, SquaredError) else 0.1
