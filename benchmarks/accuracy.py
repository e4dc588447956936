"""Boosting's error and time beside LightGBM's and XGBoost's.

All of it takes minutes. For one part, run `python -m benchmarks.accuracy PART` with a key of `PARTS`.
"""

import sys
import time
import warnings
from collections.abc import Iterable
from functools import partial

import lightgbm
import numpy as np
from sklearn import metrics

from benchmarks.accuracy_tables import development, shared, shared_splits, untouched
from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.tables import Case, simulated
from benchmarks.trees import response, warm_up
from benchmarks.tuned_peers import tuned_lightgbm, tuned_xgboost
from upslope import BoostedClassifier, BoostedRegressor
from upslope.kernels.parallel import CORES
from upslope.trees.boosted.interval import Interval


def error(model, case: Case) -> float:
    measure = metrics.log_loss if case.y.dtype == bool else metrics.root_mean_squared_error
    return measure(case.y_test, response(model, case.X_test))


def change(ours: float, theirs: float) -> str:
    return f"{ours / theirs - 1:+.1%}"


def tuned_upslope(case: Case, n_jobs: int):
    kind = BoostedClassifier if case.y.dtype == bool else BoostedRegressor
    return kind(tune=True, monotonic_cst=case.signs, n_jobs=n_jobs).fit(case.X, case.y)


def measured(fit, splits: list[Case]) -> tuple[float, float]:
    """The mean error, and the mean time of a search with its last fit."""
    start = time.perf_counter()
    models = [fit(case, CORES) for case in splits]
    seconds = (time.perf_counter() - start) / len(splits)
    return np.mean([error(*each) for each in zip(models, splits, strict=True)]), seconds


def compare_tuned(title: str, tables: Iterable[list[Case]]) -> None:
    heading(
        f"Tuned boosting with signs against tuned LightGBM / XGBoost: {title}",
        *("Table", "Rows", "Splits", "RMSE or log loss", "Against theirs", "Search and fit", "Faster"),
    )
    results = []
    for splits in tables:
        results.append([measured(fit, splits) for fit in (tuned_upslope, tuned_lightgbm, tuned_xgboost)])
        (ours, seconds), *peers = results[-1]
        changes = " / ".join(change(ours, theirs) for theirs, _ in peers)
        speeds = " / ".join(ratio(theirs, seconds) for _, theirs in peers)
        row(
            splits[0].name,
            f"{len(splits[0].y):,}",
            len(splits),
            f"{ours:.5g}",
            changes,
            duration(seconds),
            speeds,
        )
    errors, times = np.transpose(results, (2, 1, 0))
    for name, summary in (("Mean", np.mean), ("Median", np.median), ("Worst", np.max)):
        changes = " / ".join(change(summary(errors[0] / theirs), 1) for theirs in errors[1:])
        speeds = " / ".join(ratio(1, summary(times[0] / theirs)) for theirs in times[1:])
        row(f"**{name}**", "", "", "", changes, "", speeds)


def defaults() -> None:
    heading(
        "300 signed trees at default settings, against LightGBM's 300 without signs",
        "Table",
        "RMSE",
        "Theirs",
        "Change",
    )
    for case in shared().values():
        models = (
            BoostedRegressor(300, monotonic_cst=case.signs),
            lightgbm.LGBMRegressor(n_estimators=300, n_jobs=CORES, verbose=-1),
        )
        ours, theirs = (error(model.fit(case.X, case.y), case) for model in models)
        row(case.name, f"{ours:.4g}", f"{theirs:.4g}", change(ours, theirs))


def losses() -> None:
    """LightGBM refuses signs under the quantile loss, so there both go without, and then ours with."""
    heading(
        "Tweedie and quantile losses against LightGBM, 300 trees",
        *("Table", "Loss", "Fit", "Faster", "Error against theirs", "With signs, against theirs without"),
    )
    claims = [(simulated(20_000, 13, "tweedie", messy=True), {"loss": "tweedie"})]
    tables = [simulated(20_000, 13, "quantile", messy=True), *list(shared().values())[:2]]
    quantiles = [
        (case, {"loss": "quantile", "quantile": share}) for case in tables for share in (0.1, 0.5, 0.9)
    ]
    for case, settings in claims + quantiles:
        share, signs = settings.get("quantile"), None if "quantile" in settings else case.signs
        own = {"alpha": share} if share else {"monotone_constraints": signs}
        models = [
            BoostedRegressor(300, monotonic_cst=signs, **settings),
            lightgbm.LGBMRegressor(
                n_estimators=300, objective=settings["loss"], n_jobs=CORES, verbose=-1, **own
            ),
        ]
        fits = best_times(*(partial(model.fit, case.X, case.y) for model in models), repeats=3, budget=2)
        models.append(BoostedRegressor(300, monotonic_cst=case.signs, **settings).fit(case.X, case.y))
        ours, theirs, signed = (
            models[0].loss_function.errors(case.y_test, model.predict(case.X_test)).mean() for model in models
        )
        changes = change(ours, theirs), change(signed, theirs) if share else ""
        row(
            case.name,
            f"{settings['loss']} {share or ''}".strip(),
            duration(fits[0]),
            ratio(*fits[::-1]),
            *changes,
        )


def intervals() -> None:
    heading("The 80% interval with signs", "Table", "Held-out rows", "Coverage", "Fit")
    for splits in (*shared_splits(), *untouched()):
        if splits[0].y.dtype == bool:
            continue
        start, covered = time.perf_counter(), []
        for case in splits:
            interval = Interval.fit(case.X, case.y.astype(float), None, case.signs)
            low, high = interval.ends(interval.models[0].encode(case.X_test))
            covered.extend((low <= case.y_test) & (case.y_test <= high))
        seconds = (time.perf_counter() - start) / len(splits)
        row(splits[0].name, f"{len(covered):,}", f"{np.mean(covered):.1%}", duration(seconds))


PARTS = {
    "defaults": defaults,
    "losses": losses,
    "intervals": intervals,
    "shared": lambda: compare_tuned("the reference tables", shared_splits()),
    "untouched": lambda: compare_tuned("tables that no choice was made on", untouched()),
    "development": lambda: compare_tuned("the other tables that the search was designed on", development()),
}


def run(*parts: str) -> None:
    warm_up()
    warnings.filterwarnings("ignore", module="lightgbm")
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    run(*sys.argv[1:])
