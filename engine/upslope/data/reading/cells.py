"""What the readers of one column share: its cells, the spellings of "missing", and their result."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upslope.arrays import Ints
from upslope.data.reading.options import AmbiguousFile

TEXT = pa.large_string()  # This is how pandas holds text, so converting needs no copy.

MOST_LEVELS = 1000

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

# Steps of this size spread a sample evenly, and never fall in with a repeating pattern of rows.
_GOLDEN_RATIO = (1 + 5**0.5) / 2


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


@dataclass(frozen=True)
class Cells:
    """A column of text as `levels[codes]`, so that a cell which repeats is read once."""

    levels: pa.Array  # in the order in which they first occur
    codes: Ints

    @staticmethod
    def of(column: pa.Array) -> "Cells":
        cells = Cells(column.fill_null(""), np.arange(len(column), dtype=np.int32))
        if len(column) > MOST_LEVELS and len(set(texts := cells.sample(200))) > 0.98 * len(texts):
            return cells  # They hardly repeat, so finding the levels would cost more than it saves.
        encoded = cells.levels.dictionary_encode()
        return Cells(encoded.dictionary, encoded.indices.to_numpy())

    def spread(self, values: pa.Array) -> pa.Array:
        """Turn a value for each level into a value for each row."""
        return values if len(values) == len(self.codes) else values.take(self.codes)

    def counts(self) -> Ints:
        return np.bincount(self.codes)

    def sample(self, size: int = 100) -> list[str]:
        """About `size` cells that are not empty, from all along the column."""

        def filled(codes: Ints) -> list[str]:
            if len(codes) > size:
                codes = codes[(np.arange(size) * _GOLDEN_RATIO % 1 * len(codes)).astype(np.int64)]
            return list(filter(None, self.levels.take(codes).to_pylist()))

        if 2 * len(texts := filled(self.codes)) >= min(size, len(self.codes)):
            return texts
        lengths = pc.binary_length(self.levels).fill_null(0).to_numpy()
        return filled(self.codes[(lengths > 0).take(self.codes)])


def without_markers(cells: pa.Array, markers: frozenset[str]) -> tuple[pa.Array, list[str]]:
    """The cells trimmed, with null for each marker, and notes on the markers found."""
    cells = pc.utf8_trim(cells, BLANKS)
    is_marker = pc.is_in(cells, pa.array(list(markers), TEXT))
    if not (found := cells.filter(is_marker).unique().to_pylist()):
        return cells, []
    notes = [f"Read {marker!r} as missing in {{columns}}." for marker in found if marker]
    return pc.if_else(is_marker, None, cells), notes


def excerpt(cells: Iterable[str], most: int = 60) -> str:
    """Quote a cell, or the start of a row, for a message."""
    text = ", ".join(cell for cell in cells if cell)
    return repr(text if len(text) <= most else text[:most] + "…")
