"""The kernel behind exact curves.

A *piece* is one row with the traced feature anywhere in a set of bins. It walks down a tree like any row,
except that a split on the traced feature cuts it in two. At its leaf, it adds what it has collected to its
bins. All the pieces in a tree move one level at a time, which keeps the inner loops free of branches: a
piece is written to the end of every queue, and only the queue that it belongs in grows.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from upslope.arrays import Bytes, Flags, Floats, Ints, Records
from upslope.explain.step_tables import StepTables, look_up, tabulate_steps
from upslope.jit import helper, kernel, routine
from upslope.trees.format import (
    LEVEL_SET,
    MISSING,
    SPLIT,
    Tree,
    Trees,
    exceeds,
    goes_right,
    tree_at,
)
from upslope.trees.lanes import prefetch

ROW_BITS = 9
MOST_ROWS = 1 << ROW_BITS

# Bins `low` to `high` - 1, and the missing one if `missing`. A category's bins are in `Scratch.levels`.
PIECE = np.dtype([("total", "<f8"), ("low", "u1"), ("high", "u1"), ("missing", "u1")], align=True)
_SPLIT_WORDS, _LEFT_WORD = SPLIT.itemsize // 4, 1


class Plan(NamedTuple):
    """A walk traces one feature, or several that no tree splits on. Its first feature gets the leaves."""

    walks: Ints  # the first feature of each walk
    walk_of: Ints  # (features,) the first feature of the walk that traces each, or -1
    offsets: Ints  # (features,) a traced feature's first column in the sums
    counts: Ints  # (features,) bins, besides the missing one
    categorical: Flags  # (features,)


class Sums(NamedTuple):
    """(columns, rows): each traced feature's bins, and then its missing bin."""

    values: Floats
    changes: Floats  # from the bin before; the kernel ends by cumulating them into `values`


class Scratch(NamedTuple):
    """The queues hold tickets: a node (or ~leaf), a piece and its row, packed in one int64."""

    pieces: Records  # A row's pieces share no bin, so it has at most 256.
    levels: Ints  # (pieces, 4) one bit a bin
    moving: Ints  # at a split
    waiting: Ints  # at a split that has steps, or that is on the traced feature
    landed: Ints  # at a leaf
    bound_for: Ints  # each moving piece's next node
    steps: StepTables

    @classmethod
    def allocate(cls, n_rows: int, most_splits: int, most_steps: int) -> Self:
        most = n_rows * (MISSING + 1) + 1
        moving, waiting, landed, bound_for = np.empty((4, most), np.int64)
        levels = np.empty((most, 4), np.uint64)
        return cls(
            np.empty(most, PIECE),
            levels,
            moving,
            waiting,
            landed,
            bound_for,
            StepTables.allocate(most_splits, most_steps),
        )


@helper
def _ticket(node: Any, piece: Any, row: Any) -> Any:
    return np.int64(node) << 32 | np.int64(piece) << ROW_BITS | np.int64(row)


@helper
def _read(ticket: Any) -> tuple[Any, Any, Any]:
    """Unsigned, which spares every index a test for counting from the end."""
    return (
        np.uint32(ticket >> 32),
        np.uint32((ticket & 0xFFFFFFFF) >> ROW_BITS),
        np.uint32(ticket & MOST_ROWS - 1),
    )


@kernel
def sum_pieces(
    trees: Trees, words: Ints, span: tuple[int, int], binned: Bytes, plan: Plan, sums: Sums, scratch: Scratch
) -> None:
    """Add the curves of a span of trees to `sums.values`. `words` is all the splits, viewed as int32."""
    for index in range(*span):
        tree = tree_at(trees, index)
        children = words[trees.starts[index, 0] * _SPLIT_WORDS + _LEFT_WORD :]
        fetched = len(tree.splits)
        if len(tree.steps):
            tabulate_steps(tree, plan.counts, scratch.steps)
        for traced in plan.walks:
            count, categorical = plan.counts[traced], plan.categorical[traced]
            n_pieces = n_moving = _start(scratch, len(binned), count, categorical)
            n_landed = np.int64(0)
            while n_moving:
                if len(tree.steps):
                    _take_steps(tree, binned, traced, plan, sums, scratch, n_moving)
                _look_ahead(tree, children, binned, traced, scratch, n_moving, fetched)
                fetched += n_moving
                n_moving, n_waiting, n_landed = _advance(scratch, n_moving, n_landed)
                n_moving, n_landed, n_pieces = _cut(
                    tree, scratch, (n_waiting, n_moving, n_landed, n_pieces), categorical
                )
            _land(tree.leaves, scratch, n_landed, sums, plan.offsets[traced], count, categorical)

    for feature in range(len(plan.counts)):
        start, count = plan.offsets[feature], plan.counts[feature] if plan.walk_of[feature] >= 0 else 0
        for column in range(start, start + count):
            values, changes, after = sums.values[column], sums.changes[column], sums.changes[column + 1]
            for row in range(len(binned)):
                values[row] += changes[row]
                after[row] += changes[row]


@helper
def _start(scratch: Scratch, n_rows: int, count: int, categorical: bool) -> int:
    for row in range(n_rows):
        piece = scratch.pieces[row]
        piece["total"], piece["low"], piece["high"], piece["missing"] = 0.0, 0, count, 1
        scratch.moving[row] = _ticket(0, row, row)
    for word in range(4 if categorical else 0):
        bits = min(count - 64 * word, 64)
        for row in range(n_rows):
            scratch.levels[row, word] = ~np.uint64(0) >> np.uint64(64 - bits) if bits > 0 else np.uint64(0)
    return n_rows


@routine
def _look_ahead(
    tree: Tree, children: Ints, binned: Bytes, traced: int, scratch: Scratch, n_moving: int, fetched: int
) -> None:
    """Find each piece's next node, or 0 (the root, nobody's child) if its split is on the traced feature.

    Meanwhile the next tree, which follows this one in memory, is fetched into the cache at a split a piece.
    """
    fetched = min(fetched, 2 * len(tree.splits))
    pace = fetched < 2 * len(tree.splits)
    for place in range(n_moving):
        prefetch(tree.splits, fetched + pace * place)
        prefetch(tree.leaves, fetched + pace * place)
        node, _, row = _read(scratch.moving[place])
        split = tree.splits[node]
        # Indexing by the side, as LLVM would turn a choice between two fields into a branch.
        side = goes_right(tree, split, binned[row, split["feature"]])
        child = children[np.uint64(node * _SPLIT_WORDS + side)]
        scratch.bound_for[place] = child & -np.int32(split["feature"] != traced)


@routine
def _advance(scratch: Scratch, n_moving: int, n_landed: Any) -> tuple[Any, Any, Any]:
    """Queue the pieces. In one loop with `_look_ahead`, its slow loads would wait for these stores."""
    kept, waiting, landed = np.uint64(0), np.uint64(0), np.uint64(n_landed)
    for place in range(n_moving):
        ticket, child = scratch.moving[place], scratch.bound_for[place]
        moved = np.int64(child) << 32 | ticket & 0xFFFFFFFF
        scratch.waiting[waiting], scratch.moving[kept], scratch.landed[landed] = ticket, moved, moved
        waiting += np.uint64(child == 0)
        kept += np.uint64(child > 0)
        landed += np.uint64(child < 0)
    return np.int64(kept), np.int64(waiting), np.int64(landed)


@routine
def _cut(
    tree: Tree, scratch: Scratch, sizes: tuple[int, int, int, int], categorical: bool
) -> tuple[Any, Any, Any]:
    """Send each waiting piece down the side or sides that its bins take. A new piece takes the right."""
    n_waiting, n_moving, n_landed, n_pieces = sizes
    for place in range(n_waiting):
        node, index, row = _read(scratch.waiting[place])
        split, spare = tree.splits[node], np.uint32(n_pieces)
        scratch.pieces[spare]["total"] = scratch.pieces[index]["total"]
        if categorical:
            has_left, has_right = _cut_levels(tree, split, scratch, index, spare)
        else:
            has_left, has_right = _cut_interval(split, scratch.pieces[index], scratch.pieces[spare])
        left, right = (
            _ticket(split["left"], index, row),
            _ticket(split["right"], spare if has_left else index, row),
        )
        for ticket, exists in ((left, has_left), (right, has_right)):
            scratch.moving[np.uint64(n_moving)] = scratch.landed[np.uint64(n_landed)] = ticket
            n_moving += exists & (ticket >= 0)
            n_landed += exists & (ticket < 0)
        n_pieces += has_left & has_right
    return n_moving, n_landed, n_pieces


@helper
def _cut_interval(split: Any, piece: Any, spare: Any) -> tuple[bool, bool]:
    """Whether any of a piece's bins go left, and right. If both, `spare` takes over those that go right."""
    low, high, missing = np.int64(piece["low"]), np.int64(piece["high"]), np.int64(piece["missing"])
    cut = min(max(np.int64(split["threshold"]) + 1, low), high)
    missing_right = missing & exceeds(np.uint8(MISSING), split["threshold"], split["kind"])
    has_left, has_right = cut - low + missing - missing_right > 0, high - cut + missing_right > 0
    spare["low"], spare["high"], spare["missing"] = cut, high, missing_right
    if has_left:
        piece["high"], piece["missing"] = cut, missing - missing_right
    return bool(has_left), bool(has_right)


@helper
def _cut_levels(tree: Tree, split: Any, scratch: Scratch, index: Any, spare: Any) -> tuple[bool, bool]:
    """`_cut_interval` for a category. Once cut, a piece has an empty interval, and only its levels."""
    piece, levels = scratch.pieces[index], scratch.levels
    missing_right = piece["missing"] * goes_right(tree, split, np.uint8(MISSING))
    has_left, has_right = piece["missing"] > missing_right, missing_right > 0
    for word in range(4):
        if split["kind"] == LEVEL_SET:
            passing = tree.level_sets[split["level_set"], word]
        else:
            failing = max(split["threshold"] + 1 - 64 * word, 0)
            passing = ~np.uint64(0) << np.uint64(failing) if failing < 64 else np.uint64(0)
        levels[spare, word] = levels[index, word] & passing
        has_left |= levels[spare, word] != levels[index, word]
        has_right |= levels[spare, word] != 0
    if has_left and has_right:
        for word in range(4):
            levels[index, word] ^= levels[spare, word]
        other = scratch.pieces[spare]
        other["low"], other["high"], other["missing"] = 0, 0, missing_right
        piece["high"], piece["missing"] = 0, piece["missing"] - missing_right
    return bool(has_left), bool(has_right)


@routine
def _land(
    leaves: Floats, scratch: Scratch, n_landed: Any, sums: Sums, offset: int, count: int, categorical: bool
) -> None:
    start = np.uint64(offset)
    for place in range(n_landed):
        node, index, row = _read(scratch.landed[place])
        piece = scratch.pieces[index]
        total = piece["total"] + leaves[np.uint32(~node)]
        for word in range(4 if categorical and piece["high"] == 0 else 0):
            bits = scratch.levels[index, word]
            while bits:
                sums.values[start + np.uint64(64 * word) + trailing_zeros(bits), row] += total
                bits &= bits - np.uint64(1)
        sums.changes[start + piece["low"], row] += total
        sums.changes[start + piece["high"], row] -= total
        sums.values[start + np.uint64(count), row] += total * piece["missing"]


@routine
def _take_steps(
    tree: Tree, binned: Bytes, traced: int, plan: Plan, sums: Sums, scratch: Scratch, n_moving: int
) -> None:
    """A step on a traced feature goes straight into its curve. Any other is collected."""
    tables, waiting = scratch.steps, scratch.waiting
    n_waiting = np.uint64(0)
    for place in range(n_moving):
        node, index, row = _read(scratch.moving[place])
        waiting[n_waiting] = _ticket(tables.firsts[node], index, row)
        n_waiting += np.uint64(tables.firsts[node] >= 0)
    while n_waiting:
        n_due, n_waiting = np.int64(n_waiting), np.uint64(0)
        for place in range(n_due):
            ticket = waiting[place]
            due, index, row = _read(ticket)
            lookup, piece = tables.lookups[due], scratch.pieces[index]
            waiting[n_waiting] = ticket + _ticket(1, 0, 0)
            n_waiting += lookup["has_next"]
            feature = lookup["feature"]
            if plan.walk_of[feature] != traced:
                piece["total"] += look_up(tables, lookup, binned[row, feature])
                continue
            start, count = np.uint64(plan.offsets[feature]), np.uint64(plan.counts[feature])
            low, high = np.uint64(piece["low"]), np.uint64(piece["high"]) if feature == traced else count
            rise = 0.0
            for step in range(lookup["first"], lookup["end"]):
                bin_ = min(max(np.uint64(tree.steps[step]["threshold"] + 1), low), high)
                sums.changes[start + bin_, row] += tree.step_values[step]
                rise += tree.step_values[step]
            sums.changes[start + high, row] -= rise
            sums.values[start + count, row] += look_up(tables, lookup, np.uint8(MISSING)) * piece["missing"]
