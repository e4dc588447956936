"""What every Upslope estimator shares, and what explanations may rely on."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from upslope.arrays import Floats, Ints
from upslope.errors import InputError, listed
from upslope.schema import Rows, Schema, Signs

if TYPE_CHECKING:
    from upslope.svm.linear import Linear
    from upslope.trees.ensemble import Ensemble


class Model(BaseEstimator, ABC):
    """table -> `encode` -> matrix -> `structure().raw` -> raw output -> `respond` -> response.

    The response is what curves show: a regressor's prediction, a tree classifier's probability of the
    positive class, or the SVM's score. `respond` never decreases, so a monotone raw output is enough.
    """

    monotonic_cst: Signs
    schema_: Schema

    @abstractmethod
    def structure(self) -> "Ensemble | Linear":
        """The fitted function itself, free of training settings."""

    def respond(self, raw: Floats) -> Floats:
        return raw

    def encode(self, X: Rows) -> Floats:
        check_is_fitted(self)
        return self.schema_.encode(X)

    def response(self, matrix: Floats) -> Floats:
        """The response for encoded rows."""
        return self.respond(self.structure().raw(matrix))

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
    ) -> tuple[Floats, Floats, Floats | None, Ints]:
        """Check the input of `fit`, set `schema_`, and return the matrix, target, weights and signs."""
        self._validate_params()
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None.")
        schema = Schema.infer(X)
        matrix, signs = schema.encode(X), schema.signs(self.monotonic_cst)
        labels = column_or_1d(y, warn=True)
        if len(labels) != len(matrix):
            raise InputError(f"X has {len(matrix)} rows but y has {len(labels)}. Give one target a row.")
        weights = check_weights(sample_weight, len(matrix))
        target = self._encode_target(labels)
        self.schema_ = schema
        return matrix, target, weights, signs

    def _encode_target(self, y: NDArray[Any]) -> Floats:
        return check_array(y, dtype=np.float64, order="C", ensure_2d=False, input_name="y")


class BinaryClassifier(ClassifierMixin, Model):
    """A yes/no model. Signs refer to the positive class, `classes_[1]`, which training sees as 1."""

    classes_: NDArray[Any]

    def _encode_target(self, y: NDArray[Any]) -> Floats:
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(classes)} classes "
                f"({listed(classes)}): a sign needs one outcome to point at. "
                f"Fit one class against the rest, such as y == {classes.tolist()[-1]!r}."
            )
        if len(classes) < 2:
            raise InputError(f"y has only one class, {listed(classes)}. Give rows of two classes.")
        self.classes_ = classes
        return (y == classes[1]).astype(np.float64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def check_weights(weights: ArrayLike | None, n_rows: int, name: str = "sample_weight") -> Floats | None:
    """Return finite weights that are not negative and not all zero, or None for none."""
    if weights is None:
        return None
    if np.isscalar(weights):
        weights = np.full(n_rows, weights)
    checked = check_array(weights, dtype=np.float64, order="C", ensure_2d=False, input_name=name)
    if checked.shape != (n_rows,):
        raise InputError(f"{name} has shape {checked.shape}. Give one number for each of the {n_rows} rows.")
    if checked.min() < 0:
        raise InputError(f"{name} is negative in row {checked.argmin()}. Use values of zero or more.")
    if not checked.any():
        raise InputError(f"Every {name} is zero. Give at least one row a weight above zero.")
    return checked
