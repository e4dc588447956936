"""Shortens the first run on a computer, in which the kernels are compiled.

numba compiles one kernel at a time in a process. So while the caller compiles those that fit a model, a
second process runs this module, and puts those that predict and explain into the cache on disk.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock, Thread

import numpy as np
from numba.core import event

from upslope.kernels.parallel import CORES
from upslope.model.claim import Claim
from upslope.model.form import Inputs
from upslope.model.schema import Schema
from upslope.model.signs import Sign
from upslope.processes import end_with, start_module
from upslope.trees.binning import Bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import Trees, blank_tree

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
    with suppress(OSError):
        start_module(__name__, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).wait()


def _compile_explanations() -> None:
    """With a made-up tree of one split, which takes none of the kernels that grow trees."""
    rows, tree = np.arange(40.0).reshape(-1, 2), blank_tree(1)
    tree.splits[:], tree.leaves[:] = 0, 0
    tree.splits["left"], tree.splits["right"] = -1, -2  # The two leaves.
    bins, inputs = Bins.fit(rows, np.zeros(2, bool)), Inputs(Schema.infer(rows), rows)
    function = Ensemble(bins, Trees(tree, np.array([[0, 0, 0], [1, 0, 0]], np.int64)), 0.0)
    function.raw(rows)
    next(function.trace(inputs, rows, [0]))
    function.plainly_holds(inputs, 0, Claim.of(inputs.schema.columns[0], Sign.of(1)))


if __name__ == "__main__":
    end_with(int(sys.argv[1]))
    _compile_explanations()
