"""The partial dependence on two features at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from upslope import progress
from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.explain.curves import encoded_rows, mean_curve, trace
from upslope.model.estimator import Model
from upslope.model.schema import Feature, Rows


@dataclass(frozen=True, eq=False)
class Surface:
    across: Floats  # (k,) encoded values of the first feature
    up: Floats  # (m,) and of the second
    average: Floats  # (m, k)


def surface(
    model: Model,
    X: Rows,
    features: tuple[Feature, Feature],
    values: tuple[Floats, Floats],
    sample_weight: ArrayLike | None = None,
) -> Surface:
    """The weighted mean response of the rows with both features set to each pair of encoded values."""
    matrix, weights = encoded_rows(model, X, sample_weight)
    first, second = (model.schema_.index(feature) for feature in features)
    if first == second:
        raise InputError(f"Both features are {model.schema_.names[first]!r}. Choose two different ones.")
    across, up = values
    average = np.empty((len(up), len(across)))
    rows = matrix.copy()
    for line, value in enumerate(up):
        with progress.stage(line / len(up), (line + 1) / len(up)):
            rows[:, second] = value
            curves = trace(model, rows, first)
            average[line] = mean_curve(curves.at(across, curves.individual), weights)
    return Surface(across, up, average)
