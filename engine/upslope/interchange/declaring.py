"""Special codes for a model that was trained without knowing of them."""

from copy import copy

import numpy as np

from upslope.errors import InputError
from upslope.model.codes import Codes
from upslope.model.estimator import Model
from upslope.model.schema import Rows


def with_declared_codes(model: Model, codes: Codes, X: Rows | None) -> Model:
    """The same function, whose curves and rules leave these codes out.

    Such a model gives -8.5 the effect of a code beside it. So on a side of the ordinary values of `X` where
    there is a code, nothing beyond them counts as ordinary.
    """
    schema = model.schema_.with_codes(codes)
    new = [index for index, column in enumerate(schema.columns) if column != model.schema_.columns[index]]
    if not new:
        return model
    if X is None:
        raise InputError(
            f"The model was not told of the special codes of {schema.names[new[0]]!r}. Give it a table too, "
            "which shows where the ordinary values lie."
        )
    declared = copy(model)
    declared.schema_ = schema
    note_ordinary_spans(declared, X, new)
    return declared


def with_codes_of(model: Model, other: Model) -> Model:
    """The model with the special codes of another, whose columns are in the same places."""
    declared, names = copy(model), model.schema_.names
    codes = {
        name: column.codes for name, column in zip(names, other.schema_.columns, strict=True) if column.codes
    }
    declared.schema_, declared.ordinary_spans_ = model.schema_.with_codes(codes), other.ordinary_spans_
    return declared


def note_ordinary_spans(model: Model, X: Rows, features: list[int]) -> None:
    if not features:
        return
    spans, matrix = dict(model.ordinary_spans_), model.encode(X)
    for feature in features:
        column = model.schema_.columns[feature]
        values = column.ordinary(matrix[:, feature])
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (-np.inf, np.inf)
        below, above = any(code < low for code in column.codes), any(code > high for code in column.codes)
        spans[feature] = low if below else -np.inf, high if above else np.inf
    model.ordinary_spans_ = spans
