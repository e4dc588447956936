"""Timing and printing, shared by the benchmarks."""

import time
from collections.abc import Callable


def best_times(*jobs: Callable[[], object], repeats: int = 5, budget: float = 10.0) -> list[float]:
    """Each job's shortest time in seconds. Jobs take turns, so that all meet the same conditions.

    Rounds stop early once `budget` seconds are spent. Warm the jobs up first if one round may be all.
    """
    best, began = [float("inf")] * len(jobs), time.perf_counter()
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
        if time.perf_counter() - began > budget:
            break
    return best


def heading(title: str, *columns: str) -> None:
    """Start a Markdown table."""
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.1f}×"
