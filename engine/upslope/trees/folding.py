"""Rewrites trees that were grown on an expanded table as tests on the features themselves."""

from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints
from upslope.kernels.jit import as_int, helper, kernel
from upslope.trees.format import (
    LEVEL_SET,
    MISSING,
    MISSING_LEFT,
    MISSING_RIGHT,
    Tree,
    Trees,
    blank_tree,
    close_tree,
    exceeds,
    filled_part,
    goes_right,
    space_at,
    steps_start,
    tree_at,
)


class ColumnOrigins(NamedTuple):
    """How each column of an expanded table follows from a feature. A feature's columns are neighbours."""

    owners: Ints  # (columns,) the feature
    tables: Bytes  # (columns, 256) the column's bin for each of the feature's
    counts: Ints  # (columns,) the feature's bins, or 0 if the column is the feature as it is


def fold(trees: Trees, origins: ColumnOrigins, most_jumps: int) -> Trees:
    """The same function of the features. No step may turn into more than `most_jumps` steps."""
    n_splits, n_steps, n_sets = trees.starts[-1].tolist()
    blank = blank_tree(n_splits, n_steps * most_jumps, n_sets + n_splits, len(trees.starts) - 1)
    folded = Trees(blank, np.zeros_like(trees.starts))
    lifts = np.empty(trees.most_splits)
    _fold(trees, origins, folded, lifts, np.empty(MISSING + 1), np.empty(MISSING + 1, bool))
    filled = filled_part(blank, folded.starts)
    return Trees(Tree._make(array.copy() for array in filled.joined), filled.starts)


@helper
def _put_step(tree: Tree, place: int, test: tuple[int, int, int], value: float) -> int:
    step = tree.steps[place]
    step["feature"], step["threshold"], step["kind"] = test
    tree.step_values[place] = value
    return place + 1


@helper
def _put_heights(tree: Tree, place: int, feature: int, count: int, heights: Floats) -> int:
    """Write `heights`, a function of the bin, as steps from its first value. Return where they end."""
    to_missing = heights[MISSING] - heights[0]
    for bin_ in range(count - 1):
        jump = heights[bin_ + 1] - heights[bin_]
        if jump != 0:
            kind = MISSING_RIGHT if jump == to_missing else MISSING_LEFT
            place = _put_step(tree, place, (feature, bin_, kind), jump)
            to_missing -= jump if kind == MISSING_RIGHT else 0.0
    if to_missing != 0:
        place = _put_step(tree, place, (feature, MISSING - 1, MISSING_RIGHT), to_missing)
    return place


@helper
def _fold_steps(
    tree: Tree, node: int, origins: ColumnOrigins, folded: Tree, place: int, heights: Floats
) -> tuple[int, float]:
    """Return where the node's new steps end, and what they leave to be added to every leaf below it."""
    index, end, lift = steps_start(tree, node), tree.splits[node]["steps_end"], 0.0
    while index < end:
        step = tree.steps[index]
        owner, count = origins.owners[step["feature"]], origins.counts[step["feature"]]
        if count == 0:
            test = owner, as_int(step["threshold"]), as_int(step["kind"])
            place = _put_step(folded, place, test, tree.step_values[index])
            index += 1
            continue
        for bin_ in range(MISSING + 1):
            heights[bin_] = 0.0
        while index < end and origins.owners[tree.steps[index]["feature"]] == owner:
            step, value = tree.steps[index], tree.step_values[index]
            table, threshold, kind = origins.tables[step["feature"]], step["threshold"], step["kind"]
            for bin_ in range(MISSING + 1):
                heights[bin_] += value * exceeds(table[bin_], threshold, kind)
            index += 1
        place = _put_heights(folded, place, owner, count, heights)
        lift += heights[0]
    return place, lift


@helper
def _put_test(split: Any, passes: Flags, count: int, level_sets: Ints, n_sets: int) -> int:
    """Make the split pass these bins, with a threshold if one will do. Return the number of level sets."""
    n_below = 0
    while n_below < count and not passes[n_below]:
        n_below += 1
    is_threshold = n_below > 0
    for bin_ in range(n_below, count):
        is_threshold &= passes[bin_]
    if is_threshold:
        split["threshold"] = n_below - 1 if n_below < count else MISSING - 1
        split["kind"] = MISSING_RIGHT if passes[MISSING] else MISSING_LEFT
        return n_sets
    for word in range(4):
        bits = np.uint64(0)
        for bit in range(64):
            bits |= np.uint64(passes[64 * word + bit]) << np.uint64(bit)
        level_sets[n_sets, word] = bits
    split["kind"], split["threshold"], split["level_set"] = LEVEL_SET, 0, n_sets
    return n_sets + 1


@kernel
def _fold(
    trees: Trees, origins: ColumnOrigins, result: Trees, lifts: Floats, heights: Floats, passes: Flags
) -> None:
    for index in range(len(trees.starts) - 1):
        tree, folded = tree_at(trees, index), space_at(result, index, len(result.joined.steps))
        n_steps, n_sets, lifts[0] = 0, 0, 0.0
        for node in range(len(tree.splits)):
            old = tree.splits[node]
            folded.splits[node] = old
            new, column = folded.splits[node], old["feature"]
            n_steps, lift = _fold_steps(tree, node, origins, folded, n_steps, heights)
            new["feature"], new["steps_end"] = origins.owners[column], n_steps
            unpassed = old["kind"] != LEVEL_SET and old["threshold"] == MISSING
            if origins.counts[column] and not unpassed:
                for bin_ in range(MISSING + 1):
                    passes[bin_] = goes_right(tree, old, origins.tables[column, bin_])
                n_sets = _put_test(new, passes, origins.counts[column], folded.level_sets, n_sets)
            elif old["kind"] == LEVEL_SET:
                for word in range(4):
                    folded.level_sets[n_sets, word] = tree.level_sets[old["level_set"], word]
                new["level_set"] = n_sets
                n_sets += 1
            lift += lifts[node]
            for child, reached in ((old["left"], True), (old["right"], not unpassed)):
                if child >= 0:
                    lifts[child] = lift
                else:
                    folded.leaves[~child] = tree.leaves[~child] + lift * reached
        close_tree(result, index, (len(tree.splits), n_steps, n_sets))
