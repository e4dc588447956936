"""Rows in a few coloured groups, by the value of one feature."""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats
from upslope.charts.parts import style
from upslope.charts.parts.text import shortened
from upslope.data.units import Quantity
from upslope.explain.effects.row_groups import row_groups

# From dark to light, so that the order survives colour blindness, and apart from the two models' colours.
RAMP = ("#9560e0", "#4a86a8", "#1fa88c", "#6cbf45", "#c2bd1c")


class Group(NamedTuple):
    name: str  # escaped for plotly
    colour: str
    members: Flags  # (rows,)


def colour_groups(values: Floats, quantity: Quantity) -> list[Group]:
    """Rows that are in no group are grey."""
    members = row_groups(values, len(RAMP), quantity.kind == "category")
    shades = np.linspace(0, len(RAMP) - 1, len(members)).round().astype(int)
    groups = [
        (_span(values[rows], quantity), RAMP[shade], rows)
        for rows, shade in zip(members, shades, strict=True)
    ]
    rest = ~np.any([*members, np.zeros(len(values), bool)], axis=0)
    if rest.any():
        groups.append(("missing" if np.isnan(values[rest]).all() else "other", style.NEUTRAL, rest))
    label = shortened(quantity.label, 24)
    return [
        Group(style.plain(f"{label}: {name}" if index == 0 else name), colour, rows)
        for index, (name, colour, rows) in enumerate(groups)
    ]


def _span(values: Floats, quantity: Quantity) -> str:
    low, high = (shortened(quantity.show(end), 24) for end in (values.min(), values.max()))
    return low if low == high else f"{low.removesuffix(f' {quantity.unit}')} to {high}"
