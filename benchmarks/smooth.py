"""Smooth models beside pyGAM, EBM and boosting: error, time and memory, and the coverage of their bands.

For one part, run `python -m benchmarks.smooth PART` with a key of `PARTS`. The solver's optimum and the rules
are checked in `tests/smooth`.
"""

import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn import metrics

from benchmarks.accuracy import change, error, tuned_upslope
from benchmarks.accuracy_tables import development, more_yes_no, shared_splits, untouched
from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.scale import megabytes
from benchmarks.sign_click import CLICKS, timed_click
from benchmarks.smooth_peers import ebm_predictions, pygam_predictions
from benchmarks.tables import Case, simulated
from benchmarks.trees import response
from benchmarks.tuned_peers import tuned_lightgbm, tuned_xgboost
from tests.browser.driver import Dashboard, chromium, serving
from upslope import BoostedClassifier, BoostedRegressor, SmoothClassifier, SmoothRegressor
from upslope.explain.curves import BAND_ERRORS
from upslope.explain.pair.choice import choice_between
from upslope.kernels.parallel import CORES

# The slow peers get the first split of the tables that have up to this many training cells.
PEER_CELLS = 14_000


def tables(*more_untouched: list[Case]) -> list[tuple[str, list[Case]]]:
    """With a mark for those on which no choice in the smooth model was made."""
    seen = [(splits[0].name, splits) for splits in chain(shared_splits(), development())]
    return seen + [(f"{splits[0].name} (untouched)", splits) for splits in chain(untouched(), more_untouched)]


def smooth(case: Case, n_jobs: int = CORES, **settings):
    kind = SmoothClassifier if case.y.dtype == bool else SmoothRegressor
    return kind(monotonic_cst=case.signs, n_jobs=n_jobs, **settings).fit(case.X, case.y)


def warm_up() -> None:
    case = simulated(500, 10, messy=True)
    smooth(case, trees=True).predict(case.X)


def summaries(names: list[str], ratios: list[list[float]], before: int) -> None:
    """The mean and the median of each column of ratios, over all tables and over the untouched ones."""
    for group, chosen in (("", names), (", untouched", [name for name in names if "untouched" in name])):
        kept = np.array([each for name, each in zip(names, ratios, strict=True) if name in chosen])
        for title, summary in (("Mean", np.mean), ("Median", np.median)):
            row(f"**{title}{group}**", *[""] * before, *(change(each, 1) for each in summary(kept, axis=0)))


def peers(most_cells: int = PEER_CELLS) -> None:
    heading(
        "Curves alone with signs, against pyGAM / EBM without pairs, on one core",
        *("Table", "Fit and predict", "Faster", "Error against pyGAM", "Against EBM"),
    )
    names, ratios = [], []
    for name, (case, *_) in tables():
        if case.X.size > most_cells:
            continue
        measure = metrics.log_loss if case.y.dtype == bool else metrics.root_mean_squared_error
        errors, times = [], []
        for predict in (_curves_predictions, pygam_predictions, ebm_predictions):
            start = time.process_time()
            errors.append(measure(case.y_test, predict(case)))
            times.append(time.process_time() - start)
        names.append(name)
        ratios.append([errors[0] / theirs for theirs in errors[1:]])
        speeds = " / ".join(ratio(theirs, times[0]) for theirs in times[1:])
        row(name, duration(times[0]), speeds, *(change(each, 1) for each in ratios[-1]))
    summaries(names, ratios, 2)


def _curves_predictions(case: Case) -> np.ndarray:
    return response(smooth(case, 1, trees=False), case.X_test)


def boosting() -> None:
    heading(
        "Smooth models with signs, against tuned boosting", "Table", "Has trees", "Curves alone", "Default"
    )
    names, ratios = [], []
    for name, splits in tables():
        models = [(tuned_upslope(case, CORES), smooth(case, trees=False), smooth(case)) for case in splits]
        errors = [[error(model, case) for model in each] for each, case in zip(models, splits, strict=True)]
        boosted, *ours = np.mean(errors, axis=0)
        names.append(name)
        ratios.append([each / boosted for each in ours])
        with_trees = f"{sum(each[-1].trees_ for each in models)} of {len(splits)}"
        row(name, with_trees, *(change(each, 1) for each in ratios[-1]))
    summaries(names, ratios, 1)


def better_of_both(case: Case):
    """As the dashboard tells it: chosen without the signs, on the training rows."""
    rivals = SmoothClassifier(trees=False), BoostedClassifier(**BoostedClassifier().search(case.X, case.y))
    choice = choice_between(*rivals, case.X, case.y.astype(float))
    return smooth(case) if choice.model == "smooth" else tuned_upslope(case, CORES)


def yes_no() -> None:
    heading(
        "Yes/no tables: the better of Smooth and boosting, against tuned LightGBM and XGBoost",
        *(
            "Table",
            "Boosting against the better peer",
            "Smooth chosen",
            "Against LightGBM",
            "Against XGBoost",
        ),
    )
    names, ratios = [], []
    for name, splits in tables(*more_yes_no()):
        if splits[0].y.dtype != bool:
            continue
        chosen = [better_of_both(case) for case in splits]
        ours = np.mean([error(*each) for each in zip(chosen, splits, strict=True)])
        boosted, *theirs = (
            np.mean([error(fit(case, CORES), case) for case in splits])
            for fit in (tuned_upslope, tuned_lightgbm, tuned_xgboost)
        )
        names.append(name)
        ratios.append([ours / each for each in theirs])
        count = f"{sum(isinstance(model, SmoothClassifier) for model in chosen)} of {len(splits)}"
        row(name, change(boosted, min(theirs)), count, *(change(each, 1) for each in ratios[-1]))
    summaries(names, ratios, 2)


def click() -> None:
    """Two tabs take turns. King County's smooth model has trees for its free features."""
    heading(
        "A new sign on King County, in Chromium", "Model", "Median wait for the chart", "Times boosting's"
    )
    with chromium() as browser, serving() as server:
        tabs = {model: Dashboard(browser, server.url).open().click(model) for model in ("Boosting", "Smooth")}
        server.wait_for_kernels()
        waits = [[timed_click(tab, tab.sign_button(*each))[0] for tab in tabs.values()] for each in CLICKS]
    times = np.median(waits, axis=0)
    for model, seconds in zip(tabs, times, strict=True):
        row(model, duration(seconds), f"{seconds / times[0]:.2f}×")


def _fit_million(is_smooth: bool, loss: str) -> tuple[float, float]:
    """The time, and the rise in the process's peak memory as a multiple of the table's (Linux only)."""
    warm_up()
    case = simulated(1_000_000, 20, loss)
    kinds = (
        (SmoothClassifier, BoostedClassifier) if loss == "log_loss" else (SmoothRegressor, BoostedRegressor)
    )
    model = kinds[0](trees=False) if is_smooth else kinds[1](300)
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    (seconds,) = best_times(lambda: model.set_params(monotonic_cst=case.signs).fit(case.X, case.y), repeats=1)
    return seconds, (megabytes("VmHWM") - before) / (8 * case.X.size / 2**20)


def million() -> None:
    heading("A million rows of 20 columns", "Model", "Loss", "Fit", "Added memory, in tables")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for loss in ("squared_error", "log_loss"):
            for name, is_smooth in (("Curves alone", True), ("300 boosted trees", False)):
                seconds, memory = fresh.submit(_fit_million, is_smooth, loss).result()
                row(name, loss, duration(seconds), f"{memory:.2f}×")


CURVES = {
    "A line": (lambda x: 2 * x, 1),
    "A root": (lambda x: 2 * np.sqrt(x), {"sign": 1, "shape": "concave"}),
    "An S": (lambda x: 2 * expit(12 * x - 6), 1),
    "A hump": (lambda x: 1.5 * np.exp(-20 * (x - 0.4) ** 2), "peak"),
    "A wave": (lambda x: np.sin(7 * x), 0),
}


def bands(repeats: int = 40) -> None:
    settings = [(n_rows, loss) for n_rows in (300, 3000) for loss in ("squared error", "log loss")]
    titles = (f"{n_rows:,} rows, {loss}" for n_rows, loss in settings)
    heading("The share of true points inside the 95% bands", "Curve", *titles)
    shares = np.zeros((len(CURVES), len(settings)))
    for seed, (place, (n_rows, loss)) in (
        (seed, each) for seed in range(repeats) for each in enumerate(settings)
    ):
        random = np.random.default_rng(seed)
        X = random.random((n_rows, len(CURVES)))
        truths = np.array([curve(x) for (curve, _), x in zip(CURVES.values(), X.T, strict=True)])
        truths -= truths.mean(axis=1, keepdims=True)
        raw, is_yes_no = truths.sum(axis=0), loss == "log loss"
        model = (SmoothClassifier if is_yes_no else SmoothRegressor)(trees=False)
        model.set_params(monotonic_cst=[rule for _, rule in CURVES.values()])
        function = model.fit(X, random.logistic(raw) > 0 if is_yes_no else random.normal(raw)).structure()
        for feature, (x, truth) in enumerate(zip(X.T, truths, strict=True)):
            misses = np.abs(function.term(feature, x) - truth)
            shares[feature, place] += np.mean(misses <= BAND_ERRORS * function.standard_errors(feature, x))
    for name, own in zip([*CURVES, "**All**"], [*shares, shares.mean(axis=0)], strict=True):
        row(name, *(f"{share / repeats:.1%}" for share in own))


PARTS = {part.__name__: part for part in (peers, boosting, yes_no, click, million, bands)}


def run(*parts: str) -> None:
    warm_up()
    warnings.filterwarnings("ignore", module="lightgbm")
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    run(*sys.argv[1:])
