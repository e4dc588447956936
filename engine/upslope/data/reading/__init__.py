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
    r"""Read a CSV, Excel, Parquet, Stata or ARFF file as people really save it.

    Titles, totals and footnotes are skipped, and numbers and dates are read in their local spellings.

    Parameters
    ----------
    source : str, path-like or bytes
        A local file's path, or its content. The content decides the format.
    name : str, default="table"
        What messages call the file, if `source` is its content.
    **options
        Any of `sheet`, `encoding`, `delimiter`, `header_row`, `decimal`, `date_order`, `stray_text`,
        `uneven_rows`, `text_columns` and `kept_levels`, as in `ReadOptions`. The others are worked out.

    Returns
    -------
    pandas.DataFrame
        The typed table. Its `attrs["notes"]` say what was skipped, renamed or retyped.

    Raises
    ------
    AmbiguousFile
        If the file can be read in several ways. The message names the option that settles it.
    InputError
        If the file is damaged or too large.

    Examples
    --------
    >>> from upslope import read_table
    >>> read_table(b"town;price\nLyon;1.250,50\nBern;980,00\n")["price"].tolist()
    [1250.5, 980.0]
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
    every_row: bool = False,
) -> Reading:
    """Read a file's content, which alone decides the format: `name` only appears in messages.

    A column for which `needs_type` is false is left as text, and so raises no question.
    `literal` reads as releases 0.1 and 0.2 did, to recognise the tables of experiments that they saved: it
    keeps a spreadsheet's guard characters and ignores Parquet's annotations. With `every_row`, nothing below
    the names is taken for a footnote or a second table.
    """
    # pandas, Arrow and the sniffers load on first use, since settings and commands import `ReadOptions`.
    from upslope.data.reading.columns import typed_frame
    from upslope.data.reading.formats import read_grid

    options = options or ReadOptions()
    try:
        limits.check_bytes(len(data))
        with progress.stage(0, 0.5, "Reading the file"):
            grid = read_grid(data, options, literal, every_row)
        limits.check_shape(*grid.table.shape)
        untyped = (column for column in grid.table.column_names if not needs_type(column))
        with progress.stage(0.5, 1, "Reading the columns"):
            frame = typed_frame(grid, replace(options, text_columns=(*options.text_columns, *untyped)))
    except AmbiguousFile:
        raise
    except InputError as error:
        raise InputError(f"Cannot read {name!r}. {error}") from error
    return Reading(frame, tuple(grid.notes), replace(options, **grid.resolved), grid.row_labels)
