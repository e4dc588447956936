"""Downloading from OpenML, with progress, a time-out and cancellation, and the cache of finished tables.

The `openml` client offers no progress, time-out or cancellation, so it runs in a process of its own
(`openml_worker`) that can be ended at any moment. Finished tables are kept as Parquet, so that opening one
again needs neither the network nor the client's slow import.
"""

import configparser
import hashlib
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple

import pandas as pd
import pyarrow as pa
from platformdirs import user_cache_path

from upslope import progress
from upslope.errors import InputError
from upslope.files import write_atomically
from upslope.processes import start_module

TIMEOUT = 30.0
LONGEST_DOWNLOAD = 30 * 60.0
_POLL = 0.2

# Downloads take turns. This bounds memory, and two clients never write the same file.
_turn = threading.Lock()


class Unreachable(InputError):
    """OpenML did not deliver the table, for a reason that may pass, such as a lost connection."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"OpenML could not be reached: {cause}. Check the connection and try again, or use the "
            "King County table, which is shipped with Upslope."
        )
        self.cause = cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause,)


class Status(NamedTuple):
    """A progress report from the worker."""

    done: float
    label: str
    waiting: bool = False  # While the worker waits for the server, silence counts towards the time-out.


def download(openml_id: int, refresh: bool = False, timeout: float = TIMEOUT) -> pd.DataFrame:
    """The table, with `title`, `credit`, `target`, `ignored` and `notes` in its `attrs`.

    `timeout` is the longest, in seconds, that the server may send nothing.
    """
    while not _turn.acquire(timeout=_POLL):
        progress.report(0, "Waiting for another download")
    try:
        with start_module(
            "upslope.data.openml_worker", stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as worker:
            assert worker.stdin and worker.stdout
            messages: SimpleQueue[Any] = SimpleQueue()
            reader = threading.Thread(target=_forward, args=(worker.stdout, messages), daemon=True)
            reader.start()
            try:
                # The worker reads the client's file and environment, but cannot see `openml.config` here.
                settings = config.get_config_as_dict() if (config := _loaded_config()) else None
                pickle.dump((openml_id, refresh, timeout, settings), worker.stdin)
                worker.stdin.flush()
                return _follow(messages, timeout)
            finally:
                worker.kill()
                reader.join()
    finally:
        _turn.release()


def _forward(pipe: IO[bytes], messages: "SimpleQueue[Any]") -> None:
    """Queue the worker's messages, and then an error in case it ended without sending a table."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))
    messages.put(
        InputError(
            "The OpenML client stopped before it had finished, perhaps for lack of memory. "
            "Try again, or choose a smaller table."
        )
    )


def _follow(messages: "SimpleQueue[Any]", timeout: float) -> pd.DataFrame:
    """Report the worker's progress until it sends the table or an error, or takes too long."""
    status = Status(0, "Starting the OpenML client")
    started = heard = time.monotonic()
    while True:
        progress.report(status.done, status.label)
        with suppress(Empty):
            message = messages.get(timeout=_POLL)
            if isinstance(message, pd.DataFrame):
                return message
            if isinstance(message, InputError):
                raise message
            status, heard = message, time.monotonic()
        if status.waiting and time.monotonic() - heard > timeout:
            raise Unreachable(f"it sent nothing for {timeout:g} seconds")
        if time.monotonic() - started > LONGEST_DOWNLOAD:
            raise Unreachable(f"the download was not finished after {LONGEST_DOWNLOAD / 60:g} minutes")


def read_cached(openml_id: int) -> pd.DataFrame | None:
    """The table as it was downloaded, or None if it was never cached or its file is damaged."""
    try:
        return pd.read_parquet(cache_path(openml_id), page_checksum_verification=True)
    except (OSError, ValueError, pa.ArrowException):
        return None


def write_cached(openml_id: int, frame: pd.DataFrame) -> None:
    path = cache_path(openml_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, frame.to_parquet(compression="zstd", write_page_checksum=True))


def cache_path(openml_id: int) -> Path:
    """Each server has its own folder, because the same id means another table on another server."""
    server = hashlib.sha256(_server().rstrip("/").encode()).hexdigest()[:12]
    return user_cache_path("upslope") / "openml" / server / f"{openml_id}.parquet"


def _loaded_config() -> Any:
    """`openml.config` if this program has imported the client. It is not a module in every version."""
    return getattr(sys.modules.get("openml"), "config", None)


def _server() -> str:
    """The server that the client would use, found without the seconds that importing it takes."""
    if config := _loaded_config():
        return str(config.server)
    folder = Path("~/.openml")
    if sys.platform == "linux":
        folder = Path(os.environ.get("XDG_CONFIG_HOME", "~/.config"), "openml")
    settings = configparser.RawConfigParser({"server": "https://www.openml.org/api/v1/xml"})
    # No file means the default. A faulty one is reported by the download, if one is needed.
    with suppress(OSError, ValueError, configparser.Error):
        settings.read_string("[DEFAULT]\n" + (folder.expanduser() / "config").read_text())
    return settings.defaults()["server"]
