"""Sums trees over binned rows.

Walking one row at a time stalls on every comparison, so rows move through a tree in blocks:
- a small tree applies each of its splits to the whole block at once;
- in a large tree, rows advance a level at a time;
- where there are steps, rows are parted split by split, so that each step meets all its rows together.
"""

from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.jit import as_int, helper, kernel
from upslope.kernels.lanes import prefetch
from upslope.kernels.parallel import run_tasks, spans, thread_count
from upslope.trees.format import (
    LEVEL_SET,
    MISSING,
    Tree,
    Trees,
    exceeds,
    goes_right,
    is_wide,
    steps_start,
    tree_at,
)
from upslope.trees.histogram import partition, twin

BLOCK_BYTES, FEWEST_ROWS, MOST_ROWS = 400_000, 4096, 32_768  # A block's bins should stay in cache.
SMALL_TREE = 127  # Splits and leaves then fit one signed byte.
TABLE_WORK = 400  # From this many rows × steps on one feature, tabulating the steps by bin pays.
_ALL = np.empty((0, 0), bool)


class _Block(NamedTuple):
    columns: Ints  # (features, rows) bins
    chosen: Flags  # (trees, rows), or empty for all
    # The rest is scratch.
    listed: Ints  # (rows,) uint32
    small_nodes: Ints  # (rows,) int8
    nodes: Ints  # (rows,) int32
    rows: Ints  # (rows,) uint32
    leaf_of: Ints  # (rows,) uint32
    order: Ints  # as in a Sample
    stack: Ints  # (rows + 1, 4)
    table: Floats  # (256,)


def _blocks(binned: Ints) -> list[slice]:
    return spans(
        len(binned), min(max(BLOCK_BYTES // (binned.shape[1] * binned.itemsize), FEWEST_ROWS), MOST_ROWS)
    )


def _block(binned: Ints, chosen: Flags) -> _Block:
    n_rows = len(binned)
    return _Block(
        binned.T.copy(),
        chosen,
        np.empty(n_rows, np.uint32),
        np.empty(n_rows, np.int8),
        np.empty(n_rows, np.int32),
        np.empty(n_rows, np.uint32),
        np.empty(n_rows, np.uint32),
        np.empty(2 * n_rows, np.uint32),
        np.empty((n_rows + 1, 4), np.int64),
        np.empty(MISSING + 1),
    )


def sum_trees(trees: Trees, binned: Ints, n_jobs: int | None = None, chosen: Flags = _ALL) -> Floats:
    """Each row's sum of all trees, or of those marked for it in `chosen`, of shape (trees, rows)."""
    n_trees, blocks = len(trees.starts) - 1, _blocks(binned)
    # With few blocks, threads share out the trees too. Sums are exact, so the grouping does not show.
    threads = thread_count(n_jobs) if len(binned) * n_trees > 50_000 else 1
    groups = spans(n_trees, -(-n_trees // threads) if len(blocks) < 4 * threads else n_trees)
    sums = np.zeros((len(groups), len(binned)))

    def add(task: tuple[int, slice]) -> None:
        group, rows = task
        block = _block(binned[rows], chosen[:, rows].copy())
        _add_trees(trees, groups[group].start, groups[group].stop, block, sums[group, rows])

    run_tasks(add, [(group, rows) for rows in blocks for group in range(len(groups))], threads)
    return sums.sum(axis=0)


def staged_sums(trees: Trees, binned: Ints) -> Floats:
    """The (trees, rows) sums of the first tree, the first two, and so on."""
    sums = np.zeros((len(trees.starts) - 1, len(binned)))
    for rows in _blocks(binned):
        block = _block(binned[rows], _ALL)
        for index, values in enumerate(sums):
            _add_trees(trees, index, index + 1, block, values[rows])
    return sums.cumsum(axis=0)


@helper
def _holds(level_set: tuple[Any, Any, Any, Any], bin_: Any) -> bool:
    """Picks the word by comparisons, which vectorise where a lookup would not."""
    first, second, third, fourth = level_set
    lower, upper = second if bin_ & 64 else first, fourth if bin_ & 64 else third
    return bool((upper if bin_ & 128 else lower) >> np.uint64(bin_ & 63) & np.uint64(1))


@helper
def _sweep(tree: Tree, block: _Block, sums: Floats) -> None:
    """In preorder a split comes before its children, so one pass over them takes each row to its leaf."""
    nodes = block.small_nodes
    for row in range(len(sums)):
        nodes[row] = 0
    for index in range(len(tree.splits)):
        split = tree.splits[index]
        column, threshold, kind = block.columns[split["feature"]], split["threshold"], split["kind"]
        here, left, right = np.int8(index), np.int8(split["left"]), np.int8(split["right"])
        if kind == LEVEL_SET and is_wide(threshold):
            for row in range(len(sums)):
                if nodes[row] == here:
                    nodes[row] = right if goes_right(tree, split, column[row]) else left
            continue
        if kind == LEVEL_SET:
            words = tree.level_sets[split["level_set"]]
            level_set = words[0], words[1], words[2], words[3]
            for row in range(len(sums)):
                child, node = right if _holds(level_set, column[row]) else left, nodes[row]
                nodes[row] = child if node == here else node
            continue
        for row in range(len(sums)):
            child, node = right if exceeds(column[row], threshold, kind) else left, nodes[row]
            nodes[row] = child if node == here else node
    for row in range(len(sums)):
        sums[row] += tree.leaves[np.uint8(~nodes[row])]


@helper
def _descend(tree: Tree, block: _Block, listed: Ints, sums: Floats) -> None:
    """Move all rows down one level at a time, so that the processor can work on several at once."""
    nodes, rows, n_moving = block.nodes, block.rows, np.uint64(0)
    for place in range(np.uint64(len(listed))):
        node, row = nodes[place], rows[place]
        block.leaf_of[row], nodes[n_moving], rows[n_moving] = ~node, node, row
        n_moving += np.uint64(node >= 0)
    while n_moving:
        count, n_moving = n_moving, np.uint64(0)
        for place in range(count):
            split, row = tree.splits[np.uint32(nodes[place])], rows[place]
            right = goes_right(tree, split, block.columns[split["feature"], row])
            node = split["left"] + (split["right"] - split["left"]) * right
            prefetch(tree.splits, max(node, 0))
            block.leaf_of[row], nodes[n_moving], rows[n_moving] = ~node, node, row
            n_moving += np.uint64(node >= 0)
    for row in listed:
        sums[row] += tree.leaves[block.leaf_of[row]]


@helper
def run_end(tree: Tree, first: int, last: int) -> int:
    """Where the steps on one feature, from `first`, end."""
    end = first + 1
    while end < last and tree.steps[end]["feature"] == tree.steps[first]["feature"]:
        end += 1
    return end


@helper
def add_run(tree: Tree, first: int, end: int, rows: Ints, column: Ints, table: Floats, sums: Floats) -> None:
    """Add a run of steps on one feature to some rows' sums."""
    tabulate = len(rows) * (end - first - 1) > TABLE_WORK
    if tabulate:
        for bin_ in range(MISSING + 1):
            table[bin_] = 0.0
    if_missing = level = 0.0
    for index in range(first, end):
        threshold, kind, value = (
            tree.steps[index]["threshold"],
            tree.steps[index]["kind"],
            tree.step_values[index],
        )
        if tabulate:
            table[min(threshold + 1, MISSING)] += value
            if_missing += value * exceeds(np.uint8(MISSING), threshold, kind)
        else:
            for row in rows:
                sums[row] += value * exceeds(column[row], threshold, kind)
    if tabulate:
        for bin_ in range(MISSING):
            table[bin_] = level = level + table[bin_]
        table[MISSING] = if_missing
        for row in rows:
            sums[row] += table[column[row]]


@helper
def _collect_steps(tree: Tree, block: _Block, listed: Ints, sums: Floats) -> None:
    """Add all steps, and leave each row in `block.rows` and `block.nodes` where no step lies below it."""
    order, stack = block.order, block.stack
    for place in range(len(listed)):
        order[place] = listed[place]
    # The subtree of `node` is the splits from it to `end`.
    node, end, start, count = 0, len(tree.splits), 0, len(listed)
    n_waiting, n_placed = 0, np.uint64(0)
    while True:
        if node >= 0 and tree.splits[end - 1]["steps_end"] > steps_start(tree, node):
            split = tree.splits[node]
            first, rows = steps_start(tree, node), order[start : start + count]
            while first < split["steps_end"]:
                column, stop = (
                    block.columns[tree.steps[first]["feature"]],
                    run_end(tree, first, split["steps_end"]),
                )
                add_run(tree, first, stop, rows, column, block.table, sums)
                first = stop
            n_left = partition(order, start, count, block.columns[split["feature"]], tree, node)
            start, right = twin(order, start), split["right"]
            waiting = stack[n_waiting]
            waiting[0], waiting[1], waiting[2], waiting[3] = right, end, start + n_left, count - n_left
            n_waiting += n_left < count
            node, end, count = split["left"] if n_left else -1, right if right >= 0 else end, n_left
            continue
        for place in range(np.uint64(start), np.uint64(start + count)):
            block.rows[n_placed], block.nodes[n_placed] = order[place], node
            n_placed += np.uint64(1)
        if n_waiting == 0:
            return
        n_waiting -= 1
        waiting = stack[n_waiting]
        node, end, start, count = waiting[0], waiting[1], waiting[2], waiting[3]


@helper
def _list_chosen(block: _Block, index: int) -> int:
    count = np.uint64(0)
    for row in range(len(block.listed)):
        block.listed[count] = row
        count += np.uint64(len(block.chosen) == 0 or block.chosen[index, row])
    return as_int(count)


@kernel
def _add_trees(trees: Trees, first: int, last: int, block: _Block, sums: Floats) -> None:
    listed = block.listed
    for index in range(first, last):
        tree = tree_at(trees, index)
        if index == first or len(block.chosen):
            listed = block.listed[: _list_chosen(block, index)]
        is_plain = len(tree.steps) + len(block.chosen) == 0
        if is_plain and len(tree.splits) <= min(SMALL_TREE, len(sums)):
            _sweep(tree, block, sums)
            continue
        if len(tree.steps):
            _collect_steps(tree, block, listed, sums)
        else:
            for place in range(len(listed)):
                block.rows[place], block.nodes[place] = listed[place], 0
        _descend(tree, block, listed, sums)
