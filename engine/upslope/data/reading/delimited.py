"""Delimited text becomes a grid of cells. The csv module splits it, or kernels if the file is large."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from statistics import mode
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from upslope import progress
from upslope.arrays import Ints
from upslope.data import limits
from upslope.data.reading.cells import BLANKS, TEXT, Store, excerpt
from upslope.data.reading.decoding import Dialect
from upslope.data.reading.header import Header, Rows, find_header
from upslope.data.reading.layout import Grid, drop_surroundings, name_columns
from upslope.data.reading.options import AmbiguousFile, ReadOptions
from upslope.errors import InputError

EMPTY = "The file is empty. Save the table again, or choose another file."

_TOP_ROWS = 60
_BATCH_CELLS = 200_000
# Below this, loading the kernels takes longer than the csv module, let alone compiling them.
LARGE_BYTES = 8 * limits.MEGABYTE


class _Split(NamedTuple):
    table: pa.Table
    """Every row of the file, cut or padded to one width."""
    sizes: Ints
    """How many cells each row had, without blank ones past that width."""
    lines: int
    store: Store


def read_delimited(data: memoryview, dialect: Dialect, options: ReadOptions, notes: list[str]) -> Grid:
    """Split UTF-8 text into named columns of data."""
    top, lines_through = _top_rows(data, dialect, options.header_row or 0)
    header = find_header(top, options.header_row, notes)
    names, width = _names_and_width(header, top, dialect)
    _check_size(0, width)

    split = _split_large(data, dialect, width) or _split_small(data, dialect, width)
    table = split.table[header.last_row :]
    if len(table) < split.lines - lines_through.get(header.last_row, header.last_row):
        notes.append("Some quoted cells run over several lines, and were read as one cell each.")
    grid = Grid(table, np.arange(header.last_row + 1, len(split.table) + 1), notes, split.store)
    drop_surroundings(grid, header)
    # A row may well lack the separators that trail the others, past the last name.
    _settle_uneven(
        grid,
        split.sizes,
        min(len(names) or width, width),
        options,
        is_cut=data[-1] not in b"\r\n",
    )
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

    # The module's own limit on a cell is lower than ours on a row. It is shared, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_BYTES))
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
        if len(pending) == 1 and size > limits.MAX_ROW_BYTES:
            raise InputError(f"{line} is too long to be a row of a table: {start}. Shorten it.") from error
        raise InputError(
            f"{line} opens a quote that is not closed where the cell ends: {start}. "
            "Correct the quote or, if the file was cut short, save it again."
        ) from error


def _split_large(data: memoryview, dialect: Dialect, width: int) -> _Split | None:
    if len(data) < LARGE_BYTES:
        return None
    from upslope.data.reading.large import LargeFile

    file = LargeFile(data, lambda lines: _check_size(lines, width))
    split = file.split(dialect, width)
    return _Split(*split, file.lines, file) if split else None


def _split_small(data: memoryview, dialect: Dialect, width: int) -> _Split:
    """This is also the judge of any large file that the kernels give up on."""
    sizes: list[int] = []
    lines = 0

    def fitted() -> Iterator[list[str]]:
        nonlocal lines
        for cells, lines in _records(data, dialect):  # noqa: B007
            if (size := len(cells)) != width:
                size = size if "".join(cells[width:]).strip(BLANKS) else min(size, width)
                cells = cells[:width] + [""] * (width - size)
            sizes.append(size)
            yield cells

    rows, batches = fitted(), []
    while batch := list(chain.from_iterable(islice(rows, _BATCH_CELLS // width))):
        _check_size(len(sizes), width)
        batches.append(pa.record_batch({str(at): pa.array(batch[at::width], TEXT) for at in range(width)}))
    return _Split(pa.Table.from_batches(batches), np.array(sizes), lines, Store())


def _settle_uneven(grid: Grid, sizes: Ints, fewest: int, options: ReadOptions, is_cut: bool) -> None:
    width = grid.table.num_columns
    uneven = np.flatnonzero((sizes < fewest) | (sizes > width)) + 1
    places = np.flatnonzero(np.isin(grid.rows, uneven)) if len(uneven) else uneven
    if not len(places):
        return
    sizes = sizes[grid.rows - 1]
    is_long, row, size = sizes[places] > width, grid.rows[places[0]], sizes[places[0]]
    cause = f"Row {row:,} has {size} cell(s) in place of {width}: {excerpt(grid.cells(places[0]))}."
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
