"""The kernel behind exact curves.

A *piece* is one row with the traced feature anywhere in a set of bins. It walks down a tree like any row,
except that a split on the traced feature cuts it in two. At its leaf, it adds what it has collected to its
bins. All the pieces in a tree move one level at a time, which keeps the inner loop free of branches.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from upslope.arrays import Bytes, Flags, Floats, Ints, Records
from upslope.jit import helper, kernel, routine
from upslope.trees.format import LEVEL_SET, MISSING, Tree, Trees, above, goes_right, steps_start, tree_at

MOST_TABLES = 2048
TABLE_STEPS = 6  # From this many steps on, a split's steps are first summed into a table by bin.

# Bins `low` to `high` - 1, and the missing one if `missing`. A category's bins are in `Scratch.levels`.
PIECE = np.dtype(
    [("total", "<f8"), ("node", "<i4"), ("row", "<u2"), ("low", "u1"), ("high", "u1"), ("missing", "u1")],
    align=True,
)


class Plan(NamedTuple):
    """A walk traces one feature, or several that no tree splits on. Its first feature gets the leaves."""

    walks: Ints  # the first feature of each walk
    walk_of: Ints  # (features,) the first feature of the walk that traces each, or -1
    offsets: Ints  # (features,) a traced feature's first column in the sums
    counts: Ints  # (features,) bins, besides the missing one
    categorical: Flags  # (features,)


class Sums(NamedTuple):
    """(rows, columns): each traced feature's bins, and then its missing bin."""

    values: Floats
    changes: Floats  # from the bin before; the kernel ends by cumulating them into `values`


class Scratch(NamedTuple):
    pieces: Records  # A row's pieces share no bin, so there are at most 256.
    levels: Ints  # (pieces, 4) one bit a bin
    moving: Ints  # pieces at a split
    waiting: Ints  # pieces at a split on the traced feature
    tables: Floats  # (tables, 256)
    table_features: Ints  # (tables,)
    node_tables: Ints  # (splits + 1,) split n has the tables from [n] to [n + 1]

    @classmethod
    def allocate(cls, n_rows: int, most_splits: int) -> Self:
        most = n_rows * (MISSING + 1) + 1
        return cls(
            np.empty(most, PIECE),
            np.empty((most, 4), np.uint64),
            np.empty(most, np.uint32),
            np.empty(most, np.uint32),
            np.empty((MOST_TABLES, MISSING + 1)),
            np.empty(MOST_TABLES, np.uint32),
            np.empty(most_splits + 1, np.uint32),
        )


@kernel
def sum_pieces(
    trees: Trees, first: int, last: int, binned: Bytes, plan: Plan, sums: Sums, scratch: Scratch
) -> None:
    """Add the curves of trees `first` to `last` - 1 to `sums.values`."""
    for index in range(first, last):
        tree = tree_at(trees, index)
        if len(tree.steps):
            _tabulate_steps(tree, plan.counts, scratch)
        for traced in plan.walks:
            _walk(tree, binned, traced, plan, sums, scratch)
    for feature in range(len(plan.counts)):
        if plan.walk_of[feature] >= 0:
            for row in range(len(binned)):
                level = 0.0
                for column in range(plan.offsets[feature], plan.offsets[feature] + plan.counts[feature]):
                    level += sums.changes[row, column]
                    sums.values[row, column] += level


@routine
def _walk(tree: Tree, binned: Bytes, traced: int, plan: Plan, sums: Sums, scratch: Scratch) -> None:
    pieces, moving, waiting = scratch.pieces, scratch.moving, scratch.waiting
    count, categorical = plan.counts[traced], plan.categorical[traced]
    n_pieces = n_moving = len(binned)
    for row in range(n_pieces):
        piece = pieces[row]
        piece["total"], piece["node"], piece["row"] = 0.0, 0, row
        piece["low"], piece["high"], piece["missing"] = 0, count, 1
        moving[row] = row
    if categorical:
        _fill_levels(scratch.levels, n_pieces, count)

    while n_moving:
        if len(tree.steps):
            _take_steps(tree, binned, traced, plan, sums, scratch, n_moving)
        n_kept = n_waiting = np.uint64(0)
        for place in range(n_moving):
            index = moving[np.uint64(place)]
            piece = pieces[index]
            node = piece["node"]
            split = tree.splits[np.uint32(node)]
            left, right = split["left"], split["right"]
            child = left + (right - left) * goes_right(tree, split, binned[piece["row"], split["feature"]])
            cuts = split["feature"] == traced
            piece["node"] = node if cuts else child
            waiting[n_waiting], moving[n_kept] = index, index
            n_waiting += np.uint64(cuts)
            n_kept += np.uint64((child >= 0) & ~cuts)
        for place in range(n_waiting):
            index = waiting[place]
            if categorical:
                both = _cut_levels(tree, scratch, index, n_pieces, count)
            else:
                both = _cut_interval(tree, pieces[index], pieces[np.uint64(n_pieces)])
            moving[n_kept] = index
            n_kept += np.uint64(pieces[index]["node"] >= 0)
            moving[n_kept] = n_pieces
            n_kept += np.uint64(both & (pieces[np.uint64(n_pieces)]["node"] >= 0))
            n_pieces += both
        n_moving = np.int64(n_kept)

    start = np.uint64(plan.offsets[traced])
    for index in range(n_pieces):
        piece = pieces[np.uint64(index)]
        total = piece["total"] + tree.leaves[np.uint32(~piece["node"])]
        if categorical and piece["high"] == 0:
            _add_to_levels(sums.values[piece["row"], start:], scratch.levels[index], total)
        _add(sums, piece["row"], start, piece["low"], piece["high"], total)
        sums.values[piece["row"], start + np.uint64(count)] += total * piece["missing"]


@helper
def _add(sums: Sums, row: Any, start: Any, low: Any, high: Any, value: float) -> None:
    sums.changes[row, np.uint64(start) + np.uint64(low)] += value
    sums.changes[row, np.uint64(start) + np.uint64(high)] -= value


@helper
def _cut_interval(tree: Tree, piece: Any, spare: Any) -> bool:
    """Move a piece past its split. If it goes both ways, `spare` becomes its right part."""
    split = tree.splits[np.uint32(piece["node"])]
    low, high, missing = np.int64(piece["low"]), np.int64(piece["high"]), np.int64(piece["missing"])
    cut = min(max(np.int64(split["threshold"]) + 1, low), high)
    missing_right = missing & above(split, np.uint8(MISSING))
    has_left, has_right = (cut - low + missing - missing_right) > 0, (high - cut + missing_right) > 0
    spare["total"], spare["row"], spare["node"] = piece["total"], piece["row"], split["right"]
    spare["low"], spare["high"], spare["missing"] = cut, high, missing_right
    piece["node"] = split["left"] if has_left else split["right"]
    piece["high"] = cut if has_left else high
    piece["missing"] = missing - missing_right * has_left
    return bool(has_left & has_right)


@helper
def _fill_levels(levels: Ints, n_pieces: int, count: int) -> None:
    for word in range(4):
        bits = min(max(count - 64 * word, 0), 64)
        every = ~np.uint64(0) >> np.uint64(64 - bits) if bits else np.uint64(0)
        for index in range(n_pieces):
            levels[index, word] = every


@routine
def _cut_levels(tree: Tree, scratch: Scratch, index: Any, spare_index: int, count: int) -> bool:
    """`_cut_interval` for a category. A piece that has been cut has an empty interval, and only its levels."""
    piece, spare, levels = scratch.pieces[index], scratch.pieces[spare_index], scratch.levels
    split = tree.splits[piece["node"]]
    missing_right = piece["missing"] * goes_right(tree, split, np.uint8(MISSING))
    has_left, has_right = piece["missing"] > missing_right, missing_right > 0
    for word in range(4):
        passing = np.uint64(0)
        if split["kind"] == LEVEL_SET:
            passing = tree.level_sets[split["level_set"], word]
        else:
            for bin_ in range(max(split["threshold"] + 1, 64 * word), min(count, 64 * word + 64)):
                passing |= np.uint64(1) << np.uint64(bin_ & 63)
        levels[spare_index, word] = levels[index, word] & passing
        has_left |= levels[spare_index, word] != levels[index, word]
        has_right |= levels[spare_index, word] != 0
    piece["node"] = split["left"] if has_left else split["right"]
    if has_left and has_right:
        for word in range(4):
            levels[index, word] ^= levels[spare_index, word]
        spare["total"], spare["row"], spare["node"] = piece["total"], piece["row"], split["right"]
        spare["low"], spare["high"], spare["missing"] = 0, 0, missing_right
        piece["high"], piece["missing"] = 0, piece["missing"] - missing_right
    return bool(has_left and has_right)


@helper
def _add_to_levels(values: Floats, levels: Ints, total: float) -> None:
    for word in range(4):
        bits = levels[word]
        while bits:
            values[np.uint64(64 * word) + trailing_zeros(bits)] += total
            bits &= bits - np.uint64(1)


@routine
def _tabulate_steps(tree: Tree, counts: Ints, scratch: Scratch) -> None:
    """Give each split with many steps one table a feature, for as long as there is room."""
    n_tables = first = 0
    for node in range(len(tree.splits)):
        scratch.node_tables[node] = start = n_tables
        end = tree.splits[node]["steps_end"]
        if end - first >= TABLE_STEPS and n_tables + min(end - first, len(counts)) <= MOST_TABLES:
            for index in range(first, end):
                step, value = tree.steps[index], tree.step_values[index]
                if index == first or step["feature"] != tree.steps[index - 1]["feature"]:
                    scratch.table_features[n_tables] = step["feature"]
                    for bin_ in range(counts[step["feature"]]):
                        scratch.tables[n_tables, bin_] = 0.0
                    scratch.tables[n_tables, MISSING] = 0.0
                    n_tables += 1
                if step["threshold"] + 1 < counts[step["feature"]]:
                    scratch.tables[n_tables - 1, step["threshold"] + 1] += value
                scratch.tables[n_tables - 1, MISSING] += value * above(step, np.uint8(MISSING))
            for table in range(start, n_tables):
                level = 0.0
                for bin_ in range(counts[scratch.table_features[table]]):
                    level += scratch.tables[table, bin_]
                    scratch.tables[table, bin_] = level
        first = end
    scratch.node_tables[len(tree.splits)] = n_tables


@routine
def _take_steps(
    tree: Tree, binned: Bytes, traced: int, plan: Plan, sums: Sums, scratch: Scratch, n_moving: int
) -> None:
    """A step on a traced feature goes straight into its curve. Any other is collected."""
    for place in range(n_moving):
        piece = scratch.pieces[scratch.moving[np.uint64(place)]]
        node, row = np.uint32(piece["node"]), piece["row"]
        first, end = np.uint32(steps_start(tree, node)), np.uint32(tree.splits[node]["steps_end"])
        first_table, end_table = scratch.node_tables[node], scratch.node_tables[node + np.uint32(1)]
        total = piece["total"]
        for table in range(first_table, end_table):
            feature = scratch.table_features[table]
            if plan.walk_of[feature] != traced:
                total += scratch.tables[table, binned[row, feature]]
                continue
            start, count = np.uint64(plan.offsets[feature]), np.uint64(plan.counts[feature])
            high = np.uint64(piece["high"]) if feature == traced else count
            for bin_ in range(np.uint64(piece["low"]), high):
                sums.values[row, start + bin_] += scratch.tables[table, bin_]
            sums.values[row, start + count] += scratch.tables[table, MISSING] * piece["missing"]
        for index in range(first, end if first_table == end_table else first):
            step, value = tree.steps[index], tree.step_values[index]
            feature = step["feature"]
            if plan.walk_of[feature] != traced:
                total += value * above(step, binned[row, feature])
                continue
            start, count = np.uint64(plan.offsets[feature]), np.uint64(plan.counts[feature])
            high = np.uint64(piece["high"]) if feature == traced else count
            low = min(max(np.uint64(step["threshold"] + 1), np.uint64(piece["low"])), high)
            _add(sums, row, start, low, high, value)
            sums.values[row, start + count] += value * (piece["missing"] & above(step, np.uint8(MISSING)))
        piece["total"] = total
