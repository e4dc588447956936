"""Special codes for a model that was trained without knowing of them."""

import numpy as np

from upslope.errors import InputError
from upslope.model.codes import Codes
from upslope.model.estimator import Model
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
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
    return FittedModel(with_ordinary_spans(model.form_.with_inputs(schema=schema), X, new))


def with_codes_of(model: Model, other: Model) -> Model:
    """The model with the special codes of another, whose columns are in the same places."""
    names = model.schema_.names
    codes = {
        name: column.codes for name, column in zip(names, other.schema_.columns, strict=True) if column.codes
    }
    schema, spans = model.schema_.with_codes(codes), other.form_.inputs.ordinary_spans
    return FittedModel(model.form_.with_inputs(schema=schema, ordinary_spans=spans))


def with_ordinary_spans(form: Form, X: Rows, features: list[int]) -> Form:
    if not features:
        return form
    spans, matrix = dict(form.inputs.ordinary_spans), form.inputs.encode(X)
    for feature in features:
        column = form.inputs.schema.columns[feature]
        values = column.ordinary(matrix[:, feature])
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (-np.inf, np.inf)
        below, above = any(code < low for code in column.codes), any(code > high for code in column.codes)
        spans[feature] = low if below else -np.inf, high if above else np.inf
    return form.with_inputs(ordinary_spans=spans)
