"""Any fitted model as one that explanations take: exactly where it is a sum of trees, else on a grid."""

from typing import Any

import pandas as pd

from upslope.interchange.black_box import Traits, black_box
from upslope.interchange.importing import import_model, inside_search
from upslope.interchange.limits import Unsupported
from upslope.interchange.matching import matched, source_schema
from upslope.interchange.source_schema import conventions_of
from upslope.model.estimator import Model, own_form
from upslope.model.fitted import FittedModel
from upslope.model.frames import as_pandas
from upslope.model.schema import Rows


def as_model(source: Any, X: Rows | None, on_grid: bool = True) -> Model:
    """An Upslope model as it is. Another library's is made to take the columns of `X`."""
    model = inside_search(source)
    if (form := own_form(model)) is None:
        try:
            model = import_model(model)
        except Unsupported:
            if X is None or not on_grid or not Traits.of(model).method:
                raise
            return FittedModel(black_box(source, X))
        form = model.form_
    if X is not None and on_grid and form.inputs.table and not form.function.is_exact:
        return FittedModel(black_box(model, X))  # It is tried at these rows' values, and not its review's.
    if len(form.inputs.background) or not conventions_of(form.inputs.schema):
        return model
    if not isinstance(frame := as_pandas(X), pd.DataFrame):
        return model
    schema = source_schema(model)
    schema.blocks(frame)  # This refuses the columns that `matched` would have to guess at.
    return matched(model, frame, [str(frame.columns[place]) for place in schema.places(frame)])
