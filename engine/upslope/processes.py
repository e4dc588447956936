"""For a process that works for another one."""

import os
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
