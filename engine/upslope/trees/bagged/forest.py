"""Random forests with a sign per feature."""

from abc import abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from upslope.arrays import Floats
from upslope.model.codes import Codes
from upslope.model.estimator import Link
from upslope.model.schema import Rows, Signs
from upslope.trees.bagged.bagging import ForestSettings, grow_forest
from upslope.trees.boosted.losses import LogLoss, SquaredError
from upslope.trees.estimator import COUNT, TreeClassifier, TreeModel, TreeRegressor
from upslope.trees.expansion import Expansion

MaxFeatures = int | float | Literal["sqrt", "log2"] | None
_SHARE = Interval(RealNotInt, 0, 1, closed="right")


class _Forest(TreeModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "min_samples_leaf": [COUNT, Interval(RealNotInt, 0, 1, closed="neither")],
        "max_features": [COUNT, _SHARE, StrOptions({"sqrt", "log2"}), None],
        "max_samples": [COUNT, _SHARE, None],
        "bootstrap": ["boolean"],
        "monotone_rule": [StrOptions({"steps", "bounds"})],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        max_features: MaxFeatures = 1.0,
        min_samples_leaf: int | float = 1,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        monotonic_cst: Signs = None,
        codes: Codes = None,
        monotone_rule: Literal["steps", "bounds"] = "steps",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.codes = codes
        self.monotone_rule = monotone_rule
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """With `bootstrap`, weights are the rows' chances of being drawn, as in scikit-learn."""
        expansion = Expansion.of(*self._binned(X, y, sample_weight), self.schema_, self.n_jobs)
        training, signs = expansion.training, expansion.signs
        n_rows, n_features = training.binned.shape
        named = {"sqrt": int(np.sqrt(n_features)), "log2": int(np.log2(n_features))}
        features = named[self.max_features] if isinstance(self.max_features, str) else self.max_features
        min_rows = self.min_samples_leaf
        stepping = self.monotone_rule == "steps" and bool(signs.any())
        loss = LogLoss() if stepping and isinstance(self, TreeClassifier) else SquaredError()
        settings = ForestSettings(
            max_depth=min(self.max_depth or n_rows, n_rows),
            max_features=min(_amount(features, n_features), n_features),
            min_rows=int(min_rows if isinstance(min_rows, Integral) else np.ceil(min_rows * n_rows)),
            n_draws=_amount(self.max_samples, n_rows) if self.bootstrap else 0,
            stepping=stepping,
            loss=loss,
        )
        seeds = check_random_state(self.random_state).randint(2**63, size=self.n_estimators, dtype=np.uint64)
        self.ensemble_ = expansion.folded(grow_forest(training, signs, settings, seeds, self.n_jobs))
        self.turns_ = expansion.turns
        self._choose_response(training.y, stepping)
        return self

    @abstractmethod
    def _choose_response(self, y: Floats, stepping: bool) -> None:
        """A mean of targets stays in their range, but a sum of steps does not."""


def _amount(wanted: int | float | None, available: int) -> int:
    """A count as given, a share of what is available, or all of it."""
    if wanted is None:
        return available
    return max(1, int(wanted if isinstance(wanted, Integral) else wanted * available))


class ForestRegressor(TreeRegressor, _Forest):
    """A random forest that is monotone, for every input, in each feature that has a sign.

    Parameters mean what scikit-learn's do, except that `n_jobs=None` uses every core. `monotonic_cst` is a
    `{name: sign}` dict or one sign a column: 1, -1, "peak", "valley" or ("peak", turn). `codes` are special
    codes, as a list for all numeric columns or a dict by column.
    `monotone_rule="steps"` adds a monotone function of a signed
    feature in place of splitting on it; `"bounds"` is the midpoint rule of other libraries, which costs a
    deep tree far more accuracy. No prediction lies outside the range of the training target.
    """

    @property
    def raw_range(self) -> tuple[float, float]:
        low, high = self.target_range_
        return float(low), float(high)

    def _choose_response(self, y: Floats, stepping: bool) -> None:
        self.target_range_ = np.array([y.min(), y.max()] if stepping else [-np.inf, np.inf])


class ForestClassifier(TreeClassifier, _Forest):
    """`ForestRegressor` for yes/no targets. Signs refer to the probability of `classes_[1]`."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        max_features: MaxFeatures = "sqrt",
        min_samples_leaf: int | float = 1,
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        monotonic_cst: Signs = None,
        codes: Codes = None,
        monotone_rule: Literal["steps", "bounds"] = "steps",
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_estimators,
            max_depth=max_depth,
            max_features=max_features,
            min_samples_leaf=min_samples_leaf,
            bootstrap=bootstrap,
            max_samples=max_samples,
            monotonic_cst=monotonic_cst,
            codes=codes,
            monotone_rule=monotone_rule,
            random_state=random_state,
            n_jobs=n_jobs,
        )

    @property
    def link(self) -> Link:
        return "logit" if self.log_odds_ else "identity"

    @property
    def raw_range(self) -> tuple[float, float]:
        low, high = (-np.inf, np.inf) if self.log_odds_ else self.probability_range_
        return float(low), float(high)

    def _choose_response(self, y: Floats, stepping: bool) -> None:
        self.log_odds_, self.probability_range_ = stepping, np.array([0.0, 1.0])
