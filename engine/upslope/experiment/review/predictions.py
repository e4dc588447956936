"""A column of predictions in the place of a model that Upslope cannot be given, such as a vendor's."""

from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.leakage import auc_of, ranks_of
from upslope.data.roles import require_columns
from upslope.data.values import as_numbers
from upslope.errors import InputError
from upslope.experiment.settings import Experiment
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.function import Function
from upslope.model.output import Output

_BACKWARDS_AUC = 0.45


@dataclass(frozen=True, eq=False, repr=False)
class Recorded(Function):
    """It is known only on the table's own rows."""

    is_exact: ClassVar[bool] = False

    name: str
    values: "pd.Series[float]"  # by row number

    def recorded(self, rows: "pd.Index[int]") -> Floats:
        return np.asarray(self.values.loc[rows], np.float64)

    def raw(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(f"{needs_the_model(self.name)} Give the model, or use the constrained one.")

    trace = n_points = plainly_holds = search = shapley = raw

    def __repr__(self) -> str:
        return f"the column {self.name!r}"


def needs_the_model(name: str) -> str:
    return f"“{name}” is only a column of predictions, and rules, curves and reasons need the model itself."


def as_recorded(name: str, like: Model, dataset: Dataset) -> Model:
    """The column as a model with the same inputs and classes as another."""
    values, notes = recorded_responses(name, dataset)
    output = Output(classes=like.form_.output.classes, loss=like.form_.output.loss)
    return FittedModel(Form(like.form_.inputs, Recorded(name, values), output, notes=notes))


def require_comparable(experiment: Experiment, dataset: Dataset) -> None:
    """Refuse an experiment whose column of predictions cannot be set beside its constrained model."""
    if experiment.predictions is None:
        return
    if experiment.kind.gives_score or experiment.roles.order:
        raise InputError(
            f"The predictions in {experiment.predictions!r} cannot be set beside an SVM or ordered classes. "
            "Choose another model or target, or remove them on the Data page."
        )
    recorded_responses(experiment.predictions, dataset)


def recorded_responses(name: str, dataset: Dataset) -> tuple["pd.Series[float]", tuple[str, ...]]:
    """The column's cells on the scale of `dataset.y`, and notes on how they are read."""
    frame, roles, target = dataset.table.frame, dataset.roles, dataset.roles.target
    require_columns(frame, [name])
    values, notes = as_numbers(frame[name], ())[dataset.X.index], []
    if n_gaps := np.count_nonzero(~np.isfinite(values)):
        raise InputError(f"{name!r} has no prediction in {n_gaps:,} row(s). Fill them, or remove those rows.")
    if dataset.classes:
        wanted = f"the chance, from 0 to 1, that {target} is {dataset.classes[1]}"
        if values.min() < 0 or values.max() > 1:
            raise InputError(f"{name!r} goes from {values.min():g} to {values.max():g}. Give {wanted}.")
        if auc_of(ranks_of(values), dataset.y.to_numpy() == 1) < _BACKWARDS_AUC:
            raise InputError(
                f"{name!r} is highest for the other outcome. Give {wanted}, or predict that one."
            )
        return pd.Series(values, dataset.X.index), ()
    if roles.exposure:
        rates = values / as_numbers(frame[roles.exposure], roles[roles.exposure].missing)[dataset.X.index]
        actual = dataset.target.real(dataset.y.to_numpy())
        gaps = (abs(np.average(each - actual, weights=dataset.weights)) for each in (values, rates))
        are_rates = next(gaps) <= next(gaps)
        what = (
            f"rates for one unit of {roles.exposure}"
            if are_rates
            else f"totals for each row's {roles.exposure}"
        )
        notes.append(f"The predictions in {name!r} add up best as {what}, and are read so.")
        values = values if are_rates else rates
    if dataset.target.logged and values.min() <= 0:
        raise InputError(
            f"{name!r} goes down to {values.min():g}. Predict {target} itself, not its logarithm."
        )
    return pd.Series(dataset.target.encoded(values), dataset.X.index), tuple(notes)
