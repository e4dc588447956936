"""Where new rows are unlike those that a model was trained on. `X` holds their typed features."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.values import as_levels
from upslope.errors import InputError, listed
from upslope.export.table_model import TableModel
from upslope.model.estimator import Model

_OTHER_UNIT = 30  # Percents against fractions differ 100 times, and thousands 1,000 times.
_LEAST_UNIT = 1.5  # Miles against kilometres. Less is a shift in the data, such as a later year.
_FEWEST_ROWS = 5  # Fewer could all be extreme cases.


def new_levels(model: Model, table: pd.DataFrame, X: pd.DataFrame) -> Iterator[str]:
    for name in (column.name for column in model.schema_.columns if column.has_levels):
        codes = model.handling.roles[name].missing if isinstance(model, TableModel) else ()
        new = as_levels(table[name][X[name].isna()], codes)
        if len(new.categories):
            yield (
                f"In {name!r}, {new.notna().sum():,} row(s) have a level that the model has not seen "
                f"({listed(new.categories, 4)}). They are scored as if it were missing."
            )


def unusual_columns(model: Model, X: pd.DataFrame, any_scale: bool) -> Iterator[str]:
    """Notes on columns that are empty or unlike the model's background. One in another unit is refused."""
    for column, background in zip(model.schema_.columns, model.background_.T, strict=True):
        name = column.name
        if X[name].isna().all():
            yield f"{name!r} has no value that the model can use, so it counts as missing in every row."
        elif column.kind == "number" and len(background):
            new, old = _sizes(X[name].to_numpy()), _sizes(background)
            if not len(new) or len(old) < _FEWEST_ROWS or old.min() <= np.median(new) <= old.max():
                continue
            here, there = np.median(new), np.median(old)
            cause = f"{name!r} is typically of size {here:,.6g} here, and was {there:,.6g} in training."
            ratio, are_many = max(here / there, there / here), len(new) >= _FEWEST_ROWS
            if ratio >= _OTHER_UNIT and are_many and not any_scale:
                raise InputError(
                    f"{cause} Give it in the same unit (12% reads as 0.12, and 12 as 12). "
                    "If the values are right, add --any-scale."
                )
            if ratio >= (_LEAST_UNIT if are_many else _OTHER_UNIT):
                yield f"{cause} Check that it is in the same unit."


def _sizes(values: Floats) -> Floats:
    """Zero is the same in every unit."""
    sizes = np.abs(values)
    return sizes[sizes > 0]
