"""Any form as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.model.estimator import Model
from upslope.model.form import Form
from upslope.model.frames import as_column
from upslope.model.function import Function
from upslope.model.output import Link
from upslope.model.schema import Rows, Schema
from upslope.model.signs import Sign


class FittedModel(Model):
    """A model that predicts and can be explained, but is not trained here.

    `import_model` gives one, and so do a review and the files of the Share page. Those two take the table's
    own columns and predict in real units: with an exposure, a rate. scikit-learn's `partial_dependence` and
    `permutation_importance` accept it.

    Parameters
    ----------
    form : Form
        Its inputs, function and output.
    estimator : Model, optional
        What the form was made from, which takes typed columns and predicts as it was trained to.

    Attributes
    ----------
    recorded_signs, notes, origin
        The signs that an imported model's source claims, what had to be guessed, and where it came from.
    """

    def __init__(self, form: Form, estimator: Model | None = None) -> None:
        self.form, self.estimator = form, estimator

    def fit(self, *_: object, **__: object) -> NoReturn:
        if self.form.source or not self.form.function.is_exact:
            raise InputError(
                "An imported model cannot be trained. Train it in its own library, and import it again."
            )
        raise InputError("This model is already fitted. To train another, use clone(model.estimator).")

    def predict(self, X: Rows) -> NDArray[Any]:
        """Numbers, or classes."""
        own = None if self.form.output.classes is None else self.form.function.own_classes(X)
        output = self.form.output
        if output.labels is not None:
            output = replace(output, classes=output.labels)
        return output.predict(self._raw(X)) if own is None else own

    @available_if(lambda self: self.form.output.is_chance)
    def predict_proba(self, X: Rows) -> Floats:
        return self.form.output.chances(self._raw(X))

    @available_if(lambda self: self.form.output.has_margin)
    def decision_function(self, X: Rows) -> Floats:
        """The score, or the log-odds, of `classes_[1]` or of the chosen ordered class or higher."""
        return self._raw(X)

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², or accuracy. Classes may be as the table holds them, such as 1 for the class named "1"."""
        from sklearn.metrics import accuracy_score, r2_score

        predicted, classes, table = self.predict(X), self.form.output.classes, self.form.inputs.table
        if classes is None:
            return float(r2_score(y, predicted, sample_weight=sample_weight))
        if table and (ordered := self.form.output.ordered):
            y, predicted = table.places(as_column(y), ordered.classes), ordered.ranks(predicted)
        elif table:
            y, predicted = table.places(as_column(y), classes) == 1, predicted == self.classes_[1]
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _raw(self, X: Rows) -> Floats:
        return self.form.function.raw_for(self.form.inputs, X)

    def structure(self) -> Function:
        return self.form.function

    def respond(self, raw: Floats) -> Floats:
        return self.form.output.respond(raw)

    def encode(self, X: Rows) -> Floats:
        return self.form.inputs.encode(X)

    def set_background(self, X: Rows) -> Self:
        self.form = self.form.with_inputs(background=self._background_from(X))
        return self

    @property
    def form_(self) -> Form:
        return self.form

    @property
    def schema_(self) -> Schema:  # type: ignore[override]
        return self.form.inputs.schema

    @property
    def background_(self) -> Floats:  # type: ignore[override]
        return self.form.inputs.background

    @property
    def reason_wording_(self) -> Mapping[str, str]:  # type: ignore[override]
        return self.form.inputs.wording

    @property
    def link(self) -> Link:
        return self.form.output.real_link

    @property
    def raw_range(self) -> tuple[float, float]:
        return self.form.output.raw_range

    @property
    def signs_(self) -> dict[str, Sign]:
        return dict(self.form.signs)

    @property
    def classes_(self) -> NDArray[Any]:
        output = self.form.output
        if output.classes is None:
            raise AttributeError("The model predicts numbers, and has no classes.")
        if output.labels is not None:
            return output.labels
        return output.ordered.classes if output.ordered else output.classes

    @property
    def recorded_signs(self) -> dict[str, Any]:
        return {name: sign.plain for name, sign in self.form.signs.items()}

    @property
    def notes(self) -> tuple[str, ...]:
        return self.form.notes

    @property
    def origin(self) -> Any:
        return self.form.source and self.form.source.origin

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        parts = (self.form.source, self.estimator, self.form.function)
        return f"{type(self).__name__}({next(part for part in parts if part is not None)!r})"

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.form, self.estimator)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.form.inputs.takes_missing
        if self.form.output.classes is None:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        return tags
