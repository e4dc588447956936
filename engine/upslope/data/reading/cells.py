"""What the readers of one column share: the spellings of "missing", and the result of a reading."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from upslope.data.reading.options import AmbiguousFile

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#NV"}
)
# These could be levels of a category, so they only mean "missing" among numbers, dates or true and false.
NO_VALUE = MISSING | {
    spelling
    for word in ("-", "--", "---", "–", "—", ".", "..", "??", "na", "n.a.", "null", "missing", "unknown")
    for spelling in (word, word.upper(), word.title())
} | {"None", "inf", "-inf", "Inf", "-Inf", "INF", "Infinity", "-Infinity", "infinity", "∞"}  # fmt: skip

BLANKS = " \t\r\n\0\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"


@dataclass
class Parsed:
    """A column read as one type. `values` is null where a cell is missing or is not of that type."""

    values: pa.Array
    notes: list[str] = field(default_factory=list)
    """Sentences in which {columns} stands for the names of all the columns that share the sentence."""
    shows: dict[str, str] = field(default_factory=dict)
    """The options whose value this column proves, such as a decimal comma from 12,5."""
    question: AmbiguousFile | None = None
    """Set if `values` rests on a guess. Its cause may hold {columns} too."""


def sample(cells: pa.Array, size: int = 100) -> list[str]:
    """Filled cells from all along a column."""
    filled = cells.drop_null()
    return filled[:: max(1, len(filled) // size)].to_pylist()


def excerpt(cells: Iterable[str], most: int = 60) -> str:
    """Quote a cell, or the start of a row, for a message."""
    text = ", ".join(cell for cell in cells if cell)
    return repr(text if len(text) <= most else text[:most] + "…")
