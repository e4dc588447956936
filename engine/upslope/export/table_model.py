"""The dashboard's model as it leaves: it takes the user's own table, and answers in real units."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from upslope.data.dataset import Dataset
from upslope.data.reading.options import StrayText
from upslope.data.roles import Roles
from upslope.data.table_columns import TableColumns
from upslope.data.units import Quantity
from upslope.data.values import folded
from upslope.interchange.black_box import Traits
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.schema import Level, Schema

if TYPE_CHECKING:
    from upslope.experiment.pair import Pair


@dataclass(frozen=True)
class Handling:
    """All that lies between a user's table and an estimator, as a model file holds it."""

    roles: Roles  # of the target, the features in use and the exposure
    quantities: tuple[Quantity, ...]  # of the features; their levels are in the estimator's schema
    response: Quantity
    classes: tuple[str, str] | None = None  # the names of no and yes
    high_is_good: bool = True
    cutoff: float | None = None  # in real units, if the user has set one
    stray_text: StrayText | None = None  # how the training file's words among numbers were read
    labels: tuple[Level, Level] | None = None  # no and yes as the table's own cells

    @classmethod
    def of(cls, form: Form) -> Self | None:
        table, output = form.inputs.table, form.output
        if table is None or output.unit is None:
            return None
        classes = None if output.classes is None else (str(output.classes[0]), str(output.classes[1]))
        good = bool(output.high_is_good)
        labels = None if output.labels is None else tuple(output.labels.tolist())
        rest = classes, good, output.cutoff, table.stray_text, labels
        return cls(table.roles, table.quantities, output.unit, *rest)

    def around(self, estimator: Model) -> FittedModel:
        """Its response is in real units, so `predict`, `ice` and `verify` agree with each other.

        `contributions` add up to the raw output, which for a logged target is its logarithm.
        """
        form = estimator.form_.with_inputs(table=TableColumns(self.roles, self.quantities, self.stray_text))
        form = form.with_output(
            classes=None if self.classes is None else np.array(self.classes, object),
            unit=self.response,
            cutoff=self.cutoff,
            high_is_good=self.high_is_good,
            labels=None if self.labels is None else pd.Index(self.labels).to_numpy(),
        )
        return FittedModel(form, estimator)


def table_model(pair: "Pair", constrained: bool = True, own_labels: bool = False) -> FittedModel:
    """One of the pair's models, with all that lies between it and the user's table.

    With `own_labels`, a classifier gives the target's own cells, and not the names of its classes.
    """
    if pair.sides:
        return table_model(pair.sides[0 if constrained else 1], own_labels=own_labels)
    experiment, dataset = pair.experiment, pair.dataset
    roles, decision, options = experiment.roles, experiment.decision, experiment.source.options
    kept = {*dataset.features, *roles.named("target", "exposure")}
    handling = Handling(
        replace(roles, columns=tuple(column for column in roles.columns if column.name in kept)),
        tuple(replace(dataset.quantities[name], levels=()) for name in dataset.features),
        pair.response,
        dataset.classes,
        decision.high_is_good,
        decision.score_cutoff or None if experiment.kind.gives_score else decision.cutoff,
        options.stray_text if options else None,
        _labels(dataset) if own_labels else None,
    )
    model = handling.around(pair.constrained if constrained else pair.reference)
    wording = {name: words for name, words in experiment.reason_wording.items() if name in kept}
    form = model.form.with_inputs(wording=wording)
    if pair.own and not form.function.is_exact:  # It names its classes itself.
        form = form.with_output(classes=Traits.of(pair.own.fitted).classes, labels=None)
    return FittedModel(form, model.estimator)


def _labels(dataset: Dataset) -> tuple[Level, Level] | None:
    """None unless the target's cells have just two values, of one plain type."""
    cells = dataset.table.frame[dataset.roles.target].loc[dataset.y.index]
    if (
        dataset.classes is None
        or dataset.roles.order
        or dataset.threshold is not None
        or cells.nunique() != 2
    ):
        return None
    no, yes = (cells[dataset.y == side].iloc[:1].tolist()[0] for side in (0, 1))
    return (no, yes) if type(no) is type(yes) and isinstance(yes, Level) else None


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
