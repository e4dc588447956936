"""Compiles every page's kernels into numba's disk cache, by using them on a tiny table.

The server runs this as a process of its own, at low priority: compiling holds the GIL, and would make every
click slow for as long as it lasts.
"""

import os
import sys
from threading import Thread

import numpy as np
import pandas as pd

from upslope.experiment.comparison import scorecard
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.experiment.settings import MODEL_NAMES
from upslope.explain.proof import verify
from upslope.explain.shapley import contributions
from upslope.explain.surface import surface


def compile_kernels() -> None:
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(400, 3)).round(2), columns=["x", "z", "target"]
    )
    experiment, table = open_file(frame.to_csv(index=False).encode(), "noise.csv")
    small = experiment.edit(signs={"x": 1}, forest={"n_estimators": 3}, boosting={"n_estimators": 3})
    for model in MODEL_NAMES:
        pair = fit_pair(small.edit(model=model), table)
        scorecard(pair)
        rows = pair.test.X
        for fitted in pair.models.values():
            verify(fitted, "x", 1)
        contributions(pair.constrained, rows[:1], rows)
        surface(pair.constrained, rows, ("x", "z"), (np.zeros(1), np.ones(1)))


def _end_with_the_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    Thread(target=_end_with_the_server, daemon=True).start()
    compile_kernels()
