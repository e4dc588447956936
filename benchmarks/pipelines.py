"""A pipeline of 1,000 trees: proofs against its fit, and explanations against scikit-learn and shap.

Peers use every core. Upslope's time for the proofs includes importing the fitted pipeline.
"""

import time
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import shap
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.inspection import partial_dependence
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.imports import RULES
from benchmarks.tables import king_county
from upslope import contributions, ice, import_model, verify

CURVE_ROWS, SHAP_ROWS, BACKGROUND_ROWS = 500, 4, 100
LOGGED, LEVELS = ["sqft_living"], ["area"]


def pipeline(X: pd.DataFrame, n_trees: int) -> Any:
    scaled = [name for name in X if name not in (*LOGGED, *LEVELS)]
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), FunctionTransformer(np.log1p), StandardScaler()), LOGGED),
        (make_pipeline(SimpleImputer(), StandardScaler()), scaled),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), LEVELS),
    )
    signs = [int(name in RULES) for name in (*LOGGED, *scaled)] + [0] * X["area"].nunique()
    options = {"num_leaves": 255, "max_depth": 8, "learning_rate": 0.05, "monotone_constraints": signs}
    return make_pipeline(columns, LGBMRegressor(n_estimators=n_trees, verbose=-1, **options))


def run() -> None:
    case = king_county()
    X, test = (part.astype(np.float64) for part in (case.X, case.X_test))
    X, test = (part.assign(area=(part["lat"] * 30).round()) for part in (X, test))
    warm = import_model(pipeline(X, 3).fit(X, case.y))
    verify(warm, "lat", -1, test[:9]), ice(warm, test[:9], "lat"), contributions(warm, test[:9])

    heading("A pipeline of 1,000 trees on King County", "Task", "Peer", "Upslope", "Ratio", "Target", "Check")
    start = time.perf_counter()
    source = pipeline(X, 1000).fit(X, case.y)
    fit, start = time.perf_counter() - start, time.perf_counter()
    model = import_model(source)
    verdicts = Counter(verify(model, name, 1).status for name in RULES)
    line("Import and decide ten rules, against the fit", fit, time.perf_counter() - start, 1, dict(verdicts))

    rows = test[:CURVE_ROWS]
    for name in ("sqft_living", "lat"):
        found: list[Any] = []
        times = best_times(
            lambda name=name, found=found: found.append(
                partial_dependence(source, rows, [name], kind="both")
            ),
            lambda name=name: ice(model, rows, name),
            repeats=3,
        )
        curves, theirs = ice(model, rows, name), found[0]
        gap = np.abs(curves.at(theirs["grid_values"][0], curves.individual) - theirs["individual"][0]).max()
        points = f"{len(curves.grid)} points against {len(theirs['grid_values'][0])}, within {gap:.0e}"
        line(f"ICE of {name}, {CURVE_ROWS} rows, against partial_dependence", *times, 20, points)

    rows, background = test[:SHAP_ROWS], X[:BACKGROUND_ROWS]
    explainer = shap.Explainer(source.predict, background, seed=0)
    explainer(rows[:1], silent=True)
    start = time.perf_counter()
    estimated = explainer(rows, silent=True).values
    seconds = time.perf_counter() - start
    (ours,) = best_times(lambda: contributions(model, rows, background))
    gap = np.abs(contributions(model, rows, background).values - estimated).max()
    task = f"Contributions of {SHAP_ROWS} rows, against shap's {type(explainer).__name__}"
    line(task, seconds, ours, 100, f"its estimates are within {gap:.1g}")


def line(task: str, theirs: float, ours: float, target: int, check: object) -> None:
    row(task, duration(theirs), duration(ours), ratio(theirs, ours), f"{target}×", check)
