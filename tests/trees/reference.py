"""Slow, plain versions of the tree kernels, and the models that the tests run on."""

from functools import partial

import numpy as np
import pandas as pd

from upslope import BoostedClassifier, BoostedRegressor, ForestClassifier, ForestRegressor
from upslope.trees.format import LEVEL_SET, MISSING, MISSING_RIGHT

REGRESSORS = {
    "steps": partial(ForestRegressor, 30, random_state=0),
    "bounds": partial(ForestRegressor, 30, monotone_rule="bounds", random_state=0),
    "boosting": partial(BoostedRegressor, 100, min_samples_leaf=1, random_state=0),
}
CLASSIFIERS = {
    "steps classifier": partial(ForestClassifier, 30, random_state=0),
    "bounds classifier": partial(ForestClassifier, 30, monotone_rule="bounds", random_state=0),
    "boosted classifier": partial(BoostedClassifier, 50, min_samples_leaf=2, random_state=0),
}


def messy_table(seed, n_rows=1500):
    """Numbers, ties, a category and missing values."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    X["b"] = X["b"].round()
    X["city"] = pd.Categorical(rng.integers(0, 12, n_rows))
    y = X.a + np.sin(3 * X.b) * X.c + X.city.cat.codes % 3 + rng.normal(0, 0.3, n_rows)
    return X.mask(rng.random(X.shape) < 0.1), y.to_numpy()


def passes(test, bin_):
    return test["kind"] == MISSING_RIGHT if bin_ == MISSING else bin_ > test["threshold"]


def walk(ensemble, binned):
    """Follow the format's description, one row and one tree at a time."""
    (splits, leaves, steps, step_values, level_sets), starts = ensemble.trees
    sums = np.zeros(len(binned))
    for index, (first, first_step, first_set) in enumerate(starts[:-1]):
        for row, bins in enumerate(binned.tolist()):
            node = 0
            while node >= 0:
                split = splits[first + node]
                begin = splits[first + node - 1]["steps_end"] if node else 0
                for step in range(first_step + begin, first_step + split["steps_end"]):
                    sums[row] += step_values[step] * passes(steps[step], bins[steps[step]["feature"]])
                bin_ = bins[split["feature"]]
                if split["kind"] == LEVEL_SET:
                    right = int(level_sets[first_set + split["level_set"], bin_ // 64]) >> bin_ % 64 & 1
                else:
                    right = split["threshold"] != MISSING and passes(split, bin_)
                node = split["right" if right else "left"]
            sums[row] += leaves[first + index + ~node]
    return ensemble.base + sums


def least_stump_error(column, y, weights, min_rows, categorical=False, sign=0):
    """The least weighted squared error of any one split, by trying them all."""
    missing, values = np.isnan(column), np.unique(column[~np.isnan(column)])
    if categorical:
        subsets = (
            [values[bit] for bit in range(len(values)) if mask >> bit & 1] for mask in range(2 ** len(values))
        )
        lefts = [np.isin(column, subset) for subset in subsets]
    else:
        lefts = [column <= value for value in values]
    best = np.sum(weights * (y - np.average(y, weights=weights)) ** 2)
    for left in lefts + [left | missing for left in lefts]:
        if min(left.sum(), (~left).sum()) >= min_rows:
            low, high = (np.average(y[side], weights=weights[side]) for side in (left, ~left))
            if sign * (high - low) >= 0 or np.array_equal(left, ~missing):
                best = min(best, np.sum(weights * (y - np.where(left, low, high)) ** 2))
    return best
