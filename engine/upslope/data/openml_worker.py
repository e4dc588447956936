"""The process in which the `openml` client runs. It reads one request, and answers in pickles on stdout.

The client only fetches a dataset's description. Its own download has no progress and no limit, checks no
Parquet file, and refuses text that is not UTF-8. So the data files are fetched here, and kept in the client's
cache under the client's names.
"""

import errno
import hashlib
import pickle
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import requests
from requests.adapters import HTTPAdapter

from upslope.data.limits import MAX_BYTES, MEGABYTE, TooLarge
from upslope.data.openml_download import Status, Unreachable
from upslope.data.reading.decoding import to_utf8
from upslope.data.reading.stored import read_arff, read_parquet
from upslope.errors import InputError, listed
from upslope.files import write_atomically
from upslope.processes import end_with

_CHUNK = 2**16
_BAD_KEY = 103  # OpenML's code for "Authentication failed"


@dataclass(frozen=True)
class DataFiles:
    """A dataset's Parquet and ARFF files, either of which gives the same table."""

    about: Mapping[str, str]  # the fields of the dataset's description
    folder: Path
    api_key: str | None
    tries: int
    timeout: float

    def table(self) -> pd.DataFrame:
        """Read a cached file if one is sound. Otherwise download Parquet, and failing that ARFF."""
        formats = [
            (self.about.get("parquet_url"), f"dataset_{self.about['id']}.pq", self._parquet, None),
            (self.about.get("url"), "dataset.arff", self._arff, self.api_key or None),
        ]
        if self.about.get("format", "").lower() == "sparse_arff":
            formats.reverse()  # Only ARFF defines what the cells that are left out mean.
        offered = [each for each in formats if each[0]]
        for _, name, read, _ in offered:
            with suppress(OSError, InputError):
                return read((self.folder / name).read_bytes())
        problems: list[Exception] = []
        for url, name, read, key in offered:
            # If the first file's host is silent, half of the time-out is left for the second one.
            timeout = None if name == offered[-1][1] else self.timeout / 2
            try:
                if (content := self._fetch(str(url), key, timeout)) is None:
                    continue
                frame = read(content)
            except TooLarge:
                raise
            except (InputError, requests.RequestException) as error:
                problems.append(error)
            else:
                write_atomically(self.folder / name, content)
                return frame
        if problems:
            raise problems[-1]
        raise InputError(
            f"OpenML lists dataset {self.about['id']}, but its file is missing from the server or is not "
            "public. Look for another version on the dataset's page."
        )

    def _parquet(self, content: bytes) -> pd.DataFrame:
        """OpenML states no checksum for it, so the check is that all of it can be read."""
        return self._read(lambda: read_parquet(content).table.to_pandas())

    def _arff(self, content: bytes) -> pd.DataFrame:
        forms = content, content.replace(b"\r\n", b"\n")  # On Windows, the client changes the line ends.
        checksums = (hashlib.md5(form, usedforsecurity=False).hexdigest() for form in forms)
        if (stated := self.about.get("md5_checksum")) and stated not in checksums:
            raise Unreachable("the file arrived damaged")
        return self._read(lambda: read_arff(to_utf8(content, None, [])[0]))

    def _read(self, read: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        _send(Status(0.8, "Reading the table"))
        try:
            return pd.DataFrame({name: _plain(values) for name, values in read().items()})
        except InputError as error:
            cause = str(error).partition(". ")[0]  # The rest is a remedy for a user's own file.
            raise type(error)(
                f"OpenML dataset {self.about['id']} cannot be read. {cause}. Choose another dataset."
            ) from error

    def _fetch(self, url: str, api_key: str | None, timeout: float | None) -> bytes | None:
        """The file's content, or None if the server does not have it."""
        _send(Status(0.1, "Downloading from OpenML", waiting=True))
        content = bytearray()
        with requests.Session() as session:
            session.mount(url, HTTPAdapter(max_retries=0 if timeout else self.tries - 1))
            response = session.get(url, params={"api_key": api_key}, stream=True, timeout=timeout)
            if response.status_code in (HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)):
                raise Unreachable("it answered with an error")
            if not response.ok:
                return None
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_content(_CHUNK):
                content += chunk
                if max(size := len(content), total) > MAX_BYTES:
                    raise TooLarge(
                        f"That OpenML table is larger than the limit of {MAX_BYTES // MEGABYTE} MB. "
                        "Choose a smaller one."
                    )
                # Without a stated length, progress approaches 1 and never reaches it.
                done = response.raw.tell() / total if total else size / (size + 10 * MEGABYTE)
                label = f"Downloading from OpenML: {size / MEGABYTE:.1f} MB"
                _send(Status(0.1 + 0.7 * done, label, waiting=True))
        return bytes(content)


def _plain(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Floats, dates, text or unordered levels: OpenML's Parquet has 8-bit integers and false orders."""
    if pd.api.types.infer_dtype(values) == "boolean":
        values = values.astype("category")
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.cat.as_unordered().cat.rename_categories(str)
        is_truth = sorted(values.cat.categories.str.lower()) == ["false", "true"]
        return values.cat.rename_categories(str.capitalize) if is_truth else values
    return values.astype(np.float64) if pd.api.types.is_numeric_dtype(values) else values


def main() -> None:
    end_with(int(sys.argv[1]))
    openml_id, refresh, timeout, settings = pickle.load(sys.stdin.buffer)
    sys.stdout = sys.stderr  # anything that the client prints must stay out of the answer
    try:
        _configure(settings)
        _send(_table(openml_id, refresh, timeout))
    except Exception as error:
        _send(_explained(error, openml_id))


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


def _table(openml_id: int, refresh: bool, timeout: float) -> pd.DataFrame:
    from openml import config, datasets

    _send(Status(0.05, "Contacting OpenML", waiting=True))
    # The client's object lacks the status and the Parquet address, and cannot be made without an ARFF one.
    # So they are read from the description that it saves.
    try:
        datasets.get_dataset(openml_id, download_data=False, force_refresh_cache=refresh)
    except KeyError as error:
        if error.args != ("oml:url",):
            raise
    folder = Path(config.get_cache_directory(), "datasets", str(openml_id))
    description = ElementTree.fromstring((folder / "description.xml").read_text("utf-8"))
    fields = [(field.tag.rpartition("}")[2], (field.text or "").strip()) for field in description]
    about = dict(fields)
    frame = DataFiles(about, folder, config.apikey, config.connection_n_retries, timeout).table()

    ignored = [text for name, text in fields if name in ("row_id_attribute", "ignore_attribute")]
    dropped = [name for name in dict.fromkeys(ignored) if name in frame.columns]
    notes = [f"Left out, as OpenML advises: {listed(dropped)}."] if dropped else []
    if about.get("status") == "deactivated":
        notes.insert(0, "OpenML has deactivated this dataset, which may be faulty. Look for a newer version.")
    elif about.get("status") == "in_preparation":
        notes.insert(0, "OpenML lists this dataset as in preparation, so it has not been checked yet.")
    licence = f", licence: {about['licence']}" if about.get("licence") else ""
    frame = frame.drop(columns=dropped)
    frame.attrs = {
        "title": f"{about['name']} (OpenML {openml_id})",
        "credit": f"OpenML dataset {openml_id}, {about['name']}, version {about['version']}{licence}.",
        "target": about.get("default_target_attribute"),
        "ignored": ",".join(text for text in ignored if text not in dropped),
        "notes": notes,
    }
    return frame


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
    if isinstance(error, exceptions.OpenMLPrivateDatasetError | exceptions.OpenMLNotAuthorizedError):
        return InputError(
            f"OpenML dataset {openml_id} is private. Put your API key in the client's settings."
        )
    if not isinstance(error, exceptions.OpenMLServerException):
        return Unreachable("it answered with an error, or with something other than a dataset")
    if error.code == _BAD_KEY:
        return InputError(
            "OpenML does not accept your API key. Renew or remove `apikey` in the client's configuration "
            "file, named 'config', in ~/.config/openml or ~/.openml. Public datasets need no key."
        )
    return InputError(
        f"OpenML answered with its error {error.code} for dataset {openml_id}. Try again later, "
        "or choose another dataset."
    )


if __name__ == "__main__":
    main()
