"""What commands print beside their results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from upslope import progress


@contextmanager
def showing_progress() -> Iterator[None]:
    """One line that is rewritten in place and wiped at the end, in a terminal only."""
    try:
        with progress.watching(_show):
            yield
    finally:
        _show(1, "")


def _show(done: float, label: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{f'{done:4.0%} {label}' if label else '':<60}\r", end="", file=sys.stderr, flush=True)
