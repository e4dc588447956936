"""`review` on King County against the tuning and fits inside it, and what its results then take."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm

from benchmarks.harness import best_times, duration, heading, row
from upslope import BoostedRegressor, review
from upslope.data.loading import load_table
from upslope.data.presets import KING_COUNTY


def run() -> None:
    homes, signs = load_table(KING_COUNTY.name).frame.drop(columns="date"), dict(KING_COUNTY.signs)
    repr(review(homes[:2000], "price", signs))
    own = lightgbm.LGBMRegressor(n_estimators=500, verbose=-1).fit(homes.drop(columns="price"), homes.price)
    heading(
        "`review` on King County",
        "Beside",
        "review",
        "Its tuning and fits",
        "Ratio",
        "Summary",
        "Plot",
        "Report",
    )
    for name, model in (("Its twin", None), ("500 LightGBM trees", own)):
        _measure(name, homes, signs, model)


def _measure(name, homes, signs, model) -> None:
    found = review(homes, "price", signs, model=model)
    train = found.pair.train

    def bare() -> None:
        """The same search and fits, on training rows that are ready."""
        chosen = BoostedRegressor(random_state=0).search(train.X, train.y)
        for each in (signs, None) if model is None else (signs,):
            BoostedRegressor(**chosen, monotonic_cst=each).fit(train.X, train.y)

    whole, inner = best_times(lambda: review(homes, "price", signs, model=model), bare, repeats=7, budget=8)
    with TemporaryDirectory() as folder:
        later = map(_once, (found.__repr__, found.plot, lambda: found.report(Path(folder, "report.html"))))
        row(name, duration(whole), duration(inner), f"{whole / inner:.2f}×", *later)


def _once(job) -> str:
    """A review keeps its results, so only the first time counts."""
    start = time.perf_counter()
    job()
    return duration(time.perf_counter() - start)
