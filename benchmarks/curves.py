"""Exact ICE against a peer's prediction on a 100-point grid, and what a toggle recomputes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor

from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.tables import Case, king_county, public_tables, simulated
from upslope import BoostedRegressor, ForestRegressor, ice
from upslope.data.spread import CURVE_ROWS
from upslope.explain.curves import dependences
from upslope.kernels.parallel import CORES

ROWS, GRID_POINTS = 500, 100
FOREST: dict[str, Any] = {"max_depth": 20, "max_features": 1 / 3, "min_samples_leaf": 2, "random_state": 0}


def run() -> None:
    heading(f"ICE of {ROWS} rows", "Table", "Model", "Feature", "Peer", "Upslope", "Ratio")
    for case, n_trees in ((king_county(), 500), (simulated(10_000, 10), 100)):
        sample = case.X_test[:ROWS]
        for name, ours, peer in _models(case, n_trees):
            ice(ours, sample, 0)
            # The more a model splits on a feature, the more its curves cost us. A peer's cost does not vary.
            by_cost = sorted(sample, key=lambda f: best_times(partial(ice, ours, sample, f), repeats=1))
            for which, feature in (("median", by_cost[len(by_cost) // 2]), ("slowest", by_cost[-1])):
                jobs = partial(peer.predict, _grid(sample, feature)), partial(ice, ours, sample, feature)
                theirs, mine = best_times(*jobs, repeats=3, budget=1)
                row(
                    case.name,
                    name,
                    f"{feature} ({which})",
                    duration(theirs),
                    duration(mine),
                    ratio(theirs, mine),
                )

    heading(
        f"Every feature's PDP and wrong-way share, {CURVE_ROWS} rows",
        "Table",
        "Features",
        "Forest",
        "Boosting",
    )
    for case in (*public_tables(), simulated(20_000, 20, messy=True)):
        models = ForestRegressor(100, **FOREST), BoostedRegressor(300)
        fitted = (model.set_params(monotonic_cst=case.signs).fit(case.X, case.y) for model in models)
        times = best_times(*(partial(dependences, model, case.X[:CURVE_ROWS]) for model in fitted))
        row(case.name, case.X.shape[1], *map(duration, times))


def _models(case: Case, n_trees: int) -> Iterator[tuple[str, Any, Any]]:
    """Ours beside a peer with the same settings and signs, both fitted."""
    for label, signs in (("", None), (", signs", case.signs)):
        ours = ForestRegressor(n_trees, monotonic_cst=signs, **FOREST)
        peer = RandomForestRegressor(n_trees, monotonic_cst=signs, n_jobs=CORES, **FOREST)
        yield (
            f"Forest of {n_trees}{label}, against scikit-learn",
            ours.fit(case.X, case.y),
            peer.fit(case.X, case.y),
        )
    boosted = BoostedRegressor(300, max_leaf_nodes=31, monotonic_cst=case.signs)
    peer = LGBMRegressor(n_estimators=300, monotone_constraints=case.signs, n_jobs=CORES, verbose=-1)
    yield "Boosting of 300, signs, against LightGBM", boosted.fit(case.X, case.y), peer.fit(case.X, case.y)


def _grid(sample: pd.DataFrame, feature: str) -> pd.DataFrame:
    """Each row's points side by side, the order that a peer predicts fastest. Building it is not timed."""
    values = np.linspace(sample[feature].min(), sample[feature].max(), GRID_POINTS)
    return sample.loc[sample.index.repeat(GRID_POINTS)].assign(**{feature: np.tile(values, len(sample))})
