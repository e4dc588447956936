"""What boosted and smooth models share: they minimise a loss, and can choose settings on held-out folds."""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import check_array

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.model.estimator import BinaryClassifier, Model, Regressor, check_weights, several
from upslope.model.frames import as_column
from upslope.model.ordered import MOST_CLASSES, OrderedClasses, best_cuts, middle_rank, ranks_in
from upslope.model.output import Link, Output
from upslope.model.schema import Rows
from upslope.trees.boosted.losses import Loss, log_loss


class Given(NamedTuple):
    """The arguments of `fit`, not yet checked."""

    X: Rows
    y: ArrayLike
    sample_weight: ArrayLike | None
    groups: ArrayLike | None
    dates: ArrayLike | None


class LossModel(Model):
    floor_: float

    @property
    @abstractmethod
    def loss_function(self) -> Loss: ...

    @property
    def link(self) -> Link:
        return self.loss_function.link

    def fit(
        self,
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        dates: ArrayLike | None = None,
    ) -> Self:
        """Train the model.

        `groups` and `dates` have one value a row, and guide tuning, early stopping and a smooth model's
        choice of trees. A group is never both learned from and scored, and a row is scored only by fits on
        earlier dates.
        """
        self._fit(Given(X, y, sample_weight, groups, dates))
        return self

    def search(
        self,
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        dates: ArrayLike | None = None,
    ) -> dict[str, Any]:
        """What `tune=True`, or a smooth model's `trees="auto"`, would choose. The model is unchanged."""
        return clone(self)._search(Given(X, y, sample_weight, groups, dates))

    @abstractmethod
    def _fit(self, given: Given) -> None: ...

    @abstractmethod
    def _search(self, given: Given) -> dict[str, Any]: ...

    def _finish(self, raw: Callable[[], Floats], y: Floats, weights: Floats | None) -> None:
        """Learn what is left from the training rows, whose raw outputs `raw` gives."""


class LossRegressor(Regressor, LossModel):
    @property
    def raw_range(self) -> tuple[float, float]:
        return self.floor_, np.inf

    def fit(
        self,
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        dates: ArrayLike | None = None,
    ) -> Self:
        """Train the model, with `groups` and `dates` as in `BoostedClassifier.fit`.

        With `exposure`, y is each row's total, and the model predicts the rate per unit of exposure.
        """
        return super().fit(X, *_as_rates(y, sample_weight, exposure), groups=groups, dates=dates)

    def search(
        self,
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        dates: ArrayLike | None = None,
    ) -> dict[str, Any]:
        return super().search(X, *_as_rates(y, sample_weight, exposure), groups=groups, dates=dates)


def _as_rates(
    y: ArrayLike, sample_weight: ArrayLike | None, exposure: ArrayLike | None
) -> tuple[ArrayLike, ArrayLike | None]:
    """The target per unit of exposure, and weights that count the exposure."""
    if exposure is None:
        return y, sample_weight
    totals = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y").ravel()
    exposures = check_weights(exposure, len(totals), "exposure")
    if totals[exposures == 0].any():
        raise InputError("A row has a target above zero on no exposure. Correct its exposure, or drop it.")
    weights = 1.0 if sample_weight is None else check_weights(sample_weight, len(totals))
    return totals / np.where(exposures > 0, exposures, 1), exposures * weights


class LossClassifier(BinaryClassifier, LossModel):
    """It also takes ordered classes, and is then a yes/no model of one chosen class or higher."""

    loss = "log_loss"
    cuts_: Floats  # only with more than two classes

    @property
    def loss_function(self) -> Loss:
        return log_loss(self._n_cuts)

    @abstractmethod
    def _shift(self, amount: float) -> None:
        """Replace the fitted function by one whose raw output is higher by this amount."""

    def at_least(self, name: Any) -> Self:
        """A copy whose curves, contributions and exports are of this class or higher. Nothing is refitted.

        Parameters
        ----------
        name : label
            One of the ordered `classes_`, but not the lowest.

        Returns
        -------
        fitted model
            Its `predict` and `predict_proba` are this model's.

        Examples
        --------
        >>> from upslope import BoostedClassifier
        >>> risk = pd.Categorical(["low", "medium", "high"] * 30, ["low", "medium", "high"], ordered=True)
        >>> model = BoostedClassifier(monotonic_cst=[1]).fit([[1], [2], [3]] * 30, risk)
        >>> (model.at_least("high").decision_function([[2], [3]]) > 0).tolist()
        [False, True]
        """
        if (ordered := self.form_.output.ordered) is None:
            raise InputError("This model has two classes. Fit it to an ordered Categorical of three or more.")
        twin = copy(self)
        twin._choose(ordered.rank_of(name))
        return twin

    def decision_function(self, X: Rows) -> Floats:
        """The log-odds of `classes_[1]`, or of the chosen ordered class or higher."""
        return self._raw(X)

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy. Ordered classes are compared by rank, since they may be intervals or fractions."""
        if (ordered := self.form_.output.ordered) is None:
            return float(super().score(X, y, sample_weight))
        hits = ordered.ranks(self.predict(X)) == ordered.ranks(as_column(y))
        return float(np.average(hits, weights=None if sample_weight is None else np.asarray(sample_weight)))

    @property
    def _n_cuts(self) -> int:
        """0 for two classes, and before the target has been read."""
        n_classes = len(getattr(self, "classes_", ()))
        return n_classes - 1 if n_classes > 2 else 0

    def _encode_order(self, y: Any, order: NDArray[Any]) -> Floats:
        if len(order) <= 2:
            return super()._encode_order(y, order)
        if len(order) > MOST_CLASSES:
            raise InputError(
                f"y has {len(order):,} ordered classes, and the limit is {MOST_CLASSES}. Merge some, or "
                "predict a number."
            )
        ranks, self.classes_ = ranks_in(y), order
        several(order[np.unique(ranks).astype(np.intp)])
        return ranks

    def _finish(self, raw: Callable[[], Floats], y: Floats, weights: Floats | None) -> None:
        """Place the cut-points. The class that divides the rows most evenly is the chosen one."""
        if self._n_cuts:
            self.cuts_ = best_cuts(raw(), y, weights, len(self.classes_))
            self._choose(middle_rank(np.bincount(y.astype(np.intp), weights, len(self.classes_))))

    def _choose(self, rank: int) -> None:
        cut = float(self.cuts_[rank - 1])
        self._shift(-cut)
        self.cuts_ = self.cuts_ - cut

    def _output(self) -> Output:
        if not self._n_cuts:
            return super()._output()
        ordered = OrderedClasses(self.classes_, self.cuts_)
        return replace(super()._output(), classes=np.array(ordered.sides, object), loss=None, ordered=ordered)
