"""Fitted models of every kind, with rows for each that the exporter has had no hand in."""

from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import RandomForestRegressor

import upslope
from tests.export.loans import KINDS, loans, pair_of
from upslope.experiment.opening import open_named
from upslope.experiment.pair import fit_pair
from upslope.export.table_model import table_model
from upslope.svm.pipeline import StandardisedSVC
from upslope.trees.ensemble import Ensemble

TOWNS = ["O'Fallon", 'say "hi"', "back\\slash", "Évry", "a; DROP TABLE input; --", "50%", "A", "a", "{x}\n?"]
ODD_NAME = 'x"; --\n{0} \\'
CODES = {"late": [-9, -7, 0, 99]}


@cache
def table(n_rows=600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            ODD_NAME: rng.normal(size=n_rows) / 3,
            "late": np.where(
                rng.random(n_rows) < 0.4, rng.choice(CODES["late"], n_rows), rng.integers(1, 30, n_rows)
            ),
            "grade": pd.Categorical(rng.choice(list("CAB"), n_rows), list("CABD"), ordered=True),
            "town": rng.choice(TOWNS, n_rows),
            "zip": pd.Categorical(rng.integers(300, size=n_rows) * 1.0 + 0.5),
            "seen": pd.Timestamp("1969-12-30") + pd.to_timedelta(rng.integers(10**15, size=n_rows), "us"),
            "flag": rng.random(n_rows) < 0.5,
            "amount": rng.lognormal(10, 3, n_rows),
        }
    )
    y = (
        np.sin(6 * X[ODD_NAME])
        + X["late"] % 7 / 3
        + X["town"].str.len() / 9
        + X["zip"].cat.codes % 2
        + X["flag"]
    )
    y += X["grade"].cat.codes + X["seen"].dt.year / 20 + np.log(X["amount"]) / 5 - 100
    for name in X.columns.drop("flag"):
        X[name] = X[name].mask(rng.random(n_rows) < 0.1)
        y += X[name].isna() * rng.normal()
    return X, y.to_numpy()


def _boosted(**settings):
    return upslope.BoostedRegressor(12, learning_rate=0.5, min_samples_leaf=3, **settings)


def _estimators():
    X, y = table()
    signs, yes = {ODD_NAME: 1, "late": -1, "seen": 1, "grade": 1}, y > np.median(y)
    turning = {ODD_NAME: "peak", "late": {"sign": 1, "lowest": [-7], "highest": [99]}}
    bent = {ODD_NAME: "concave", "late": turning["late"], "amount": {"sign": 1, "shape": "concave"}}
    numbers = X[[ODD_NAME, "late", "grade"]].dropna()
    return {
        "boosting": (_boosted(monotonic_cst=signs), X, y - 3),
        "gamma": (_boosted(loss="gamma"), X, np.exp(y)),
        "floored": (_boosted(), X, np.maximum(y - np.median(y), 0)),
        "log link": (_boosted(log_link=True), X, np.exp(y)),
        "tweedie": (_boosted(loss="tweedie"), X, np.maximum(y - np.median(y), 0)),
        "quantile": (_boosted(loss="quantile", quantile=0.9, monotonic_cst=signs), X, y),
        "coded boosting": (_boosted(monotonic_cst=turning, codes=CODES), X, y - 3),
        "yes/no": (upslope.BoostedClassifier(8), X, np.where(yes, "b", "a")),
        "constant": (_boosted(), X, np.ones(len(y))),
        "unnamed": (_boosted(), X[[ODD_NAME, "late"]].to_numpy(), y - 3),
        "forest": (upslope.ForestRegressor(2, max_depth=5, monotonic_cst=signs, random_state=0), X, y),
        "free forest": (upslope.ForestClassifier(2, random_state=0), X, yes),
        "coded forest": (
            upslope.ForestClassifier(2, max_depth=5, monotonic_cst=turning, codes=CODES, random_state=0),
            X,
            yes,
        ),
        "smooth": (
            upslope.SmoothRegressor(monotonic_cst=bent, codes=CODES, trees=False, trend=["seen"]),
            X,
            y,
        ),
        "smooth with trees": (
            upslope.SmoothClassifier(monotonic_cst=turning, codes=CODES, trees=True),
            X,
            yes,
        ),
        "svm": (StandardisedSVC(monotonic_cst=signs), X, yes),
        "coded svm": (StandardisedSVC(monotonic_cst={"late": turning["late"]}, codes=CODES), X, yes),
        "plain svm": (upslope.MonotoneSVC(), numbers, yes[numbers.index]),
    }


def _peers():
    X, y = table()
    X = X[[ODD_NAME, "late", "town", "zip"]].set_axis(["x", "late", "town", "zip"], axis=1)
    X = X.assign(
        town=X["town"].astype("category"),
        zip=(X["zip"].astype(float) % 9 // 1).fillna(0).astype(int).astype("category"),
    )
    small = {"n_estimators": 4, "n_jobs": 1}
    light = {**small, "verbose": -1, "min_child_samples": 3, "min_data_per_group": 3}
    return {
        "lightgbm": (lightgbm.LGBMClassifier(zero_as_missing=True, **light), X, y > np.median(y)),
        "xgboost": (xgboost.XGBRegressor(enable_categorical=True, **small), X.drop(columns="town"), y),
        "scikit-learn": (RandomForestRegressor(**small, max_depth=7, random_state=0), X[["x", "late"]], y),
    }


NAMES = [*_estimators(), *_peers(), *(f"dashboard {kind}" for kind in KINDS)]
BOOSTED = [
    name for name in NAMES if not any(word in name for word in ("forest", "svm", "threshold", "smooth"))
]


@cache
def model_and_rows(name):
    if name.startswith("dashboard"):
        model, rows = table_model(pair_of(name.removeprefix("dashboard "))), loans(300, seed=1)
        rows.loc[::7, "rate, %"], rows.loc[::9, "a:b"], rows.loc[1::9, "a:b"] = " HIGH", "Atlantis", "@ west"
        rows.loc[::11, "![](u)"], rows.loc[::13, "=1+1"] = 40, np.inf
    else:
        estimator, X, y = (_estimators() | _peers())[name]
        model = estimator.fit(X, y) if name in _estimators() else upslope.import_model(estimator.fit(X, y))
        rows = pd.DataFrame(X, columns=None if model.schema_.named else model.schema_.names)
        if "town" in rows:
            rows = rows.assign(town=rows["town"].astype("str").mask(rows.index % 8 == 0, "o'fallon"))
    rows = rows.astype({name: np.float64 for name in ("zip",) if name in rows})
    return model, pd.concat([rows, *_on_thresholds(model, rows)], ignore_index=True)


@cache
def king_county():
    experiment, houses = open_named("king_county")
    few = experiment.boosting.edit(n_estimators=15)
    return table_model(fit_pair(experiment.edit(model="boosting", boosting=few), houses))


def _on_thresholds(model, rows):
    """Every threshold, and one float64 or one microsecond to either side of it."""
    structure = model.structure()
    for index, column in enumerate(model.schema_.columns):
        if isinstance(structure, Ensemble) and not column.has_levels and rows[column.name].dtype != bool:
            edges = structure.bins.edges[index]
            edges = edges[np.isfinite(edges)]
            if column.kind == "date":
                values = np.add.outer(
                    column.decode(edges).to_numpy(), np.array([-1, 0, 1], "timedelta64[us]")
                ).ravel()
            else:
                values = np.concatenate([np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)])
                values = values[(values == 0) | (np.abs(values) > 1e-30)]
            yield rows.sample(len(values), replace=True, random_state=index).assign(**{column.name: values})


def expected(model, rows):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows)[:, 1]
    return model.decision_function(rows) if hasattr(model, "classes_") else model.predict(rows)


def assert_equal(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-9)
