"""What every Upslope estimator shares, and what explanations may rely on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, assert_all_finite, check_array, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from upslope.arrays import Floats
from upslope.errors import InputError, listed
from upslope.model.background import background_of
from upslope.model.codes import Codes
from upslope.model.column_blocks import ColumnBlocks
from upslope.model.form import Form, Inputs
from upslope.model.frames import as_column, as_pandas
from upslope.model.function import Function
from upslope.model.ordered import order_of, ranks_in
from upslope.model.output import Link, Output, inverse_link
from upslope.model.schema import Rows, Schema, Signs
from upslope.model.signs import Sign, Turn, with_turns


def atomic(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Run `fit` on an unfitted twin, and take over the twin's state in one assignment when it is done.

    Kernels check no bounds, so old trees beside a new schema, as an error or Ctrl-C would leave, could crash.
    """

    @wraps(fit)
    def atomic_fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        if type(self).fit is not atomic_fit:  # Reached through super(), so this is the twin already.
            return fit(self, *args, **kwargs)
        twin = object.__new__(type(self))
        twin.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        fit(twin, *args, **kwargs)
        self.__dict__ = twin.__dict__
        return self

    return atomic_fit


if TYPE_CHECKING:
    from upslope.trees.boosted.losses import Loss

LARGEST_WEIGHT = 1e200  # Sums of weighted losses stay finite.


class Model(BaseEstimator, ABC):
    """A scikit-learn estimator whose fitted state is a `Form`, which `form_` gives.

    An estimator that trains supplies `structure`, and a `link`, a `raw_range` or a `loss_function` if it has
    one. The rest of its form is put together here.
    """

    monotonic_cst: Signs
    codes: Codes = None
    schema_: Schema
    background_: Floats  # Encoded rows that contributions are measured against; made up unless set.
    reason_wording_: Mapping[str, str] = MappingProxyType({})  # The user's own, by feature.
    turns_: Mapping[str, Turn] = MappingProxyType({})  # of the peaks and valleys that were given none
    _takes_missing: ClassVar[bool] = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "fit" in vars(cls):
            cls.fit = atomic(cls.fit)

    @abstractmethod
    def structure(self) -> Function:
        """The fitted function itself, free of training settings."""

    @property
    def link(self) -> Link:
        """What the raw output is of the response."""
        return "identity"

    @property
    def raw_range(self) -> tuple[float, float]:
        """The raw outputs that the response follows. Beyond them it stays level."""
        return -np.inf, np.inf

    @property
    def loss_function(self) -> "Loss | None":
        return None

    @property
    def form_(self) -> Form:
        """Inputs, function and output. It is made anew each time, so keep it where it is used often."""
        check_is_fitted(self)
        inputs = Inputs(self.schema_, self.background_, None, self._takes_missing, dict(self.reason_wording_))
        return Form(inputs, self.structure(), self._output(), self.signs_)

    def _output(self) -> Output:
        return Output(self.link, self.raw_range, loss=self.loss_function)

    def respond(self, raw: Floats) -> Floats:
        return inverse_link(self.link, np.clip(raw, *self.raw_range))

    def encode(self, X: Rows) -> Floats:
        check_is_fitted(self)
        return self.schema_.encode(X, type(self).__name__)

    def response(self, matrix: Floats) -> Floats:
        """The response for encoded rows."""
        return self.respond(self.structure().raw(matrix))

    def _raw(self, X: Rows) -> Floats:
        matrix = self.encode(X)
        return self.structure().raw(matrix)

    def set_background(self, X: Rows) -> Self:
        """Measure contributions and reasons against these rows. A saved model then holds them."""
        self.background_ = self._background_from(X)
        return self

    def _background_from(self, X: Rows) -> Floats:
        if not len(matrix := self.encode(X)):
            raise InputError("The background has no rows. Give it at least one.")
        return matrix.copy()

    @property
    def signs_(self) -> dict[str, Sign]:
        """The signs by feature, with the turns that fitting has learned."""
        names, rules = self.schema_.names, self.schema_.rules(self.monotonic_cst)
        return with_turns({names[index]: sign for index, sign in rules.items()}, self.turns_)

    @property
    def feature_importances_(self) -> Floats:
        """Of trees only. They are worked out from `background_`, so a loaded model has the same ones."""
        return self.structure().importances(self.background_)

    @property
    def n_features_in_(self) -> int:
        return len(self.schema_.columns)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if not self.schema_.named:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(self.schema_.names, object)

    def _training_data(
        self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[ColumnBlocks, Floats, Floats | None, dict[int, Sign]]:
        """Check `fit`'s input, keep its columns and background, and return table, target, weights, signs."""
        self._validate_params()
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None.")
        X, y = as_pandas(X), as_column(y)
        schema = Schema.infer(X).with_codes(self.codes)
        table, signs = schema.blocks(X), schema.rules(self.monotonic_cst)
        labels = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
        if len(labels) != len(table):
            raise InputError(f"X has {len(table)} rows but y has {len(labels)}. Give one target a row.")
        weights = None if sample_weight is None else check_weights(sample_weight, len(table))
        order = order_of(y)
        target = self._encode_target(labels) if order is None else self._encode_order(y, order)
        self.schema_ = schema
        self.background_ = background_of(table, schema, weights)
        return table, target, weights, signs

    def _encode_target(self, y: NDArray[Any]) -> Floats:
        return check_array(y, dtype=np.float64, order="C", ensure_2d=False, input_name="y")

    def _encode_order(self, y: Any, order: NDArray[Any]) -> Floats:
        """For an ordered pandas Categorical."""
        return self._encode_target(np.asarray(y))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_missing
        return tags


class Regressor(RegressorMixin, Model):
    def predict(self, X: Rows) -> Floats:
        return self.respond(self._raw(X))


class BinaryClassifier(ClassifierMixin, Model):
    """A yes/no model. Signs refer to the positive class, `classes_[1]`, which training sees as 1."""

    classes_: NDArray[Any]
    _is_score: ClassVar[bool] = False

    def predict(self, X: Rows) -> NDArray[Any]:
        """The likeliest class."""
        raw = self._raw(X)
        return self._output().predict(raw)

    @available_if(lambda self: not self._is_score)
    def predict_proba(self, X: Rows) -> Floats:
        raw = self._raw(X)
        return self._output().chances(raw)

    def _output(self) -> Output:
        return replace(super()._output(), classes=self.classes_, is_score=self._is_score)

    def _encode_target(self, y: NDArray[Any]) -> Floats:
        classes = _classes(y)
        if len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(classes)} classes "
                f"({listed(classes)}): a sign needs one outcome to point at. "
                f"Fit one class against the rest, such as y == {classes.tolist()[-1]!r}. If the classes have "
                "an order, BoostedClassifier and SmoothClassifier take them as an ordered pandas Categorical."
            )
        self.classes_ = several(classes)
        return (y == classes[1]).astype(np.float64)

    def _encode_order(self, y: Any, order: NDArray[Any]) -> Floats:
        """The higher of two classes is the positive one, however they are spelled."""
        ranks = ranks_in(y)
        if len(seen := np.unique(ranks).astype(np.intp)) > 2:
            raise InputError(
                f"A {type(self).__name__} takes two classes, and y has {len(seen)} ({listed(order[seen])}). "
                f"Fit one class or higher, such as y >= {order.tolist()[seen[-2]]!r}, or use "
                "BoostedClassifier or SmoothClassifier, which take them all."
            )
        self.classes_ = several(order[seen])
        return (ranks == seen[1]).astype(np.float64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def own_form(candidate: object) -> Form | None:
    """The form of one of Upslope's models, and None for any other object."""
    return candidate.form_ if isinstance(candidate, Model) else None


def several(classes: NDArray[Any]) -> NDArray[Any]:
    if len(classes) < 2:
        raise InputError(f"y has only one class, {listed(classes)}. Give rows of two classes.")
    return classes


def _classes(y: NDArray[Any]) -> NDArray[Any]:
    if y.dtype.kind in "biuf" and (lowest := y.min()) in (-1, 0):  # The usual labels need no slower check.
        n_ones = np.count_nonzero(y == 1)
        if n_ones and n_ones + np.count_nonzero(y == lowest) == len(y):
            return np.array([lowest, 1], y.dtype)
    distinct = pd.unique(y)
    if len(distinct) != 2 or not set(distinct) <= {-1, 0, 1}:
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    return np.sort(distinct)


def check_weights(weights: ArrayLike, n_rows: int, name: str = "sample_weight") -> Floats:
    """Return finite weights that are not negative and not all zero."""
    weights = as_column(weights)
    if np.isscalar(weights):
        weights = np.full(n_rows, weights)
    checked = check_array(weights, dtype=np.float64, order="C", ensure_2d=False, input_name=name)
    if checked.shape != (n_rows,):
        raise InputError(f"{name} has shape {checked.shape}. Give one number for each of the {n_rows} rows.")
    if checked.min() < 0:
        raise InputError(f"{name} is negative in row {checked.argmin()}. Use values of zero or more.")
    if checked.max() > LARGEST_WEIGHT:
        raise InputError(f"{name} reaches {checked.max():.3g}, too large to add up. Scale it down.")
    if not checked.any():
        raise InputError(f"Every {name} is zero. Give at least one row a weight above zero.")
    return checked
