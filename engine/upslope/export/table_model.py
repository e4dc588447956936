"""The dashboard's model as it leaves: it takes the user's own table, and answers in real units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from upslope.arrays import Floats
from upslope.data.presets import PRESETS, Preset
from upslope.data.reading.options import StrayText
from upslope.data.roles import Roles
from upslope.data.table_columns import TableColumns
from upslope.data.units import Quantity
from upslope.data.values import folded
from upslope.errors import InputError
from upslope.model.estimator import Link, Model
from upslope.model.form import Form
from upslope.model.frames import as_pandas
from upslope.model.schema import Rows, Schema

if TYPE_CHECKING:
    from upslope.experiment.pair import Pair
    from upslope.svm.linear import Linear
    from upslope.trees.ensemble import Ensemble


@dataclass(frozen=True)
class Handling:
    """All that lies between a user's table and an estimator, in both directions."""

    roles: Roles  # of the target, the features in use and the exposure
    quantities: tuple[Quantity, ...]  # of the features; their levels are in the estimator's schema
    response: Quantity
    classes: tuple[str, str] | None = None  # the names of no and yes
    high_is_good: bool = True
    cutoff: float | None = None  # in real units, if the user has set one
    stray_text: StrayText | None = None  # how the training file's words among numbers were read


def _offers(method: str) -> Callable[["TableModel"], bool]:
    return lambda model: hasattr(model.estimator, method)


class TableModel(Model):
    """A fitted estimator with its column handling.

    Its response is in real units, so `predict`, `ice` and `verify` agree with each other. `contributions` add
    up to the raw output, which for a logged target is its logarithm.
    """

    def __init__(self, estimator: Model, handling: Handling) -> None:
        self.estimator, self.handling = estimator, handling
        self.monotonic_cst, self.turns_ = estimator.monotonic_cst, getattr(estimator, "turns_", {})
        self.schema_, self.background_ = estimator.schema_, estimator.background_
        self.reason_wording_ = dict(estimator.reason_wording_)
        if handling.classes:
            self.classes_ = np.array(handling.classes, object)

    @classmethod
    def of(cls, pair: "Pair", constrained: bool = True) -> Self:
        experiment, dataset = pair.experiment, pair.dataset
        roles, decision, options = experiment.roles, experiment.decision, experiment.source.options
        kept = {*dataset.features, *roles.named("target", "exposure")}
        handling = Handling(
            replace(roles, columns=tuple(column for column in roles.columns if column.name in kept)),
            tuple(replace(dataset.quantities[name], levels=()) for name in dataset.features),
            pair.response,
            dataset.classes,
            decision.high_is_good,
            decision.score_cutoff or None if experiment.model == "svm" else decision.cutoff,
            options.stray_text if options else None,
        )
        model = cls(pair.constrained if constrained else pair.reference, handling)
        model.reason_wording_ = {
            name: words for name, words in experiment.reason_wording.items() if name in kept
        }
        return model

    @property
    def quantities(self) -> dict[str, Quantity]:
        """Each feature's label and real units."""
        return {
            column.name: replace(quantity, levels=tuple(map(str, column.levels)))
            for column, quantity in zip(self.schema_.columns, self.handling.quantities, strict=True)
        }

    @property
    def preset(self) -> Preset | None:
        """The one that the model was trained on. Only a preset describes its columns."""
        described = {quantity.name if quantity.description else None for quantity in self.handling.quantities}
        return next((preset for preset in PRESETS.values() if preset.quantities.keys() >= described), None)

    @property
    def link(self) -> Link:
        return "log" if self.handling.response.logged else self.estimator.link

    @property
    def raw_range(self) -> tuple[float, float]:
        return self.estimator.raw_range

    @property
    def feature_importances_(self) -> Floats:
        return self.estimator.feature_importances_

    @property
    def form_(self) -> Form:
        own, form = self.handling, self.estimator.form_
        table = TableColumns(own.roles, own.quantities, own.stray_text)
        return form.with_inputs(
            table=table, wording=self.reason_wording_, background=self.background_
        ).with_output(
            classes=getattr(self, "classes_", None),
            unit=own.response,
            cutoff=own.cutoff,
            high_is_good=own.high_is_good,
        )

    def structure(self) -> "Ensemble | Linear":
        return self.estimator.structure()

    def respond(self, raw: Floats) -> Floats:
        return self.handling.response.real(self.estimator.respond(raw))

    def encode(self, X: Rows) -> Floats:
        return self.estimator.encode(self.typed(X))

    def typed(self, X: Rows) -> pd.DataFrame:
        """The features as the estimator takes them."""
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            raise InputError("This model finds its columns by name. Give it a DataFrame, as from read_table.")
        X = X.rename(columns=str)
        X = self.preset.completed(X, self.schema_.names) if self.preset else X
        return self.handling.roles.apply(X, self.schema_)

    def fit(self, X: Rows, y: Any) -> Self:
        raise InputError("This model is already fitted. To train another, use clone(model.estimator).")

    def predict(self, X: Rows) -> NDArray[Any]:
        """Numbers in real units (with an exposure, a rate), or the names of classes."""
        predicted = self.estimator.predict(self.typed(X))
        if self.handling.classes:
            return self.classes_[predicted.astype(np.intp)]
        return self.handling.response.real(predicted)

    @available_if(_offers("predict_proba"))
    def predict_proba(self, X: Rows) -> Floats:
        return self.estimator.predict_proba(self.typed(X))

    @available_if(_offers("decision_function"))
    def decision_function(self, X: Rows) -> Floats:
        return self.estimator.decision_function(self.typed(X))


def describes(handling: Handling, schema: Schema) -> bool:
    """Whether the handling is that of a model with these columns."""
    roles, quantities = handling.roles, handling.quantities
    if not list(roles.features) == [quantity.name for quantity in quantities] == schema.names:
        return False
    alike = all(
        roles[column.name].role == column.kind == quantity.kind
        and all(isinstance(level, str) for level in column.levels)
        and folded(column.levels).is_unique  # type: ignore[arg-type]
        and (column.kind != "ordered" or roles[column.name].order == column.levels)
        for column, quantity in zip(schema.columns, quantities, strict=True)
    )
    scaled = all(0 < quantity.scale < np.inf for quantity in (*quantities, handling.response))
    return alike and scaled and handling.response.kind in ("number", "share")
