"""Delimited text becomes a grid of cells. Arrow splits a regular file, and the csv module any other."""

import csv
import io
import re
from collections.abc import Container, Iterator
from functools import partial
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from upslope import progress
from upslope.data import limits
from upslope.data.reading.cells import BLANKS, excerpt
from upslope.data.reading.decoding import Dialect, as_one_cell
from upslope.data.reading.header import Header, Rows, find_header
from upslope.data.reading.layout import Grid, drop_surroundings, name_columns
from upslope.data.reading.numbers import proved_mark
from upslope.data.reading.options import AmbiguousFile, ReadOptions
from upslope.errors import InputError

EMPTY = "The file is empty. Save the table again, or choose another file."

_TOP_ROWS = 60
_BATCH_CELLS = 200_000
_BLOCK_BYTES = 4 * limits.MEGABYTE
_COUNTED_BYTES = 2**18


def read_delimited(data: memoryview, dialect: Dialect, options: ReadOptions, notes: list[str]) -> Grid:
    """Split UTF-8 text into named columns of data."""
    top, lines_through = _top_rows(data, dialect, options.header_row or 0)
    header = find_header(top, options.header_row, notes)
    names, width = _names_and_width(header, top, dialect)
    _check_size(0, width)

    skipped_lines = lines_through.get(header.last_row, None if header.last_row else 0)
    # Columns that start with plain decimals are quickest converted on the spot, if the rest of them agrees.
    mark, floats = (None, []) if options.text_columns else _float_columns(header, top, width)
    table = None
    if skipped_lines is not None:
        table = _split_regular(data, dialect, skipped_lines, _schema(width, floats), mark, notes)
        if table is None and floats:
            table = _split_regular(data, dialect, skipped_lines, _schema(width), None, notes)
    uneven: dict[int, int] = {}
    if table is None:
        table = _split_irregular(data, dialect, header.last_row, width, uneven)
        # A row may well lack the separators that trail the others, past the last name.
        uneven = {row: cells for row, cells in uneven.items() if not 0 < len(names) <= cells < width}
    grid = Grid(table, np.arange(len(table)) + header.last_row + 1, notes, float_mark=mark)
    drop_surroundings(grid, header)
    _settle_uneven(grid, uneven, options, is_cut=data[-1] not in b"\r\n")
    if not len(grid.rows):
        raise InputError(f"The file has no rows of data, only {excerpt(names)}. Save it again with its rows.")
    name_columns(grid, names)
    return grid


def _top_rows(data: memoryview, dialect: Dialect, header_row: int) -> tuple[Rows, dict[int, int]]:
    """The first rows, those from `header_row` on, and the number of lines up to the end of each."""
    top: Rows = {}
    lines_through = {}
    for row, (cells, lines) in enumerate(_records(data, dialect), 1):
        if (row >= header_row or len(top) < _TOP_ROWS // 4) and "".join(cells).strip(BLANKS):
            top[row], lines_through[row] = [cell.strip(BLANKS) for cell in cells], lines
            _check_size(0, len(cells) - top[row].count(""))
        if len(top) == _TOP_ROWS or (top and row > max(header_row, min(top)) + _TOP_ROWS**2):
            break
    if not top:
        raise InputError(EMPTY)
    return top, lines_through


def _check_size(rows: int, columns: int) -> None:
    """Stop early, but allow for the empty rows and columns that the limits do not count."""
    limits.check_shape((rows - _TOP_ROWS) // 2, columns // 2)
    limits.check_unpacked(rows * columns * limits.CELL_BYTES)


def _names_and_width(header: Header, top: Rows, dialect: Dialect) -> tuple[list[str], int]:
    def used(cells: list[str]) -> int:
        return max((place for place, cell in enumerate(cells, 1) if cell), default=0)

    names = header.names
    limits.check_shape(0, len(names) - names.count(""))
    body = [cells for row, cells in top.items() if row > header.last_row] or [names]
    usual = mode(map(len, body))
    if names and mode(map(used, body)) > len(names):
        # R leaves out the name of its column of row labels. Under other delimiters it writes an empty one.
        is_from_r = dialect.delimiter in " \t" and usual == len(names) + 1
        return (["", *names], usual) if is_from_r else (names, len(names))
    return names, max(usual, used(names))


def _float_columns(header: Header, top: Rows, width: int) -> tuple[str | None, list[int]]:
    body = [cells for row, cells in top.items() if row > header.last_row and len(cells) == width]
    marks = [proved_mark(filter(None, column)) for column in zip(*body, strict=True)]
    mark = next(filter(None, marks), None)
    return mark, [column for column, own in enumerate(marks) if own and own == mark]


def _records(data: memoryview, dialect: Dialect) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the number of lines up to its end."""
    stream = pa.BufferReader(data)
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    pending: list[str] = []
    size, ended = 0, False

    def lines() -> Iterator[str]:
        nonlocal size, ended
        while line := text.readline(limits.MAX_ROW_BYTES + 1):
            pending.append(line)
            size += len(line)
            if size > limits.MAX_ROW_BYTES:
                limits.check_shape(0, line.count(dialect.delimiter))
                raise csv.Error
            yield line.strip(" \r\n") + "\n" if dialect.delimiter == " " else line
        ended = True

    form = {"delimiter": dialect.delimiter, "quotechar": dialect.quote, "escapechar": dialect.escape}
    reader = csv.reader(lines(), skipinitialspace=True, **form)  # type: ignore[arg-type]
    row = 0
    try:
        for row, cells in enumerate(reader, 1):
            # Read leniently, a quote that is never closed would swallow the rows below it.
            if len(pending) > 1 or ended:
                list(csv.reader(pending, skipinitialspace=True, strict=True, **form))  # type: ignore[arg-type]
            if not row % 10_000:
                _check_size(row, 1)
                progress.report(stream.tell() / len(data))
            yield cells, reader.line_num
            pending.clear()
            size = 0
    except csv.Error as error:
        line = f"Line {reader.line_num - len(pending) + 1 + (size > limits.MAX_ROW_BYTES):,}"
        start = excerpt([pending[0].strip()])
        if len(pending) == 1 and size > csv.field_size_limit():
            raise InputError(f"{line} is too long to be a row of a table: {start}. Shorten it.") from error
        raise InputError(
            f"{line} opens a quote that is not closed where the cell ends: {start}. "
            "Correct the quote or, if the file was cut short, save it again."
        ) from error


def _split_regular(
    data: memoryview, dialect: Dialect, skip: int, schema: pa.Schema, mark: str | None, notes: list[str]
) -> pa.Table | None:
    """Split a file whose rows all fit `schema` and have sound quotes, or return None."""
    start, end = bytes(data[: limits.MAX_ROW_BYTES]), bytes(data[-limits.MAX_ROW_BYTES :])
    lines = _count_lines(data, ord("\n" if b"\n" in start else "\r")) - skip
    _check_size(lines, len(schema))
    if dialect.delimiter == " " or (dialect.delimiter + " " + dialect.quote).encode() in start:
        return None
    # Arrow shares the work out faster if it may cut at any line end, so try that first.
    split = partial(_split_with_arrow, data, dialect, skip, schema, mark)
    table = split(cells_span_lines=False)
    last_line = end.rstrip().rpartition(b"\n")[2]
    if table is not None and len(table) == lines and not last_line.count(dialect.quote.encode()) % 2:
        return table
    if not _has_sound_quotes(data, dialect):
        return None
    table = split(cells_span_lines=True)
    if table is not None and len(table) < lines:
        notes.append("Some quoted cells run over several lines, and were read as one cell each.")
    return table


def _count_lines(data: memoryview, end: int) -> int:
    text = np.frombuffer(data, np.uint8)
    pieces = (text[start : start + _COUNTED_BYTES] for start in range(0, len(text), _COUNTED_BYTES))
    return sum(int(np.count_nonzero(piece == end)) for piece in pieces) + (data[-1] != end)


def _split_with_arrow(
    data: memoryview, dialect: Dialect, skip: int, schema: pa.Schema, mark: str | None, cells_span_lines: bool
) -> pa.Table | None:
    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect.delimiter,
        quote_char=dialect.quote,
        escape_char=dialect.escape or False,
        newlines_in_values=cells_span_lines,
        ignore_empty_lines=False,
    )
    converting = pyarrow.csv.ConvertOptions(
        check_utf8=False,
        column_types=schema,
        null_values=[""],
        strings_can_be_null=True,
        decimal_point=mark or ".",
    )
    reading = pyarrow.csv.ReadOptions(skip_rows=skip, column_names=schema.names, block_size=_BLOCK_BYTES)
    try:
        return pyarrow.csv.read_csv(pa.BufferReader(data), reading, parsing, converting)
    except pa.ArrowInvalid:
        return None


def _has_sound_quotes(data: memoryview, dialect: Dialect) -> bool:
    quote, ends = dialect.quote, re.escape(dialect.delimiter) + r"\r\n"
    cell = f"(?:{quote}(?:[^{quote}]|{quote}{quote})*{quote}|[^{quote}{ends}][^{ends}]*)?"
    whole = as_one_cell(data, pa.large_binary())
    return pc.match_substring_regex(whole, f"^(?:{cell}[{ends}])*{cell}$").true_count == 1


def _split_irregular(
    data: memoryview, dialect: Dialect, skip: int, width: int, uneven: dict[int, int]
) -> pa.Table:
    """Cut or pad each row to `width`, and enter in `uneven` how many cells it had if that changed it."""

    def fitted(row: int, cells: list[str]) -> list[str]:
        if len(cells) < width or "".join(cells[width:]).strip(BLANKS):
            uneven[row] = len(cells)
        return cells[:width] + [""] * (width - len(cells))

    records = islice(enumerate(_records(data, dialect), 1), skip, None)
    rows = (cells if len(cells) == width else fitted(row, cells) for row, (cells, _) in records)
    schema, batches, count = _schema(width), [], 0
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        count += len(batch)
        _check_size(count, width)
        batches.append(
            pa.record_batch([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)], schema)
        )
    return pa.Table.from_batches(batches, schema)


def _schema(width: int, floats: Container[int] = ()) -> pa.Schema:
    return pa.schema(
        [(str(place), pa.float64() if place in floats else pa.string()) for place in range(width)]
    )


def _settle_uneven(grid: Grid, uneven: dict[int, int], options: ReadOptions, is_cut: bool) -> None:
    places = np.flatnonzero(np.isin(grid.rows, list(uneven))) if uneven else np.arange(0)
    if not len(places):
        return
    width, row = grid.table.num_columns, int(grid.rows[places[0]])
    is_long = np.array([uneven[row] > width for row in grid.rows[places].tolist()])
    cause = f"Row {row:,} has {uneven[row]} cell(s) in place of {width}: {excerpt(grid.cells(places[0]))}."
    if len(places) > 1:
        cause += f" In all, {len(places):,} rows do not fit."
    if is_long.any():
        cause += " A cell that holds the separator needs quotes around it."
    elif is_cut and places[0] == len(grid.rows) - 1:
        cause += " The file seems to be cut short."
    if is_long.sum() == len(grid.rows):
        raise InputError(f"{cause} Give every column a name, and save the file again.")
    if options.uneven_rows is None:
        pad = {} if is_long.all() else {"pad": "read the cells that short rows lack as missing"}
        raise AmbiguousFile(cause, "uneven_rows", {"skip": "leave such rows out"} | pad)
    skipped = places if options.uneven_rows == "skip" else places[is_long]
    if padded := len(places) - len(skipped):
        grid.notes.append(f"Read the cells that {padded:,} short row(s) lack as missing.")
    if len(skipped):
        first = grid.rows[skipped[0]]
        grid.notes.append(
            f"Skipped {len(skipped):,} row(s) without {width} cells, starting at row {first:,}."
        )
        grid.drop(skipped)
