"""`contributions` against shap's interventional TreeExplainer, with the same 100 background rows.

shap explains scikit-learn's forest or LightGBM's boosting, fitted with the same settings; both models' leaves
are printed. shap has one thread only, and Upslope uses every core.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import shap
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor

from benchmarks.harness import best_times, duration, heading, ratio, row
from benchmarks.tables import king_county, simulated
from upslope import BoostedRegressor, ForestRegressor, contributions
from upslope.arrays import Floats

TARGET = 2
ROWS = 128
FOREST = {
    "n_estimators": 50,
    "max_depth": 20,
    "max_features": 1 / 3,
    "min_samples_leaf": 2,
    "random_state": 0,
}


def contests(X: Floats, y: Floats, signs: list[int]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """A fitted peer, and our models of its size."""
    forests = {"forest": None, "stepped forest": signs}
    yield (
        RandomForestRegressor(n_jobs=-1, **FOREST).fit(X, y),
        {name: ForestRegressor(monotonic_cst=given, **FOREST).fit(X, y) for name, given in forests.items()},
    )
    yield (
        LGBMRegressor(n_estimators=300, num_leaves=31, monotone_constraints=signs, verbose=-1).fit(X, y),
        {"boosting": BoostedRegressor(n_estimators=300, max_leaf_nodes=31, monotonic_cst=signs).fit(X, y)},
    )


def run() -> None:
    columns = "Table", "Model", "Leaves", "Peer's leaves", "One row", "Upslope", "shap", "Ratio"
    heading(f"Contributions for {ROWS} held-out rows (target: {TARGET}× shap)", *columns)
    for case in (king_county(), simulated(5000, 100)):
        rows = case.X_test[:ROWS].to_numpy(np.float64)
        for peer, ours in contests(case.X.to_numpy(np.float64), case.y, case.signs):
            background = next(iter(ours.values())).background_
            explainer = shap.TreeExplainer(peer, background, feature_perturbation="interventional")
            (theirs,) = best_times(partial(explainer.shap_values, rows, check_additivity=False), budget=2)
            peer_leaves = sum((tree.children_left < 0).sum() for tree in explainer.model.trees)
            for name, model in ours.items():
                one, many = best_times(*(partial(contributions, model, part) for part in (rows[:1], rows)))
                leaves = f"{len(model.structure().trees.joined.leaves):,}", f"{peer_leaves:,}"
                row(case.name, name, *leaves, *map(duration, (one, many, theirs)), ratio(theirs, many))
