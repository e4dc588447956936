"""Branch and bound over all inputs, for trees that are not monotone alone but may be in sum.

A cell is a set of bins for each feature, one bit a bin. At one boundary of the audited feature, the gap is
sign × (output just above it − output just below it). The search bounds each tree's gap over a cell, drops
the cell if their sum cannot be negative, returns it if the sum must be, and otherwise cuts it in two.
"""

from typing import Any, NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.jit import helper, kernel, routine
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import LEVEL_SET, MISSING, Tree, Trees, steps_start, tree_at

_FIRST_ALLOWANCE = 200_000  # Visits that each boundary gets in the first round.
_MOST_CUTS = 4096
_CLEAR, _FOUND, _UNDECIDED = range(3)
# A cut is a test that a cell leaves open, and the side to try first: 4 × index + 2 × is a step + passes.
_NO_CUT = -1
Bound = tuple[float, float, int]  # low, high, and the first cut on the way to low
Words = tuple[Any, Any, Any, Any]  # A set of bins by value, since kernels cannot return arrays.


class Outcome(NamedTuple):
    """If there is no cell, `complete` says whether none exists or the budget ran out."""

    cell: Flags | None  # (features, 256): the curve of every input in it goes the wrong way
    complete: bool = True


class _Question(NamedTuple):
    feature: int
    boundary: int
    sign: float
    floor: float  # The response is flat where the sum of trees is below this,
    ceiling: float  # and above this.


class _Scratch(NamedTuple):
    cells: Ints  # (cuts, features, 4) uint64: the stack of cells still to decide
    n_open: Ints  # (cuts,) how many trees, at the front of `order`, have a gap that varies in the cell
    settled: Floats  # (cuts,) the sum of the other trees' gaps
    order: Ints  # (trees,)
    nodes: Ints  # (2, splits + 2, 2): the node and cut stacks of `_gap` and `_span`
    sums: Floats  # (2, splits + 2, 2): their sums so far
    visits: Ints  # (1,)


def _packed(flags: Flags) -> Ints:
    return np.packbits(flags, axis=-1, bitorder="little").view("<u8")


_WRAPPED = (np.arange(MISSING + 1) + np.arange(2)[:, None]) & MISSING
_PASSING = _packed(_WRAPPED[:, None, :] > _WRAPPED[:, :, None])  # (kind, threshold, 4): as `exceeds`


def search(
    ensemble: Ensemble,
    feature: int,
    sign: int,
    boundaries: Ints,
    allowed: Flags,
    window: tuple[float, float],
    budget: int,
) -> Outcome:
    """Look for a wrong-way move that shows within `window` of the raw output, among the `allowed` bins.

    The boundaries take turns with growing allowances, so that a hard one cannot hide an easy one.
    """
    scratch = _scratch(ensemble, min(int(allowed.sum()), _MOST_CUTS) + 2)
    floor, ceiling = (limit - ensemble.base for limit in window)
    pending, allowance = boundaries.tolist(), _FIRST_ALLOWANCE
    while pending:
        for boundary in list(pending):
            spent = int(scratch.visits[0])
            if spent >= budget:
                return Outcome(None, complete=False)
            progress.report(spent / budget)
            scratch.cells[0] = _packed(allowed)
            question = _Question(feature, boundary, float(sign), floor, ceiling)
            result = _decide(ensemble.trees, question, scratch, min(spent + allowance, budget))
            if result == _FOUND:
                cell = np.unpackbits(scratch.cells[0].view(np.uint8), axis=-1, bitorder="little")
                return Outcome(cell.astype(bool))
            if result == _CLEAR:
                pending.remove(boundary)
        allowance = allowance * 8 if len(pending) > 1 else budget
    return Outcome(None)


def _scratch(ensemble: Ensemble, cuts: int) -> _Scratch:
    stacks = (2, np.diff(ensemble.trees.starts[:, 0]).max() + 2, 2)
    return _Scratch(
        np.empty((cuts, len(ensemble.bins.counts), 4), np.uint64),
        np.empty(cuts, np.int64),
        np.empty(cuts),
        np.arange(ensemble.n_trees),
        np.empty(stacks, np.int64),
        np.empty(stacks),
        np.zeros(1, np.int64),
    )


@helper
def _words(bins: Ints) -> Words:
    return bins[0], bins[1], bins[2], bins[3]


@helper
def _step_bins(step: Any) -> Words:
    return _words(_PASSING[step["kind"], step["threshold"]])


@helper
def _split_bins(tree: Tree, split: Any) -> Words:
    """The bins that pass a split's test."""
    if split["kind"] == LEVEL_SET:
        return _words(tree.level_sets[split["level_set"]])
    return _words(_PASSING[split["kind"], split["threshold"]])


@helper
def _sides(bins: Ints, passing: Words) -> tuple[bool, bool]:
    """Whether some of the bins fail a test, and whether some pass it."""
    fail = passed = np.uint64(0)
    for word in range(4):
        fail |= bins[word] & ~passing[word]
        passed |= bins[word] & passing[word]
    return fail != 0, passed != 0


@helper
def _keep_only(bins: Ints, first: int, last: int) -> None:
    for word in range(4):
        bins[word] = 0
    bins[first >> 6] |= np.uint64(1) << np.uint64(first & 63)
    bins[last >> 6] |= np.uint64(1) << np.uint64(last & 63)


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
    first = sides[0] and sides[1] and cut == _NO_CUT
    if sides[0]:
        top = _push(nodes, sums, top, tree.splits[node]["left"], (low, high, 4 * node if first else cut))
    if sides[1]:
        top = _push(nodes, sums, top, tree.splits[node]["right"], (low, high, 4 * node + 1 if first else cut))
    return top


@helper
def _either(bound: Bound, other: Bound) -> Bound:
    return min(bound[0], other[0]), max(bound[1], other[1]), other[2] if other[0] < bound[0] else bound[2]


@routine
def _span(tree: Tree, start: np.int64, scale: float, cell: Ints, scratch: _Scratch) -> Bound:
    """Bound scale × the output from node `start` down."""
    nodes, sums = scratch.nodes[1], scratch.sums[1]
    bound = (np.inf, -np.inf, _NO_CUT)
    top = _push(nodes, sums, 0, int(start), (0.0, 0.0, _NO_CUT))
    while top:
        top -= 1
        node, cut, low, high = nodes[top, 0], nodes[top, 1], sums[top, 0], sums[top, 1]
        if node < 0:
            leaf = scale * tree.leaves[~node]
            bound = _either(bound, (low + leaf, high + leaf, cut))
            continue
        split, first_step = tree.splits[node], steps_start(tree, node)
        scratch.visits[0] += 1 + split["steps_end"] - first_step
        for place in range(first_step, split["steps_end"]):
            step, value = tree.steps[place], scale * tree.step_values[place]
            fails, passes = _sides(cell[step["feature"]], _step_bins(step))
            if fails and passes:
                low, high = low + min(value, 0.0), high + max(value, 0.0)
                cut = 4 * place + 2 + (value < 0) if cut == _NO_CUT else cut
            elif passes:
                low, high = low + value, high + value
        sides = _sides(cell[split["feature"]], _split_bins(tree, split))
        top = _push_children(nodes, sums, top, tree, node, sides, (low, high, cut))
    return bound


@routine
def _gap(tree: Tree, question: _Question, cell: Ints, scratch: _Scratch) -> Bound:
    """Bound one tree's gap. The two inputs share a path until a split at the boundary parts them."""
    feature, boundary, sign = question.feature, question.boundary, question.sign
    nodes, sums = scratch.nodes[0], scratch.sums[0]
    bound = (np.inf, -np.inf, _NO_CUT)
    top = _push(nodes, sums, 0, 0, (0.0, 0.0, _NO_CUT))
    while top:
        top -= 1
        node, cut, gap = nodes[top, 0], nodes[top, 1], sums[top, 0]
        if node < 0:
            bound = _either(bound, (gap, gap, cut))
            continue
        split, first_step = tree.splits[node], steps_start(tree, node)
        scratch.visits[0] += 1 + (split["steps_end"] - first_step) // 4
        for place in range(first_step, split["steps_end"]):
            if tree.steps[place]["feature"] == feature and tree.steps[place]["threshold"] == boundary:
                gap += sign * tree.step_values[place]
        if split["feature"] == feature and split["threshold"] == boundary:
            _keep_only(cell[feature], boundary + 1, boundary + 1)
            upper = _span(tree, np.int64(split["right"]), sign, cell, scratch)
            _keep_only(cell[feature], boundary, boundary)
            lower = _span(tree, np.int64(split["left"]), -sign, cell, scratch)
            if cut == _NO_CUT:
                cut = upper[2] if upper[1] - upper[0] > lower[1] - lower[0] else lower[2]
            bound = _either(bound, (gap + upper[0] + lower[0], gap + upper[1] + lower[1], cut))
        else:
            sides = _sides(cell[split["feature"]], _split_bins(tree, split))
            top = _push_children(nodes, sums, top, tree, node, sides, (gap, gap, cut))
    return bound


@helper
def _judge_gap(trees: Trees, question: _Question, scratch: _Scratch, top: int) -> tuple[int, int, int]:
    """Whether the sum of the gaps is negative in the top cell. If undecided, also a tree and its cut."""
    cell, order = scratch.cells[top], scratch.order
    _keep_only(cell[question.feature], question.boundary, question.boundary)
    low = high = scratch.settled[top]
    widest, chosen, chosen_cut = 0.0, 0, _NO_CUT
    for place in range(scratch.n_open[top] - 1, -1, -1):
        index = order[place]
        tree_low, tree_high, cut = _gap(tree_at(trees, index), question, cell, scratch)
        low, high = low + tree_low, high + tree_high
        if tree_low == tree_high:
            scratch.settled[top] += tree_low
            scratch.n_open[top] -= 1
            order[place], order[scratch.n_open[top]] = order[scratch.n_open[top]], index
        elif tree_high - tree_low > widest:
            widest, chosen, chosen_cut = tree_high - tree_low, index, cut
    return _CLEAR if low >= 0 else _FOUND if high < 0 else _UNDECIDED, chosen, chosen_cut


@helper
def _judge_window(trees: Trees, question: _Question, scratch: _Scratch, top: int) -> tuple[int, int, int]:
    """A fall shows in the response only if it starts above the floor and ends below the ceiling."""
    cell = scratch.cells[top]
    for side in range(2):
        scale = question.sign * (2 * side - 1)
        limit = question.ceiling if scale > 0 else -question.floor
        if limit == np.inf:
            continue
        _keep_only(cell[question.feature], question.boundary + side, question.boundary + side)
        low = high = widest = 0.0
        chosen, chosen_cut = 0, _NO_CUT
        for index in range(len(scratch.order)):
            tree_low, tree_high, cut = _span(tree_at(trees, index), np.int64(0), scale, cell, scratch)
            low, high = low + tree_low, high + tree_high
            if tree_high - tree_low > widest:
                widest, chosen, chosen_cut = tree_high - tree_low, index, cut
        if high >= limit:
            return _CLEAR if low >= limit else _UNDECIDED, chosen, chosen_cut
    return _FOUND, 0, _NO_CUT


@helper
def _copy_cell(cells: Ints, source: int, target: int) -> None:
    for feature in range(cells.shape[1]):
        for word in range(4):
            cells[target, feature, word] = cells[source, feature, word]


@helper
def _cut_cell(tree: Tree, cut: int, scratch: _Scratch, top: int) -> None:
    """Leave the less promising half of the top cell in place, and stack the other on it."""
    if cut & 2:
        step = tree.steps[cut >> 2]
        feature, passing = step["feature"], _step_bins(step)
    else:
        feature, passing = tree.splits[cut >> 2]["feature"], _split_bins(tree, tree.splits[cut >> 2])
    _copy_cell(scratch.cells, top, top + 1)
    scratch.n_open[top + 1], scratch.settled[top + 1] = scratch.n_open[top], scratch.settled[top]
    scratch.visits[0] += scratch.cells.shape[1] // 4
    for word in range(4):
        first = passing[word] if cut & 1 else ~passing[word]
        scratch.cells[top + 1, feature, word] &= first
        scratch.cells[top, feature, word] &= ~first


@kernel
def _decide(trees: Trees, question: _Question, scratch: _Scratch, most_visits: int) -> int:
    """Search `cells[0]` depth first. If a cell is found, it is left there."""
    top, scratch.n_open[0], scratch.settled[0] = 0, len(scratch.order), 0.0
    while top >= 0:
        result, index, cut = _judge_gap(trees, question, scratch, top)
        if result == _FOUND:
            result, index, cut = _judge_window(trees, question, scratch, top)
        if result == _FOUND:
            _copy_cell(scratch.cells, top, 0)
            return _FOUND
        if result == _CLEAR:
            top -= 1
        elif scratch.visits[0] >= most_visits or top + 1 == len(scratch.cells):
            return _UNDECIDED
        else:
            _cut_cell(tree_at(trees, index), cut, scratch, top)
            top += 1
    return _CLEAR
