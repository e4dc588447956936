"""Operations on many bytes at once, for kernels. LLVM picks the processor's instructions.

Places are unchecked, and loads run past the end of a cell: every text is followed by `PADDING` spare bytes.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 64
PADDING = 2 * BLOCK

_BYTE, _WORD, _WIDE = ir.IntType(8), ir.IntType(64), ir.IntType(128)
_BLOCK = ir.VectorType(_BYTE, BLOCK)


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
    first = builder.insert_element(_BLOCK(ir.Undefined), builder.trunc(byte, _BYTE), _WORD(0))
    repeated = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))
    return builder.bitcast(builder.icmp_unsigned("==", _load(builder, text, at, _BLOCK), repeated), _WORD)


@_operation(types.int64)
def differences(builder: Any, text: Any, at: Any, other: Any) -> Any:
    """A bit for each byte in which two blocks differ."""
    blocks = (_load(builder, text, place, _BLOCK) for place in (at, other))
    return builder.bitcast(builder.icmp_unsigned("!=", *blocks), _WORD)


@_operation(types.none)
def move(builder: Any, target: Any, to: Any, text: Any, at: Any, size: Any) -> None:
    cgutils.raw_memmove(builder, builder.gep(target, [to]), builder.gep(text, [at]), size, 1)


@_operation(types.none)
def prefetch(builder: Any, text: Any, at: Any) -> None:
    int32 = ir.IntType(32)
    place = builder.gep(text, [at])
    kind = ir.FunctionType(ir.VoidType(), [place.type, int32, int32, int32])
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
        [place, int32(0), int32(3), int32(1)],
    )


@_operation(types.int64)
def shift_down(builder: Any, word: Any, bits: Any) -> Any:
    """`word >> bits`, without copies of the sign."""
    return builder.lshr(word, bits)


@_operation(types.int64)
def upper_product(builder: Any, left: Any, right: Any) -> Any:
    """The upper half of the unsigned 128-bit product."""
    product = builder.mul(builder.zext(left, _WIDE), builder.zext(right, _WIDE))
    return builder.trunc(builder.lshr(product, _WIDE(64)), _WORD)
