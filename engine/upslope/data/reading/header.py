"""Find the column names among titles, group names and units."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import filterfalse
from statistics import median_high

from upslope.data.reading.cells import NO_VALUE, excerpt
from upslope.data.reading.dates import is_date
from upslope.data.reading.decoding import Rows
from upslope.data.reading.numbers import is_number
from upslope.data.reading.options import AmbiguousFile
from upslope.errors import InputError

_UNIT = re.compile(
    r"[(\[].*[)\]]|\W{1,3}|°[cf]|[kcmµ]?[mgls][23²³]?(/\w+)?|[a-z]{1,3}/[a-z0-9²³]{1,3}|usd|eur|gbp|chf|units?"
    r"|lbs?|ft|in|sq\.? ?(ft|m)|hp|kwh?|mph|years|yrs|months|days|hours|min|sec|pct|ppm"
    r"|dollars|euros|percent|(kilo)?(metres|meters|grams)|numeric|integer|float|string",
    re.IGNORECASE,
)
_SAMPLED_ROWS = 12


@dataclass(frozen=True)
class Header:
    names: list[str]  # as typed, so some may be empty or repeated; none if the file has no row of names
    row: int
    last_row: int  # the data start below this row
    value_columns: frozenset[int]  # the columns that hold numbers or dates


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or cell.lower() in ("true", "false")


def find_header(rows: Rows, chosen: int | None, notes: list[str]) -> Header:
    """Find the names in the first rows of a file, or take them from row `chosen`."""
    top = _Top(rows)
    row = top.names_row() if chosen is None else chosen
    if row and row not in rows:
        raise InputError(f"Row {row} is empty or past the end, so it cannot hold the names. Choose another.")
    # Without names, the data start at the first row that is too full to be a title.
    last = row or next(number for number in rows if top.is_wide(number)) - 1
    if above := [cells for number, cells in rows.items() if number < (row or last + 1)]:
        notes.append(f"Skipped {len(above)} row(s) above the table, starting with {excerpt(above[0])}.")
    if not row:
        return Header([], 0, last, top.value_columns)
    while last + 1 in rows and top.describes_columns(last + 1):
        last += 1
        notes.append(f"Skipped row {last}, which describes the columns: {excerpt(rows[last])}.")
    # A name in a cell merged over two rows is stored in the upper one.
    upper = dict(enumerate(rows[row - 1])) if top.filled(row - 1) > 1 else {}
    names = [name or upper.get(at, "") for at, name in enumerate(rows[row])]
    return Header(names, row, last, top.value_columns)


class _Top:
    """The first rows of a file, in which names stand out as words above columns of numbers or dates."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        numbers = list(rows)
        body = numbers[max(1, len(numbers) // 3) :] or numbers
        self.usual_fill = median_high(map(self.filled, body))
        votes: Counter[int] = Counter()
        for number in body[:: max(1, len(body) // _SAMPLED_ROWS)]:
            for column, cell in enumerate(rows[number]):
                if cell not in NO_VALUE:
                    votes[column] += 1 if is_value(cell) else -1
        self.value_columns = frozenset(column for column, vote in votes.items() if vote >= 0)

    def filled(self, row: int) -> int:
        return sum(map(bool, self.rows.get(row, ())))

    def is_wide(self, row: int) -> bool:
        """Whether a row has too many filled cells to be a title."""
        return self.filled(row) >= min(self.usual_fill, max(3, self.usual_fill // 2 + 1))

    def split(self, row: int) -> tuple[list[str], list[str]]:
        """The words and the values that a row has in the value columns."""
        cells = [c for at, c in enumerate(self.rows[row]) if at in self.value_columns and c not in NO_VALUE]
        return list(filterfalse(is_value, cells)), list(filter(is_value, cells))

    def is_data(self, row: int) -> bool:
        words, values = self.split(row)
        return len(values) > len(words) and self.is_wide(row)

    def is_units(self, row: int) -> bool:
        cells = [cell for cell in self.rows[row] if cell]
        units = [cell for cell in cells if _UNIT.fullmatch(cell) and cell != "?"]
        return 2 * len(units) > len(cells) and bool(self.split(row)[0] or len(units) == len(cells))

    def describes_columns(self, row: int) -> bool:
        words, values = self.split(row)
        return bool(self.value_columns) and not values and (len(words) > 1 or self.is_units(row))

    def fullness(self, row: int) -> int:
        """How much a row looks like names: distinct words count for it, and values against it."""
        words = [cell for cell in self.rows[row] if cell not in NO_VALUE]
        return len(words) + len(set(words)) - 2 * len(self.split(row)[1])

    def spans_table(self, row: int) -> bool:
        """Whether a row has enough names. A first column of row labels often has none."""
        return self.filled(row) + (not self.rows[row][0]) >= min(self.usual_fill, max(2, self.usual_fill / 2))

    def names_row(self) -> int:
        numbers = list(self.rows)
        if not self.value_columns:
            return next(n for n in numbers if self.filled(n) + (not self.rows[n][0]) >= self.usual_fill)
        first_data = next((row for row in numbers if self.is_data(row)), numbers[-1] + 1)
        best = self._best([row for row in numbers if row < first_data])
        # Details such as "Exported, 2024-01-31" above a narrow table look like data, up to an empty row.
        later = [row for row in numbers[:30] if row > first_data and self._starts_table(row)]
        if later and not best:
            return later[0]
        if later and best and self.rows[later[0]] != self.rows[best]:
            raise self._ask(f"Rows {best} and {later[0]} could each hold the column names.", [best, later[0]])
        if best and self.is_wide(best):
            return best
        if first_data not in self.rows:
            return next(row for row in numbers if self.is_wide(row))
        if self._numbers_columns(first_data):
            return first_data
        if best:
            return best
        cause = f"Row {first_data} looks like data, and no column names stand above it."
        raise self._ask(cause, [*[row for row in numbers if row >= first_data and self.is_wide(row)][:2], 0])

    def _best(self, above: list[int]) -> int | None:
        """Of these rows, the one that looks most like names. A tie goes to the lowest row."""
        rows = [row for row in above if self.spans_table(row) and self.split(row)[0]]
        rows = rows[:1] + [row for row in rows[1:] if not self.is_units(row)]
        most = max(map(self.fullness, rows), default=0)
        rows = [row for row in rows if self.fullness(row) == most]
        if len(rows) > 1 and self._could_follow_names(rows[-1], rows[-2]):
            raise self._ask(f"Rows {rows[0]} and {rows[1]} could each hold the column names.", rows[:5])
        return rows[-1] if rows else None

    def _could_follow_names(self, row: int, upper: int) -> bool:
        """Whether a row of words may be units, descriptions or data under the names in row `upper`."""
        cells = self.rows[row]
        below = {(at, cell) for other in self.rows if other > row for at, cell in enumerate(self.rows[other])}
        return (
            len(self.value_columns) == 1
            or any(_UNIT.fullmatch(cell) or (cell and (at, cell) in below) for at, cell in enumerate(cells))
            or "".join(cells).count(" ") > "".join(self.rows[upper]).count(" ") + 2 * len(cells)
        )

    def _starts_table(self, row: int) -> bool:
        if row - 1 in self.rows or row + 1 not in self.rows or self.filled(row) < self.usual_fill:
            return False
        return len(self.split(row)[0]) == len(self.value_columns)

    def _numbers_columns(self, row: int) -> bool:
        """Whether the row names its columns by years in turn, or 0, 1, 2 and so on."""
        values = self.split(row)[1]
        first = int(values[0]) if re.fullmatch(r"0|(19|20)\d\d", values[0]) else None
        if first is None or len(values) < (2 if first else 3):
            return False
        return values == [str(first + step) for step in range(len(values))]

    def _ask(self, cause: str, rows: list[int]) -> AmbiguousFile:
        choices = {
            row: f"the names are {excerpt(self.rows[row])}" if row else "the file has no names"
            for row in rows
        }
        return AmbiguousFile(cause, "header_row", choices)
