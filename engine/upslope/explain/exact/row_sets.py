"""Sets of up to 128 rows as two machine words, and the set of rows that passes each test of a tree."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from upslope.arrays import Bytes, Ints
from upslope.kernels.jit import helper, kernel
from upslope.kernels.lanes import aligned_zeros
from upslope.trees.format import LEVEL_SET, MISSING, Tree, goes_right

CAPACITY = 128

RowSet = tuple[Any, Any]  # uint64 each: rows 0 to 63, rows 64 to 127


class Batch(NamedTuple):
    """Binned rows, 64 to a word."""

    bins: Bytes  # (rows, features)
    at_least: (
        Ints  # (kinds, features, 257, words) uint64: the rows whose bin + kind, as a byte, is this or more
    )


def make_batch(bins: Bytes, words: int = 2) -> Batch:
    batch = Batch(bins, aligned_zeros(2, bins.shape[1], MISSING + 2, words).view(np.uint64))
    _mark_rows(batch)
    return batch


@kernel
def _mark_rows(batch: Batch) -> None:
    for kind in range(len(batch.at_least)):
        for feature in range(batch.bins.shape[1]):
            sets = batch.at_least[kind, feature]
            for row in range(len(batch.bins)):
                sets[np.uint8(batch.bins[row, feature] + kind), row >> 6] |= np.uint64(1 << (row & 63))
            for bin_ in range(MISSING, 0, -1):
                for word in range(sets.shape[1]):
                    sets[bin_ - 1, word] |= sets[bin_, word]


@helper
def every_row(batch: Batch) -> RowSet:
    return batch.at_least[0, 0, 0, 0], batch.at_least[0, 0, 0, 1]


@helper
def rows_above(batch: Batch, feature: Any, threshold: Any, kind: Any) -> RowSet:
    """`upslope.trees.format.exceeds`, for all rows at once."""
    lowest = np.uint8(threshold + kind) + 1
    return batch.at_least[kind, feature, lowest, 0], batch.at_least[kind, feature, lowest, 1]


@helper
def rows_going_right(batch: Batch, tree: Tree, split: Any) -> RowSet:
    if split["kind"] != LEVEL_SET:
        return rows_above(batch, split["feature"], split["threshold"], split["kind"])
    low = high = np.uint64(0)
    for row in range(len(batch.bins)):
        bit = np.uint64(goes_right(tree, split, batch.bins[row, split["feature"]])) << np.uint64(row & 63)
        low, high = (low | bit, high) if row < 64 else (low, high | bit)
    return low, high


@helper
def load(sets: Ints, index: int) -> RowSet:
    """Sets are kept in arrays of shape (2, sets)."""
    return sets[0, np.uintp(index)], sets[1, np.uintp(index)]


@helper
def store(sets: Ints, index: int, rows: RowSet) -> None:
    sets[0, np.uintp(index)], sets[1, np.uintp(index)] = rows


@helper
def both(first: RowSet, second: RowSet) -> RowSet:
    return first[0] & second[0], first[1] & second[1]


@helper
def either(first: RowSet, second: RowSet) -> RowSet:
    return first[0] | second[0], first[1] | second[1]


@helper
def others(rows: RowSet) -> RowSet:
    return ~rows[0], ~rows[1]


@helper
def some(rows: RowSet) -> bool:
    return (rows[0] | rows[1]) != np.uint64(0)


@helper
def size(rows: RowSet) -> int:
    return np.int64(count_bits(rows[0]) + count_bits(rows[1]))  # type: ignore[return-value]


def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


count_bits = intrinsic(_count_bits)
