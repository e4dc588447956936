"""Random forests with a sign per feature."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from upslope.arrays import Floats
from upslope.model.codes import Codes
from upslope.model.docstrings import documented
from upslope.model.estimator import BinaryClassifier, Regressor
from upslope.model.form import Form
from upslope.model.output import Link
from upslope.model.schema import Rows, Signs
from upslope.trees.bagged.bagging import ForestSettings, grow_forest
from upslope.trees.boosted.losses import LogLoss, SquaredError
from upslope.trees.estimator import COUNT, TreeModel
from upslope.trees.expansion import Expansion

MaxFeatures = int | float | Literal["sqrt", "log2"] | None
_SHARE = Interval(RealNotInt, 0, 1, closed="right")

_PARAMETERS = """
    n_estimators : int, default=100
        The number of trees.
    max_depth : int, default=None
        The most splits on a branch. Steps do not count.
    max_features : int, float, "sqrt", "log2" or None
        The features drawn at each node, as a count or a share. None means all. The default is 1.0 for the
        regressor and "sqrt" for the classifier.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf, as a count or a share.
    bootstrap : bool, default=True
        Whether each tree gets its own draw of rows. Sample weights are then the chances of being drawn.
    max_samples : int or float, default=None
        The draws for each tree, as a count or a share of the rows. None means as many as there are rows.
    $monotonic_cst
    $codes
    monotone_rule : {"steps", "bounds"}, default="steps"
        With "steps", a node adds a monotone function of a signed feature and does not split on it. "bounds"
        is the midpoint rule of other libraries, which costs a deep tree far more accuracy.
    random_state : int or RandomState, default=None
        Seeds the draws of rows and features.
    $n_jobs
    """


@dataclass(eq=False, repr=False)
class _Forest(TreeModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "min_samples_leaf": [COUNT, Interval(RealNotInt, 0, 1, closed="neither")],
        "max_features": [COUNT, _SHARE, StrOptions({"sqrt", "log2"}), None],
        "max_samples": [COUNT, _SHARE, None],
        "bootstrap": ["boolean"],
        "monotone_rule": [StrOptions({"steps", "bounds"})],
    }

    n_estimators: int = 100
    _: KW_ONLY
    max_depth: int | None = None
    max_features: MaxFeatures = 1.0
    min_samples_leaf: int | float = 1
    bootstrap: bool = True
    max_samples: int | float | None = None
    monotonic_cst: Signs = None
    codes: Codes = None
    monotone_rule: Literal["steps", "bounds"] = "steps"
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    @property
    def form_(self) -> Form:
        return replace(super().form_, is_bagged=True)

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the forest. Rows of weight zero are left out."""
        expansion = Expansion.of(*self._binned(X, y, sample_weight), self.schema_, self.n_jobs)
        training, signs = expansion.training, expansion.signs
        n_rows, n_features = training.binned.shape
        named = {"sqrt": int(np.sqrt(n_features)), "log2": int(np.log2(n_features))}
        features = named[self.max_features] if isinstance(self.max_features, str) else self.max_features
        min_rows = self.min_samples_leaf
        stepping = self.monotone_rule == "steps" and bool(signs.any())
        loss = LogLoss() if stepping and is_classifier(self) else SquaredError()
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
        """Keep predictions in the target's range, which a sum of steps, unlike a mean, can leave."""


def _amount(wanted: int | float | None, available: int) -> int:
    """A count as given, a share of what is available, or all of it."""
    if wanted is None:
        return available
    return max(1, int(wanted if isinstance(wanted, Integral) else wanted * available))


@documented(parameters=_PARAMETERS)
class ForestRegressor(Regressor, _Forest):
    """A random forest that is monotone, for every input, in each feature that has a sign.

    No prediction lies outside the range of the training target.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $tree_attributes
    $input_attributes

    Notes
    -----
    $tree_input

    Examples
    --------
    >>> from upslope import ForestRegressor
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = ForestRegressor(monotonic_cst=[1], random_state=0).fit(area, price)
    >>> bool(model.predict([[70]])[0] >= model.predict([[60]])[0])
    True
    """

    @property
    def raw_range(self) -> tuple[float, float]:
        low, high = self.target_range_
        return float(low), float(high)

    def _choose_response(self, y: Floats, stepping: bool) -> None:
        self.target_range_ = np.array([y.min(), y.max()] if stepping else [-np.inf, np.inf])


@documented(parameters=_PARAMETERS)
@dataclass(eq=False, repr=False, kw_only=True)
class ForestClassifier(BinaryClassifier, _Forest):
    """A random forest for two classes, whose probability is monotone in each feature that has a sign.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    $classes_
    $tree_attributes
    $input_attributes

    Notes
    -----
    $tree_input

    Examples
    --------
    >>> from upslope import ForestClassifier
    >>> debt, outcome = [[1], [2], [3], [4]] * 30, ["paid", "paid", "unpaid", "unpaid"] * 30
    >>> ForestClassifier(monotonic_cst=[1], random_state=0).fit(debt, outcome).predict([[0], [9]]).tolist()
    ['paid', 'unpaid']
    """

    max_features: MaxFeatures = "sqrt"

    @property
    def link(self) -> Link:
        return "logit" if self.log_odds_ else "identity"

    @property
    def raw_range(self) -> tuple[float, float]:
        low, high = (-np.inf, np.inf) if self.log_odds_ else self.probability_range_
        return float(low), float(high)

    def _choose_response(self, y: Floats, stepping: bool) -> None:
        self.log_odds_, self.probability_range_ = stepping, np.array([0.0, 1.0])
