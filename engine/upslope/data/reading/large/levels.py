"""Kernels for columns of text: find the distinct cells, and lay cells end to end as Arrow stores them."""

from numba.cpython.unsafe.numbers import trailing_zeros

from upslope.arrays import Bytes, Ints
from upslope.data.reading.large.machine import BLOCK, differences, move, shift_down, word_at
from upslope.data.reading.large.spans import LONGEST, cell
from upslope.kernels.jit import helper, kernel

SLOT_BITS = 17
MOST_LEVELS = 2**SLOT_BITS // 4

_MOST_PROBES = 40
_MIXER = 0x5851F42D4C957F2D


@helper
def _hash(text: Bytes, start: int, length: int) -> int:
    last, dropped = start + max(length - 8, 0), 32 - 4 * min(length, 8)
    mixed = length
    for at in (start, (start + last) >> 1, last):
        mixed = (mixed ^ shift_down(mixed, 32) ^ word_at(text, at) << dropped << dropped) * _MIXER
    return shift_down(mixed, 64 - SLOT_BITS)


@helper
def _holds(text: Bytes, span: int, start: int, length: int) -> bool:
    same = 0
    while True:
        more = trailing_zeros(differences(text, (span >> 32) + same, start + same))
        same += more
        if more < BLOCK or same >= length:
            return (same >= length) & (span >> 8 & LONGEST == length)


@kernel
def find_levels(text: Bytes, spans: Ints, slots: Ints, levels: Ints, codes: Ints) -> int:
    """List the distinct cells in `levels`, and each row's place among them in `codes`.

    `slots` is a hash table, filled with -1. Returns the number of levels, or 0 if there are too many.
    """
    count = 0
    for row in range(len(spans)):
        start, length = cell(text, spans, row)
        slot, probes = _hash(text, start, length), 0
        while slots[slot] >= 0 and not _holds(text, levels[slots[slot]], start, length):
            slot, probes = (slot + 1) & (2**SLOT_BITS - 1), probes + 1
        if slots[slot] < 0:
            if count == MOST_LEVELS or probes > _MOST_PROBES:
                return 0
            slots[slot], levels[count] = count, spans[row]
            count += 1
        codes[row] = slots[slot]
    return count


@kernel
def add_lengths(spans: Ints, codes: Ints, ends: Ints) -> None:
    end = ends[0] = 0
    for row in range(len(codes)):
        end += spans[codes[row]] >> 8 & LONGEST
        ends[row + 1] = end


@kernel
def copy_cells(text: Bytes, spans: Ints, codes: Ints, ends: Ints, content: Bytes) -> None:
    """Copy the cells `spans[codes]` in whole blocks, each over the surplus of the one before."""
    for row in range(len(codes)):
        start, length = cell(text, spans, codes[row])
        move(content, ends[row], text, start, BLOCK)
        for done in range(BLOCK, length, BLOCK):
            move(content, ends[row] + done, text, start + done, BLOCK)
