"""The process in which the `openml` client runs. It reads one request and answers in pickles on stdout."""

import errno
import hashlib
import os
import pickle
import re
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import requests

from upslope.data.limits import MAX_BYTES, MAX_UNPACKED_BYTES, MEGABYTE, check_shape
from upslope.data.openml_download import Status, Unreachable
from upslope.errors import InputError, listed

_CHUNK = 2**16


class _Damaged(Exception):
    """A file in the client's cache cannot be trusted."""


def main() -> None:
    openml_id, refresh, settings = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sys.stdout = sys.stderr  # anything that the client prints must stay out of the answer
    try:
        _configure(settings)
        try:
            _send(_table(openml_id, refresh))
        except _Damaged:
            _send(_table(openml_id, refresh=True))
    except Exception as error:
        _send(_explained(error, openml_id))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _send(message: object) -> None:
    assert sys.__stdout__
    pickle.dump(message, sys.__stdout__.buffer)
    sys.__stdout__.flush()


def _configure(settings: dict[str, Any] | None) -> None:
    try:
        from openml import config
    except OSError:
        raise
    except Exception as error:
        raise InputError(
            "The OpenML client could not start. Check its configuration file, named 'config', "
            "in ~/.config/openml or ~/.openml."
        ) from error
    if settings:
        config.server, config.apikey = settings["server"], settings["apikey"]
        config.set_root_cache_directory(settings["cachedir"])
        config.set_retry_policy(settings["retry_policy"], settings["connection_n_retries"])
    _watch_downloads()


def _watch_downloads() -> None:
    """Report and limit the bytes of every response, for which the client has no hook."""
    chunks = requests.Response.iter_content

    def watched(response: requests.Response, *_: Any, **__: Any) -> Iterator[bytes]:
        total, size = int(response.headers.get("Content-Length", 0)), 0
        for chunk in chunks(response, _CHUNK):
            size += len(chunk)
            if max(size, total) > MAX_BYTES:
                raise InputError(
                    f"That OpenML table is larger than the limit of {MAX_BYTES // MEGABYTE} MB. "
                    "Choose a smaller one."
                )
            if size >= _CHUNK:
                # Without a stated length, the bar only ever nears its end.
                done = response.raw.tell() / total if total else size / (size + 10 * MEGABYTE)
                _send(Status(0.1 + 0.7 * done, f"Downloading from OpenML: {size / MEGABYTE:.1f} MB", True))
            yield chunk

    requests.Response.iter_content = watched  # type: ignore[method-assign, assignment]


def _table(openml_id: int, refresh: bool) -> pd.DataFrame:
    from openml.datasets import get_dataset

    _send(Status(0.05, "Contacting OpenML", waiting=True))
    dataset = get_dataset(openml_id, download_data=True, force_refresh_cache=refresh)
    _send(Status(0.8, "Reading the table"))
    _check_file(Path(dataset.data_file), dataset.md5_checksum)
    # Parse the checked file, not an older pickle of it, and as dense: under pandas 3 the client's sparse
    # route fails on nominals, and it rounds numbers to single precision.
    dataset.format, dataset.data_pickle_file = "arff", None
    try:
        frame = dataset.get_data()[0]
    except OSError:
        raise
    except Exception as error:
        raise _Damaged from error
    frame = pd.DataFrame({name: _plain(values) for name, values in frame.items()})
    dropped = [*filter(None, [dataset.row_id_attribute]), *(dataset.ignore_attribute or ())]
    licence = f", licence: {dataset.licence}" if dataset.licence else ""
    frame.attrs = {
        "title": f"{dataset.name} (OpenML {openml_id})",
        "credit": f"OpenML dataset {openml_id}, {dataset.name}, version {dataset.version}{licence}.",
        "target": dataset.default_target_attribute,
        "notes": [f"Left out, as OpenML advises: {listed(dropped)}."] if dropped else [],
    }
    return frame


def _check_file(path: Path, checksum: str | None) -> None:
    """The client trusts whatever is in its cache, even a file that it was stopped from finishing."""
    content = path.read_bytes().replace(os.linesep.encode(), b"\n")
    if checksum and hashlib.md5(content, usedforsecurity=False).hexdigest() != checksum:
        raise _Damaged
    header, *body = re.split(rb"(?im)^\s*@data\b", content, maxsplit=1)
    columns = len(re.findall(rb"(?im)^\s*@attribute\b", header))
    rows = sum(1 for part in body for _ in re.finditer(rb"\n[^%\r\n]", part))
    check_shape(rows, columns)
    if 8 * rows * columns > MAX_UNPACKED_BYTES:
        raise InputError(
            f"That OpenML table unpacks to more than the limit of {MAX_UNPACKED_BYTES // MEGABYTE:,} MB. "
            "Choose a smaller one."
        )


def _plain(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Undo the client's types: bytes that wrap below zero, and orders that mean nothing."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.as_unordered().cat.rename_categories(str)
    if pd.api.types.is_numeric_dtype(values):
        return pd.Series(values.to_numpy(np.float64), values.index)
    return values.astype("str")


def _explained(error: Exception, openml_id: int) -> InputError:
    """The client's own messages are never quoted: their addresses can hold the user's API key."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, requests.RequestException):
        return Unreachable("the connection failed or was cut")
    if isinstance(cause := error.__cause__ or error, OSError) and not isinstance(cause, ConnectionError):
        problem = "the disk is full" if cause.errno == errno.ENOSPC else str(cause.strerror).lower()
        return InputError(
            f"The download could not be saved in the OpenML client's cache: {problem}. "
            "Free some space, or set OPENML_CACHE_DIR to another folder."
        )
    from openml import exceptions

    if isinstance(error, exceptions.OpenMLServerNoResult):
        return InputError(f"OpenML has no dataset {openml_id}. Check the id on the dataset's page.")
    if isinstance(error, exceptions.OpenMLPrivateDatasetError):
        return InputError(
            f"OpenML dataset {openml_id} is private. Put your API key in the client's settings."
        )
    if isinstance(error, exceptions.OpenMLHashException):
        return Unreachable("the file arrived damaged")
    if isinstance(error, _Damaged):
        return InputError(
            f"OpenML dataset {openml_id} is not a table that its client can read. Choose another."
        )
    return Unreachable("it answered with an error, or with something other than a dataset")


if __name__ == "__main__":
    main()
