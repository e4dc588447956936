"""A sum of curves as a table that can be checked by hand."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from upslope.smooth.curve import Curve, CurveSum

HOW_TO_READ = (
    "For each feature, take the line for the row's level, code or missing value. A level without a line "
    "counts as missing. For a number or a date, take the last “from” line whose value is not above the "
    "row's, or else the “below” line, and work out term + slope × (the row's value − value). Add all these "
    "to the base."
)


def knot_table(function: CurveSum) -> pd.DataFrame:
    """The whole function, as `HOW_TO_READ` says. A date's slope is for one day."""
    lines = [("", "base", "", function.intercept, 0.0, np.nan)]
    for curve in function.curves:
        kinds, values, encoded, slopes = zip(*_lines(curve), strict=True)
        terms, errors = curve.at(np.array(encoded)), curve.error_at(np.array(encoded))
        lines += zip([curve.column.name] * len(kinds), kinds, values, terms, slopes, errors, strict=True)
    return pd.DataFrame(lines, columns=["feature", "line", "value", "term", "slope", "standard_error"])


def _lines(curve: Curve) -> Iterator[tuple[str, Any, float, float]]:
    """Each line's kind, its value as written and as encoded, and its slope."""
    column = curve.column
    for place, (level, term) in enumerate(zip(column.levels, curve.level_terms, strict=True)):
        if term != curve.apart[-1]:
            yield "level", level, float(place), 0.0
    if not column.has_levels:
        kinds, knots = ["below", *["from"] * len(curve.knots)], [curve.knots[0], *curve.knots]
        yield from zip(kinds, map(column.value, knots), knots, curve.slopes, strict=True)
    for code in column.codes:
        yield "code", column.value(code), code, 0.0
    yield "missing", "", np.nan, 0.0
