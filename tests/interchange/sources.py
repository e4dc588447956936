"""Seeded models of each library, over its options."""

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, tree
from sklearn.base import is_classifier


def table(seed=0, n=500, gaps=0.1, levels=6, values=None):
    """With `values`, each number takes only so many, which makes an exhaustive search possible."""
    random = np.random.default_rng(seed)
    if values:
        area, age, debt = random.integers(values, size=(3, n)) - 1.0
    else:
        area, age = random.normal(size=n) * 100, random.integers(-3, 9, n) / 10
        debt = random.exponential(size=n) * (random.random(n) < 0.6)
    town = random.integers(levels, size=n)
    y = area / area.std() + np.sin(5 * age) * (town % 2) - debt / 2 + town % 3 + random.normal(size=n) / 2
    names = [f"town {index}" for index in random.permutation(levels)]
    X = pd.DataFrame(
        {"floor area": area, "town": pd.Categorical.from_codes(town, names), "age": age, "debt": debt}
    )
    return X.mask(random.random(X.shape) < gaps), y


def as_codes(X):
    return X.assign(town=X["town"].cat.codes.replace(-1, np.nan))


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def xgboost_model(seed, X, y, **fixed):
    random = np.random.default_rng(seed)
    objective = pick(
        random,
        *[
            "reg:squarederror",
            "reg:absoluteerror",
            "reg:pseudohubererror",
            "count:poisson",
            "reg:gamma",
            "reg:tweedie",
        ],
        *["reg:logistic", "binary:logistic", "binary:logistic"],
    )
    options = {"n_estimators": 12, "max_depth": pick(random, 1, 3, 6), "objective": objective, "n_jobs": 1}
    options |= pick(
        random,
        {},
        {"max_bin": 1000, "max_cat_to_onehot": 10},
        {"booster": "dart", "rate_drop": 0.3},
        {"num_parallel_tree": 3, "subsample": 0.7, "early_stopping_rounds": 1, "learning_rate": 0.9},
        {"early_stopping_rounds": 2, "learning_rate": 0.9, "base_score": 0.3},
        {"tree_method": "exact", "gamma": 2},
        {"tree_method": "approx", "grow_policy": "lossguide", "max_leaves": 9},
        {"missing": 0.0},
    )
    if options.get("tree_method") == "exact" or "missing" in options:
        X = as_codes(X)
    y = y > np.median(y) if "logistic" in objective else np.exp(y / 3)
    kind = xgboost.XGBClassifier if objective == "binary:logistic" else xgboost.XGBRegressor
    model = kind(enable_categorical=X["town"].dtype == "category", random_state=seed, **options | fixed)
    return model.fit(X[50:], y[50:], eval_set=[(X[:50], y[:50])], verbose=False), X


def lightgbm_model(seed, X, y, **fixed):
    random = np.random.default_rng(seed)
    objective = pick(
        random,
        *["l2", "l2", "huber", "fair", "poisson", "gamma", "tweedie", "cross_entropy", "binary", "binary"],
    )
    options = {"n_estimators": 12, "num_leaves": pick(random, 2, 8, 31), "objective": objective}
    options |= pick(
        random,
        {},
        {"max_bin": 1000, "min_data_in_bin": 1, "max_cat_to_onehot": 10},
        {"boosting_type": "dart", "sigmoid": 0.4},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
        {"early_stopping_rounds": 1, "learning_rate": 0.9},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"min_split_gain": 1e9},
    )
    y = y > np.median(y) if objective in ("binary", "cross_entropy") else np.exp(y / 3)
    kind = lightgbm.LGBMClassifier if objective == "binary" else lightgbm.LGBMRegressor
    small = {"min_child_samples": 3, "min_data_per_group": 1, "cat_smooth": 1, "verbose": -1, "n_jobs": 1}
    model = kind(random_state=seed, **small | options | fixed)
    return model.fit(X[50:], y[50:], eval_X=X[:50], eval_y=y[:50]), X


SCIKIT_LEARN = [
    (tree.DecisionTreeRegressor, {}),
    (tree.DecisionTreeClassifier, {"max_leaf_nodes": 20}),
    (tree.ExtraTreeRegressor, {"min_samples_leaf": 1000}),
    (ensemble.RandomForestRegressor, {"n_estimators": 7}),
    (ensemble.RandomForestClassifier, {"n_estimators": 7, "min_samples_leaf": 3, "class_weight": "balanced"}),
    (ensemble.ExtraTreesRegressor, {"n_estimators": 5, "criterion": "poisson"}),
    (ensemble.ExtraTreesClassifier, {"n_estimators": 5}),
    (ensemble.GradientBoostingRegressor, {"n_estimators": 12, "loss": "huber", "n_iter_no_change": 1}),
    (ensemble.GradientBoostingRegressor, {"n_estimators": 8, "init": "zero"}),
    (ensemble.GradientBoostingClassifier, {"n_estimators": 8}),
    (ensemble.GradientBoostingClassifier, {"n_estimators": 8, "loss": "exponential", "subsample": 0.8}),
    (ensemble.HistGradientBoostingRegressor, {"max_iter": 8, "early_stopping": True}),
    (ensemble.HistGradientBoostingRegressor, {"max_iter": 8, "loss": "gamma"}),
    (ensemble.HistGradientBoostingClassifier, {"max_iter": 8, "min_samples_leaf": 3}),
]


def scikit_learn_model(seed, X, y, **fixed):
    kind, options = SCIKIT_LEARN[seed % len(SCIKIT_LEARN)]
    model = kind(random_state=seed, **options | fixed)
    X = X if kind.__name__.startswith("Hist") else as_codes(X)
    X = X.fillna(0) if kind.__name__.startswith("Gradient") else X
    return model.fit(
        X, np.where(y > np.quantile(y, 0.6), "yes", "no") if is_classifier(model) else np.exp(y / 3)
    ), X


LIBRARIES = {"XGBoost": xgboost_model, "LightGBM": lightgbm_model, "scikit-learn": scikit_learn_model}


def response(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def assert_close(found, expected):
    """To the precision of the source, which its output's type tells."""
    digits = 3e-6 if expected.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(found, expected, rtol=digits, atol=digits * np.abs(expected).max())
