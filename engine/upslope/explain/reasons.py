"""Reason codes: the few features that most hurt a case, in words."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.data.units import Quantity
from upslope.explain.dial import Dial
from upslope.explain.shapley import Contributions, explain_rows
from upslope.explain.spread import Spread
from upslope.model import Model
from upslope.parallel import spans
from upslope.schema import Column, Rows

MOST_REASONS = 4
CELLS_AT_ONCE = 1_000_000  # Bounds the memory that a large table's contributions take.
NOISE = 1e-10  # A contribution below this share of the output's size is rounding, and no reason.


def reason_codes(
    model: Model,
    X: Rows,
    high_is_good: bool = True,
    quantities: Mapping[str, Quantity] | None = None,
    most: int = MOST_REASONS,
) -> pd.DataFrame:
    """Plain-text columns `reason_1`, `reason_2`... for each row, worst first; "" once no other feature hurts.

    `quantities` give features their labels and real units.
    """
    matrix, columns = model.encode(X), model.schema_.columns
    worst = np.empty((len(matrix), min(most, len(columns))), np.intp)
    for rows in spans(len(matrix), CELLS_AT_ONCE // len(columns)) if len(matrix) else ():
        with progress.stage(rows.start / len(matrix), rows.stop / len(matrix)):
            worst[rows] = most_hurtful(explain_rows(model, matrix[rows]), high_is_good, most)

    words: NDArray[Any] = np.full(worst.shape, "", object)
    for feature, column in enumerate(columns):
        cited = np.nonzero(worst == feature)
        values, places = np.unique(matrix[cited[0], feature], return_inverse=True)
        background = model.background_[:, feature]
        dial = _dial(column, (quantities or {}).get(column.name), background)
        words[cited] = np.array(in_words(dial, values, background), object)[places]
    names = [f"reason_{rank + 1}" for rank in range(worst.shape[1])]
    return pd.DataFrame(words, X.index if isinstance(X, pd.DataFrame) else None, names, dtype="str")


def most_hurtful(found: Contributions, high_is_good: bool, most: int = MOST_REASONS) -> Ints:
    """(rows, most): the positions of the features that push furthest toward bad news, padded with -1."""
    harm = -found.values if high_is_good else found.values
    order = np.argsort(-harm, axis=1, kind="stable")[:, :most]
    noise = NOISE * (abs(found.base) + np.abs(harm).sum(axis=1, keepdims=True))
    return np.where(np.take_along_axis(harm, order, axis=1) > noise, order, -1)


def in_words(dial: Dial, values: Iterable[float], background: Floats) -> list[str]:
    """A feature's encoded values, beside what contributions compare them with: "Grade: 6 (average: 7.66)"."""
    quantity, known = dial.quantity, background[np.isfinite(background)]
    comparison = ""
    if quantity.kind == "number" and quantity.grouped and len(known):  # Years and codes have no useful mean.
        mean = quantity.real(known.mean())
        digits = max(3, len(f"{abs(mean):.{dial.decimals}f}".replace(".", "").lstrip("0")))
        comparison = f" ({'typical' if quantity.logged else 'average'}: {quantity.format(mean, digits)})"
    absent = "missing or new to the model" if quantity.has_levels else "missing"
    return [
        f"{quantity.label}: {absent if math.isnan(value) else dial.show(value) + comparison}"
        for value in values
    ]


def _dial(column: Column, quantity: Quantity | None, background: Floats) -> Dial:
    quantity = quantity or Quantity(column.name, kind=column.kind, levels=tuple(map(str, column.levels)))
    return Dial.of(quantity, Spread.of(background, column.has_levels))
