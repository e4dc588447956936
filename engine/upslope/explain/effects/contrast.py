"""A feature's effect with the others held fixed, beside the plain averages that it is often confused with."""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.spread import Spread
from upslope.explain.curves import Effect

GROUPS = 12


class Contrast(NamedTuple):
    effect: Effect
    spread: Spread
    values: Floats  # (groups,) the feature's encoded mean in each group of rows
    means: Floats  # (groups,) the target's


def contrast(effect: Effect, train: Dataset) -> Contrast:
    own = effect.column.ordinary(effect.column.encode(train.X[effect.column.name]))
    spread = Spread.of(own, effect.column.has_levels)
    weights = np.ones(len(own)) if train.weights is None else train.weights
    kept = (spread.low <= own) & (own <= spread.high) & (weights > 0)
    tops = np.unique(own[kept])
    if len(tops) > 2 * GROUPS:
        tops = np.unique(np.quantile(own[kept], np.arange(1, GROUPS + 1) / GROUPS, method="inverted_cdf"))
    group, weights = tops.searchsorted(own[kept]), weights[kept]
    values, means = (
        np.bincount(group, weights * column[kept]) / np.bincount(group, weights)
        for column in (own, train.y.to_numpy())
    )
    return Contrast(effect, spread, values, means)
