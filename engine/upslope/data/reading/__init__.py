"""A user's file as a typed table."""

import io
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from upslope.data import limits
from upslope.data.reading.options import AmbiguousFile, ReadOptions
from upslope.errors import InputError

__all__ = ["SUFFIXES", "AmbiguousFile", "ReadOptions", "Reading", "read_bytes", "read_file", "read_table"]

SUFFIXES = ("csv", "tsv", "txt", "xlsx", "xlsm", "parquet")


@dataclass(frozen=True)
class Reading:
    """A table, and plain sentences on all that was skipped, renamed or retyped to get it."""

    frame: pd.DataFrame
    notes: tuple[str, ...]


def read_bytes(path: str | PathLike[str]) -> bytes:
    """The content of a local file that is within the limit."""
    try:
        limits.check_bytes(Path(path).stat().st_size)
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {str(path)!r}: {error.strerror}. Check the path.") from error


def read_file(data: bytes, name: str, options: ReadOptions | None = None) -> Reading:
    """Read a file's content. `name` only appears in messages."""
    limits.check_bytes(len(data))
    try:
        if data.startswith(b"PAR1"):
            frame = pd.read_parquet(io.BytesIO(data))
        elif data.startswith(b"PK"):
            frame = pd.read_excel(io.BytesIO(data), engine="calamine")
        else:
            frame = pd.read_csv(io.BytesIO(data), sep=None, engine="python", na_values=["?"])
    except Exception as error:
        raise InputError(f"{name!r} cannot be read as a table: {error}") from error
    limits.check_shape(*frame.shape)
    return Reading(frame, ())


def read_table(source: str | PathLike[str] | bytes, name: str = "table", **options: Any) -> pd.DataFrame:
    """Read a local file, or a file's content. The notes are in `frame.attrs["notes"]`."""
    if not isinstance(source, bytes):
        source, name = read_bytes(source), Path(source).name
    reading = read_file(source, name, ReadOptions(**options))
    reading.frame.attrs["notes"] = reading.notes
    return reading.frame
