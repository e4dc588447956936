"""For the server, the commands and their workers, which each own a process."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

import psutil


def end_with(parent_id: int) -> None:
    """End this process as soon as its parent has ended, however that comes about.

    Not by reading a pipe: on Windows, a thread that is blocked on stdin deadlocks the loading of a DLL.
    """
    parent = psutil.Process(parent_id)

    def watch() -> None:
        parent.wait()
        os._exit(0)

    Thread(target=watch, daemon=True).start()


@contextmanager
def uncollected() -> Iterator[None]:
    """Import without the garbage collector: modules live for ever, so scanning them is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
