"""Bit sets of the rows, and of the bins, that pass each test of a tree."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from upslope.arrays import Ints
from upslope.kernels.jit import as_int, helper, kernel
from upslope.kernels.lanes import aligned_zeros
from upslope.trees.format import LEVEL_SET, MISSING, Tree, exceeds, goes_right, is_wide, missing_bin

CAPACITY = 128

RowSet = tuple[Any, Any]  # uint64 each: rows 0 to 63, rows 64 to 127


class Batch(NamedTuple):
    """Binned rows, 64 to a word.

    A bin's *rank* orders it as `exceeds` does. A byte's is bin + kind, wrapped round. Wide bins are too many
    to each have a set of rows, so they are ranked among those that the batch holds.
    """

    bins: Ints  # (rows, features)
    at_least: Ints  # (kinds, features, ranks + 1, words) uint64: the rows of this rank or more
    ranks: Ints  # of every wide bin, feature after feature
    rank_starts: Ints  # (features + 1,)


def make_batch(bins: Ints, counts: Ints, words: int = 2) -> Batch:
    """`counts` are the features' numbers of bins."""
    wide = bins.itemsize > 1
    at_least = aligned_zeros(2, bins.shape[1], len(bins) + 3 if wide else MISSING + 2, words).view(np.uint64)
    starts = np.append(0, np.cumsum(counts)) if wide else np.zeros(1, np.int64)
    batch = Batch(bins, at_least, np.zeros(starts[-1], np.uint16), starts)
    _mark_rows(batch)
    return batch


@kernel
def _mark_rows(batch: Batch) -> None:
    for feature in range(len(batch.rank_starts) - 1):
        ranks = batch.ranks[batch.rank_starts[feature] : batch.rank_starts[feature + 1]]
        for row in range(len(batch.bins)):
            if batch.bins[row, feature] < len(ranks):
                ranks[batch.bins[row, feature]] = 1
        for bin_ in range(1, len(ranks)):
            ranks[bin_] += ranks[bin_ - 1]
    for kind in range(len(batch.at_least)):
        for feature in range(batch.bins.shape[1]):
            sets = batch.at_least[kind, feature]
            for row in range(len(batch.bins)):
                own = batch.bins[row, feature]
                if is_wide(own) and own == missing_bin(own):
                    rank = 0 if kind else len(sets) - 2
                else:
                    rank = rank_of(batch, feature, own, kind)
                sets[rank, row >> 6] |= np.uint64(1 << (row & 63))
            for rank in range(len(sets) - 2, 0, -1):
                for word in range(sets.shape[1]):
                    sets[rank - 1, word] |= sets[rank, word]


@helper
def rank_of(batch: Batch, feature: Any, bin_: Any, kind: Any) -> int:
    if is_wide(bin_):
        return as_int(batch.ranks[batch.rank_starts[feature] + bin_])
    return as_int(np.uint8(bin_ + kind))


@helper
def every_row(batch: Batch) -> RowSet:
    return batch.at_least[0, 0, 0, 0], batch.at_least[0, 0, 0, 1]


@helper
def rows_above(batch: Batch, feature: Any, threshold: Any, kind: Any) -> RowSet:
    """`upslope.trees.format.exceeds`, for all rows at once."""
    lowest = np.uintp(rank_of(batch, feature, threshold, kind) + 1)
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


@helper
def bits_from(first: int) -> Any:
    return ~np.uint64(0) << np.uint64(max(first, 0)) if first < 64 else np.uint64(0)


@helper
def missing_passes(threshold: Any, kind: Any) -> bool:
    return exceeds(missing_bin(threshold), threshold, kind)


@helper
def threshold_word(tree: Tree, threshold: Any, kind: Any, word: int) -> Any:
    bits = bits_from(threshold + 1 - 64 * word)
    if word + 1 < tree.level_sets.shape[1]:
        return bits
    return bits & ~bits_from(63) | np.uint64(missing_passes(threshold, kind)) << np.uint64(63)


@helper
def split_word(tree: Tree, split: Any, word: int) -> Any:
    if split["kind"] == LEVEL_SET:
        return tree.level_sets[split["level_set"], word]
    return threshold_word(tree, split["threshold"], split["kind"], word)
