"""An OpenML dataset's Parquet or ARFF file, as a table that is the same from either.

The client's own download has no progress and no limit, checks no Parquet file, and refuses text that is not
UTF-8. So the files are fetched here, and kept in the client's cache under the client's names.
"""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import requests
from requests.adapters import HTTPAdapter

from upslope.data.limits import MAX_BYTES, MEGABYTE, TooLarge
from upslope.data.openml_download import Status, Unreachable
from upslope.data.reading.decoding import to_utf8
from upslope.data.reading.parquet import read_parquet
from upslope.data.reading.stored import read_arff
from upslope.errors import InputError
from upslope.files import write_atomically

_CHUNK = 2**16


@dataclass(frozen=True)
class DataFiles:
    about: Mapping[str, str]  # the fields of the dataset's description
    folder: Path
    api_key: str | None
    tries: int
    timeout: float
    report: Callable[[Status], None]

    def table(self) -> pd.DataFrame:
        frame = self._frame()
        return pd.DataFrame({name: _plain(values) for name, values in frame.items()})

    def _frame(self) -> pd.DataFrame:
        """From a file at hand if one is sound; else from Parquet, and failing that from ARFF."""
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
        for left, (url, name, read, key) in enumerate(offered, 1 - len(offered)):
            try:
                # A host that is silent must leave time to ask the other.
                frame = read(content := self._fetch(str(url), key, self.timeout / 2 if left else None))
            except TooLarge:
                raise
            except (InputError, requests.RequestException) as error:
                problems.append(error)
            else:
                write_atomically(self.folder / name, content)
                return frame
        raise next((each for each in problems[::-1] if not isinstance(each, _NoFile)), self._no_file())

    def _parquet(self, content: bytes) -> pd.DataFrame:
        """OpenML states no checksum for it, so the check is that all of it can be read."""
        self.report(Status(0.8, "Reading the table"))
        return self._explaining(lambda: read_parquet(content).table.to_pandas())

    def _arff(self, content: bytes) -> pd.DataFrame:
        self.report(Status(0.8, "Reading the table"))
        forms = content, content.replace(b"\r\n", b"\n")  # On Windows, the client changes the line ends.
        checksums = (hashlib.md5(form, usedforsecurity=False).hexdigest() for form in forms)
        if (stated := self.about.get("md5_checksum")) and stated not in checksums:
            raise Unreachable("the file arrived damaged")
        return self._explaining(lambda: read_arff(to_utf8(content, None, [])[0]))

    def _explaining(self, read: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        try:
            return read()
        except InputError as error:
            cause = str(error).partition(". ")[0]  # The remedy that follows is for a file of the user's own.
            raise type(error)(
                f"OpenML dataset {self.about['id']} cannot be read. {cause}. Choose another dataset."
            ) from error

    def _fetch(self, url: str, api_key: str | None, timeout: float | None) -> bytes:
        self.report(Status(0.1, "Downloading from OpenML", waiting=True))
        content = bytearray()
        with requests.Session() as session:
            session.mount(url, HTTPAdapter(max_retries=0 if timeout else self.tries - 1))
            response = session.get(url, params={"api_key": api_key}, stream=True, timeout=timeout)
            if response.status_code in (HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)):
                raise Unreachable("it answered with an error")
            if not response.ok:
                raise self._no_file()
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_content(_CHUNK):
                content += chunk
                if max(size := len(content), total) > MAX_BYTES:
                    raise TooLarge(
                        f"That OpenML table is larger than the limit of {MAX_BYTES // MEGABYTE} MB. "
                        "Choose a smaller one."
                    )
                # Without a stated length, the bar only ever nears its end.
                done = response.raw.tell() / total if total else size / (size + 10 * MEGABYTE)
                label = f"Downloading from OpenML: {size / MEGABYTE:.1f} MB"
                self.report(Status(0.1 + 0.7 * done, label, waiting=True))
        return bytes(content)

    def _no_file(self) -> InputError:
        return _NoFile(
            f"OpenML lists dataset {self.about['id']}, but its file is missing from the server or is not "
            "public. Look for another version on the dataset's page."
        )


class _NoFile(InputError):
    """Any other problem with either file says more."""


def _plain(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Floats, dates, text or unordered levels. OpenML's Parquet has bytes, and orders that mean nothing."""
    if pd.api.types.infer_dtype(values) == "boolean":
        values = values.astype("category")
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.cat.as_unordered().cat.rename_categories(str)
        is_truth = sorted(values.cat.categories.str.lower()) == ["false", "true"]
        return values.cat.rename_categories(str.capitalize) if is_truth else values
    return values.astype(np.float64) if pd.api.types.is_numeric_dtype(values) else values
