"""A user's own model as the reference: a function of the same encoded rows as the constrained model's."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from upslope.data.dataset import Dataset
from upslope.data.table import OwnModel, Table
from upslope.errors import InputError
from upslope.experiment.review.guesses import as_rate
from upslope.experiment.settings import Reference
from upslope.files import app_folder
from upslope.interchange.black_box import Traits, black_box
from upslope.interchange.importing import import_model, inside_search
from upslope.interchange.limits import Unsupported
from upslope.interchange.matching import on_schema, with_ordinary_spans
from upslope.interchange.model import source_of
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.schema import Schema
from upslope.trees.boosted.losses import Loss


def from_object(source: Any) -> OwnModel:
    """A fitted model in Python: converted exactly if it is a sum of trees, and else kept as it is."""
    inner = inside_search(source)
    try:
        model = import_model(inner)
        return OwnModel(model.origin.label or model.origin.library, model.origin.digest or None, model)
    except Unsupported:
        if not (traits := Traits.of(source)).method:
            raise
    if traits.classes is not None and traits.method != "predict_proba":
        raise InputError(
            "The model gives no probabilities to set beside its challenger's. Wrap it in "
            "CalibratedClassifierCV, or check it alone with upslope.verify."
        )
    return OwnModel(type(inner).__name__, None, source)


@cache
def shipped_model(name: str) -> OwnModel:
    model = import_model(app_folder() / "data_cache" / name)
    return OwnModel(name, model.origin.digest, model, shipped=True)


def adapted(own: OwnModel, columns: Sequence[str], schema: Schema, X: pd.DataFrame, table: Table) -> Form:
    """The model on the features of `schema`, of which it takes `columns`. `X` has typed rows of the table."""
    if own.imported:
        return on_schema(own.imported, schema, columns).form
    try:
        return black_box(own.fitted, table.frame.loc[X.index, schema.names], columns, (schema, X))
    except InputError:
        raise
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(
            f"The model could not predict from the table's columns ({str(error).strip()[:200]}). Give it "
            "fitted, with the table in the form that it was trained on."
        ) from error


def as_reference(
    own: OwnModel, columns: tuple[str, ...], schema: Schema, loss: Loss | None, dataset: Dataset
) -> Model:
    """It is scored by the challenger's `loss`, and its classes are the dataset's 0 and 1."""
    form = as_rate(adapted(own, columns, schema, dataset.X, dataset.table), dataset)
    if own.imported:
        form = with_ordinary_spans(form, dataset.X, [schema.index(name) for name in dataset.codes])
    form = form.with_output(loss=loss, classes=np.arange(2) if dataset.classes else None)
    return FittedModel(form.with_inputs(background=dataset.background(schema)))


def matching_notes(own: OwnModel, columns: tuple[str, ...], dataset: Dataset) -> tuple[str, ...]:
    """What has to be guessed of the table's levels. Raises if the columns' roles do not suit the model."""
    form = adapted(own, columns, Schema.infer(dataset.X), dataset.X, dataset.table)
    return as_rate(form, dataset).notes


def model_in_words(own: OwnModel, reference: Reference) -> str:
    kind = "A model that is known only by its predictions"
    if own.imported:
        source = source_of(own.imported.form)
        kind = f"{source.nodes.n_trees:,} {source.origin.library} tree(s)"
    outcome = f"the logarithm of {reference.target}" if reference.logged else reference.target
    if reference.positive is not None:
        outcome = f"the chance that {outcome} is {reference.positive}"
    return f"{kind}. It predicts {outcome} from {len(reference.columns):,} column(s)."
