"""What all viewers of one server share."""

import os
import subprocess
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from math import inf
from pathlib import Path
from typing import Any
from weakref import WeakSet

from upslope.cli.files import Files, open_files
from upslope.cli.serve import FILE_VARIABLES
from upslope.data.limits import MEGABYTE
from upslope.data.presets import KING_COUNTY
from upslope.data.reading import ReadOptions
from upslope.data.table import OwnModel, Table
from upslope.errors import InputError
from upslope.experiment import requested
from upslope.experiment.cache_keys import identify
from upslope.experiment.opening import first_feature, open_named
from upslope.experiment.pair import fit_pair, prepare, preview_rows
from upslope.experiment.settings import Experiment
from upslope.explain.compiling import first_run
from upslope.explain.pair.spotlight import key_figures, spotlight
from upslope.questions import Question
from upslope.serving import Jobs, Quotas, Request, machine_memory

# Far more workers than cores, so that long fits cannot hold up everyone's quick ones.
JOBS = Jobs(int(os.environ.get("UPSLOPE_CACHE_MB", "512")) * MEGABYTE, workers=32)
QUOTAS = Quotas(int(os.environ.get("UPSLOPE_MEMORY_MB", "0")) * MEGABYTE or machine_memory())

SERVED = Files(**{name: Path(os.environ[key]) for name, key in FILE_VARIABLES.items() if key in os.environ})
SERVED_FILE = SERVED.data or SERVED.experiment

_served: WeakSet[Table | OwnModel] = WeakSet()


def request_for(function: Callable[..., Any], arguments: tuple[Any, ...], owner: Hashable = None) -> Request:
    return Request(owner, identify(function), identify(arguments))


def computed(owner: Hashable, function: Callable[..., Any], *arguments: Any) -> Any:
    """What a viewer's `cached` gives, for a thread that is no page's run: unseen, and never stopped."""
    request = request_for(function, arguments, owner)
    found = (
        QUOTAS.result(request)
        or JOBS.want(request, partial(function, *arguments), object(), inf).future.result()
    )
    return found.value


@lru_cache(maxsize=2)  # It may be too large for the cache of results, and all viewers should have one copy.
def open_served(options: ReadOptions) -> tuple[Experiment, Table]:
    """The files of `upslope FILE`, which whoever started the server has chosen to show to every viewer.

    If the model raises a question, the table carries it, but the experiment does not review it yet.
    """
    try:
        experiment, table = open_files(SERVED, requested.Request(), options)
    except Question:
        experiment, table = open_files(replace(SERVED, model=None), requested.Request(), options)
        table = table.having(SERVED.read_model(), table.test_file)
    _served.update(filter(None, (table.alone, table.model, table.test_file)))
    return experiment, table


def is_served(given: Table | OwnModel) -> bool:
    return given in _served


def is_shared(table: Table) -> bool:
    """Whether every viewer may see the table, and the model and test file that it carries."""
    model, preset = table.model, not table.alone.private
    if model and not (is_served(model) or model.shipped):
        return False
    return (preset or is_served(table.alone)) and (table.test_file is None or is_served(table.test_file))


def compute_first_screen() -> None:
    shared = partial(computed, None)  # A viewer who arrives now joins the same jobs.
    # What is wrong with a served file, its first viewer is told.
    with first_run(), suppress(InputError):
        opener = (open_named, KING_COUNTY.name) if SERVED_FILE is None else (open_served, ReadOptions())
        experiment, table = shared(*opener)
        pair = fit_pair(experiment, table, shared, preview_rows(prepare(experiment, table, shared).train))
        spotlight(pair, first_feature(experiment), call=shared)
        key_figures(pair, first_feature(experiment), shared)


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
