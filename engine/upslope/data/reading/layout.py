"""Tell the data from what surrounds them: empty rows and columns, repeated names, totals and footnotes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading.cells import BLANKS, NO_VALUE, TEXT, excerpt
from upslope.data.reading.header import Header, is_value
from upslope.data.reading.options import Decimal
from upslope.errors import listed

_TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|totaal|totale|sum|summe|gesamt|suma)( ?\(.*\))?:?", re.IGNORECASE
)
_FOOTNOTE = re.compile(r"```|[#*] |(source|note)s?:|\(\d+ rows", re.IGNORECASE)
_FOOTER_ROWS = 20
_THREADED_ROWS = 10_000
_SUBTOTAL = r"(?i)^(sub[- ]?|grand )?total\b|\b(sub)?total:?$"
_SUBTOTAL_WITHIN_ROWS = 5000
_TOLERANCE = 1e-6
_ROUNDED = 0.005  # A total is often worked out before the rows are rounded.


@dataclass
class Grid:
    """A table on its way to being typed. Its text columns hold cells as typed."""

    table: pa.Table
    rows: np.ndarray  # the number that each row has in the file
    notes: list[str]
    resolved: dict[str, Any] = field(default_factory=dict)  # the options that have been worked out
    row_labels: tuple[str, ...] = ()
    usual_decimal: Decimal | None = None
    """The decimal mark that the format suggests, for when no cell proves one."""

    @property
    def n_jobs(self) -> int | None:
        return None if len(self.rows) > _THREADED_ROWS else 1

    def drop(self, places: Sequence[int] | np.ndarray) -> None:
        keep = np.ones(len(self.rows), bool)
        keep[places] = False
        self.rows = self.rows[keep]
        self.table = self.table[: len(self.rows)] if keep[: len(self.rows)].all() else self.table.filter(keep)

    def cells(self, place: int) -> list[str]:
        return [(column[place].as_py() or "").strip(BLANKS) for column in self.table.columns]

    def rows_equal_to(self, texts: Iterable[tuple[pa.ChunkedArray, str]]) -> np.ndarray:
        """The positions of the rows that have each text in its column. Most are ruled out by the first."""
        places = np.arange(len(self.rows))
        for column, text in texts:
            if len(places):
                cells = column if len(places) == len(column) else column.take(places)
                places = places[pc.equal(pc.utf8_trim(cells.fill_null(""), BLANKS), text).to_numpy()]
        return places


def drop_surroundings(grid: Grid, header: Header, every_row: bool) -> None:
    """Keep only the rows of data, or `every_row` that is neither empty nor the names again."""
    if len(empty := grid.rows_equal_to(zip(grid.table.columns, repeat("")))):
        grid.drop(empty)
        grid.notes.append(f"Skipped {len(empty):,} empty row(s).")
    names = zip(grid.table.columns, chain(header.names, repeat("")), strict=False)
    if header.names and len(repeats := grid.rows_equal_to(names)):
        grid.drop(repeats)
        grid.notes.append(f"Skipped {len(repeats):,} row(s) that repeat the column names.")
    if every_row:
        return
    _drop_second_table(grid, header)
    end = len(grid.rows)
    while end > max(1, len(grid.rows) - _FOOTER_ROWS) and _is_footer(grid, end - 1, header):
        end -= 1
    for at in (footer := range(end, len(grid.rows))):
        grid.notes.append(f"Skipped row {grid.rows[at]:,}, below the data: {excerpt(grid.cells(at))}.")
    if footer:
        grid.drop(footer)


def name_columns(grid: Grid, typed: list[str]) -> None:
    """Give each column a name of its own, and drop those with neither a name nor a value."""
    typed = [unicodedata.normalize("NFC", " ".join(name.split())).strip(BLANKS) for name in typed]
    columns: dict[str, pa.ChunkedArray] = {}
    empty, made_up = 0, []
    for place, column in enumerate(grid.table.columns):
        name = typed[place] if place < len(typed) else ""
        if not name and column.type == TEXT and len(grid.rows_equal_to([(column, "")])) == len(column):
            empty += 1
            continue
        if not name or name in columns:
            stem = name or f"column {len(columns) + 1}"
            tries = (f"{stem} ({copy})" if copy > 1 else stem for copy in count(1))
            name = next(tried for tried in tries if tried not in columns and tried not in typed)
            made_up.append(name)
        columns[name] = column
    if empty:
        grid.notes.append(f"Skipped {empty} empty column(s).")
    if made_up:
        grid.notes.append(f"Named the columns that had no name, or another's name: {listed(made_up)}.")
    grid.table = pa.table(columns)


def _drop_second_table(grid: Grid, header: Header) -> None:
    """End the table at an empty row if new names follow it, above every column of values."""
    columns = [column for column in header.value_columns if column < grid.table.num_columns]
    if len(columns) < 2 or not len(grid.rows) or grid.rows[-1] - grid.rows[0] < len(grid.rows):
        return
    for place in np.flatnonzero(np.diff(grid.rows) > 1)[:_FOOTER_ROWS] + 1:
        cells = grid.cells(place)
        names = {cells[column] for column in columns} - NO_VALUE
        if len(names) == len(columns) and not any(map(is_value, names)):
            start = f"row {grid.rows[place]:,}, where another table starts: {excerpt(cells)}"
            grid.notes.append(f"Skipped everything from {start}.")
            grid.drop(range(place, len(grid.rows)))
            return


def _is_footer(grid: Grid, place: int, header: Header) -> bool:
    cells = grid.cells(place)
    filled = {column: cell for column, cell in enumerate(cells) if cell not in NO_VALUE}
    words = [column for column, cell in filled.items() if not is_value(cell)]
    if not words or words[0] != min(filled):
        return False
    column, label = words[0], cells[words[0]]
    sparse, among_values = 2 * len(filled) <= len(cells), column in header.value_columns
    if _TOTAL.fullmatch(label) or (among_values and label.lower() in ("average", "mean")):
        # A label that other rows have too is a level, as is one in a row full of other text.
        is_alone = len(words) == 1 and len(grid.rows_equal_to([(grid.table.column(column), label)])) == 1
        # A full row may be a company called Total, so `drop_totals` judges it by its numbers.
        return is_alone and (sparse or among_values)
    if len(words) < len(filled):
        return False
    # Rows are dropped only from the end, so an empty row a little higher up sets this one apart too.
    first = max(0, place - 3)
    set_apart = grid.rows[place] - grid.rows[first] > place - first
    is_sentence = len(filled) == 1 and len(cells) > 2 and label.count(" ") > 3
    if _FOOTNOTE.match(label):
        return sparse or bool(header.value_columns)
    return sparse and (among_values or is_sentence or (set_apart and len(cells) > 2))


def drop_totals(grid: Grid) -> None:
    """Drop rows that add up other rows. They are found by arithmetic, so the columns must be typed."""
    if len(places := _subtotals(grid.table)):
        first = grid.rows[places[0]]
        grid.notes.append(f"Skipped {len(places):,} row(s) of subtotals, starting at row {first:,}.")
        grid.drop(places)
    if _ends_in_totals(grid.table):
        grid.notes.append(f"Skipped row {grid.rows[-1]:,}, which holds the totals of the rows above it.")
        grid.drop([-1])


def _subtotals(table: pa.Table) -> np.ndarray:
    """Rows labelled like "North Total", if each adds up the rows since the last such row, or all above."""
    for labels in (column for column in table.columns if column.type == TEXT):
        if pc.any(pc.match_substring_regex(labels[:_SUBTOTAL_WITHIN_ROWS].unique(), _SUBTOTAL)).as_py():
            places = (
                pc.indices_nonzero(pc.match_substring_regex(labels, _SUBTOTAL)).to_numpy().astype(np.intp)
            )
            votes = sum(_votes(column.to_numpy(), places) for column in _numeric(table))
            if np.all(votes > 0):
                return places
    return np.arange(0)


def _votes(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each place: 1 if it holds a sum, 0 if it is empty or zero, and otherwise -1."""
    stated, data = np.nan_to_num(values[places]), np.nan_to_num(values).astype(np.float64)
    data[places] = 0
    above = np.cumsum(data)[places]
    is_sum = np.isclose(stated, [above, np.diff(above, prepend=0)], rtol=_TOLERANCE, atol=0).any(axis=0)
    return np.where(is_sum, 1, -1) * (stated != 0)


def _ends_in_totals(table: pa.Table) -> bool:
    """Whether the last row adds up the others. With a label that says so, one rounded sum is enough."""
    filled = [column for column in _numeric(table) if column[-1].is_valid]
    labels = (column[-1].as_py() or "" for column in table.columns if column.type == TEXT)
    if any(map(_TOTAL.fullmatch, labels)) and any(_is_last_a_sum(column, _ROUNDED) for column in filled):
        return True
    sums = sum(map(_ends_in_sum, filled))
    # One sum, or a sum of few rows, can be chance, unless the row is blank elsewhere.
    is_full = all(column[-1].is_valid for column in table.columns)
    return 2 * sums > len(filled) and not (is_full and (sums == 1 or len(table) < 10))


def _ends_in_sum(column: pa.ChunkedArray) -> bool:
    return _is_last_a_sum(column, _TOLERANCE) and pc.sum(pc.not_equal(column[:-1], 0)).as_py() >= 4


def _is_last_a_sum(column: pa.ChunkedArray, tolerance: float) -> bool:
    last = column[-1].as_py()
    return bool(last and abs((pc.sum(column[:-1]).as_py() or 0) - last) <= tolerance * abs(last))


def _numeric(table: pa.Table) -> list[pa.ChunkedArray]:
    return [column for column in table.columns if column.type in (pa.int64(), pa.float64())]
