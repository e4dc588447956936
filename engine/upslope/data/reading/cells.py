"""What the readers of one column share: its cells, the spellings of "missing", and the result of a reading.

Arrays of cells have the type `TEXT`, and are never slices.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upslope.arrays import Bytes, Flags, Ints
from upslope.data.reading.options import AmbiguousFile

TEXT = pa.large_string()  # As pandas holds text.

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

    levels: pa.Array
    """In the order in which they first occur."""
    codes: Ints

    @staticmethod
    def apart(cells: pa.Array) -> "Cells":
        """For cells that hardly repeat, where finding the levels would cost more than it saves."""
        return Cells(cells, np.arange(len(cells), dtype=np.int32))

    def spread(self, values: pa.Array) -> pa.Array:
        """From a value for each level to one for each row."""
        return values if len(values) == len(self.codes) else values.take(self.codes)

    def counts(self) -> Ints:
        return np.bincount(self.codes)

    def sample(self, size: int = 100) -> list[str]:
        """Filled cells from all along the column."""

        def filled(codes: Ints) -> list[str]:
            return list(filter(None, self.levels.take(codes[sampled_rows(len(codes), size)]).to_pylist()))

        if 2 * len(texts := filled(self.codes)) >= min(size, len(self.codes)):
            return texts
        lengths = pc.binary_length(self.levels).fill_null(0).to_numpy()
        return filled(self.codes[(lengths > 0).take(self.codes)])


class Store:
    """Holds the text of a table's columns. Here they are Arrow's strings; a large file has its own kind."""

    kind = TEXT

    def initials(self, column: pa.ChunkedArray) -> Bytes:
        """The first byte of each cell, or 0."""
        ends = offsets(cells := self.text(column))
        return bytes_at(cells, ends[:-1]) * (np.diff(ends) > 0)

    def text(self, column: pa.ChunkedArray) -> pa.Array:
        return column.combine_chunks().fill_null("")

    def cells(self, column: pa.ChunkedArray) -> Cells:
        cells = Cells.apart(self.text(column))
        if len(column) > MOST_LEVELS and len(set(texts := cells.sample(200))) > 0.98 * len(texts):
            return cells
        encoded = cells.levels.dictionary_encode()
        return Cells(encoded.dictionary, encoded.indices.to_numpy())

    def numbers(self, column: pa.ChunkedArray, decimal: str | None) -> Parsed | None:
        """A short cut, if there is one, for a column of bare numbers and missing values."""
        return None


def sampled_rows(rows: int, size: int) -> Ints:
    """Rows at steps that no repeating pattern keeps in time with."""
    return (np.arange(size) * _GOLDEN_RATIO % 1 * rows).astype(np.int64) if rows > size else np.arange(rows)


def offsets(cells: pa.Array) -> Ints:
    """Where each cell starts in the content, and where the last one ends."""
    return np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1)


def content(cells: pa.Array) -> Bytes:
    """The bytes of all cells, end to end."""
    return np.frombuffer(cells.buffers()[2] or b"", np.uint8, offsets(cells)[-1])


def bytes_at(cells: pa.Array, places: Ints) -> Bytes:
    """Bytes of the content. For the first or last byte of an empty cell, that is any byte at all."""
    text = content(cells)
    return text.take(places, mode="clip") if len(text) else np.zeros(len(places), np.uint8)


def may_be_blank(text: Bytes) -> Flags:
    """As signed bytes, spaces, controls and all that is not ASCII lie below "!"."""
    return text.view(np.int8) < ord("!")


def trimmed(cells: pa.Array) -> pa.Array:
    ends = offsets(cells)
    edges = np.concatenate([bytes_at(cells, ends[:-1]), bytes_at(cells, ends[1:] - 1)])
    is_padded = not set(BLANKS.encode()).isdisjoint(edges[may_be_blank(edges)].tobytes())
    return pc.utf8_trim(cells, BLANKS) if is_padded else cells


def without_markers(cells: pa.Array, markers: frozenset[str]) -> tuple[pa.Array, list[str]]:
    """The cells with null for each marker, and notes on the markers found."""
    ends = offsets(cells)
    # Looking cells up is slow, so first rule out most of them.
    rows = np.flatnonzero(np.diff(ends) <= max(map(len, markers)))
    initials = np.bincount([marker.encode()[0] for marker in markers if marker], minlength=256) > 0
    rows = rows[initials[bytes_at(cells, ends[rows])] | (ends[rows] == ends[rows + 1])]
    rows = rows[pc.is_in(cells.take(rows), pa.array(list(markers))).to_numpy(zero_copy_only=False)]
    if not len(rows):
        return cells, []
    found = cells.take(rows).unique().to_pylist()
    valid = cells.is_valid().to_numpy(zero_copy_only=False)
    valid[rows] = False
    return only_where(valid, cells), [
        f"Read {marker!r} as missing in {{columns}}." for marker in found if marker
    ]


def only_where(valid: Flags, values: pa.Array) -> pa.Array:
    """The values with null elsewhere, without a copy."""
    bits = pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(values.type, len(values), [bits, *values.buffers()[1:]])


def excerpt(cells: Iterable[str], most: int = 60) -> str:
    """Quote a cell, or the start of a row, for a message."""
    text = ", ".join(cell for cell in cells if cell)
    return repr(text if len(text) <= most else text[:most] + "…")
