"""Compiles every page's kernels into numba's disk cache, by using them on made-up tables.

The server runs this as a process of its own, at low priority: compiling holds the GIL, and would make every
click slow for as long as it lasts.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from upslope.arrays import Floats
from upslope.data.roles import ColumnRole
from upslope.experiment.kinds import KINDS
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.explain.curves import dependences
from upslope.explain.effects.views import surface
from upslope.explain.pair.scores import score_lines
from upslope.explain.proof import verify
from upslope.explain.shapley import contributions
from upslope.export.model_file import model_bytes, open_model
from upslope.interchange.importing import as_model
from upslope.lessons.rejecting import RejectingForest
from upslope.model.estimator import Model
from upslope.processes import end_with
from upslope.smooth.estimators import SmoothRegressor
from upslope.svm.cone import Cone
from upslope.svm.examples import Examples
from upslope.svm.interior import solve_by_interior_point
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.branch_and_bound import Falls, Inputs, search


def compile_kernels() -> None:
    """In the order in which a viewer is likely to need them."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(1, 2, (400, 4)).round(2), columns=["x", "z", "w", "target"])
    experiment, table = open_file(frame.to_csv(index=False).encode(), "noise.csv")
    small = experiment.with_roles(experiment.roles.replacing(ColumnRole("w", "weight"))).edit(
        signs={"x": 1},
        forest={"n_estimators": 3},
        boosting={"n_estimators": 3, "cross_validate": True},
        svm={"order": ["x", "z"]},
    )
    for model in KINDS:
        pair = fit_pair(small.edit(model=model), table)
        score_lines(pair)
        _explain(pair.reference, pair.test.X)
    rows, y = pair.train.X, frame["target"][pair.train.X.index]
    peaked = fit_pair(small.edit(model="forest", signs={"x": "peak"}), table).constrained
    open_model(model_bytes(peaked), "saved")
    _explain(as_model(DecisionTreeRegressor(max_depth=4).fit(rows, y), rows), rows)
    SmoothRegressor(trees=True).fit(rows, y)
    RejectingForest(n_estimators=1, max_features=1.0, max_depth=2).fit(rows, y)
    _solve_hard_problems(random.normal(size=(20, 300)))


def _explain(model: Model, rows: pd.DataFrame) -> None:
    model.predict(rows)
    dependences(model, rows)
    verify(model, "x", 1, rows)
    contributions(model, rows[:1])
    surface(model, rows, ("x", "z"), (np.zeros(1), np.ones(1)))
    if isinstance(trees := model.structure(), Ensemble):
        search(trees, 0, 1, np.array([[0, 1]]), Inputs(trees.bins.counts, True), Falls(), 1)


def _solve_hard_problems(wide: Floats) -> None:
    """The SVM's second solver, which has one method for many columns and one for few."""
    target = np.resize(np.array([0, 1], np.float64), len(wide))
    for X in (wide, wide[:, :2]):
        cone = Cone.of(np.zeros(X.shape[1], np.int8), np.arange(2))
        solve_by_interior_point(Examples.of(X, target, None, 1.0, 1.0), cone, None)


if __name__ == "__main__":
    end_with(int(sys.argv[1]))
    compile_kernels()
