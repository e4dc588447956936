"""Other libraries' models: proofs against their fit, curves against their predictions, and shap.

Peers use every core. Each time of Upslope's proofs includes importing the fitted object.
"""

import time
import tracemalloc
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import shap
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from xgboost import XGBRegressor

from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.tables import king_county
from upslope import contributions, ice, import_model, verify

RULES = (
    "grade",
    "sqft_living",
    "log_sqft_lot",
    "bathrooms",
    "condition",
    "waterfront",
    "year",
    "floors",
    "bedrooms",
    "lat",
)
TREES = {"n_estimators": 1000, "max_depth": 8, "learning_rate": 0.05}
CURVE_ROWS, GRID_POINTS, SHAP_ROWS = 500, 100, 16


def sources(signs: list[int]) -> dict[str, Any]:
    light = partial(LGBMRegressor, num_leaves=255, verbose=-1, **TREES)
    signed = partial(light, monotone_constraints=signs)
    return {
        "XGBoost": XGBRegressor(**TREES),
        "XGBoost, signs": XGBRegressor(monotone_constraints=tuple(signs), **TREES),
        "LightGBM": light(),
        "LightGBM, signs, intermediate": signed(monotone_constraints_method="intermediate"),
        "LightGBM, signs, advanced": signed(monotone_constraints_method="advanced"),
        "Histogram boosting, signs, 300 trees": HistGradientBoostingRegressor(
            max_iter=300, monotonic_cst=signs, early_stopping=False
        ),
        "Forest, 50 trees": RandomForestRegressor(50, max_features=1 / 3, n_jobs=-1, random_state=0),
    }


def run() -> None:
    case = king_county()
    X, test = (part.astype(np.float64) for part in (case.X, case.X_test))
    fitted = sources([int(name in RULES) for name in X])
    warm = import_model(XGBRegressor(n_estimators=9).fit(X, case.y))
    verify(warm, 0, 1, test[:9]), verify(warm, 0, 1, budget=9), contributions(warm, test[:9])
    proofs(fitted, X, case.y, test)
    shown = {name: fitted[name] for name in ("XGBoost", "LightGBM", "Forest, 50 trees")}
    curves(shown, test[:CURVE_ROWS])
    shapley(shown, test[:SHAP_ROWS], X[:100])


def proofs(fitted: dict[str, Any], X: Any, y: Any, test: Any) -> None:
    heading(
        "Ten rules on King County; 1,000 trees of depth 8 unless stated (target: quicker than the fit)",
        *("Source", "Fit", "Import", "Import and decide", f"The same with {len(test):,} rows", "Verdicts"),
    )
    statuses: Counter[str] = Counter()
    for name, source in fitted.items():
        start = time.perf_counter()
        source.fit(X, y)
        fit, found = time.perf_counter() - start, Counter[str]()

        def decide(rows: Any, source: Any = source, found: Counter[str] = found) -> None:
            model = import_model(source)
            found.clear()
            found.update(verify(model, rule, 1, rows).status for rule in RULES)

        jobs = (
            lambda source=source: import_model(source).structure(),
            partial(decide, test),
            partial(decide, None),
        )
        reading, with_rows, alone = best_times(*jobs, repeats=1)
        verdicts = ", ".join(f"{count} {status}" for status, count in found.items())
        row(name, *map(duration, (fit, reading, alone, with_rows)), verdicts)
        statuses += found
    print(f"\nUnknown: {statuses['unknown']} of {statuses.total()} (target: under 5%).")


def curves(fitted: dict[str, Any], rows: Any) -> None:
    heading(
        f"Exact ICE of {len(rows)} rows, against the source on a {GRID_POINTS}-point grid (target: 10×)",
        *("Source", "Feature", "Points", "Upslope", "Source", "Ratio", "Curves' size", "Peak memory"),
    )
    for name, source in fitted.items():
        model = import_model(source)
        for feature in ("grade", "sqft_living", "lat"):
            grid = rows.loc[rows.index.repeat(GRID_POINTS)]
            grid[feature] = np.tile(np.quantile(rows[feature], np.linspace(0, 1, GRID_POINTS)), len(rows))
            trace = partial(ice, model, rows, feature)
            tracemalloc.start()
            found = trace().individual
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            ours, theirs = best_times(trace, partial(source.predict, grid), repeats=3, budget=0.7)
            sizes = (f"{size / 1e6:.1f} MB" for size in (found.nbytes, peak))
            row(
                name,
                feature,
                f"{found.shape[1]:,}",
                duration(ours),
                duration(theirs),
                ratio(theirs, ours),
                *sizes,
            )


def shapley(fitted: dict[str, Any], rows: Any, background: Any) -> None:
    heading(
        f"Contributions of {len(rows)} rows against {len(background)} (target: equal, and 2× shap)",
        *("Source", "Upslope", "shap", "Ratio", "Largest difference", "shap's sums miss by"),
    )
    for name, source in fitted.items():
        explainer = shap.TreeExplainer(source, background, feature_perturbation="interventional")
        start = time.perf_counter()
        expected = explainer.shap_values(rows, check_additivity=False)
        theirs, job = (
            time.perf_counter() - start,
            partial(contributions, import_model(source), rows, background),
        )
        difference, (ours,) = np.abs(job().values - expected).max(), best_times(job, repeats=2)
        miss = np.abs(expected.sum(axis=1) + source.predict(background).mean() - source.predict(rows)).max()
        row(name, duration(ours), duration(theirs), ratio(theirs, ours), f"{difference:.1g}", f"{miss:.1g}")
