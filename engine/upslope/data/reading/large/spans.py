"""Kernels that find the cells of delimited text, as the csv module would.

A cell is a *span*: one int64 that holds its start in the text, its length and its first byte.
"""

from typing import NamedTuple

from numba.cpython.unsafe.numbers import trailing_zeros

from upslope.arrays import Bytes, Ints
from upslope.data.reading.large.machine import BLOCK, byte_at, move, places_of, shift_down
from upslope.kernels.jit import helper, kernel
from upslope.kernels.lanes import prefetch

LONGEST = 2**24 - 1
GIVEN_UP = -1

_LF, _CR, _SPACE = b"\n\r "
_AHEAD = 24
_AROUND = 20  # Kernels load bytes on both sides of a cell.
# What a row's cells have, as bits: a quoted line end, text after a closing quote, an unquoted escape.
_LINES, _LOOSE_QUOTE, _LOOSE_ESCAPE = 1, 2, 4

_Block = tuple[int, int]
"""A place in the text, and a bit for each mark or line end among the bytes from there on."""


class Marks(NamedTuple):
    delimiter: int
    quote: int
    escape: int
    """The quote again, if the file has no escape character."""


@helper
def cell(text: Bytes, spans: Ints, row: int) -> tuple[int, int]:
    """A cell's start and length. A column is scattered over the text, so this also fetches a later cell."""
    later = spans[min(row + _AHEAD, len(spans) - 1)]
    prefetch(text, (later >> 32) - _AROUND)
    prefetch(text, (later >> 32) + (later >> 8 & LONGEST) + _AROUND)
    return spans[row] >> 32, spans[row] >> 8 & LONGEST


@kernel
def count_lines(text: Bytes, start: int, stop: int) -> int:
    lines = 0
    for at in range(start, stop, BLOCK):
        ends = places_of(text, at, _LF) | (places_of(text, at, _CR) & ~places_of(text, at + 1, _LF))
        if stop - at < BLOCK:
            ends &= (1 << stop - at) - 1
        while ends:
            lines += 1
            ends &= ends - 1
    return lines


@helper
def _next_mark(text: Bytes, at: int, marks: Marks, block: _Block) -> tuple[int, _Block]:
    """The first mark or line end from `at` on."""
    base, bits = block
    while at - base >= BLOCK or not shift_down(bits, at - base):
        at = base = max(at, base + BLOCK)
        bits = places_of(text, at, _LF) | places_of(text, at, _CR) | places_of(text, at, marks.delimiter)
        bits |= places_of(text, at, marks.quote) | places_of(text, at, marks.escape)
    return at + trailing_zeros(shift_down(bits, at - base)), (base, bits)


@helper
def _unquote(
    text: Bytes, start: int, at: int, is_open: bool, stop: int, marks: Marks, block: _Block
) -> tuple[int, int, int, _Block]:
    """Close the gaps that quotes and escapes leave in a cell whose content starts at `start`, from `at` on.

    Returns the content's new end, the place of the cell's delimiter or `stop`, what it has, and the block.
    """
    end = kept = start  # The bytes from `kept` on have yet to move back to `end`.
    has = 0
    while True:
        at, block = _next_mark(text, at, marks, block)
        byte = byte_at(text, at)
        is_mark = (byte == marks.quote) | (byte == marks.escape)
        if is_open and at + 1 >= stop:
            return end, stop, has, block
        if is_open == is_mark:  # A quote or escape within the quotes, or the cell's end outside them.
            if end < kept < at:
                move(text, end, text, kept, at - kept)
                has |= 0 if is_open else _LOOSE_QUOTE
            end, kept = end + at - kept, at + 1
            if not is_open:
                return end, at, has, block
            is_open = byte != marks.quote or byte_at(text, kept) == marks.quote
            at += is_open
        elif is_mark and byte != marks.quote:
            has |= _LOOSE_ESCAPE
        has |= _LINES * (byte_at(text, at) in (_LF, _CR))
        at += 1


@kernel
def split_rows(
    text: Bytes, at: int, stop: int, marks: Marks, most_bytes: int, spans: Ints, sizes: Ints, row: int
) -> int:
    """Split the rows from `at` up to a line end at `stop`, and take their quotes out of the text.

    From `row` on, `spans[column, row]` gets the cells and `sizes[row]` their number, which leaves out empty
    cells past the last column. Returns where the first row starts that does not end by `stop`, or `GIVEN_UP`
    at a row that only the csv module can judge.
    """
    width, block = len(spans), (at - BLOCK, 0)
    while at < stop:
        row_start, column, byte = at, 0, marks.delimiter
        has, has_surplus = 0, False
        while byte == marks.delimiter:
            while byte_at(text, at) == _SPACE:
                at += 1
            start = at
            at, block = _next_mark(text, at, marks, block)
            end, byte = at, byte_at(text, at)
            if byte == marks.quote or byte == marks.escape:
                is_open = at == start and byte == marks.quote
                start += is_open
                end, at, more, block = _unquote(text, start, at + is_open, is_open, stop, marks, block)
                if at == stop:
                    return row_start
                has, byte = has | more, byte_at(text, at)
            first = byte_at(text, start) if end > start else 0
            if column < width:
                spans[column, row] = start << 32 | end - start << 8 | first
            elif end > start:
                if not _SPACE < first < 128:
                    return GIVEN_UP  # It may be blank, or not.
                has_surplus = True
            column += at > start or marks.delimiter != _SPACE or not column  # Spaces may end a line.
            at += 1
        is_doubtful = has & _LINES and (has & _LOOSE_QUOTE or marks.delimiter == _SPACE)
        if is_doubtful or has & _LOOSE_ESCAPE or at - row_start > most_bytes:
            return GIVEN_UP
        at += byte == _CR and byte_at(text, at) == _LF
        sizes[row] = column if has_surplus else min(column, width)
        for lacking in range(column, width):
            spans[lacking, row] = 0
        row += 1
    return at
