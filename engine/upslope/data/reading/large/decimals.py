"""A kernel that reads cells such as -12.5 or 1,25e-3 as correctly rounded floats."""

from fractions import Fraction
from math import floor, log2

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from upslope.arrays import Bytes, Floats, Ints
from upslope.data.reading.large.machine import (
    DIGITS,
    byte_at,
    digits_before,
    non_digits,
    shift_down,
    upper_product,
    word_at,
)
from upslope.data.reading.large.spans import cell
from upslope.kernels.jit import helper, kernel

# What a column has, as bits. A mark is proved by a cell in which it cannot separate thousands.
POINT, COMMA, PROOF, EXPONENT, EMPTY, OTHER, UNROUNDED = (1 << bit for bit in range(7))

_POINT, _COMMA, _MINUS, _PLUS, _ZERO, _E = b".,-+0e"
_EACH_BYTE = 0x0101010101010101
_EXACT_DIGITS = 15
_MOST_POWER = 60
_FLOAT_TENS = np.array([float(10**power) for power in range(23)])
# Each power of ten as a 64-bit integer, rounded down, times a power of two.
_TWOS = [2.0 ** (floor(power * log2(10)) - 63) for power in range(-_MOST_POWER, _MOST_POWER + 1)]
_FACTORS = np.array(
    [int(Fraction(10) ** power / Fraction(two)) for power, two in enumerate(_TWOS, -_MOST_POWER)], np.uint64
)
_SCALES = np.array(_TWOS) * 2.0**64
_HALVES = 0.5 ** np.arange(65)


@helper
def _scaled(digits: int, power: int, is_short: bool) -> float:
    """digits × 10^power, or infinity in the rare case that 64 bits cannot tell which way it rounds."""
    if is_short and -len(_FLOAT_TENS) < power <= 0:
        return digits / _FLOAT_TENS[-power]  # Both are exact, so this rounds once.
    if digits <= 0 or abs(power) > _MOST_POWER:
        return np.inf if digits else 0.0
    zeros = leading_zeros(digits)
    # The exact product lies less than 2 above `upper`, so it rounds as both ends of that range do.
    upper = upper_product(digits << zeros, _FACTORS[power + _MOST_POWER])
    low, high = float(shift_down(upper, 1)), float(shift_down(upper, 1) + 2)
    return low * 2 * _HALVES[zeros] * _SCALES[power + _MOST_POWER] if low == high else np.inf


@helper
def _exponent(text: Bytes, at: int, end: int) -> tuple[int, bool]:
    """The power in the likes of e-05, and whether the bytes are such."""
    sign = byte_at(text, at + 1)
    first = at + 1 + (sign in (_MINUS, _PLUS))
    if byte_at(text, at) | 32 != _E or not 0 < end - first <= min(3, trailing_zeros(non_digits(text, first))):
        return 0, False
    power = digits_before(text, end, end - first, DIGITS)
    return -power if sign == _MINUS else power, True


@helper
def _any_number(text: Bytes, start: int, size: int) -> tuple[float, int]:
    """The value of a cell without its sign, and what the cell has. Usual cells all take the same branches."""
    others = non_digits(text, start) | 1 << size
    whole = trailing_zeros(others)
    mark = byte_at(text, start + whole)
    has_mark = (whole < size) & (mark | 2 == _POINT)
    stop = trailing_zeros(others & others - has_mark)
    decimals = stop - whole - has_mark
    digits = digits_before(text, start + stop, whole + decimals, decimals + DIGITS * (not has_mark))

    is_zero_first, is_short = byte_at(text, start) == _ZERO, whole + decimals <= _EXACT_DIGITS
    is_proof = (decimals != 3) | is_zero_first | (whole == 0) | (whole > 3) | (stop < size)
    has = has_mark * ((POINT if mark == _POINT else COMMA) | PROOF * is_proof)
    is_whole = (not has_mark) & (whole > 0) & is_short & ((whole == 1) | (not is_zero_first))
    power, is_complete = 0, True
    if stop < size:
        power, is_complete = _exponent(text, start + stop, start + size)
        has |= EXPONENT
    if not (is_whole | (decimals > 0)) & is_complete:
        return np.nan, OTHER
    value = _scaled(digits, power - decimals, is_short)
    return value, has | UNROUNDED * (value == np.inf)


@helper
def _short_number(text: Bytes, start: int, length: int, mark: int) -> float:
    """A short cut without branches for up to eight digits and `mark`. It is negative for any other cell."""
    word = word_at(text, start) ^ _ZERO * _EACH_BYTE
    is_zero_first = (word & 0xFF == 0) & (length > 1)
    word <<= 64 - 8 * length
    # The lowest bit of each byte above 9.
    place = (shift_down(word, 7) | (word >> 1 & 0x3F * _EACH_BYTE) + 0x3B * _EACH_BYTE >> 6) & _EACH_BYTE
    fits = (place & place - 1 == 0) & (word & place * 0xFF == place * (mark ^ _ZERO)) & (place < 1 << 56)
    before = place - (place != 0)
    word = word & ~(before | place * 0xFF) | (word & before) << 8
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
    word = (word * 10_000 + (word >> 32)) & 0xFFFFFFFF
    value = word / _FLOAT_TENS[7 - (trailing_zeros(place) >> 3) & 7 * (place != 0)]
    return value if fits & ((place != 0) | (not is_zero_first)) else -1.0


@kernel
def read_decimals(text: Bytes, spans: Ints, values: Floats) -> int:
    """Fill `values`, with NaN for `EMPTY` and `OTHER` cells, and infinity for the `UNROUNDED`.

    Other cells include what may be a code: whole numbers with leading zeros, or too many digits for a float.
    """
    found, proved = 0, _ZERO  # Until a mark is proved, the short cut takes only whole numbers.
    for row in range(len(spans)):
        start, length = cell(text, spans, row)
        is_negative = spans[row] & 0xFF == _MINUS
        start, size = start + is_negative, length - is_negative
        value = _short_number(text, start, size, proved) if 0 < size <= 8 else -1.0
        if value < 0:
            if 0 < length < DIGITS:
                value, has = _any_number(text, start, size)
            else:
                value, has = np.nan, OTHER if length else EMPTY
            found |= has
            if has & PROOF:
                proved = _POINT if has & POINT else _COMMA
        values[row] = value * (1 - 2 * is_negative)
    return found
