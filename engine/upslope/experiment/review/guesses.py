"""What a user's model seems to predict, judged by how its predictions follow a table's columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.leakage import auc_of, ranks_of
from upslope.data.values import as_levels

MOST_CLASSES = 20
# A model that ranks one class this well is taken to predict that class's chance.
CLEAR_AUC = 0.55


def class_aucs(predictions: Floats, column: "pd.Series[Any]") -> dict[str, float]:
    """How well the predictions rank each of a column's classes above the others, the best first."""
    if not 1 < column.nunique() <= MOST_CLASSES or column.dtype.kind == "M":
        return {}
    levels = as_levels(column)
    known = levels.codes >= 0
    ranks = ranks_of(predictions[known])
    found = {name: auc_of(ranks, levels.codes[known] == code) for code, name in enumerate(levels.categories)}
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def agreements(
    predictions: Floats, frame: pd.DataFrame, names: Sequence[str], yes_no: bool
) -> dict[str, float]:
    """From 0 to 1 for each column that such a model could predict, the closest first."""
    found = {}
    for name in names:
        if yes_no and (aucs := class_aucs(predictions, frame[name])):
            found[name] = 2 * max(aucs.values()) - 1
        elif not yes_no and frame[name].dtype.kind in "biuf" and frame[name].nunique() > 1:
            both = pd.DataFrame({"actual": frame[name].to_numpy(float, na_value=np.nan), "own": predictions})
            found[name] = float(np.nan_to_num(both.corr("spearman").to_numpy()[0, 1]).clip(0))
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def seems_logged(predictions: Floats, actual: Floats) -> bool:
    """Whether the predictions are much nearer to the target once they are taken for its logarithm."""
    known = ~np.isnan(actual)
    with np.errstate(over="ignore"):
        plain, logged = (
            np.median(np.abs(real - actual)[known]) for real in (predictions, np.exp(predictions))
        )
    return bool(logged < plain / 2 and actual[known].min() > 0)
