"""Bounds on one tree over a cell: on its output, and on its gap.

A *cell* is a set of inputs: some bins of each feature, kept in one row of int64. A feature has three numbers
there: its first bin, its last bin, and whether it has the missing one. A feature that level sets test has a
level set instead.

A tree's *gap* is sign × (its output with the audited feature in an upper bin − that in a lower bin).
"""

from typing import Any, NamedTuple, Self

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.jit import as_int, helper, routine
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.row_sets import missing_passes, split_word, threshold_word
from upslope.trees.format import Tree, as_bin, exceeds, goes_right, steps_start


class Layout(NamedTuple):
    starts: Ints  # (features + 1,) each feature's place in a cell
    set_tested: Flags  # (features,)

    @classmethod
    def of(cls, ensemble: Ensemble) -> Self:
        sizes = np.where(ensemble.set_tested, ensemble.trees.joined.level_sets.shape[1], 3)
        return cls(np.append(0, np.cumsum(sizes)), ensemble.set_tested)


def whole_cell(layout: Layout, counts: Ints, missing: bool) -> Ints:
    """The first `counts` bins of each feature, with or without the missing one."""
    cell = np.empty(layout.starts[-1], np.int64)
    for part, count, is_set in zip(
        np.split(cell, layout.starts[1:-1]), counts, layout.set_tested, strict=True
    ):
        if is_set:
            flags = np.append(np.arange(64 * len(part) - 1) < count, missing)
            part[:] = np.packbits(flags, bitorder="little").view("<i8")
        else:
            part[:] = 0, count - 1, missing
    return cell


def bins_in(cell: Ints, layout: Layout, counts: Ints) -> list[Flags]:
    """For each feature, (count + 1,): whether the cell has each bin, and then the missing one."""
    found = []
    for part, count, is_set in zip(
        np.split(cell, layout.starts[1:-1]), counts, layout.set_tested, strict=True
    ):
        if is_set:
            flags = np.unpackbits(part.astype("<i8").view(np.uint8), bitorder="little").astype(bool)
            found.append(np.append(flags[:count], flags[-1]))
        else:
            bins = np.arange(count)
            found.append(np.append((part[0] <= bins) & (bins <= part[1]), part[2] != 0))
    return found


@helper
def _range_sides(cell: Ints, start: int, threshold: Any, kind: Any) -> tuple[bool, bool]:
    first, last, missing = cell[start], cell[start + 1], cell[start + 2] != 0
    fails, passes = first <= min(last, threshold), last >= max(first, threshold + 1)
    return fails | (missing & (not missing_passes(threshold, kind))), passes | (
        missing & missing_passes(threshold, kind)
    )


@helper
def step_sides(cell: Ints, layout: Layout, tree: Tree, step: Any) -> tuple[bool, bool]:
    """Whether some of the cell fails a step's test, and whether some passes it."""
    start = layout.starts[step["feature"]]
    if not layout.set_tested[step["feature"]]:
        return _range_sides(cell, start, step["threshold"], step["kind"])
    fails = passes = 0
    for word in range(tree.level_sets.shape[1]):
        passing = as_int(threshold_word(tree, step["threshold"], step["kind"], word))
        fails, passes = fails | cell[start + word] & ~passing, passes | cell[start + word] & passing
    return fails != 0, passes != 0


@helper
def split_sides(cell: Ints, layout: Layout, tree: Tree, split: Any) -> tuple[bool, bool]:
    """Whether some of the cell goes left at a split, and whether some goes right."""
    start = layout.starts[split["feature"]]
    if not layout.set_tested[split["feature"]]:
        return _range_sides(cell, start, split["threshold"], split["kind"])
    left = right = 0
    for word in range(tree.level_sets.shape[1]):
        passing = as_int(split_word(tree, split, word))
        left, right = left | cell[start + word] & ~passing, right | cell[start + word] & passing
    return left != 0, right != 0


@helper
def keep_bin(cell: Ints, layout: Layout, feature: int, bin_: int) -> None:
    start = layout.starts[feature]
    for place in range(start, layout.starts[feature + 1]):
        cell[place] = 0
    if layout.set_tested[feature]:
        cell[start + (bin_ >> 6)] = 1 << (bin_ & 63)
    else:
        cell[start] = cell[start + 1] = bin_


@helper
def keep_side(cell: Ints, layout: Layout, tree: Tree, index: int, is_step: bool, passing: bool) -> None:
    """Narrow the cell to what passes, or fails, the test of a step or a split."""
    if is_step:
        step = tree.steps[index]
        feature, threshold, kind = step["feature"], step["threshold"], step["kind"]
    else:
        split = tree.splits[index]
        feature, threshold, kind = split["feature"], split["threshold"], split["kind"]
    start = layout.starts[feature]
    if layout.set_tested[feature]:
        for word in range(tree.level_sets.shape[1]):
            bits = threshold_word(tree, threshold, kind, word) if is_step else split_word(tree, split, word)
            cell[start + word] &= as_int(bits if passing else ~bits)
        return
    if passing:
        cell[start] = max(cell[start], threshold + 1)
    else:
        cell[start + 1] = min(cell[start + 1], threshold)
    cell[start + 2] &= missing_passes(threshold, kind) == passing


# A cut is a test that a cell leaves open, and the side to try first: 4 × index + 2 × is a step + passes.
NO_CUT = -1
Bound = tuple[float, float, int]  # low, high, and the first cut on the way to low


class Move(NamedTuple):
    feature: int
    lower: int
    upper: int
    sign: float


class Walk(NamedTuple):
    layout: Layout
    nodes: Ints  # (2, splits + 2, 2): the node and cut stacks of `bound_gap` and `bound_output`
    sums: Floats  # (2, splits + 2, 2): their sums so far
    visits: Ints  # (1,)


@helper
def parts(tree: Tree, split: Any, move: Move) -> bool:
    """Whether a split on the audited feature sends the two bins different ways."""
    lower, upper = as_bin(move.lower, split["threshold"]), as_bin(move.upper, split["threshold"])
    return goes_right(tree, split, lower) != goes_right(tree, split, upper)


@helper
def _push(nodes: Ints, sums: Floats, top: int, node: int, so_far: Bound) -> int:
    nodes[top, 0] = node
    sums[top, 0], sums[top, 1], nodes[top, 1] = so_far
    return top + 1


@helper
def _push_children(
    nodes: Ints, sums: Floats, top: int, tree: Tree, node: int, sides: tuple[bool, bool], so_far: Bound
) -> int:
    low, high, cut = so_far
    first = sides[0] and sides[1] and cut == NO_CUT
    if sides[0]:
        top = _push(nodes, sums, top, tree.splits[node]["left"], (low, high, 4 * node if first else cut))
    if sides[1]:
        top = _push(nodes, sums, top, tree.splits[node]["right"], (low, high, 4 * node + 1 if first else cut))
    return top


@helper
def _either(bound: Bound, other: Bound) -> Bound:
    return min(bound[0], other[0]), max(bound[1], other[1]), other[2] if other[0] < bound[0] else bound[2]


@routine
def bound_output(tree: Tree, start: np.int64, scale: float, cell: Ints, walk: Walk) -> Bound:
    """Bound scale × the output from node `start` down."""
    nodes, sums = walk.nodes[1], walk.sums[1]
    bound = (np.inf, -np.inf, NO_CUT)
    top = _push(nodes, sums, 0, int(start), (0.0, 0.0, NO_CUT))
    while top:
        top -= 1
        node, cut, low, high = nodes[top, 0], nodes[top, 1], sums[top, 0], sums[top, 1]
        if node < 0:
            leaf = scale * tree.leaves[~node]
            bound = _either(bound, (low + leaf, high + leaf, cut))
            continue
        split, first_step = tree.splits[node], steps_start(tree, node)
        walk.visits[0] += 1 + split["steps_end"] - first_step
        for place in range(first_step, split["steps_end"]):
            value = scale * tree.step_values[place]
            fails, passes = step_sides(cell, walk.layout, tree, tree.steps[place])
            if fails and passes:
                low, high = low + min(value, 0.0), high + max(value, 0.0)
                cut = 4 * place + 2 + (value < 0) if cut == NO_CUT else cut
            elif passes:
                low, high = low + value, high + value
        sides = split_sides(cell, walk.layout, tree, split)
        top = _push_children(nodes, sums, top, tree, node, sides, (low, high, cut))
    return bound


@routine
def bound_gap(tree: Tree, move: Move, cell: Ints, walk: Walk) -> Bound:
    """The two inputs share a path until a split parts them. The cell is left with the lower one."""
    nodes, sums = walk.nodes[0], walk.sums[0]
    bound = (np.inf, -np.inf, NO_CUT)
    top = _push(nodes, sums, 0, 0, (0.0, 0.0, NO_CUT))
    while top:
        top -= 1
        node, cut, gap = nodes[top, 0], nodes[top, 1], sums[top, 0]
        if node < 0:
            bound = _either(bound, (gap, gap, cut))
            continue
        split, first_step = tree.splits[node], steps_start(tree, node)
        walk.visits[0] += 1 + (split["steps_end"] - first_step) // 4
        for place in range(first_step, split["steps_end"]):
            step = tree.steps[place]
            if step["feature"] == move.feature:
                value = move.sign * tree.step_values[place]
                gap += value * exceeds(np.uint8(move.upper), step["threshold"], step["kind"])
                gap -= value * exceeds(np.uint8(move.lower), step["threshold"], step["kind"])
        sides = split_sides(cell, walk.layout, tree, split)
        if split["feature"] != move.feature or not parts(tree, split, move):
            top = _push_children(nodes, sums, top, tree, node, sides, (gap, gap, cut))
            continue
        below, above = (split["left"], split["right"]) if sides[0] else (split["right"], split["left"])
        keep_bin(cell, walk.layout, move.feature, move.upper)
        upper = bound_output(tree, np.int64(above), move.sign, cell, walk)
        keep_bin(cell, walk.layout, move.feature, move.lower)
        lower = bound_output(tree, np.int64(below), -move.sign, cell, walk)
        if cut == NO_CUT:
            cut = upper[2] if upper[1] - upper[0] > lower[1] - lower[0] else lower[2]
        bound = _either(bound, (gap + upper[0] + lower[0], gap + upper[1] + lower[1], cut))
    return bound
