"""Formats that store each column's type: Stata, ARFF and Parquet.

Parquet is unpacked piece by piece, so that a small file cannot fill the memory.
"""

import base64
import io
import re
import struct
from contextlib import suppress
from itertools import compress, islice
from typing import Any
from uuid import UUID

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from upslope.data import limits
from upslope.data.reading.cells import TEXT
from upslope.data.reading.dates import TIMESTAMP, UTC_NOTE
from upslope.data.reading.layout import Grid, name_columns
from upslope.data.reading.numbers import EXACT_INTEGERS
from upslope.errors import InputError, listed

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%'"]|(?<=[\w<>=])%)*+(?=%)""")
_ATTRIBUTE = re.compile(rf"(?i)(?P<start>@attribute +(?:{_QUOTED}|\S+) +)(?:date\b(?P<form>.*))?")
_FIELDS = {"yyyy": "%Y", "MM": "%m", "MMM": "%b", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%f"}
_BATCH_ROWS = 65_536
# Delta-encoded text can repeat a long value at no cost in the file, so it is read in small batches.
_DELTA_BATCH_ROWS = 64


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
    """Floats, unordered categories, dates and text. The library rejects dates and trailing comments."""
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
    columns = [_plain_column(table[field.name], field, notes) for field in table.schema]
    return _stored_grid(table.column_names, columns, notes)


def _stored_grid(names: list[str], columns: list[pa.ChunkedArray], notes: list[str]) -> Grid:
    if not columns or not len(columns[0]):
        raise InputError("The file holds no rows of plain values. Save it again with its rows.")
    grid = Grid(pa.table(columns, names), np.arange(len(columns[0])) + 1, notes)
    name_columns(grid, names)
    return grid


def _plain_column(column: pa.ChunkedArray, field: pa.Field, notes: list[str]) -> pa.ChunkedArray:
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
        column = column.cast(pa.string())  # Through text, 0.1 stays 0.1 rather than 0.10000000149.
    if types.is_decimal(kind) or types.is_floating(kind) or types.is_null(kind):
        return column.cast(pa.float64())
    if types.is_integer(kind):
        ends = pc.min_max(column).as_py()
        if max(-(ends["min"] or 0), ends["max"] or 0) < EXACT_INTEGERS:
            return column.cast(pa.int64())
    return column.cast(TEXT)


def read_parquet(data: bytes, literal: bool = False) -> Grid:
    try:
        return _read_columns(data, literal)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise InputError("The Parquet file is cut short or damaged. Save or download it again.") from error


def _read_columns(data: bytes, literal: bool) -> Grid:
    file = pq.ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    limits.check_shape(metadata.num_rows, len(file.schema_arrow))
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    limits.check_unpacked(sum(group.total_byte_size for group in groups))
    leaves = [file.schema.column(leaf) for leaf in range(metadata.num_columns)]
    size = metadata.num_rows * sum(max(limits.CELL_BYTES, leaf.length or 0) for leaf in leaves)
    limits.check_unpacked(size)

    pandas = {} if literal else file.schema_arrow.pandas_metadata or {}
    saved_as = {column.get("field_name"): column for column in pandas.get("columns", ())}
    categories = {} if literal else _categories(metadata)
    names, columns, skipped, notes, leaf = [], [], [], [], 0
    for field in file.schema_arrow:
        if types.is_nested(getattr(field.type, "storage_type", field.type)):
            skipped.append(field.name)
        elif field.name == "__index_level_0__":
            notes.append("Skipped the row labels that pandas saved.")
        else:
            is_delta = any("DELTA_BYTE_ARRAY" in group.column(leaf).encodings for group in groups)
            column, size = _read_leaf(data, metadata, leaf, is_delta, size, "ns" if literal else "us")
            if leaves[leaf].logical_type.type == "UUID" and not literal:
                keys = column.cast(pa.binary()).to_pylist()
                column = pa.chunked_array([[key and str(UUID(bytes=key)) for key in keys]], pa.string())
            try:
                column = _plain_column(column, field, notes)
                if field.name in categories and column.type in (pa.int64(), pa.float64()):
                    column = _as_category(column, field.name, categories[field.name], notes)
                columns.append(_restored(column, saved_as.get(field.name, {}), notes))
                names.append(field.name)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                skipped.append(field.name)
        leaf += _count_leaves(field.type)
    if skipped:
        notes.append(f"Skipped {listed(skipped)}, whose cells are lists, records or binary data.")
    grid = _stored_grid(names, columns, notes)
    index = pandas.get("index_columns", ())
    grid.row_labels = tuple(compress(grid.table.column_names, (name in index for name in names)))
    return grid


def _restored(column: pa.ChunkedArray, saved_as: dict[str, Any], notes: list[str]) -> pa.ChunkedArray:
    """Restore periods, which pandas stores as bare numbers."""
    name = saved_as.get("name")
    if str(saved_as.get("numpy_type")).startswith("period["):
        ordinals = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
        periods = pd.arrays.PeriodArray(ordinals, pd.PeriodDtype(saved_as["numpy_type"]))
        notes.append(f"Read each period in {name!r} as its start.")
        return pa.chunked_array([periods.to_timestamp().as_unit("us").to_numpy()])
    return column


def _categories(metadata: pq.FileMetaData) -> dict[str, bool]:
    """Whether each category is ordered. Those of numbers are read bare, and only the saved schema tells."""
    if not (saved := (metadata.metadata or {}).get(b"ARROW:schema")):
        return {}
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved)))
    return {field.name: field.type.ordered for field in schema if types.is_dictionary(field.type)}


def _as_category(column: pa.ChunkedArray, name: str, ordered: bool, notes: list[str]) -> pa.ChunkedArray:
    if ordered:
        notes.append(f"Ordered the levels of {name!r} by value: the file stores no other order.")
    levels = column.unique().drop_null().sort()
    codes, words = pc.index_in(column, levels).combine_chunks(), levels.cast(pa.string())
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, words, ordered=ordered)])


def _count_leaves(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_count_leaves(kind.field(at).type) for at in range(kind.num_fields)) or 1


def _read_leaf(
    data: bytes, metadata: pq.FileMetaData, leaf: int, is_delta: bool, size: int, unit: str
) -> tuple[pa.ChunkedArray, int]:
    """Read a column, and add its text's unpacked bytes to the running `size` before it is unpacked."""
    form = {"read_dictionary": None if is_delta else [leaf], "coerce_int96_timestamp_unit": unit}
    file = pq.ParquetFile(pa.BufferReader(data), metadata=metadata, **form)
    chunks, rows = [], 0
    for batch in file.reader.iter_batches(
        _DELTA_BATCH_ROWS if is_delta else _BATCH_ROWS, range(metadata.num_row_groups), [leaf], False
    ):
        chunk = batch.column(0)
        if not types.is_dictionary(chunk.type):
            size += chunk.nbytes if is_delta else 0
        else:
            size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
        rows += len(chunk)
        limits.check_shape(rows, 1)
        limits.check_unpacked(size)
        chunks.append(chunk)
    if rows != metadata.num_rows:
        raise ValueError("The rows differ from their stated number.")
    return pa.chunked_array(chunks or [pa.array([], pa.string())]), size
