"""A Parquet file as a grid, unpacked piece by piece so that a small file cannot fill the memory."""

from itertools import compress
from typing import Any
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from upslope.data import limits
from upslope.data.reading.layout import Grid
from upslope.data.reading.stored import plain_column, stored_grid
from upslope.errors import InputError, listed

_BATCH_ROWS = 65_536
# Each of these values can repeat the one before it at no cost in the file.
_DELTA_BATCH_ROWS = 64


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
                column = plain_column(column, field, notes)
                columns.append(_restored(column, saved_as.get(field.name, {}), notes))
                names.append(field.name)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                skipped.append(field.name)
        leaf += _count_leaves(field.type)
    if skipped:
        notes.append(f"Skipped {listed(skipped)}, whose cells are lists, records or binary data.")
    grid = stored_grid(names, columns, notes)
    index = pandas.get("index_columns", ())
    grid.row_labels = tuple(compress(grid.table.column_names, (name in index for name in names)))
    return grid


def _restored(column: pa.ChunkedArray, saved_as: dict[str, Any], notes: list[str]) -> pa.ChunkedArray:
    """Periods, and categories of numbers, which pandas stores as bare numbers."""
    name = saved_as.get("name")
    if str(saved_as.get("numpy_type")).startswith("period["):
        ordinals = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
        periods = pd.arrays.PeriodArray(ordinals, pd.PeriodDtype(saved_as["numpy_type"]))
        notes.append(f"Read each period in {name!r} as its start.")
        return pa.chunked_array([periods.to_timestamp().as_unit("us").to_numpy()])
    if saved_as.get("pandas_type") == "categorical" and column.type in (pa.int64(), pa.float64()):
        if ordered := saved_as["metadata"]["ordered"]:
            notes.append(f"Ordered the levels of {name!r} by value: the file stores no other order.")
        levels = column.unique().drop_null().sort()
        codes, words = pc.index_in(column, levels).combine_chunks(), levels.cast(pa.string())
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, words, ordered=ordered)])
    return column


def _count_leaves(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_count_leaves(kind.field(at).type) for at in range(kind.num_fields)) or 1


def _read_leaf(
    data: bytes, metadata: pq.FileMetaData, leaf: int, is_delta: bool, size: int, unit: str
) -> tuple[pa.ChunkedArray, int]:
    """Read a column, and add its text to the running `size` while repeated text is still stored once."""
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
