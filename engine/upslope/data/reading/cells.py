"""What the readers of one column share: the spellings of "missing", and the result of a reading.

Cells are an Arrow array of strings that owns its buffers whole: it is never a slice.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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


def sample(cells: pa.Array, size: int = 100) -> list[str]:
    """Filled cells from all along a column, at steps that no repeating pattern keeps in time with."""
    if cells.null_count > len(cells) // 2:
        cells = cells.drop_null()
    if len(cells) > size:
        cells = cells.take((np.arange(size) * _GOLDEN_RATIO % 1 * len(cells)).astype(np.int64))
    return [text for text in cells.to_pylist() if text is not None]


def content(cells: pa.Array) -> np.ndarray:
    """The bytes of all cells, end to end."""
    return np.frombuffer(cells.buffers()[2] or b"", np.uint8)


def trimmed(cells: pa.Array) -> pa.Array:
    # As signed bytes, spaces, controls and all that is not ASCII lie below "!".
    return pc.utf8_trim(cells, BLANKS) if content(cells).view(np.int8).min(initial=127) < ord("!") else cells


def without_markers(cells: pa.Array, markers: frozenset[str]) -> tuple[pa.Array, list[str]]:
    """The cells with null for each marker, and notes on the markers found."""
    marked = pc.is_in(cells, pa.array(list(markers)))
    if not marked.true_count:
        return cells, []
    found = cells.filter(marked).unique().to_pylist()
    notes = [f"Read {marker!r} as missing in {{columns}}." for marker in found if marker]
    valid = pc.and_not(cells.is_valid(), marked).buffers()[1]
    return pa.Array.from_buffers(cells.type, len(cells), [valid, *cells.buffers()[1:]]), notes


def excerpt(cells: Iterable[str], most: int = 60) -> str:
    """Quote a cell, or the start of a row, for a message."""
    text = ", ".join(cell for cell in cells if cell)
    return repr(text if len(text) <= most else text[:most] + "…")
