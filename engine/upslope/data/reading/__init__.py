"""A user's file as a typed table.

Each format gives a `Grid` of cells (a workbook by way of CSV), and `columns` types them all in the same way.
"""

import mmap
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upslope import progress
from upslope.data import limits
from upslope.data.reading.options import AmbiguousFile, ReadOptions
from upslope.errors import InputError, suggestion
from upslope.files import expanded

if TYPE_CHECKING:
    import pandas as pd

    from upslope.data.reading.layout import Grid

__all__ = ["SUFFIXES", "AmbiguousFile", "ReadOptions", "Reading", "read_bytes", "read_file", "read_table"]

SUFFIXES = ("csv", "tsv", "txt", "xlsx", "xlsm", "xlsb", "xls", "ods", "parquet")

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_START = b"PAR1\x15"
_MAPPED_BYTES = 16 * limits.MEGABYTE


@dataclass(frozen=True)
class Reading:
    """A table, and plain sentences on all that was skipped, renamed or retyped to get it."""

    frame: "pd.DataFrame"
    notes: tuple[str, ...]


def read_table(source: str | PathLike[str] | bytes, name: str = "table", **options: Any) -> "pd.DataFrame":
    """Read a local file, or a file's content, with the options of `ReadOptions`.

    `frame.attrs["notes"]` says what was skipped, renamed or retyped.
    """
    known = [field.name for field in fields(ReadOptions)]
    if unknown := [option for option in options if option not in known]:
        raise InputError(f"There is no option {unknown[0]!r}. {suggestion(unknown[0], known)}")
    if isinstance(source, bytes):
        reading = read_file(source, name, ReadOptions(**options))
    elif isinstance(source, str | PathLike):
        reading = read_file(_content(source), Path(source).name, ReadOptions(**options))
    else:
        raise InputError(
            f"Cannot read a {type(source).__name__}. Give a file's path, or its content as bytes."
        )
    reading.frame.attrs["notes"] = reading.notes
    return reading.frame


def read_bytes(path: str | PathLike[str]) -> bytes:
    """The content of a local file that is within the limit."""
    return bytes(_content(path))


def _content(path: str | PathLike[str]) -> memoryview:
    try:
        with expanded(path).open("rb") as file:
            size = Path(file.name).stat().st_size
            limits.check_bytes(size)
            if size > _MAPPED_BYTES:
                return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            # A pipe states no size, so the read has a bound of its own.
            return memoryview(file.read(size or limits.MAX_BYTES + 1))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot open {str(path)!r}: {reason}. Give a local file's path.") from error


def read_file(
    data: bytes | memoryview,
    name: str,
    options: ReadOptions | None = None,
    needs_type: Callable[[str], bool] = lambda column: True,
) -> Reading:
    """Read a file's content, which alone decides the format: `name` only appears in messages.

    A column whose name fails `needs_type` raises no question: it is plain numbers, or stays text.
    """
    # pandas, Arrow and the sniffers load on first use, since settings and commands import `ReadOptions`.
    from upslope.data.reading.columns import typed_frame

    options = options or ReadOptions()
    try:
        limits.check_bytes(len(data))
        with progress.stage(0, 0.5, "Reading the file"):
            grid = _read_grid(memoryview(data), options)
        limits.check_shape(*grid.table.shape)
        untyped = (column for column in grid.table.column_names if not needs_type(column))
        options = replace(options, text_columns=(*options.text_columns, *untyped))
        with progress.stage(0.5, 1, "Reading the columns"):
            frame = typed_frame(grid, options)
    except AmbiguousFile:
        raise
    except InputError as error:
        raise InputError(f"Cannot read {name!r}. {error}") from error
    return Reading(frame, tuple(grid.notes))


def _read_grid(data: memoryview, options: ReadOptions) -> "Grid":
    notes: list[str] = []
    start = bytes(data[:8])
    if start.startswith(_PARQUET_START) or start[:4] == bytes(data[-4:]) == b"PAR1":
        from upslope.data.reading.parquet import read_parquet

        return read_parquet(data, notes)

    from upslope.data.reading.decoding import Dialect, sniff, to_utf8
    from upslope.data.reading.delimited import EMPTY, read_delimited
    from upslope.data.reading.workbook import sheet_as_csv

    if start.startswith(_WORKBOOK_STARTS):
        return read_delimited(sheet_as_csv(data, options.sheet, notes), Dialect(","), options, notes)
    if not data:
        raise InputError(EMPTY)
    data = to_utf8(data, options.encoding, notes)
    dialect = sniff(data, options.delimiter)
    grid = read_delimited(data, dialect, options, notes)
    # Programs that write a decimal comma separate their cells with something else.
    grid.usual_decimal = "." if dialect.delimiter == "," else None
    return grid
