"""Forests and boosting from a thousand rows to a million, narrow and wide: time and memory."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import best_times, duration, heading, row
from benchmarks.tables import simulated
from benchmarks.trees import (
    LOSSES,
    above_median,
    boosters,
    compare_boosting,
    compare_forests,
    forests,
    warm_up,
)

# Rows, columns, and as many trees of a forest as scikit-learn fits in some seconds.
SHAPES = [
    (1_000, 10, 100),
    (1_000, 100, 100),
    (20_000, 10, 100),
    (20_000, 100, 20),
    (200_000, 10, 20),
    (200_000, 100, 4),
    (1_000_000, 10, 4),
    (1_000_000, 100, 2),
]


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _fit_alone(model: str, n_rows: int, signed: bool) -> tuple[float, float]:
    """A fit's time, and how far it raises the process's peak memory (Linux only)."""
    warm_up()
    case = simulated(n_rows, 10)
    ours, theirs = forests(case, 100, case.signs if signed else None)
    estimator = {"forest": ours, "scikit-learn": theirs, "boosting": boosters(case, "squared_error", 100)[0]}[
        model
    ]
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    (seconds,) = best_times(lambda: estimator.fit(case.X, case.y), repeats=1)
    return seconds, megabytes("VmHWM") - before


def growth() -> None:
    heading("Time and peak memory of 100 trees on 10 columns", "Model", "Signs", "Rows", "Fit", "Memory")
    fits = [(model, 100_000, signed) for signed in (False, True) for model in ("scikit-learn", "forest")]
    fits += [("forest", 10_000, True), ("forest", 1_000_000, True)]
    fits += [("boosting", n_rows, True) for n_rows in (10_000, 100_000, 1_000_000)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for model, n_rows, signed in fits:
            seconds, added = fresh.submit(_fit_alone, model, n_rows, signed).result()
            row(model, 4 * signed, f"{n_rows:,}", duration(seconds), f"{added:,.0f} MB")


def run() -> None:
    warm_up()
    cases = ((simulated(n_rows, width), n_trees) for n_rows, width, n_trees in SHAPES)
    compare_forests([*cases, (above_median(simulated(200_000, 10)), 20)])
    shapes = [(n_rows, width, "squared_error") for n_rows, width, _ in SHAPES]
    shapes += [(200_000, 10, loss) for loss in list(LOSSES)[1:]]
    compare_boosting((simulated(n_rows, width, loss), loss, 100) for n_rows, width, loss in shapes)
    growth()
