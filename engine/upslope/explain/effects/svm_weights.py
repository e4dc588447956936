"""An SVM's weights as people read them: labelled, in real units, and with the constraints that bind."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from upslope.data.units import Quantity
from upslope.experiment.labels import ModelLabel
from upslope.svm.pipeline import StandardisedSVC


class Weight(NamedTuple):
    """One column that the SVM sees. All text is plain."""

    column: int
    feature: str
    label: str
    standardised: float
    real: float  # the change in the score per `unit`
    unit: str  # empty for a category's level or a special code
    sign: int
    rank: int | None  # in the order, from 0 for the smallest
    binding: str  # how a constraint holds it back, if one does


class Check(NamedTuple):
    """Counts of constraints: each sign is one, and so is each step of the order."""

    total: int
    binding: int
    broken: int


def weights_of(model: StandardisedSVC, quantities: Mapping[str, Quantity]) -> list[Weight]:
    design, coefficients, names = model.design_, model.coef_[0], model.schema_.names
    (signs, chain), categories = model.constraints(), design.categories()
    ranks = {int(column): rank for rank, column in enumerate(chain)}
    ties = [pair for pair in pairwise(chain) if coefficients[pair[0]] == coefficients[pair[1]]]
    tied = {column for pair in ties for column in pair}
    weights = []
    for column, feature in enumerate(design.features):
        quantity, value = quantities[names[feature]], float(coefficients[column])
        label, (amount, unit) = quantity.label, _unit(quantity)
        if feature in categories:
            levels = np.flatnonzero(categories[feature] == column)
            level = model.schema_.columns[feature].levels[levels[0]]
            label += f": {level}" if len(levels) == 1 else f": {len(levels):,} rarer levels"
        elif place := column - design.columns_of(feature).start:
            label += f": {quantity.show(design.coded[feature].codes[place - 1])}"
            amount, unit = 1.0, ""
        binding = "held at 0" if signs[column] and value == 0 else "tied" if column in tied else ""
        real, sign = value * float(design.factors[column]) * amount, int(signs[column])
        weights.append(
            Weight(column, names[feature], label, value, real, unit, sign, ranks.get(column), binding)
        )
    return weights


def check(model: StandardisedSVC, constrained: StandardisedSVC) -> Check:
    """Test `model`'s weights, with no tolerance, against the constraints that `constrained` was given."""
    (signs, chain), coefficients = constrained.constraints(), model.coef_[0]
    slacks = np.concatenate([(signs * coefficients)[signs != 0], np.diff(coefficients[chain])])
    return Check(len(slacks), int(np.sum(slacks == 0)), int(np.sum(slacks < 0)))


def prominent(weights: Mapping[ModelLabel, list[Weight]], most: int) -> dict[ModelLabel, list[Weight]]:
    """The same `most` columns of each model: ordered ones from the largest down, then the table's order.

    If some must go, those under a constraint stay before the others, and large ones before small.
    """
    rows = list(zip(*weights.values(), strict=True))

    def interest(row: tuple[Weight, ...]) -> tuple[bool, float]:
        constrained = any(each.sign or each.rank is not None for each in row)
        return constrained, max(abs(each.standardised) for each in row)

    def place(row: tuple[Weight, ...]) -> tuple[int, int]:
        return -max(-1 if each.rank is None else each.rank for each in row), row[0].column

    kept = sorted(sorted(rows, key=interest, reverse=True)[:most], key=place)
    return {name: [row[index] for row in kept] for index, name in enumerate(weights)}


def _unit(quantity: Quantity) -> tuple[float, str]:
    """One real unit in encoded units, and its name."""
    if quantity.kind == "category":
        return 1.0, ""
    if quantity.kind in ("ordered", "date"):
        return 1.0, "per level" if quantity.kind == "ordered" else "per day"
    if quantity.logged:
        return math.log(2), "per doubling"
    unit = quantity.unit.removesuffix("s") if " " not in quantity.unit else quantity.unit
    return 1 / quantity.scale, f"per {unit or (quantity.prefix + '1' if quantity.prefix else 'unit')}"
