"""Branch and bound over all inputs, for trees that the one-pass certificate leaves in doubt.

For a move between two bins of the audited feature, the search bounds each tree's gap over a cell, drops the
cell if their sum cannot be negative, returns it if the sum must be, and otherwise cuts it in two. Each tree
is first searched alone: one that never goes the wrong way needs no cuts to clear a cell of the sum.
"""

from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.jit import helper, kernel, routine
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.gaps import (
    NO_CUT,
    Layout,
    Move,
    Walk,
    bins_in,
    bound_gap,
    bound_output,
    keep_bin,
    keep_side,
    parts,
    whole_cell,
)
from upslope.trees.format import Trees, tree_at

_FIRST_ALLOWANCE = 400_000  # Visits that each move gets in the first round.
_MOST_CUTS, _MOST_WORDS = 4096, 2**25  # in the stack of cells
_CLEAR, _FOUND, _UNDECIDED, _CLEAR_ALONE = range(4)


class Inputs(NamedTuple):
    """Where to search."""

    counts: Ints  # (features,) the bins of each, from the first
    missing: bool  # whether features may be missing too


class Falls(NamedTuple):
    """Which falls of the raw output count."""

    window: tuple[float, float] = (-np.inf, np.inf)  # The response is flat outside this.
    margin: float = 0.0  # A fall counts only if it is larger than this.


class Outcome(NamedTuple):
    """If there is no cell, `complete` says whether none exists or the budget ran out."""

    cell: list[Flags] | None  # as from `bins_in`: the move goes the wrong way for every input in it
    complete: bool = True
    each_tree_obeys: bool = False


class _Question(NamedTuple):
    move: Move
    floor: float  # The response is flat where the sum of trees is below this.
    ceiling: float  # It is flat above this, too.
    margin: float
    few_fall: bool = False  # If few trees can go the wrong way, they are cut first. Otherwise the widest are.


class _Scratch(NamedTuple):
    whole: Ints  # the cell to search
    own_splits: Ints  # those that test the audited feature
    own_starts: Ints  # (trees + 1,) each tree's first among them
    cells: Ints  # (cuts, size): the stack of cells still to decide
    n_open: Ints  # (cuts,) how many trees, at the front of the order, have a gap that varies in the cell
    settled: Floats  # (cuts,) the sum of the other trees' gaps
    order: Ints  # (trees,) those that part the two bins
    least: Floats  # (trees,) no gap of the tree is below this
    walk: Walk


def search(
    ensemble: Ensemble, feature: int, sign: int, moves: Ints, inputs: Inputs, falls: Falls, budget: int
) -> Outcome:
    """Look for an input at which one of the (moves, 2) pairs of bins, lower first, goes the wrong way.

    The moves take turns with growing allowances, so that a hard one cannot hide an easy one.
    """
    scratch = _scratch(ensemble, feature, inputs)
    floor, ceiling = (limit - ensemble.base for limit in falls.window)
    pending, allowance, each_tree_obeys = moves.tolist(), _FIRST_ALLOWANCE, True
    while pending:
        undecided = []
        for lower, upper in pending:
            spent = int(scratch.walk.visits[0])
            if spent >= budget:
                return Outcome(None, complete=False)
            progress.report(spent / budget)
            question = _Question(Move(feature, lower, upper, float(sign)), floor, ceiling, falls.margin)
            result = _decide(ensemble.trees, question, scratch, min(allowance, budget - spent))
            if result == _FOUND:
                return Outcome(bins_in(scratch.cells[0], scratch.walk.layout, ensemble.bins.counts))
            if result == _UNDECIDED:
                undecided.append((lower, upper))
            each_tree_obeys &= result != _CLEAR
        pending, allowance = undecided, allowance * 8 if len(undecided) > 1 else budget
    return Outcome(None, each_tree_obeys=each_tree_obeys)


def _scratch(ensemble: Ensemble, feature: int, inputs: Inputs) -> _Scratch:
    layout, firsts = Layout.of(ensemble), ensemble.trees.starts[:, 0]
    own = np.flatnonzero(ensemble.trees.joined.splits["feature"] == feature)
    cuts = min(int((inputs.counts + 1).sum()), _MOST_CUTS, _MOST_WORDS // layout.starts[-1]) + 2
    stacks = (2, ensemble.trees.most_splits + 2, 2)
    return _Scratch(
        whole_cell(layout, *inputs),
        own,
        own.searchsorted(firsts),
        np.empty((cuts, layout.starts[-1]), np.int64),
        np.empty(cuts, np.int64),
        np.empty(cuts),
        np.empty(ensemble.n_trees, np.int64),
        np.empty(ensemble.n_trees),
        Walk(layout, np.empty(stacks, np.int64), np.empty(stacks), np.zeros(1, np.int64)),
    )


@helper
def _judge_gap(
    trees: Trees, question: _Question, order: Ints, scratch: _Scratch, top: int
) -> tuple[int, int, int]:
    """Whether the sum of the gaps is negative in the top cell. If undecided, also a tree and its cut."""
    cell = scratch.cells[top]
    keep_bin(cell, scratch.walk.layout, question.move.feature, question.move.lower)
    low = high = scratch.settled[top]
    urgency, chosen, chosen_cut = (False, 0.0), 0, NO_CUT
    for place in range(scratch.n_open[top] - 1, -1, -1):
        index = order[place]
        tree_low, tree_high, cut = bound_gap(tree_at(trees, index), question.move, cell, scratch.walk)
        tree_low = max(tree_low, scratch.least[index])
        low, high = low + tree_low, high + tree_high
        first = question.few_fall & (tree_low < 0)
        if tree_low == tree_high:
            scratch.settled[top] += tree_low
            scratch.n_open[top] -= 1
            order[place], order[scratch.n_open[top]] = order[scratch.n_open[top]], index
        elif (first, tree_high - tree_low) > urgency:
            urgency, chosen, chosen_cut = (first, tree_high - tree_low), index, cut
    result = _CLEAR if low >= -question.margin else _FOUND if high < -question.margin else _UNDECIDED
    return result, chosen, chosen_cut


@helper
def _judge_window(trees: Trees, question: _Question, scratch: _Scratch, top: int) -> tuple[int, int, int]:
    """A fall shows in the response only if it starts above the floor and ends below the ceiling."""
    cell, move = scratch.cells[top], question.move
    for side in range(2):
        scale = move.sign * (2 * side - 1)
        limit = question.ceiling if scale > 0 else -question.floor
        if limit == np.inf:
            continue
        keep_bin(cell, scratch.walk.layout, move.feature, move.upper if side else move.lower)
        low = high = widest = 0.0
        chosen, chosen_cut = 0, NO_CUT
        for index in range(len(scratch.order)):
            tree_low, tree_high, cut = bound_output(
                tree_at(trees, index), np.int64(0), scale, cell, scratch.walk
            )
            low, high = low + tree_low, high + tree_high
            if tree_high - tree_low > widest:
                widest, chosen, chosen_cut = tree_high - tree_low, index, cut
        if high >= limit:
            return _CLEAR if low >= limit else _UNDECIDED, chosen, chosen_cut
    return _FOUND, 0, NO_CUT


@helper
def _copy_cell(source: Ints, target: Ints) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@routine
def _search_trees(trees: Trees, question: _Question, order: Ints, scratch: _Scratch, most_visits: int) -> int:
    """Search the sum of the trees in `order`, depth first. If a cell is found, it is left in `cells[0]`."""
    cells, walk = scratch.cells, scratch.walk
    top, scratch.n_open[0], scratch.settled[0] = 0, len(order), 0.0
    _copy_cell(scratch.whole, cells[0])
    while top >= 0:
        result, index, cut = _judge_gap(trees, question, order, scratch, top)
        if result == _FOUND:
            result, index, cut = _judge_window(trees, question, scratch, top)
        if result == _FOUND:
            _copy_cell(cells[top], cells[0])
            return _FOUND
        if result == _CLEAR:
            top -= 1
            continue
        if walk.visits[0] >= most_visits or top + 1 == len(cells):
            return _UNDECIDED
        # The less promising half stays in place, and the other is stacked on it.
        _copy_cell(cells[top], cells[top + 1])
        scratch.n_open[top + 1], scratch.settled[top + 1] = scratch.n_open[top], scratch.settled[top]
        walk.visits[0] += cells.shape[1] // 16
        for half in range(2):
            keep_side(
                cells[top + half], walk.layout, tree_at(trees, index), cut >> 2, cut & 2 != 0, cut & 1 == half
            )
        top += 1
    return _CLEAR


@helper
def _list_parting(trees: Trees, move: Move, scratch: _Scratch) -> int:
    """Put the trees that may treat the two bins differently in the order, and return their number."""
    count = 0
    for index in range(len(scratch.order)):
        tree = tree_at(trees, index)
        parting = len(tree.steps) > 0
        for place in scratch.own_splits[scratch.own_starts[index] : scratch.own_starts[index + 1]]:
            parting |= parts(tree, trees.joined.splits[place], move)
        scratch.order[count], scratch.least[index] = index, -np.inf
        count += parting
    scratch.walk.visits[0] += (len(scratch.own_splits) + len(scratch.order)) // 8
    return count


@kernel
def _decide(trees: Trees, question: _Question, scratch: _Scratch, allowance: int) -> int:
    """Search each tree alone, with up to half of the allowance, and then search their sum."""
    order, visits = scratch.order[: _list_parting(trees, question.move, scratch)], scratch.walk.visits
    alone, start, n_clear = _Question(question.move, -np.inf, np.inf, 0.0, False), visits[0], 0
    for place in range(len(order)):
        if _search_trees(trees, alone, order[place : place + 1], scratch, start + allowance // 2) == _CLEAR:
            scratch.least[order[place]] = 0.0
            n_clear += 1
        elif place - n_clear >= 2 + len(order) // 10:
            break
    if n_clear == len(order):
        return _CLEAR_ALONE
    few_fall = n_clear > 0.9 * len(order)
    question = _Question(question.move, question.floor, question.ceiling, question.margin, few_fall)
    return _search_trees(trees, question, order, scratch, start + allowance)
