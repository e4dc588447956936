"""Reason codes: the few features that most hurt a case, in words."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.data.spread import Spread, ValueInput
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.experiment.settings import LONGEST_REASON
from upslope.explain.shapley import Contributions, explain_rows
from upslope.interchange.importing import as_model
from upslope.kernels.parallel import spans
from upslope.model.codes import Code
from upslope.model.estimator import Model
from upslope.model.schema import Rows

VALUE = "{value}"  # Stands for the row's value.


def checked_wording(model: Model, wording: Mapping[str, str] | None) -> dict[str, str]:
    """The wording by feature name. If none is given, the model's own."""
    checked = {}
    for feature, text in (model.reason_wording_ if wording is None else wording).items():
        name = model.schema_.names[model.schema_.index(feature)]
        if not isinstance(text, str) or len(text) > LONGEST_REASON:
            raise InputError(f"The wording for {name!r} must be text of up to {LONGEST_REASON} characters.")
        checked[name] = text.strip()
    return {name: text for name, text in checked.items() if text}


MOST_REASONS = 4
CELLS_AT_ONCE = 1_000_000  # Bounds the memory that a large table's contributions take.
NOISE = 1e-10  # A contribution below this share of the output's size is rounding, and no reason.


def reason_codes(
    model: Model,
    X: Rows,
    high_is_good: bool = True,
    quantities: Mapping[str, Quantity] | None = None,
    most: int = MOST_REASONS,
    wording: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Plain-text columns `reason_1`, `reason_2`... for each row, worst first; "" once no other feature hurts.

    `quantities` give features their labels and real units, and `wording` the user's own words. Both default
    to those that the model was saved with.
    """
    model = as_model(model, None)
    if most < 1:
        raise InputError(f"most is {most}. Ask for 1 reason or more.")
    wording, quantities = checked_wording(model, wording), quantities or model.form_.inputs.quantities
    matrix, columns = model.encode(X), model.schema_.columns
    worst = np.empty((len(matrix), min(most, len(columns))), np.intp)
    for rows in spans(len(matrix), CELLS_AT_ONCE // len(columns)) if len(matrix) else ():
        with progress.stage(rows.start / len(matrix), rows.stop / len(matrix)):
            worst[rows] = most_hurtful(explain_rows(model, matrix[rows]), high_is_good, most)

    phrases, chosen = [""], np.zeros(worst.shape, np.intp)
    for feature, column in enumerate(columns):
        cited = np.nonzero(worst == feature)
        places, values = pd.factorize(matrix[cited[0], feature], use_na_sentinel=False)
        chosen[cited] = len(phrases) + places
        phrases += in_words(model, feature, values, quantities.get(column.name), wording.get(column.name, ""))
    words = pd.array(phrases, "str")
    reasons = {f"reason_{rank + 1}": words.take(places) for rank, places in enumerate(chosen.T)}
    return pd.DataFrame(reasons, X.index if isinstance(X, pd.DataFrame) else None)


def most_hurtful(found: Contributions, high_is_good: bool, most: int = MOST_REASONS) -> Ints:
    """(rows, most): the positions of the features that push furthest toward bad news, padded with -1."""
    harm = -found.values if high_is_good else found.values
    order = np.argsort(-harm, axis=1, kind="stable")[:, :most]
    noise = NOISE * (abs(found.base) + np.abs(harm).sum(axis=1, keepdims=True))
    return np.where(np.take_along_axis(harm, order, axis=1) > noise, order, -1)


def in_words(
    model: Model, feature: int, values: ArrayLike, quantity: Quantity | None = None, wording: str = ""
) -> list[str]:
    """The reason for each of a feature's encoded values: the user's wording, or "Grade: 6 (average: 7.66)".

    Of the data, only the model's background plays a part, so the screen and a saved model say the same.
    """
    column, background = model.schema_.columns[feature], model.background_[:, feature]
    quantity = quantity or Quantity.of_column(column)
    if column.codes and not quantity.codes:
        quantity = replace(quantity, codes=tuple(map(Code, column.codes)))
    value_input = ValueInput.of(quantity, Spread.of_column(column, background))
    absent = "missing or new to the model" if quantity.has_levels else "missing"
    values, comparison = np.asarray(values, np.float64), _comparison(value_input, column.ordinary(background))

    def reason(value: float, shown: str) -> str:
        if value in column.codes:  # The user's wording is about an amount, such as "too few months".
            return f"{quantity.label}: {shown}"
        if wording:
            return wording.replace(VALUE, absent if math.isnan(value) else shown)
        return f"{quantity.label}: {absent if math.isnan(value) else shown + comparison}"

    return list(map(reason, values.tolist(), value_input.show_all(values)))


def _comparison(value_input: ValueInput, background: Floats) -> str:
    quantity, known = value_input.quantity, background[np.isfinite(background)]
    if quantity.kind != "number" or not quantity.grouped or not len(known):
        return ""  # Years and codes have no useful mean.
    mean = quantity.real(known.mean())
    digits = max(3, len(f"{abs(mean):.{value_input.decimals}f}".replace(".", "").lstrip("0")))
    return f" ({'typical' if quantity.logged else 'average'}: {quantity.format(mean, digits)})"
