"""A small table, and other libraries' models of it."""

import lightgbm
import numpy as np
import pandas as pd
import xgboost

FEATURES = ["floor area", "age", "town"]


def homes(n_rows=600, seed=0):
    random = np.random.default_rng(seed)
    area, age, town = (
        random.integers(30, 200, n_rows),
        random.integers(80, size=n_rows),
        random.integers(3, size=n_rows),
    )
    price = 2000 * area * np.exp(town / 4 - age / 200 + random.normal(0, 0.15, n_rows))
    towns = np.array(["Ash", "Birch", "Cedar"])[town]
    return pd.DataFrame({"price": price.round(-2), "floor area": area, "age": age, "town": towns})


def features_of(frame):
    return frame[FEATURES].astype({"town": "category"})


def xgboost_of(frame, logged=False):
    model = xgboost.XGBRegressor(n_estimators=30, max_depth=4, enable_categorical=True, n_jobs=1)
    return model.fit(features_of(frame), np.log(frame.price) if logged else frame.price)


def lightgbm_of(frame, named=True, y=None, **settings):
    X = features_of(frame) if named else features_of(frame).assign(town=lambda X: X.town.cat.codes).to_numpy()
    settings = {"monotone_constraints": [1, -1, 0], "verbose": -1, "num_threads": 1} | settings
    return lightgbm.train(settings, lightgbm.Dataset(X, frame.price if y is None else y), 30)
