"""The one thread pool that runs every kernel."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import count, pairwise
from threading import Lock
from typing import TypeVar

from joblib import cpu_count

from upslope import progress

Task = TypeVar("Task")
Result = TypeVar("Result")

CORES: int = cpu_count()


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(CORES, thread_name_prefix="upslope")


_pool: ThreadPoolExecutor
_start_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_pool)  # A forked child has none of the parent's threads.


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: None and -1 mean every core, -2 all but one."""
    wanted = CORES if n_jobs is None else CORES + 1 + n_jobs if n_jobs < 0 else n_jobs
    return max(1, min(wanted, CORES))


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into the fewest even slices of at most `size`."""
    pieces = max(1, -(-total // size))
    return [slice(*ends) for ends in pairwise(total * piece // pieces for piece in range(pieces + 1))]


def run_tasks(
    work: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None = None
) -> list[Result]:
    """Return `[work(task) for task in tasks]`, computed on several threads, and report progress.

    The calling thread takes tasks too, so nested calls and a busy pool cannot deadlock.
    """
    results: dict[int, Result] = {}
    done, total = [0.0] * len(tasks), 0.0
    failures: list[BaseException] = []
    tickets = count()
    tell = progress.listener()

    def advance(index: int, share: float, label: str = "") -> None:
        nonlocal total
        total += share - done[index]
        done[index] = share
        tell(min(max(total / len(tasks), 0.0), 1.0), label)

    def drain() -> None:
        try:
            while not failures and (index := next(tickets)) < len(tasks):
                with progress.watching(partial(advance, index)):
                    results[index] = work(tasks[index])
                advance(index, 1.0)
        except BaseException as failure:
            failures.append(failure)

    helpers = [_pool.submit(drain) for _ in range(min(thread_count(n_jobs), len(tasks)) - 1)]
    drain()
    wait([helper for helper in helpers if not helper.cancel()])
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(tasks))]


def feed_results(
    work: Callable[[Task], Result], tasks: Sequence[Task], use: Callable[[Result], None], n_jobs: int | None
) -> None:
    """`run_tasks`, but hand each result to `use` as soon as those before it have been, and keep none."""
    waiting: dict[int, Result] = {}
    n_used, lock = 0, Lock()

    def finish(index: int) -> None:
        nonlocal n_used
        waiting[index] = work(tasks[index])
        with lock:
            while n_used in waiting:
                use(waiting.pop(n_used))
                n_used += 1

    run_tasks(finish, range(len(tasks)), n_jobs)
