"""Permutation importance: how much worse a model does when one feature's values are shuffled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from upslope import progress
from upslope.arrays import Floats
from upslope.data.spread import sample_rows
from upslope.errors import InputError, listed
from upslope.explain.curves import encoded_rows
from upslope.explain.metrics import Metric, metrics_for
from upslope.model.estimator import Model
from upslope.model.schema import Rows

SHUFFLED_CELLS = 50_000  # rows × features
LEAST_ROWS = 1000
SHUFFLES = 3


@dataclass(frozen=True, eq=False)
class Importance:
    names: list[str]
    metric: Metric
    losses: Floats  # (features, shuffles) how much worse the metric gets

    @property
    def mean(self) -> Floats:
        return self.losses.mean(axis=1)


def importance(model: Model, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Importance:
    """By the model's headline metric. Every model gets the same rows and shuffles, so results compare."""
    matrix, weights = encoded_rows(model, X, sample_weight)
    target = np.asarray(y)
    if target.shape != (len(matrix),):
        raise InputError(f"X has {len(matrix)} rows but y has shape {target.shape}. Give one target a row.")
    if ordered := model.form_.output.ordered:  # y has its classes, or else is 1 for the chosen one or higher.
        ranks = ordered.ranks(y)
        target = ranks >= ordered.chosen if ranks.max() >= 0 else target
    elif (classes := model.form_.output.classes) is not None:
        if not pd.Series(target).isin(classes).any():
            raise InputError(f"y has none of the model's classes. Give {listed(classes)}.")
        target = target == classes[1]
    drawn = sample_rows(len(matrix), max(LEAST_ROWS, SHUFFLED_CELLS // matrix.shape[1]), weights)
    rows, target = matrix[drawn], target[drawn].astype(np.float64)
    weights = np.ones(len(rows)) if weights is None else weights[drawn]

    metric = metrics_for(model)[0]
    rng = np.random.default_rng(0)
    shuffles = np.concatenate([rng.permutation(len(rows)) for _ in range(SHUFFLES)])
    copies = np.tile(rows, (SHUFFLES, 1))
    scores = np.empty((rows.shape[1], SHUFFLES))
    for feature, own in enumerate(rows.T):
        with progress.stage(feature / len(scores), (feature + 1) / len(scores)):
            copies[:, feature] = own[shuffles]
            responses = model.response(copies).reshape(SHUFFLES, -1)
            scores[feature] = [metric(target, response, weights) for response in responses]
            copies[:, feature] = np.tile(own, SHUFFLES)
    change = scores - metric(target, model.response(rows), weights)
    return Importance(model.schema_.names, metric, -change if metric.higher_is_better else change)
