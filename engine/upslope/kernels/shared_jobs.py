"""Lets threads share jobs of a few microseconds inside one kernel, too short to hand out from Python.

The leader posts a job of several parts, and works on it too. Whoever claims a part does it. The leader waits
only for parts that another thread has begun, so it finishes alone when the pool is busy.
"""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from upslope import progress
from upslope.arrays import Ints
from upslope.kernels.jit import helper
from upslope.kernels.parallel import CORES, run_tasks

# Rows of the board, each on its own cache lines. Row CLAIMS + part holds the part's last claimed job.
POSTED, FINISHED, CLAIMS = range(3)
DISMISSED = -1
SPINS_BEFORE_YIELDING = 20_000

if sys.platform == "win32":
    _yield_function = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_function = ctypes.CDLL(None).sched_yield
binding.add_symbol("upslope_yield", ctypes.cast(_yield_function, ctypes.c_void_p).value)

_boards: set[int] = set()  # of the teams that are at work


def run_together(work: Callable[[Ints, int], None], size: int) -> None:
    """Call `work(board, member)` for each member. Member 0 leads, and the others stay until it ends.

    A member spins while it waits, so teams that work at the same time divide the cores between them.
    """
    board = np.zeros((CLAIMS + size, 16), np.int64)

    def join(member: int) -> None:
        try:
            work(board, member)
        finally:
            if member == 0:
                board[POSTED, 0] = DISMISSED

    _boards.add(id(board))
    try:
        with progress.unreported():
            run_tasks(join, range(size), max(1, CORES // len(_boards)))
    finally:
        _boards.remove(id(board))


def _atomic(operation: str) -> Any:
    """An atomic operation on the first value of a board's row, which returns what was there."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.args[0]
        board = context.make_array(kind)(context, builder, values[0])
        cell = cgutils.get_item_pointer(context, builder, kind, board, [values[1], values[1].type(0)])
        if operation == "load":
            return builder.load_atomic(cell, "acquire", 8)
        return builder.atomic_rmw(operation, cell, values[2], "acq_rel")

    return intrinsic(lambda _, board, row, value: (types.int64(board, types.intp, types.int64), lower))


_load, _add, _raise_to = map(_atomic, ("load", "add", "max"))


@intrinsic
def _yield_core(_: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "upslope_yield"), [])

    return types.void(), lower


@helper
def _await_change(board: Ints, row: int, seen: int) -> int:
    spins = 0
    while True:
        value: int = _load(board, row, 0)
        if value != seen:
            return value
        spins += 1
        if spins > SPINS_BEFORE_YIELDING:
            _yield_core()


@helper
def post(board: Ints) -> int:
    """Open the next job, and return its number."""
    return int(_add(board, POSTED, 1)) + 1


@helper
def next_job(board: Ints, last: int) -> int:
    """Wait for a job after `last`, or for DISMISSED."""
    return _await_change(board, POSTED, last)


@helper
def claim(board: Ints, job: int, part: int) -> bool:
    return bool(_load(board, CLAIMS + part, 0) < job and _raise_to(board, CLAIMS + part, job) < job)


@helper
def finish_part(board: Ints) -> None:
    _add(board, FINISHED, 1)


@helper
def await_parts(board: Ints, job: int) -> None:
    finished = _load(board, FINISHED, 0)
    while finished < job * (len(board) - CLAIMS):
        finished = _await_change(board, FINISHED, finished)
