"""Large delimited files, split and converted by kernels, with the results of the csv module and Arrow.

A column is an array of spans, so numbers go straight from the file's text into their arrays.
"""

from collections.abc import Callable
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa

from upslope.arrays import Bytes, Floats, Ints
from upslope.data import limits
from upslope.data.reading import numbers
from upslope.data.reading.cells import (
    NO_VALUE,
    TEXT,
    Cells,
    Parsed,
    Store,
    content,
    offsets,
    only_where,
    sampled_rows,
    trimmed,
    without_markers,
)
from upslope.data.reading.decoding import PIECE_BYTES, Dialect, line_pieces
from upslope.data.reading.large import decimals, levels
from upslope.data.reading.large.machine import PADDING
from upslope.data.reading.large.spans import GIVEN_UP, Marks, count_lines, split_rows
from upslope.kernels.parallel import run_tasks


class LargeFile(Store):
    kind = pa.int64()

    def __init__(self, data: memoryview, check_lines: Callable[[int], None]) -> None:
        """Copy the text, since splitting rewrites it, and stop as soon as it has too many lines."""
        self._original = np.frombuffer(data, np.uint8)
        self._text = _empty(np.uint8, len(data) + 2 * PADDING)[PADDING:]
        self._text[len(data) :] = ord("\n")
        self._pieces = [(piece.start, piece.stop) for piece in line_pieces(data, PIECE_BYTES)]
        self._pieces[-1] = self._pieces[-1][0], len(data) + (data[-1] != ord("\n"))
        counts = [0] * len(self._pieces)

        def count(piece: int) -> None:
            counts[piece] = count_lines(self._restored(*self._pieces[piece]), *self._pieces[piece])
            check_lines(sum(counts))

        run_tasks(count, range(len(counts)))
        self._first_rows, self.lines = list(accumulate(counts, initial=0)), sum(counts)

    def _restored(self, start: int, stop: int) -> Bytes:
        original = self._original[start:stop]
        self._text[start : start + len(original)] = original
        return self._text

    def split(self, dialect: Dialect, width: int) -> tuple[pa.Table, Ints] | None:
        """Every row's cells and their number, or None if the file needs the csv module."""
        marks = Marks(ord(dialect.delimiter), ord(dialect.quote), ord(dialect.escape or dialect.quote))
        spans, sizes = _empty(np.int64, width, self.lines), np.zeros(self.lines, np.int32)
        rows = self._first_rows

        def split_from(start: int, piece: int) -> int:
            stop = self._pieces[piece][1]
            return split_rows(self._text, start, stop, marks, limits.MAX_ROW_BYTES, spans, sizes, rows[piece])

        reached = run_tasks(lambda piece: split_from(self._pieces[piece][0], piece), range(len(self._pieces)))
        at = 0
        for piece, (start, stop) in enumerate(self._pieces):
            if at < start:  # The cut was inside a quoted cell, so the piece was misread.
                sizes[rows[piece] : rows[piece + 1]] = 0
                self._restored(at, stop)
                reached[piece] = split_from(at, piece)
            if (at := reached[piece]) == GIVEN_UP or stop - at > limits.MAX_ROW_BYTES:
                return None
        if at < stop:
            return None
        table = pa.table(list(spans), list(map(str, range(width))))
        return (table, sizes) if sizes.all() else (table.filter(sizes > 0), sizes[sizes > 0])

    def initials(self, column: pa.ChunkedArray) -> Bytes:
        return _spans(column).view(np.uint8)[::8].copy()

    def text(self, column: pa.ChunkedArray) -> pa.Array:
        return _gather(self._text, _spans(column))

    def cells(self, column: pa.ChunkedArray) -> Cells:
        spans = _spans(column)
        slots, found = np.full(2**levels.SLOT_BITS, -1, np.int32), np.empty(levels.MOST_LEVELS, np.int64)
        codes = _empty(np.int32, len(spans))
        if count := levels.find_levels(self._text, spans, slots, found, codes):
            return _ManyCells(_gather(self._text, found[:count]), codes)
        return Cells.apart(self.text(column))

    def numbers(self, column: pa.ChunkedArray, decimal: str | None) -> Parsed | None:
        spans = _spans(column)
        tried = spans[sampled_rows(len(spans), 30)]
        values, found = self._decimals(tried)
        if found & decimals.OTHER and self._markers(tried, values) is None:
            return None
        values, found = self._decimals(spans)
        mark = "." * bool(found & decimals.POINT) + "," * bool(found & decimals.COMMA)
        if len(mark) > 1 or (mark and mark != decimal and not found & decimals.PROOF):
            return None
        notes = self._markers(spans, values) if found & decimals.OTHER else []
        if notes is None:
            return None
        if found & decimals.UNROUNDED:
            rows = np.flatnonzero(np.isinf(values))
            values[rows] = numbers.as_floats(_gather(self._text, spans[rows]), mark)
            if np.isinf(values[rows]).any():
                return None
        array = pa.array(values)
        if found & (decimals.EMPTY | decimals.OTHER):
            array = only_where(~np.isnan(values), array)
        if array.null_count == len(array):
            return None
        return Parsed(
            array if mark or found & decimals.EXPONENT else array.cast(pa.int64(), safe=False),
            numbers.mark_notes(mark) + notes,
            {"decimal": mark} if found & decimals.PROOF else {},
        )

    def _decimals(self, spans: Ints) -> tuple[Floats, int]:
        values = _empty(np.float64, len(spans))
        return values, decimals.read_decimals(self._text, spans, values)

    def _markers(self, spans: Ints, values: Floats) -> list[str] | None:
        """Notes on the cells that are not numbers, if each of them means "missing"."""
        others = self.cells(pa.chunked_array([spans[np.isnan(values)]])).levels
        filled, notes = without_markers(trimmed(others), NO_VALUE)
        return notes if filled.null_count == len(filled) else None


class _ManyCells(Cells):
    def spread(self, values: pa.Array) -> pa.Array:
        if values.type != TEXT:
            return super().spread(values)
        ends, valid = offsets(values), values.is_valid().to_numpy(zero_copy_only=False)
        text = np.concatenate([content(values), np.zeros(PADDING, np.uint8)])
        cells = _gather(text, ends[:-1] << 32 | np.diff(ends) * valid << 8, self.codes)
        return only_where(valid.take(self.codes), cells) if values.null_count else cells


def _gather(text: Bytes, spans: Ints, codes: Ints | None = None) -> pa.Array:
    """The cells `spans[codes]` as an Arrow array."""
    codes = np.arange(len(spans), dtype=np.int32) if codes is None else codes
    ends = _empty(np.int64, len(codes) + 1)
    levels.add_lengths(spans, codes, ends)
    copied = _empty(np.uint8, ends[-1] + PADDING)
    levels.copy_cells(text, spans, codes, ends, copied)
    return pa.Array.from_buffers(TEXT, len(codes), [None, pa.py_buffer(ends), pa.py_buffer(copied)])


def _spans(column: pa.ChunkedArray) -> Ints:
    """A writable view, since numba would compile each kernel again for a read-only one."""
    spans = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return np.frombuffer(spans.buffers()[1], np.int64, len(spans), 8 * spans.offset)


def _empty(kind: Any, *shape: int) -> Any:
    """Arrow's pool reuses large pages, where numpy's would fault in new small ones."""
    return np.frombuffer(pa.allocate_buffer(prod(shape) * np.dtype(kind).itemsize), kind).reshape(shape)
