"""A user's own model as the reference: a function of the same encoded rows as the constrained model's."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from upslope.data.dataset import Dataset
from upslope.data.table import OwnModel, Table
from upslope.errors import InputError
from upslope.experiment.review.exposure import as_rate
from upslope.experiment.settings import Reference
from upslope.files import app_folder
from upslope.interchange.any_model import GridModel
from upslope.interchange.declaring import note_ordinary_spans
from upslope.interchange.importing import import_model, inside_search
from upslope.interchange.limits import Unsupported
from upslope.interchange.matching import on_schema
from upslope.interchange.model import ImportedModel
from upslope.interchange.predictor import Predictor
from upslope.model.estimator import Model
from upslope.model.schema import Schema
from upslope.trees.boosted.losses import LOSSES, Loss


def from_object(source: Any) -> OwnModel:
    """A fitted model in Python: converted exactly if it is a sum of trees, and else kept as it is."""
    inner = inside_search(source)
    if isinstance(inner, ImportedModel):
        return OwnModel(inner.origin.label or inner.origin.library, inner.origin.digest or None, inner)
    try:
        return OwnModel(type(inner).__name__, None, import_model(inner))
    except Unsupported:
        if not hasattr(inner, "predict"):
            raise
    if hasattr(source, "__sklearn_tags__") and is_classifier(source) and not hasattr(source, "predict_proba"):
        raise InputError(
            "The model gives no probabilities to set beside its challenger's. Wrap it in "
            "CalibratedClassifierCV, or check it alone with upslope.verify."
        )
    return OwnModel(type(inner).__name__, None, source)


@cache
def shipped_model(name: str) -> OwnModel:
    model = import_model(app_folder() / "data_cache" / name)
    return OwnModel(name, model.origin.digest, model, shipped=True)


def adapted(own: OwnModel, columns: Sequence[str], schema: Schema, X: pd.DataFrame, table: Table) -> Model:
    """The model on the features of `schema`, of which it takes `columns`. `X` has typed rows of the table."""
    if isinstance(own.fitted, ImportedModel):
        return on_schema(own.fitted, schema, columns)
    try:
        return GridModel(Predictor(own.fitted, columns), table.frame.loc[X.index, schema.names], (schema, X))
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
    model = as_rate(adapted(own, columns, schema, dataset.X, dataset.table), dataset)
    model.background_ = dataset.background(schema)
    model.loss_function = loss or LOSSES["log_loss" if dataset.classes else "squared_error"]
    if dataset.classes:
        model.classes_ = np.arange(2)
    if isinstance(model, ImportedModel):
        note_ordinary_spans(model, dataset.X, [schema.index(name) for name in dataset.codes])
        model.structure()  # Builds its trees now, so that a cache counts them.
    return model


def matching_notes(own: OwnModel, columns: tuple[str, ...], dataset: Dataset) -> tuple[str, ...]:
    """What has to be guessed of the table's levels. Raises if the columns' roles do not suit the model."""
    model = adapted(own, columns, Schema.infer(dataset.X), dataset.X, dataset.table)
    return getattr(as_rate(model, dataset), "notes", ())


def model_in_words(own: OwnModel, reference: Reference) -> str:
    kind = "A model that is known only by its predictions"
    if isinstance(own.fitted, ImportedModel):
        kind = f"{own.fitted.nodes.n_trees:,} {own.fitted.origin.library} tree(s)"
    outcome = "the logarithm of " * reference.logged + reference.target
    if reference.positive is not None:
        outcome = f"the chance that {outcome} is {reference.positive}"
    return f"{kind}. It predicts {outcome} from {len(reference.columns):,} column(s)."
