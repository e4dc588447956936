"""The kernel behind exact curves.

A *region* is a set of rows at one node of a tree, with the traced feature anywhere in a set of bins. A split
on the traced feature divides the bins and keeps the rows; any other split divides the rows. So each node is
visited once, for up to 512 rows held as bits. Even an empty region is written to the end of its queue, but
the queue then does not grow. That keeps the inner loops free of branches.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from upslope.arrays import Flags, Floats, Ints, Records
from upslope.kernels.jit import as_int, helper, kernel, routine
from upslope.kernels.lanes import WIDTH, Lanes, aligned_zeros, load, prefetch, repeat, store, union
from upslope.trees.exact.row_sets import Batch, bits_from, missing_passes, rank_of, split_word, threshold_word
from upslope.trees.format import (
    LEVEL_SET,
    MISSING,
    Tree,
    Trees,
    goes_right,
    missing_bin,
    steps_start,
    tree_at,
)
from upslope.trees.prediction import add_run, run_end

MOST_ROWS = 64 * WIDTH


class Plan(NamedTuple):
    """A walk traces one feature, or several that no tree splits on. Its first feature gets the leaves."""

    walks: Ints  # the first feature of each walk
    walk_of: Ints  # (features,) the first feature of the walk that traces each, or -1
    offsets: Ints  # (features,) a traced feature's first column in the sums
    counts: Ints  # (features,) bins, besides the missing one
    set_tested: Flags  # (features,)


class Block(NamedTuple):
    columns: Ints  # (features, rows) bins
    batch: Batch  # with WIDTH words


class _Curve(NamedTuple):
    """One feature's part of the sums."""

    changes: Floats
    missing: Floats
    set_tested: bool


class Scratch(NamedTuple):
    # Those at splits fill the first half, and those at leaves the second. A region has bins `low` to
    # `high` - 1, and the missing one if `missing`. A set-tested feature's, once divided, are in `levels`.
    regions: Records
    row_sets: Ints  # (regions, WIDTH)
    levels: Ints  # (regions + 1, words) one bit a bin
    stepping: Ints  # the regions whose splits have steps
    words: Ints  # (2, words) the leaves' words that hold rows: their bits, and their places in `row_sets`
    rows: Ints  # one region's rows
    collected: Floats  # by row
    table: Floats  # (256,)

    @classmethod
    def allocate(cls, most_splits: int, bin_type: np.dtype[Any], n_words: int) -> Self:
        half = most_splits + 2
        region = [("node", "<i4"), ("low", bin_type), ("high", bin_type), ("missing", "u1")]
        return cls(
            np.empty(2 * half, np.dtype(region, align=True)),
            aligned_zeros(2 * half, WIDTH),
            np.empty((2 * half + 1, n_words), np.uint64),
            np.empty(half, np.uint32),
            np.empty((2, half * WIDTH), np.uint64),
            np.empty(MOST_ROWS + 4, np.uint32),
            np.zeros(MOST_ROWS),
            np.empty(MISSING + 1),
        )


@kernel
def sum_regions(
    trees: Trees, span: tuple[int, int], block: Block, plan: Plan, sums: Floats, scratch: Scratch
) -> None:
    """Fill zeroed `sums`, of shape (columns, rows and padding), with the curves of a span of trees.

    A traced feature has a column for each bin and then one for missing. Until the end, each holds the change
    from the column before.
    """
    for index in range(*span):
        tree = tree_at(trees, index)
        for traced in plan.walks:
            splits_end, leaves_end = _flow(tree, block, plan, traced, scratch)
            _land(tree.leaves, leaves_end, plan, traced, sums, scratch)
            for region in scratch.stepping[: _list_stepping(tree, splits_end, scratch)]:
                _take_steps(tree, region, block, plan, traced, sums, scratch)

    for feature in range(len(plan.counts)):
        start, count = plan.offsets[feature], plan.counts[feature] if plan.walk_of[feature] >= 0 else 0
        for column in range(start, start + count):
            values, after = sums[column], sums[column + 1]
            for row in range(len(values)):
                after[row] += values[row]


@routine
def _flow(tree: Tree, block: Block, plan: Plan, traced: int, scratch: Scratch) -> tuple[Any, Any]:
    """Take all rows down the tree. Return where the regions at splits end, and those at leaves."""
    regions, count, set_tested = scratch.regions, plan.counts[traced], plan.set_tested[traced]
    _set(regions[0], 0, 0, count, 1)
    store(scratch.row_sets, 0, load(block.batch.at_least, 0))
    for word in range(scratch.levels.shape[1]):
        scratch.levels[0, word] = ~bits_from(count - 64 * word)
    here, splits_end, leaves_end = np.uint64(0), np.uint64(1), np.uint64(len(regions) // 2)
    while here < splits_end:
        _fetch_next_tree(tree, as_int(here))
        region, rows = regions[here], load(scratch.row_sets, WIDTH * here)
        split = tree.splits[np.uint32(region["node"])]
        divides_bins = -as_int(split["feature"] == traced)  # All bits, or none.
        low, high, missing = as_int(region["low"]), as_int(region["high"]), as_int(region["missing"])
        cut = min(max(split["threshold"] + 1, low), high)
        if split["kind"] == LEVEL_SET:
            passing = _passing_levels(tree, split, here, block.columns[split["feature"]], scratch)
        else:
            passing = _passing(split, block)
        missing_right = -as_int(goes_right(tree, split, missing_bin(split["threshold"])))
        sides = (
            (split["left"], passing ^ -1, low, high + (cut - high & divides_bins), missing_right),
            (split["right"], passing, low + (cut - low & divides_bins), high, ~missing_right),
        )
        for side in range(2):
            child, kept, first, end, missing_gone = sides[side]
            at_leaf = np.uint64(child < 0)
            place = splits_end + (leaves_end - splits_end) * at_leaf
            kept, has_missing = rows & (kept | divides_bins), missing & ~(missing_gone & divides_bins)
            if set_tested:
                _keep_levels(tree, split, side if divides_bins else -1, here, place, scratch)
                first, end = (0, 0) if divides_bins else (first, end)
            _set(regions[place], child, first, end, has_missing)
            store(scratch.row_sets, WIDTH * place, kept)
            exists = np.uint64(union(kept) != 0)
            leaves_end += exists & at_leaf
            splits_end += exists & ~at_leaf
            prefetch(tree.splits, max(child, 0))
        here += np.uint64(1)
    return splits_end, leaves_end


@helper
def _fetch_next_tree(tree: Tree, turn: int) -> None:
    """Prefetch a little of the next tree's splits and leaves, which lie right behind this tree's."""
    n_splits = len(tree.splits)
    prefetch(tree.splits, n_splits + min(3 * turn, n_splits))
    prefetch(tree.leaves, n_splits + min(8 * turn, n_splits))


@helper
def _set(region: Any, node: int, low: int, high: int, missing: int) -> None:
    region["node"], region["low"], region["high"], region["missing"] = node, low, high, missing


@helper
def _passing(test: Any, block: Block) -> Lanes:
    """The rows that pass a threshold test."""
    line = test["kind"] * len(block.columns) + test["feature"]
    lowest = rank_of(block.batch, test["feature"], test["threshold"], test["kind"]) + 1
    return load(block.batch.at_least, (line * block.batch.at_least.shape[2] + lowest) * WIDTH)


@routine
def _passing_levels(tree: Tree, split: Any, region: Any, column: Ints, scratch: Scratch) -> Lanes:
    """Those of a region's rows whose levels go right."""
    passing = scratch.row_sets[-1]
    store(passing, 0, repeat(0))
    for row in scratch.rows[: _list_rows(region, scratch)]:
        passing[row >> 6] |= as_int(goes_right(tree, split, column[row])) << (row & 63)
    return load(passing, 0)


@routine
def _keep_levels(tree: Tree, split: Any, side: int, parent: Any, child: Any, scratch: Scratch) -> None:
    """Give a child the levels that go to its side, or all for side -1."""
    for word in range(scratch.levels.shape[1]):
        right, levels = split_word(tree, split, word), scratch.levels[parent, word]
        scratch.levels[child, word] = levels if side < 0 else levels & (right if side else ~right)


@helper
def _list_stepping(tree: Tree, splits_end: Any, scratch: Scratch) -> Any:
    count = np.uint64(0)
    for index in range(splits_end * np.uint64(len(tree.steps) > 0)):
        node = scratch.regions[index]["node"]
        scratch.stepping[count] = index
        count += np.uint64(tree.splits[np.uint32(node)]["steps_end"] > steps_start(tree, node))
    return count


@helper
def _list_rows(region: Any, scratch: Scratch) -> Any:
    """Fill `scratch.rows`, and return their number. Writing four at a time, used or not, spares branches."""
    count = np.uint64(0)
    for word in range(WIDTH):
        bits = np.uint64(scratch.row_sets[region, word])
        while True:
            for _ in range(4):
                scratch.rows[count] = 64 * word + as_int(trailing_zeros(bits))
                count += np.uint64(bits != 0)
                bits &= bits - np.uint64(1)
            if not bits:
                break
    return count


@helper
def _curve_of(plan: Plan, traced: int, sums: Floats) -> _Curve:
    start, count = plan.offsets[traced], plan.counts[traced]
    return _Curve(sums[start:], sums[start + count], plan.set_tested[traced])


@helper
def _add(value: float, row: Any, bins: tuple[Any, Any, Any], curve: _Curve, levels: Ints) -> None:
    """Add a value to one row's curve, in a region's `bins`: its low, high and missing."""
    low, high, missing = bins
    curve.changes[low, row] += value
    curve.changes[high, row] -= value
    curve.missing[row] += value * missing
    if curve.set_tested and high == 0:
        for word in range(len(levels)):
            bits = levels[word]
            while bits:
                level = 64 * word + as_int(trailing_zeros(bits))
                curve.changes[level, row] += value
                curve.changes[level + 1, row] -= value
                bits &= bits - np.uint64(1)


@routine
def _land(leaves: Floats, leaves_end: Any, plan: Plan, traced: int, sums: Floats, scratch: Scratch) -> None:
    """Add the leaves. Each pass takes one row from every word that still holds any."""
    words, count, curve = scratch.words, np.uint64(0), _curve_of(plan, traced, sums)
    for index in range(np.uint64(len(scratch.regions) // 2), leaves_end):
        for word in range(WIDTH):
            words[0, count], words[1, count] = scratch.row_sets[index, word], as_int(index) * WIDTH + word
            count += np.uint64(scratch.row_sets[index, word] != 0)
    while count:
        due, count = count, np.uint64(0)
        for place in range(due):
            bits, where = words[0, place], words[1, place]
            index, row = (
                where // np.uint64(WIDTH),
                where % np.uint64(WIDTH) * np.uint64(64) + trailing_zeros(bits),
            )
            region = scratch.regions[index]
            bins = region["low"], region["high"], region["missing"]
            _add(leaves[np.uint32(~region["node"])], row, bins, curve, scratch.levels[index])
            bits &= bits - np.uint64(1)
            words[0, count], words[1, count] = bits, where
            count += np.uint64(bits != 0)


@helper
def _take_steps(
    tree: Tree, index: Any, block: Block, plan: Plan, traced: int, sums: Floats, scratch: Scratch
) -> None:
    """A step on a traced feature goes straight into its curve. Any other is the same in every bin."""
    region, rows, collected = (
        scratch.regions[index],
        scratch.rows[: _list_rows(index, scratch)],
        scratch.collected,
    )
    first, last = steps_start(tree, region["node"]), tree.splits[region["node"]]["steps_end"]
    any_collected = False
    while first < last:
        feature, end = tree.steps[first]["feature"], run_end(tree, first, last)
        if plan.walk_of[feature] != traced:
            add_run(tree, first, end, rows, block.columns[feature], scratch.table, collected)
            first, any_collected = end, True
            continue
        if plan.set_tested[feature] and region["high"] == 0:
            _step_on_levels(tree, (first, end), index, rows, _curve_of(plan, traced, sums), scratch)
            first = end
            continue
        start, count = plan.offsets[feature], plan.counts[feature]
        high, rise, if_missing = region["high"] if feature == traced else count, 0.0, 0.0
        for place in range(first, end):
            step, value = tree.steps[place], tree.step_values[place]
            _add_to_all(sums[start + min(max(step["threshold"] + 1, region["low"]), high)], rows, value)
            rise += value
            if_missing += value * missing_passes(step["threshold"], step["kind"])
        _add_to_all(sums[start + high], rows, -rise)
        _add_to_all(sums[start + count], rows, if_missing * region["missing"])
        first = end
    if any_collected:
        curve, bins = _curve_of(plan, traced, sums), (region["low"], region["high"], region["missing"])
        for row in rows:
            _add(collected[row], row, bins, curve, scratch.levels[index])
            collected[row] = 0.0


@routine
def _step_on_levels(
    tree: Tree, steps: tuple[int, int], region: Any, rows: Ints, curve: _Curve, scratch: Scratch
) -> None:
    """Add some steps on the traced feature to those of a region's levels that pass them."""
    passing = scratch.levels[-1]
    for place in range(*steps):
        step = tree.steps[place]
        for word in range(len(passing)):
            passing[word] = scratch.levels[region, word] & threshold_word(
                tree, step["threshold"], step["kind"], word
            )
        missing = scratch.regions[region]["missing"] * missing_passes(step["threshold"], step["kind"])
        for row in rows:
            _add(tree.step_values[place], row, (0, 0, missing), curve, passing)


@helper
def _add_to_all(column: Floats, rows: Ints, value: float) -> None:
    if rows[-1] + 1 == len(rows):  # They are 0, 1, 2, ..., as at the root, and the loop vectorises.
        for place in range(len(rows)):
            column[place] += value
    else:
        for row in rows:
            column[row] += value
