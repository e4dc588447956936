"""Compiles every page's kernels into numba's disk cache, by using them on made-up tables.

The server runs this as a process of its own, at low priority: compiling holds the GIL, and would make every
click slow for as long as it lasts.
"""

import os
import sys
from threading import Thread

import numpy as np
import pandas as pd
import psutil

from upslope.data.roles import ColumnRole
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.experiment.settings import MODEL_NAMES
from upslope.explain.effects.surface import surface
from upslope.explain.exact.branch_and_bound import Falls, Inputs, search
from upslope.explain.pair.comparison import scorecard
from upslope.explain.proof import verify
from upslope.explain.shapley import contributions
from upslope.trees.ensemble import Ensemble


def compile_kernels() -> None:
    noise = np.random.default_rng(0).uniform(1, 2, (400, 4)).round(2)
    frame = pd.DataFrame(noise, columns=["x", "z", "w", "target"])
    experiment, table = open_file(frame.to_csv(index=False).encode(), "noise.csv")
    small = experiment.with_roles(experiment.roles.replacing(ColumnRole("w", "weight"))).edit(
        signs={"x": 1},
        forest={"n_estimators": 3},
        boosting={"n_estimators": 3, "cross_validate": True},
        svm={"order": ["x", "z"]},
    )
    for model in MODEL_NAMES:
        pair = fit_pair(small.edit(model=model), table)
        scorecard(pair)
        rows = pair.test.X
        verify(pair.reference, "x", 1, rows)
        contributions(pair.constrained, rows[:1])
        surface(pair.constrained, rows, ("x", "z"), (np.zeros(1), np.ones(1)))
        if isinstance(trees := pair.constrained.structure(), Ensemble):
            search(trees, 0, 1, np.array([[0, 1]]), Inputs(trees.bins.counts, True), Falls(), 1)


def _end_with(server: psutil.Process) -> None:
    """Not by reading a pipe: on Windows, a thread that is blocked on stdin deadlocks the loading of a DLL."""
    server.wait()
    os._exit(0)


if __name__ == "__main__":
    Thread(target=_end_with, args=(psutil.Process(int(sys.argv[1])),), daemon=True).start()
    compile_kernels()
