"""A user's file as a typed table.

Each format gives a `Grid` of cells (a workbook by way of CSV), and `columns` types them all in the same way.
"""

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

__all__ = ["SUFFIXES", "AmbiguousFile", "ReadOptions", "Reading", "read_bytes", "read_file", "read_table"]

_WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
SUFFIXES = ("csv", "tsv", "txt", *_WORKBOOKS, "parquet", "dta", "arff", "gz", "bz2", "zip")


@dataclass(frozen=True)
class Reading:
    """A table, and plain sentences on all that was skipped, renamed or retyped to get it."""

    frame: "pd.DataFrame"
    notes: tuple[str, ...]
    options: ReadOptions  # those that were given, and those that were worked out
    row_labels: tuple[str, ...]  # the columns that the file holds as its index


def read_table(source: str | PathLike[str] | bytes, name: str = "table", **options: Any) -> "pd.DataFrame":
    """Read a local file, or a file's content, with the options of `ReadOptions`.

    `frame.attrs["notes"]` says what was skipped, renamed or retyped.
    """
    known = [field.name for field in fields(ReadOptions)]
    if unknown := [option for option in options if option not in known]:
        raise InputError(f"There is no option {unknown[0]!r}. {suggestion(unknown[0], known)}")
    if isinstance(source, str | PathLike):
        name, source = Path(source).name, read_bytes(source)
    if not isinstance(source, bytes):
        kind = type(source).__name__
        raise InputError(f"Cannot read a {kind}. Give a file's path, or its content as bytes.")
    reading = read_file(source, name, ReadOptions(**options))
    reading.frame.attrs["notes"] = reading.notes
    return reading.frame


def read_bytes(path: str | PathLike[str]) -> bytes:
    """The content of a local file that is within the limit."""
    try:
        with expanded(path).open("rb") as file:
            size = Path(file.name).stat().st_size
            limits.check_bytes(size)
            return file.read(size or limits.MAX_BYTES + 1)  # A pipe states no size.
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot open {str(path)!r}: {reason}. Give a local file's path.") from error


def read_file(
    data: bytes,
    name: str,
    options: ReadOptions | None = None,
    needs_type: Callable[[str], bool] = lambda column: True,
    literal: bool = False,
) -> Reading:
    """Read a file's content, which alone decides the format: `name` only appears in messages.

    A column whose name fails `needs_type` raises no question: it is plain numbers, or stays text.
    `literal` takes cells as they are stored: with a spreadsheet's guards, and without Parquet's annotations.
    """
    # pandas, Arrow and the sniffers load on first use, since settings and commands import `ReadOptions`.
    from upslope.data.reading.columns import typed_frame
    from upslope.data.reading.formats import read_grid

    options = options or ReadOptions()
    try:
        limits.check_bytes(len(data))
        with progress.stage(0, 0.5, "Reading the file"):
            grid = read_grid(data, options, literal)
        limits.check_shape(*grid.table.shape)
        untyped = (column for column in grid.table.column_names if not needs_type(column))
        with progress.stage(0.5, 1, "Reading the columns"):
            frame = typed_frame(grid, replace(options, text_columns=(*options.text_columns, *untyped)))
    except AmbiguousFile:
        raise
    except InputError as error:
        raise InputError(f"Cannot read {name!r}. {error}") from error
    return Reading(frame, tuple(grid.notes), replace(options, **grid.resolved), grid.row_labels)
