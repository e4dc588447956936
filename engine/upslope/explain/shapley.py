"""Why this prediction: each feature's exact Shapley contribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.explain.curves import encoded_rows
from upslope.explain.exact.tree_shapley import tree_shapley
from upslope.interchange.any_model import as_model
from upslope.interchange.model import ImportedModel
from upslope.model.background import background_of
from upslope.model.estimator import Model
from upslope.model.schema import Rows
from upslope.svm.linear import Linear


@dataclass(frozen=True, eq=False)
class Contributions:
    """`base + values.sum(axis=1)` is the model's raw output."""

    base: float  # the mean raw output of the background rows
    values: Floats  # (rows, features)
    features: tuple[str, ...]


def contributions(model: Any, X: Rows, background: Rows | None = None) -> Contributions:
    """Exact interventional Shapley values of the raw output for the rows of `X`.

    A feature that is left out of a coalition takes its value from a background row, and all background rows
    count alike. By default they are `model.background_`: 100 rows made up from the training rows.
    Another library's trees come without any, so theirs are made up from `X`.
    """
    given, model = model, as_model(model, X, on_grid=False)
    matrix, _ = encoded_rows(model, X, None)
    if background is not None:
        return explain_rows(model, matrix, model.encode(background))
    if len(getattr(given, "background_", ())) or not isinstance(model, ImportedModel):
        return explain_rows(model, matrix)
    if len(matrix) == 1:
        raise InputError("An imported model has no rows to compare this one with. Give some as background.")
    return explain_rows(model, matrix, background_of(matrix))


def explain_rows(model: Model, matrix: Floats, background: Floats | None = None) -> Contributions:
    """`contributions` for encoded rows."""
    background = model.background_ if background is None else background
    if not len(background):
        raise InputError("The background has no rows. Give it some, or call the model's set_background.")
    structure = model.structure()
    if isinstance(structure, Linear):
        values = _linear_shapley(structure, matrix, background)
    else:
        values = tree_shapley(structure, matrix, background)
    return Contributions(float(structure.raw(background).mean()), values, tuple(model.schema_.names))


def _linear_shapley(linear: Linear, matrix: Floats, background: Floats) -> Floats:
    values = np.empty(matrix.shape)
    for feature in range(matrix.shape[1]):
        usual = linear.term(feature, background[:, feature]).mean()
        values[:, feature] = linear.term(feature, matrix[:, feature]) - usual
    return values
