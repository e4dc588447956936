"""Shapley values by brute force, and small fitted models of every kind."""

from functools import cache
from itertools import product
from math import comb

import numpy as np
import pandas as pd

import upslope
from upslope.svm.pipeline import StandardisedSVC

SIGNS = {"area": 1, "age": -1, "grade": 1}
KINDS = (
    "stepped forest",
    "bounded forest",
    "forest classifier",
    "squared_error",
    "poisson",
    "gamma",
    "boosted classifier",
    "svm",
)


def shapley_by_definition(function, rows, background):
    n_features = rows.shape[1]
    coalitions = np.array(list(product([False, True], repeat=n_features)))
    weights = np.array([1 / (n_features * comb(n_features - 1, size)) for size in range(n_features)])
    values = np.zeros(rows.shape)
    for row, found in zip(rows, values, strict=True):
        blends = np.where(coalitions[:, None], row, background).reshape(-1, n_features)
        worth = function(blends).reshape(len(coalitions), -1).mean(axis=1)
        for feature, inside in enumerate(coalitions.T):
            found[feature] = (worth[inside] - worth[~inside]) @ weights[coalitions[~inside].sum(axis=1)]
    return values


@cache
def houses(n_rows=600):
    """Whole numbers, fractions, ordered and unordered levels and dates, with gaps; a price; weights."""
    rng = np.random.default_rng(0)
    area, age, grade = (
        rng.integers(400, 4000, n_rows),
        rng.uniform(0, 9, n_rows),
        rng.integers(3, size=n_rows),
    )
    town, day = rng.integers(4, size=n_rows), rng.integers(700, size=n_rows)
    X = pd.DataFrame(
        {
            "area": area.astype(float),
            "age": age,
            "grade": pd.Categorical.from_codes(grade, ["low", "medium", "high"], ordered=True),
            "town": pd.Categorical.from_codes(town, list("abcd")),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, unit="D"),
        }
    )
    log_price = area / 3000 * (1 + town % 2) - age / 10 + grade / 3 + day / 1000 + rng.normal(0, 0.2, n_rows)
    return X.mask(rng.random(X.shape) < 0.05), np.exp(log_price), rng.uniform(0.2, 2, n_rows)


@cache
def fitted(kind, constrained=True):
    X, y, weights = houses()
    signs = {"monotonic_cst": SIGNS if constrained else None}
    trees = {"n_estimators": 12, "min_samples_leaf": 5, "random_state": 0, **signs}
    if kind == "svm":
        model = StandardisedSVC(**signs)
    elif kind == "boosted classifier":
        model = upslope.BoostedClassifier(**trees)
    elif kind == "forest classifier":
        model = upslope.ForestClassifier(**trees)
    elif "forest" in kind:
        model = upslope.ForestRegressor(monotone_rule="steps" if "stepped" in kind else "bounds", **trees)
    else:
        model = upslope.BoostedRegressor(loss=kind, **trees)
    yes_no = kind == "svm" or "classifier" in kind
    return model.fit(X, y > np.median(y) if yes_no else y, sample_weight=weights)
