"""Rows that add up other rows, found by their arithmetic once the columns have their types."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upslope.data.reading.cells import TEXT
from upslope.data.reading.layout import Grid

_LABEL = r"(?i)^(sub[- ]?|grand )?total\b|\b(sub)?total:?$"
_LABEL_WITHIN_ROWS = 5000
_TOLERANCE = 1e-6


def drop_totals(grid: Grid) -> None:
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
        if pc.any(pc.match_substring_regex(labels[:_LABEL_WITHIN_ROWS].unique(), _LABEL)).as_py():
            places = pc.indices_nonzero(pc.match_substring_regex(labels, _LABEL)).to_numpy().astype(np.intp)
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
    """Whether the last row adds up the others, whatever its label."""
    filled = [column for column in _numeric(table) if column[-1].is_valid]
    sums = sum(map(_ends_in_sum, filled))
    # One sum, or a sum of few rows, can be chance, unless the row is blank elsewhere.
    is_full = all(column[-1].is_valid for column in table.columns)
    return 2 * sums > len(filled) and not (is_full and (sums == 1 or len(table) < 10))


def _ends_in_sum(column: pa.ChunkedArray) -> bool:
    last, above = column[-1].as_py(), column[:-1]
    if not last or abs((pc.sum(above).as_py() or 0) - last) > _TOLERANCE * abs(last):
        return False
    return pc.sum(pc.not_equal(above, 0)).as_py() >= 4


def _numeric(table: pa.Table) -> list[pa.ChunkedArray]:
    return [column for column in table.columns if column.type in (pa.int64(), pa.float64())]
