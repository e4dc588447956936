"""A Parquet file as a grid, unpacked piece by piece so that a small file cannot fill the memory."""

import numpy as np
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

_BATCH_ROWS = 65_536
# Each of these values can repeat the one before it at no cost in the file.
_DELTA_BATCH_ROWS = 64


def read_parquet(data: memoryview, notes: list[str]) -> Grid:
    try:
        names, columns = _read_columns(data, notes)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError("The Parquet file is cut short or damaged. Save or download it again.") from error
    if not columns or not len(columns[0]):
        raise InputError("The Parquet file holds no rows of plain values. Save it again with its rows.")
    grid = Grid(pa.table(columns, names), np.arange(len(columns[0])) + 1, notes)
    name_columns(grid, names)
    return grid


def _read_columns(data: memoryview, notes: list[str]) -> tuple[list[str], list[pa.ChunkedArray]]:
    file = pq.ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    limits.check_shape(metadata.num_rows, len(file.schema_arrow))
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    limits.check_unpacked(sum(group.total_byte_size for group in groups))
    leaves = [file.schema.column(leaf) for leaf in range(metadata.num_columns)]
    size = metadata.num_rows * sum(max(limits.CELL_BYTES, leaf.length or 0) for leaf in leaves)
    limits.check_unpacked(size)

    names, columns, skipped, leaf = [], [], [], 0
    for field in file.schema_arrow:
        if types.is_nested(getattr(field.type, "storage_type", field.type)):
            skipped.append(field.name)
        elif field.name == "__index_level_0__":
            notes.append("Skipped the row labels that pandas saved.")
        else:
            is_delta = any("DELTA_BYTE_ARRAY" in group.column(leaf).encodings for group in groups)
            column, size = _read_leaf(data, metadata, leaf, is_delta, size)
            try:
                columns.append(_plain(column, field, notes))
                names.append(field.name)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                skipped.append(field.name)
        leaf += _count_leaves(field.type)
    if skipped:
        notes.append(f"Skipped {listed(skipped)}, whose cells are lists, records or binary data.")
    return names, columns


def _count_leaves(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_count_leaves(kind.field(at).type) for at in range(kind.num_fields)) or 1


def _read_leaf(
    data: memoryview, metadata: pq.FileMetaData, leaf: int, is_delta: bool, size: int
) -> tuple[pa.ChunkedArray, int]:
    """Read a column, and add its text to the running `size` while repeated text is still stored once."""
    file = pq.ParquetFile(
        pa.BufferReader(data), metadata=metadata, read_dictionary=None if is_delta else [leaf]
    )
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


def _plain(column: pa.ChunkedArray, field: pa.Field, notes: list[str]) -> pa.ChunkedArray:
    """The column in one of the types that a text file can give, or as the category that it was saved as."""
    kind = column.type
    if types.is_dictionary(field.type) and types.is_dictionary(kind):
        return column.cast(pa.dictionary(pa.int32(), pa.string(), field.type.ordered))
    if types.is_boolean(kind):
        return column
    if types.is_null(kind):
        return column.cast(pa.float64())
    if types.is_timestamp(kind) or types.is_date(kind):
        if getattr(kind, "tz", None):
            notes.append(UTC_NOTE.format(columns=repr(field.name)))
        return column.cast(TIMESTAMP, safe=False)
    if types.is_duration(kind):
        notes.append(f"Read the durations in {field.name!r} as days.")
        return pc.divide(column, pa.scalar(86_400, pa.duration("s")))
    if types.is_decimal(kind) or kind == pa.float32():
        column = column.cast(pa.string())  # By way of its digits, 0.1 stays 0.1.
    if types.is_decimal(kind) or types.is_floating(kind):
        return column.cast(pa.float64())
    if types.is_integer(kind):
        ends = pc.min_max(column).as_py()
        if max(-(ends["min"] or 0), ends["max"] or 0) < EXACT_INTEGERS:
            return column.cast(pa.int64())
    return column.cast(TEXT)
