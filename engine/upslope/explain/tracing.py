"""A tree ensemble's raw output for every row at every bin of a feature."""

from collections.abc import Sequence

import numpy as np

from upslope.arrays import Bytes, Floats
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import MISSING
from upslope.trees.prediction import sum_trees


def trace_bins(ensemble: Ensemble, binned: Bytes, features: Sequence[int]) -> list[Floats]:
    """For each feature, (rows, bins + 1): the raw output in each bin, and then with the feature missing."""
    traces = []
    for feature in features:
        bins = np.append(np.arange(ensemble.bins.counts[feature]), MISSING)
        varied = np.repeat(binned, len(bins), axis=0)
        varied[:, feature] = np.tile(bins, len(binned))
        traces.append(ensemble.base + sum_trees(ensemble.trees, varied, None).reshape(len(binned), -1))
    return traces
