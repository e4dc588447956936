"""Formats that store each column's type: Stata and ARFF through their libraries, and what Parquet shares."""

import io
import re
import struct
from contextlib import suppress
from itertools import islice
from typing import Any

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from upslope.data import limits
from upslope.data.reading.cells import TEXT
from upslope.data.reading.dates import TIMESTAMP, UTC_NOTE
from upslope.data.reading.layout import Grid, name_columns
from upslope.data.reading.numbers import EXACT_INTEGERS
from upslope.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%'"]|(?<=[\w<>=])%)*+(?=%)""")
_ATTRIBUTE = re.compile(rf"(?i)(?P<start>@attribute +(?:{_QUOTED}|\S+) +)(?:date\b(?P<form>.*))?")
_FIELDS = {"yyyy": "%Y", "MM": "%m", "MMM": "%b", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%f"}


def read_stata(data: bytes) -> pd.DataFrame:
    """Values with labels are read as their labels."""
    try:
        frame = pd.read_stata(io.BytesIO(data))
    except (ValueError, LookupError, OverflowError, MemoryError, struct.error) as error:
        raise InputError(
            "The Stata file is cut short or damaged, or gives two values one label. Save the table as CSV."
        ) from error
    return frame.astype(dict.fromkeys(frame.select_dtypes("category").columns, "str"))


def is_arff(data: bytes) -> bool:
    return bool(re.match(rb"(?i)(?:\s*+%[^\n]*+)*+\s*@relation", data))


def read_arff(data: bytes) -> pd.DataFrame:
    """Floats, unordered categories, dates and text. The library takes no trailing comment and no date."""
    date_forms: list[str | None] = []

    def plain(line: str) -> str:
        line = kept[0] if "%" in line and (kept := _BEFORE_COMMENT.match(line)) else line
        if not (line := line.strip()).startswith("@"):
            return line
        if found := _ATTRIBUTE.match(line := line.replace("\t", " ")):
            date_forms.append(found["form"])
        return f"{found['start']}string" if found and found["form"] is not None else line

    try:
        file = arff.load(map(plain, io.StringIO(data.decode(), None)), return_type=arff.DENSE_GEN)
        kinds, parts = dict(file["attributes"]), list[pd.DataFrame]()
        limits.check_shape(0, len(kinds))
        types_of = {name: _arff_type(kind) for name, kind in kinds.items()}
        while (rows := list(islice(file["data"], 10_000))) or not parts:
            parts.append(pd.DataFrame(rows, columns=list(kinds), dtype=object).astype(types_of))
            limits.check_shape(count := sum(map(len, parts)), 0)
            limits.check_unpacked(count * len(kinds) * limits.CELL_BYTES)
    except InputError:
        raise
    except (arff.ArffException, ValueError, TypeError, OverflowError) as error:
        raise InputError("The ARFF file is damaged, or has relational attributes. Save it as CSV.") from error
    frame = pd.concat(parts, ignore_index=True)
    for name, java in zip(kinds, date_forms, strict=False):
        if java is not None:
            form = re.sub(r"([yMdHmsS])\1*|['\"]", lambda part: _FIELDS.get(part[0], ""), java.strip())
            with suppress(ValueError):  # Dates of a rarer form stay text.
                frame[name] = pd.to_datetime(frame[name], format=form or "ISO8601")
    return frame


def _arff_type(kind: str | list[str | None]) -> Any:
    if isinstance(kind, list):
        return pd.CategoricalDtype(pd.Index(kind, dtype="str").dropna().unique())
    return "str" if kind == "STRING" else np.float64


def frame_grid(frame: pd.DataFrame, notes: list[str]) -> Grid:
    limits.check_unpacked(frame.size * limits.CELL_BYTES)
    table = pa.Table.from_pandas(frame, preserve_index=False)
    columns = [plain_column(table[field.name], field, notes) for field in table.schema]
    return stored_grid(table.column_names, columns, notes)


def stored_grid(names: list[str], columns: list[pa.ChunkedArray], notes: list[str]) -> Grid:
    if not columns or not len(columns[0]):
        raise InputError("The file holds no rows of plain values. Save it again with its rows.")
    grid = Grid(pa.table(columns, names), np.arange(len(columns[0])) + 1, notes)
    name_columns(grid, names)
    return grid


def plain_column(column: pa.ChunkedArray, field: pa.Field, notes: list[str]) -> pa.ChunkedArray:
    """The column in one of the types that a text file can give, or as the category that it was saved as."""
    kind = column.type
    if types.is_dictionary(field.type) and types.is_dictionary(kind):
        return column.cast(pa.dictionary(pa.int32(), pa.string(), field.type.ordered))
    if types.is_boolean(kind):
        return column
    if types.is_timestamp(kind) or types.is_date(kind):
        if getattr(kind, "tz", None):
            notes.append(UTC_NOTE.format(columns=repr(field.name)))
        return column.cast(TIMESTAMP, safe=False)
    if types.is_duration(kind):
        notes.append(f"Read the durations in {field.name!r} as days.")
        return pc.divide(column, pa.scalar(86_400, pa.duration("s")))
    if types.is_decimal(kind) or kind == pa.float32():
        column = column.cast(pa.string())  # By way of its digits, 0.1 stays 0.1.
    if types.is_decimal(kind) or types.is_floating(kind) or types.is_null(kind):
        return column.cast(pa.float64())
    if types.is_integer(kind):
        ends = pc.min_max(column).as_py()
        if max(-(ends["min"] or 0), ends["max"] or 0) < EXACT_INTEGERS:
            return column.cast(pa.int64())
    return column.cast(TEXT)
