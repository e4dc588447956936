"""Operations on many bytes at once, for kernels. LLVM picks the processor's instructions.

Places are unchecked, and loads run past the ends of a cell: a text needs `PADDING` spare bytes around it.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 64
PADDING = 2 * BLOCK
DIGITS = 32

_BYTE, _WORD, _WIDE = ir.IntType(8), ir.IntType(64), ir.IntType(128)
_BLOCK, _DIGITS = ir.VectorType(_BYTE, BLOCK), ir.VectorType(_BYTE, DIGITS)


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Define `lower(builder, ...)`, which gets arrays as pointers and numbers as 64-bit integers."""

    def define(lower: Callable[..., Any]) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = (
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.int64)
                for kind, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
                )
            )
            return lower(builder, *operands) or context.get_dummy_value()

        return intrinsic(lambda _, *kinds: (result(types.StarArgTuple.from_types(kinds)), emit))

    return define


def _load(builder: Any, text: Any, at: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(text, [at]), kind.as_pointer()), align=1)


def _digits(builder: Any, text: Any, at: Any) -> Any:
    return builder.sub(_load(builder, text, at, _DIGITS), _DIGITS(ord("0")))


def _repeated(builder: Any, byte: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(ir.Undefined), builder.trunc(byte, _BYTE), _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))


@_operation(types.int64)
def byte_at(builder: Any, text: Any, at: Any) -> Any:
    return builder.zext(_load(builder, text, at, _BYTE), _WORD)


@_operation(types.int64)
def word_at(builder: Any, text: Any, at: Any) -> Any:
    """Eight bytes, the first of them lowest."""
    return _load(builder, text, at, _WORD)


@_operation(types.int64)
def places_of(builder: Any, text: Any, at: Any, byte: Any) -> Any:
    """A bit for each byte of a block that equals `byte`."""
    wanted = _repeated(builder, byte, _BLOCK)
    return builder.bitcast(builder.icmp_unsigned("==", _load(builder, text, at, _BLOCK), wanted), _WORD)


@_operation(types.int64)
def non_digits(builder: Any, text: Any, at: Any) -> Any:
    """A bit for each of `DIGITS` bytes that is not a digit."""
    others = builder.icmp_unsigned(">", _digits(builder, text, at), _DIGITS(9))
    return builder.zext(builder.bitcast(others, ir.IntType(DIGITS)), _WORD)


@_operation(types.int64)
def digits_before(builder: Any, text: Any, end: Any, count: Any, after_gap: Any) -> Any:
    """The value of the `count` digits before `end`, where one byte before the last `after_gap` is left out.

    It is -1 if it might overflow.
    """

    def is_among_last(number: Any) -> Any:
        return builder.icmp_signed(
            "<", _DIGITS(list(range(DIGITS))[::-1]), _repeated(builder, number, _DIGITS)
        )

    late, early = (_digits(builder, text, builder.sub(end, _WORD(DIGITS + gap))) for gap in (0, 1))
    parts = builder.select(is_among_last(after_gap), late, early)
    parts = builder.select(is_among_last(count), parts, _DIGITS(0))
    for size in (1, 2, 4):  # Join neighbours, until each part is the value of eight digits.
        kind = ir.VectorType(ir.IntType(16 * size), DIGITS // size // 2)
        pairs = builder.bitcast(parts, kind)
        first, second = builder.and_(pairs, kind(256**size - 1)), builder.lshr(pairs, kind(8 * size))
        parts = builder.add(builder.mul(first, kind(10**size)), second)
    top, high, middle, low = (builder.extract_element(parts, _WORD(part)) for part in range(4))
    value = builder.add(builder.mul(high, _WORD(10**16)), builder.add(builder.mul(middle, _WORD(10**8)), low))
    fits = builder.icmp_unsigned("<", builder.or_(builder.shl(top, _WORD(32)), high), _WORD(2**63 // 10**16))
    return builder.select(fits, value, _WORD(-1))


@_operation(types.int64)
def differences(builder: Any, text: Any, at: Any, other: Any) -> Any:
    """A bit for each byte in which two blocks differ."""
    blocks = (_load(builder, text, place, _BLOCK) for place in (at, other))
    return builder.bitcast(builder.icmp_unsigned("!=", *blocks), _WORD)


@_operation(types.none)
def move(builder: Any, target: Any, to: Any, text: Any, at: Any, size: Any) -> None:
    cgutils.raw_memmove(builder, builder.gep(target, [to]), builder.gep(text, [at]), size, 1)


@_operation(types.int64)
def shift_down(builder: Any, word: Any, bits: Any) -> Any:
    """`word >> bits`, without copies of the sign."""
    return builder.lshr(word, bits)


@_operation(types.int64)
def upper_product(builder: Any, left: Any, right: Any) -> Any:
    """The upper half of the unsigned 128-bit product."""
    product = builder.mul(builder.zext(left, _WIDE), builder.zext(right, _WIDE))
    return builder.trunc(builder.lshr(product, _WIDE(64)), _WORD)
