"""Delimited text becomes a grid: named columns, and rows of one width."""

import re
from itertools import zip_longest
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upslope.arrays import Ints
from upslope.data import limits
from upslope.data.reading.cells import BLANKS, TEXT, excerpt
from upslope.data.reading.decoding import Dialect, Rows, has_padding, records, split
from upslope.data.reading.header import Header, find_header
from upslope.data.reading.layout import Grid, drop_surroundings, name_columns
from upslope.data.reading.options import AmbiguousFile, ReadOptions
from upslope.errors import InputError

_TOP_ROWS = 60
# Programs write ="00501" so that a spreadsheet keeps the zeros, and '-2 so that it sees no formula.
_GUARDED = r"""^(?:="([^"]*)"|'([-+][$€£]?[0-9.,]+%?|[0-9][0-9.,]{2,}))$"""


def read_delimited(
    data: bytes, dialect: Dialect, options: ReadOptions, notes: list[str], literal: bool, every_row: bool
) -> Grid:
    """Split UTF-8 text into named columns of data."""
    lines = data.count(b"\n") + (b"\r" in data and data.count(b"\r") - data.count(b"\r\n"))
    _check_size(lines, 1)
    padded = has_padding(data, dialect)
    top = _top_rows(data, dialect, options.header_row or 0, literal)
    header = find_header(top, options.header_row, notes)
    names, width = _names_and_width(header, top, dialect)
    _check_size(lines, width)
    table, odd = split(data, dialect, width, padded)
    is_cut, rows = not data.endswith((b"\r", b"\n")), np.arange(1, len(table) + len(odd) + 1)
    in_titles = sum("".join(cells).count("\n") for row, cells in top.items() if row <= header.last_row)
    if len(rows) < lines + is_cut - in_titles:
        notes.append("Some quoted cells run over several lines, and were read as one cell each.")

    even = np.delete(rows, np.fromiter(odd, int) - 1)
    above = int(np.searchsorted(even, header.last_row, "right"))
    grid = Grid(table[above:], even[above:], notes, {"header_row": header.row})
    odd = {row: cells for row, cells in odd.items() if row > header.last_row}
    # A row is not uneven if it only lacks the empty cells that other rows have after the last name.
    fewest = min(len(names) or width, width)
    uneven = {
        row: cells
        for row, cells in odd.items()
        if "".join(cells if len(cells) < fewest else cells[width:]).strip(BLANKS)
    }
    if len(uneven) * width > len(data) + limits.MEGABYTE:  # Padding them would cost more than the whole file.
        for row in _settle_uneven(grid, uneven, rows[header.last_row :], options, is_cut):
            del odd[row]
        uneven = {}
    _insert(grid, odd)
    if not literal and (b"'" in data or b"=" in data):
        grid.table = pa.table({at: _unguarded(grid.table[at], options) for at in table.column_names})
    drop_surroundings(grid, header, every_row)
    uneven = {row: uneven[row] for row in grid.rows[np.isin(grid.rows, list(uneven))].tolist()}
    if skipped := _settle_uneven(grid, uneven, grid.rows, options, is_cut):
        grid.drop(np.isin(grid.rows, skipped))
    if not len(grid.rows):
        raise InputError(f"The file has no rows of data, only {excerpt(names)}. Save it again with its rows.")
    name_columns(grid, names)
    return grid


def _top_rows(data: bytes, dialect: Dialect, header_row: int, literal: bool) -> Rows:
    """The first rows that are not empty, and those from `header_row` on, with their cells trimmed."""
    top: Rows = {}
    for row, cells in enumerate(records(data, dialect), 1):
        if (row >= header_row or len(top) < _TOP_ROWS // 4) and "".join(cells).strip(BLANKS):
            _check_size(0, len(cells) - cells.count(""))
            bare = cells if literal else [re.sub(_GUARDED, r"\1\2", cell) for cell in cells]
            top[row] = [cell.strip(BLANKS) for cell in bare]
        if len(top) == _TOP_ROWS or (top and row > max(header_row, min(top)) + _TOP_ROWS**2):
            break
    if not top:
        raise InputError("The file is empty. Save the table again, or choose another file.")
    return top


def _check_size(rows: int, columns: int) -> None:
    """Refuse a huge file early, with room for empty rows and columns, which the limits do not count."""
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
        is_from_r = dialect.delimiter in (" ", "\t") and usual == len(names) + 1
        return (["", *names], usual) if is_from_r else (names, len(names))
    return names, max(usual, used(names))


def _insert(grid: Grid, rows: Rows) -> None:
    """Put rows in their places, cut or padded to the grid's width."""
    names = grid.table.column_names
    columns = zip_longest(names, *rows.values(), fillvalue="")
    added = pa.table({name: pa.array(next(columns)[1:], TEXT) for name in names})
    grid.table = pa.concat_tables([grid.table, added])
    grid.rows = np.append(grid.rows, np.fromiter(rows, int))
    if np.any(np.diff(grid.rows) < 0):
        grid.table, grid.rows = grid.table.take(np.argsort(grid.rows, kind="stable")), np.sort(grid.rows)


def _unguarded(cells: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    if not pc.any(pc.or_(pc.starts_with(cells, "'"), pc.starts_with(cells, '="'))).as_py():
        return cells
    is_level = pc.is_in(cells, pa.array(options.kept_levels, TEXT))
    return pc.if_else(is_level, cells, pc.replace_substring_regex(cells, _GUARDED, r"\1\2"))


def _settle_uneven(grid: Grid, uneven: Rows, rows: Ints, options: ReadOptions, is_cut: bool) -> list[int]:
    """The rows to skip, of those with too few or too many cells. Asks, unless `options` say what to do."""
    if not uneven:
        return []
    width, (row, cells) = grid.table.num_columns, next(iter(uneven.items()))
    long = [row for row, cells in uneven.items() if len(cells) > width]
    cause = f"Row {row:,} has {len(cells)} cell(s) in place of {width}: {excerpt(cells)}."
    if len(uneven) > 1:
        cause += f" In all, {len(uneven):,} rows do not fit."
    if long:
        cause += " A cell that holds the separator needs quotes around it."
    elif is_cut and row == rows[-1]:
        cause += " The file seems to be cut short."
    if len(long) == len(rows):
        raise InputError(f"{cause} Give every column a name, and save the file again.")
    if options.uneven_rows is None:
        pad = {"pad": "read the cells that short rows lack as missing"} if len(long) < len(uneven) else {}
        raise AmbiguousFile(cause, "uneven_rows", {"skip": "leave such rows out"} | pad)
    skipped = list(uneven) if options.uneven_rows == "skip" else long
    if padded := len(uneven) - len(skipped):
        grid.notes.append(f"Read the cells that {padded:,} short row(s) lack as missing.")
    if skipped:
        start = f"starting at row {skipped[0]:,}"
        grid.notes.append(f"Skipped {len(skipped):,} row(s) without {width} cells, {start}.")
    return skipped
