"""Smooth models with a rule per feature."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from upslope import progress
from upslope.model.codes import Codes
from upslope.model.docstrings import documented
from upslope.model.schema import Feature, Signs
from upslope.smooth.curve import CurvesAndTrees, CurveSum
from upslope.smooth.fitting import Problem
from upslope.smooth.knots import knot_table
from upslope.trees.boosted.folds import RowOrigins
from upslope.trees.boosted.loss_models import Given, LossClassifier, LossModel, LossRegressor
from upslope.trees.boosted.losses import LOSSES, Loss, loss_of

SmoothLossName = Literal["squared_error", "poisson", "gamma", "tweedie"]

_PARAMETERS = """
    $monotonic_cst
        "concave" and "convex", alone or as ``{"sign": 1, "shape": "concave"}``, say that the curve's slope
        never rises, or never falls. Under a log link that holds in percentages, and for a chance in log-odds.
    $codes
    trees : "auto" or bool, default="auto"
        Whether the features without a rule go to boosted trees in place of curves. With "auto" they do if
        that clearly predicts better on held-out parts of the training rows.
    trend : sequence, default=()
        Features, such as a date, whose curves go on past the last value at their average slope. Other curves
        stay level beyond the data, unless a concave or convex rule needs a slope.
    max_knots : int, default=48
        The most knots in a curve. Small tables get fewer. With 2, every curve is a straight line.
    $n_jobs
    """
_ATTRIBUTES = """
    trees_ : bool
        Whether the model has trees.
    knots_ : DataFrame
        Every curve's knots, levels and codes, each with its term, its slope onward and its standard error.
        Without trees, this is the whole model.
    signs_ : dict
        The signs by feature name, with their learned turns.
    turns_ : dict
        The learned turn of each peak or valley that was given none.
    link : {"identity", "log", "logit"}
        What the curves add up to: the prediction, its logarithm or its log-odds.
    """
_NOTES = """
    X is as boosting takes it. Each level of an unordered category, each special code and a missing value has
    an effect of its own. How smooth each curve is, is learned from the data. Only the weights' ratios matter.
    """


@dataclass(eq=False, repr=False, kw_only=True)
class _Smooth(LossModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "monotonic_cst": "no_validation",
        "codes": "no_validation",
        "trees": ["boolean", StrOptions({"auto"})],
        "trend": ["array-like"],
        "max_knots": [Interval(Integral, 2, 255, closed="both")],
        "n_jobs": [Integral, None],
    }

    monotonic_cst: Signs = None
    codes: Codes = None
    trees: bool | Literal["auto"] = "auto"
    trend: Collection[Feature] = ()
    max_knots: int = 48
    n_jobs: int | None = None

    @property
    def trees_(self) -> bool:
        return bool(self.structure().in_trees)

    @property
    def knots_(self) -> pd.DataFrame:
        return knot_table(self.structure().curve_sum)

    def structure(self) -> CurveSum | CurvesAndTrees:
        check_is_fitted(self)
        return self.function_

    def _fit(self, given: Given) -> None:
        problem, searched = self._problem(given), 0.0
        if (trees := self.trees) == "auto":
            with progress.stage(0, searched := 0.7):
                trees = problem.trees_are_better()
        with progress.stage(searched, 1):
            self.function_: CurveSum | CurvesAndTrees
            self.function_, self.turns_ = problem.fit(bool(trees))
        # A floor would bend a concave curve the wrong way where it meets it.
        is_concave = any(sign.bend < 0 for sign in problem.rules.values())
        self.floor_ = 0.0 if self.link == "identity" and problem.y.min() >= 0 and not is_concave else -np.inf
        self._finish(lambda: self.function_.raw(problem.table.matrix()), problem.y, problem.weights)

    def _search(self, given: Given) -> dict[str, Any]:
        return {"trees": self._problem(given).trees_are_better()}

    def _problem(self, given: Given) -> Problem:
        table, target, weights, rules = self._training_data(given.X, given.y, given.sample_weight)
        rows = table, target, weights, RowOrigins.of(given.groups, given.dates, len(target))
        trend, loss = frozenset(map(self.schema_.index, self.trend)), self.loss_function
        return Problem(self.schema_, *rows, rules, trend, loss, self.max_knots, self.n_jobs).checked()


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES, notes=_NOTES)
@dataclass(eq=False, repr=False, kw_only=True)
class SmoothRegressor(LossRegressor, _Smooth):
    """A sum of continuous curves, one for each feature, that keep their rules for every input.

    Parameters
    ----------
    $parameters
    loss : {"squared_error", "poisson", "gamma", "tweedie"}, default="squared_error"
        As in `BoostedRegressor`. The last three have a log link.
    power : float, default=1.5
        The Tweedie loss's power, between 1 and 2.

    Attributes
    ----------
    $attributes
    floor_ : float
        No prediction lies below it. It is 0 if no training target is negative, unless there is a log link or
        a concave rule, and else -inf.
    $input_attributes

    Notes
    -----
    $notes

    Examples
    --------
    >>> from upslope import SmoothRegressor
    >>> area, price = [[50], [60], [70], [80]] * 30, [100, 130, 120, 160] * 30
    >>> model = SmoothRegressor(monotonic_cst=[1]).fit(area, price)
    >>> model.predict([[50], [55], [60], [70]]).round().tolist()
    [100.0, 113.0, 125.0, 125.0]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Smooth._parameter_constraints,
        "loss": [StrOptions(set(LOSSES) - {"log_loss", "quantile"})],
        "power": [Interval(Real, 1, 2, closed="neither")],
    }

    loss: SmoothLossName = "squared_error"
    power: float = 1.5

    @property
    def loss_function(self) -> Loss:
        return loss_of(self.loss, self.power)


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES, notes=_NOTES)
class SmoothClassifier(LossClassifier, _Smooth):
    """A smooth model for two classes: the log-odds are a sum of curves that keep their rules.

    For an ordered pandas Categorical of more classes, that holds for every class or higher.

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
    $notes

    Examples
    --------
    >>> from upslope import SmoothClassifier
    >>> debt, outcome = [[1], [2], [3], [4]] * 30, ["paid", "paid", "unpaid", "unpaid"] * 30
    >>> SmoothClassifier(monotonic_cst=[1]).fit(debt, outcome).predict([[0], [9]]).tolist()
    ['paid', 'unpaid']
    """

    def _shift(self, amount: float) -> None:
        function: Any = self.function_
        if function.in_trees:
            self.function_ = replace(
                function, trees=replace(function.trees, base=function.trees.base + amount)
            )
        else:
            self.function_ = replace(function, intercept=function.intercept + amount)
