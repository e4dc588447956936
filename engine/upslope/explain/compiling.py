"""Shortens the first run on a computer, in which the kernels are compiled.

numba compiles one kernel at a time in a process. So while the caller compiles those that fit a model, a second
process runs this module, and puts those that predict and explain into the cache on disk.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock, Thread

import numpy as np
from numba.core import event

from upslope.explain.curves import ice
from upslope.explain.proof import verify
from upslope.interchange.importing import as_model
from upslope.kernels.parallel import CORES
from upslope.processes import end_with

_ONCE = Lock()  # It is never released.


class _FirstCompilation(event.Listener):
    def __init__(self, notice: str) -> None:
        self.notice = notice

    def on_start(self, _: object) -> None:
        if _ONCE.acquire(blocking=False):
            if self.notice:
                print(self.notice, file=sys.stderr, flush=True)
            if CORES > 1:
                Thread(target=_run_second_process, daemon=True).start()

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def first_run(notice: str = "") -> Iterator[None]:
    """If a kernel has to be compiled in here, print the `notice` and start the second process, once."""
    with event.install_listener("numba:compile", _FirstCompilation(notice)):
        yield


def _run_second_process() -> None:
    """If it fails, the caller compiles those kernels when it needs them."""
    path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    with suppress(OSError):
        subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(os.getpid())],
            input=b"",
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
        )


def _compile_explanations() -> None:
    """On another library's tree, which takes none of the kernels that fit."""
    from sklearn.tree import DecisionTreeRegressor

    rows = np.random.default_rng(0).integers(9, size=(60, 2)).astype(np.float64)
    model = as_model(DecisionTreeRegressor(max_depth=3).fit(rows, rows.sum(axis=1)), rows)
    model.predict(rows)
    ice(model, rows, 0)
    verify(model, 0, 1, rows)


if __name__ == "__main__":
    end_with(int(sys.argv[1]))
    _compile_explanations()
