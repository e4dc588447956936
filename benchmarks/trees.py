"""Forests against scikit-learn, and boosting against LightGBM and XGBoost, on the public tables."""

import pickle
import warnings
from collections.abc import Iterable

import lightgbm
import numpy as np
import xgboost
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.tables import Case, king_county, public_tables, simulated
from upslope import BoostedClassifier, BoostedRegressor, ForestClassifier, ForestRegressor, ice
from upslope.kernels.parallel import CORES

FOREST = {"max_depth": 20, "max_features": 1 / 3, "min_samples_leaf": 2, "random_state": 0, "n_jobs": CORES}
# For each loss: its error, and LightGBM's and XGBoost's names for it.
LOSSES = {
    "squared_error": (metrics.root_mean_squared_error, "l2", "reg:squarederror"),
    "log_loss": (metrics.log_loss, "binary", "binary:logistic"),
    "poisson": (metrics.mean_poisson_deviance, "poisson", "count:poisson"),
    "gamma": (metrics.mean_gamma_deviance, "gamma", "reg:gamma"),
}


def response(model, X) -> np.ndarray:
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


def above_median(case: Case) -> Case:
    median = np.median(case.y)
    return case._replace(name=f"{case.name}, yes/no", y=case.y > median, y_test=case.y_test > median)


def forests(case: Case, n_trees: int, signs: list[int] | None) -> list:
    """Ours and scikit-learn's."""
    yes_no = case.y.dtype == bool
    kinds = (ForestClassifier, RandomForestClassifier) if yes_no else (ForestRegressor, RandomForestRegressor)
    return [kind(n_trees, monotonic_cst=signs, **FOREST) for kind in kinds]


def boosters(case: Case, loss: str, n_trees: int) -> list:
    """Ours, LightGBM's and XGBoost's, each growing 31 leaves best first."""
    _, lightgbm_loss, xgboost_loss = LOSSES[loss]
    yes_no = loss == "log_loss"
    shared = {"n_estimators": n_trees, "learning_rate": 0.1, "n_jobs": CORES}
    ours = BoostedClassifier() if yes_no else BoostedRegressor(loss=loss)
    light = lightgbm.LGBMClassifier if yes_no else lightgbm.LGBMRegressor
    extreme = xgboost.XGBClassifier if yes_no else xgboost.XGBRegressor
    return [
        ours.set_params(monotonic_cst=case.signs, **shared),
        light(objective=lightgbm_loss, monotone_constraints=case.signs, verbose=-1, **shared),
        extreme(
            objective=xgboost_loss,
            monotone_constraints=tuple(case.signs),
            grow_policy="lossguide",
            max_leaves=31,
            max_depth=0,
            enable_categorical=True,
            **shared,
        ),
    ]


def measure(models: list, case: Case, error, budget: float) -> tuple[list[float], list[float], list[float]]:
    """Each model's time to fit, time to predict the held-out rows, and error on them."""
    fits = best_times(*(lambda model=model: model.fit(case.X, case.y) for model in models), budget=budget)
    predictions = best_times(
        *(lambda model=model: response(model, case.X_test) for model in models), budget=1
    )
    return fits, predictions, [error(case.y_test, response(model, case.X_test)) for model in models]


def compare_forests(cases: Iterable[tuple[Case, int]]) -> None:
    heading(
        "Forests against scikit-learn",
        *("Table", "Trees", "Signs", "Fit", "Faster", "Predicts faster", "Size", "RMSE", "Theirs"),
    )
    for case, n_trees in cases:
        for signs in (None, case.signs):
            models = forests(case, n_trees, signs)
            fits, predictions, errors = measure(models, case, metrics.root_mean_squared_error, budget=3)
            sizes = [len(pickle.dumps(model)) for model in models]
            speeds = duration(fits[0]), ratio(*fits[::-1]), ratio(*predictions[::-1])
            size, scores = f"{sizes[0] / sizes[1]:.2f}", (f"{error:.4f}" for error in errors)
            row(case.name, n_trees, np.count_nonzero(signs), *speeds, size, *scores)


def compare_boosting(cases: Iterable[tuple[Case, str, int]]) -> None:
    heading(
        "Boosting with signs against LightGBM / XGBoost",
        *("Table", "Loss", "Trees", "Fit", "Faster", "Predicts faster", "Error", "Theirs"),
    )
    for case, loss, n_trees in cases:
        fits, predictions, errors = measure(boosters(case, loss, n_trees), case, LOSSES[loss][0], budget=3)
        speeds = (
            " / ".join(ratio(theirs, times[0]) for theirs in times[1:]) for times in (fits, predictions)
        )
        theirs = " / ".join(f"{error:.4f}" for error in errors[1:])
        row(case.name, loss, n_trees, duration(fits[0]), *speeds, f"{errors[0]:.4f}", theirs)


def warm_up() -> None:
    warnings.filterwarnings("ignore", module="sklearn")
    case = simulated(500, 8)
    for model in forests(case, 2, case.signs) + boosters(case, "squared_error", 2):
        model.fit(case.X, case.y).predict(case.X)


def published_results(tables: list[Case]) -> None:
    heading("Published results", "Model", "Signs", "RMSE", "Largest dip of the PDP")
    fits = [("King County forest, 500 trees", king_county(), ForestRegressor(500, **FOREST), "log_sqft_lot")]
    for case in tables:
        if case.name == "California":
            income = case._replace(X=case.X[["MedInc"]], X_test=case.X_test[["MedInc"]])
            model = BoostedRegressor(1000, early_stopping="cv", random_state=0)
            fits.append(("California, income alone, cross-validated boosting", income, model, "MedInc"))
    for name, case, model, feature in fits:
        for signs in (None, {feature: 1}):
            model.set_params(monotonic_cst=signs).fit(case.X, case.y)
            error = metrics.root_mean_squared_error(case.y_test, model.predict(case.X_test))
            curve = ice(model, case.X_test[:500], feature).average
            dip = np.max(np.maximum.accumulate(curve) - curve)
            row(name, f"{feature} ↑" if signs else "none", f"{error:.4f}", f"{dip:.4f}")


def run() -> None:
    warm_up()
    tables = list(public_tables())
    published_results(tables)
    trees = {"King County": 500}
    compare_forests([*((case, trees.get(case.name, 100)) for case in tables), (above_median(tables[0]), 100)])
    messy = [(simulated(20_000, 13, loss, messy=True), loss, 300) for loss in LOSSES]
    compare_boosting([*((case, "squared_error", 300) for case in tables), *messy])
