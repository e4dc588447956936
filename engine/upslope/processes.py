"""For the server, the commands and their workers, which each own a process."""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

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


def start_module(module: str, **options: Any) -> "subprocess.Popen[bytes]":
    """Run a module of this very Upslope in a process, which is given this one's id for `end_with`."""
    path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    command = [sys.executable, "-P", "-m", module, str(os.getpid())]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
    return subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment, **options)


@contextmanager
def uncollected() -> Iterator[None]:
    """Import without the garbage collector: modules live for ever, so scanning them is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
