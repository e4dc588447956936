"""Work done before anyone asks: the first screen's results, and then every other kernel."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from pages.server.shared import SERVED_FILE, computed, open_served
from upslope.data.presets import KING_COUNTY
from upslope.data.reading import ReadOptions
from upslope.errors import InputError
from upslope.experiment.opening import first_feature, open_named
from upslope.experiment.pair import fit_pair, prepare, preview_rows
from upslope.explain.pair.comparison import both_curves
from upslope.explain.pair.scores import score_lines


def compute_first_screen() -> None:
    shared = partial(computed, None)  # A viewer who arrives now joins the same jobs.
    with suppress(InputError):  # What is wrong with a served file, its first viewer is told.
        opener = (open_named, KING_COUNTY.name) if SERVED_FILE is None else (open_served, ReadOptions())
        experiment, table = shared(*opener)
        pair = fit_pair(experiment, table, shared, preview_rows(prepare(experiment, table, shared).train))
        both_curves(pair, first_feature(experiment), shared)
        score_lines(pair, shared)


def compile_other_kernels() -> None:
    """Whatever goes wrong there goes wrong again, and is reported, when a viewer needs that kernel."""
    command = [sys.executable, "-m", "pages.server.compile", str(os.getpid())]
    folder = Path(__file__).parents[2]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as compiler:
        if hasattr(os, "setpriority"):
            os.setpriority(os.PRIO_PROCESS, compiler.pid, 19)
        compiler.wait()
