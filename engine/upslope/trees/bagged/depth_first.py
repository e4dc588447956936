"""Grows the trees of a forest, depth first, with a fresh draw of features at every node."""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints, Records
from upslope.kernels.jit import as_int, helper, kernel
from upslope.kernels.random_bits import random_below
from upslope.trees.bagged.bootstrap import Bootstrap, draw_rows
from upslope.trees.bagged.small_nodes import GROUP, SMALL_ROWS, improve_by_rows
from upslope.trees.bagged.steps import (
    ISOTONIC_ROWS,
    STEP_ROWS,
    Stepper,
    take_isotonic_steps,
    take_single_step,
)
from upslope.trees.format import MISSING, Tree, Trees, close_tree, space_at
from upslope.trees.histogram import (
    COUNT_BITS,
    Cell,
    Sample,
    clear,
    count_of,
    fill,
    partition,
    twin,
)
from upslope.trees.splitting import (
    CHOSEN_SET,
    Caution,
    Node,
    Split,
    attach,
    children,
    improve_by_bins,
    improve_by_levels,
    make_node,
    no_split,
    record,
)

# A right child that waits for its turn.
WAITING = np.dtype(
    [(name, "i8") for name in ("start", "depth", "parent", "total", "mass")] + [("low", "f8"), ("high", "f8")]
)


class Plan(NamedTuple):
    """What all the trees of a forest share."""

    targets: Floats  # (rows,) scaled so that totals fit their range
    n_bins: Ints  # (features,)
    categorical: Flags  # (features,)
    signs: Ints  # (features,)
    stepping: bool  # Signed features take steps; otherwise they split, under bounds.
    max_depth: int
    max_features: int
    min_rows: int
    max_rounds: int  # Of stepping, in one node.
    max_steps: int  # A tree that has this many goes on with free features only.
    bootstrap: Bootstrap
    every_feature: Ints
    parting_features: Ints  # Those that may part rows.


class Bench(NamedTuple):
    """One thread's working space."""

    sample: Sample
    weights: Ints  # (rows,)
    stepper: Stepper
    histograms: Ints  # (max_features, SLOTS, 2)
    scratch: Ints  # SCRATCH_SHAPE
    every_feature: Ints  # The plan's, as a deck to draw from.
    parting_features: Ints  # Another.
    waiting: Records  # (depth + 1,) WAITING
    random: Ints  # (1,) uint64


@helper
def _plant(targets: Floats, weights: Ints, sample: Sample) -> Cell:
    """Put the rows that have weight in the root, and return its cell."""
    total = mass = 0
    for row in range(np.uint64(len(weights))):
        sample.cells[row, 0] = as_int(targets[row] * weights[row])
        sample.cells[row, 1] = (weights[row] << COUNT_BITS) + (weights[row] > 0)
        sample.order[np.uint64(count_of(mass))] = row
        total += sample.cells[row, 0]
        mass += sample.cells[row, 1]
    return total, mass


@helper
def _is_pure(targets: Floats, rows: Ints) -> bool:
    """Judged before any steps: splits that only undo those would follow noise."""
    for row in rows:  # noqa: SIM110 (numba cannot compile a generator)
        if targets[row] != targets[rows[0]]:
            return False
    return True


@helper
def _search_histograms(
    plan: Plan, bench: Bench, start: int, node: Node, drawn: Ints, best: Split, only_categories: bool
) -> tuple[Split, int]:
    histograms, scratch, best_slot = bench.histograms, bench.scratch, 0
    for slot in range(len(drawn)):
        clear(histograms[slot], plan.n_bins[drawn[slot]])
    fill(bench.sample, start, start + count_of(node.cell[1]), drawn, histograms, 0)
    for slot in range(len(drawn)):
        feature, score = drawn[slot], best.score
        histogram, n_bins = histograms[slot], plan.n_bins[feature]
        if plan.categorical[feature]:
            best = improve_by_levels(best, node, feature, histogram, n_bins, Caution(0, 0.0, 0.0), scratch)
        elif not only_categories:
            best = improve_by_bins(best, node, feature, plan.signs[feature], histogram, n_bins, None, scratch)
        best_slot = slot if best.score > score else best_slot
    return best, best_slot


@helper
def _search(plan: Plan, bench: Bench, start: int, node: Node, deck: Ints, small: bool) -> tuple[Split, int]:
    """The best split among features drawn from the deck, and which of the histograms is its feature's.

    As in scikit-learn, the search goes past `max_features` until some split is possible.
    """
    sample, scratch = bench.sample, bench.scratch
    best, best_slot = no_split(node), 0
    # A deck without the signed features deals its share of a full hand.
    dealt, hand = 0, (plan.max_features * len(deck) - 1) // len(bench.every_feature) + 1
    while best.feature < 0 and dealt < len(deck):
        for slot in range(hand):
            place = dealt + slot
            other = place + random_below(bench.random, len(deck) - place)
            deck[place], deck[other] = deck[other], deck[place]
        drawn = deck[dealt : dealt + hand]
        any_category = False
        if small:
            for first in range(0, hand, GROUP):
                group = drawn[first : first + GROUP]
                best = improve_by_rows(
                    best, node, sample, start, group, plan.signs, plan.categorical, scratch
                )
            for feature in drawn:
                any_category |= plan.categorical[feature]
        if any_category or not small:
            best, best_slot = _search_histograms(plan, bench, start, node, drawn, best, small)
        dealt, hand = dealt + hand, 1
    return best, best_slot


@helper
def _settle(
    plan: Plan, bench: Bench, tree: Tree, start: int, node: Node, root: bool, n_steps: int
) -> tuple[Node, Split, int]:
    """Take steps while a signed feature wins. Return the node after them, its split and the step count."""
    sample = bench.sample
    count, first_step = count_of(node.cell[1]), n_steps
    rounds = plan.max_rounds if plan.stepping and (root or count >= STEP_ROWS) else 0
    while True:
        may_step = rounds > 0 and n_steps + MISSING < len(tree.steps)
        deck = bench.every_feature if may_step else bench.parting_features
        split, slot = _search(plan, bench, start, node, deck, count <= SMALL_ROWS and not may_step)
        sign = plan.signs[split.feature] if split.feature >= 0 else 0
        if not may_step or sign == 0:
            return node, split, n_steps
        own = first_step, n_steps
        if root or count >= ISOTONIC_ROWS:
            feature = split.feature, as_int(sign), plan.n_bins[split.feature]
            histogram = bench.histograms[slot]
            total, n_steps = take_isotonic_steps(
                sample, start, node, feature, histogram, bench.stepper, tree, own
            )
        else:
            total, n_steps = take_single_step(sample, start, node, split, sign, tree, own)
        node = make_node((total, node.cell[1]), node.low, node.high, node.min_rows)
        rounds -= 1


@helper
def _grow(plan: Plan, bench: Bench, tree: Tree) -> tuple[int, int, int]:
    """Grow a tree, and return its numbers of splits, steps and level sets."""
    sample = bench.sample
    node = make_node(_plant(plan.targets, bench.weights, sample), -np.inf, np.inf, plan.min_rows)
    start = depth = parent = n_waiting = n_splits = n_leaves = n_steps = n_sets = 0
    while True:
        count, steps_before = count_of(node.cell[1]), n_steps
        split = no_split(node)
        may_grow = count >= 2 * plan.min_rows and depth < plan.max_depth
        if may_grow and not _is_pure(plan.targets, sample.order[start : start + count]):
            node, split, n_steps = _settle(plan, bench, tree, start, node, depth == 0, n_steps)
        if split.feature >= 0 or n_steps > steps_before or depth == 0:
            n_sets = record(tree, n_splits, split, bench.scratch[CHOSEN_SET], n_sets)
            tree.splits[n_splits]["steps_end"] = n_steps
            attach(tree, parent, n_splits)
            parent = n_splits
            n_splits += 1
            if split.feature >= 0:
                column: Bytes = sample.binned[:, split.feature]
                n_left = partition(sample.order, start, count, column, tree, parent)
                node, right = children(node, split, plan.signs[split.feature])
                start, depth = twin(sample.order, start), depth + 1
                entry = bench.waiting[n_waiting]
                entry["start"], entry["depth"], entry["parent"] = start + n_left, depth, ~parent
                entry["total"], entry["mass"] = right.cell
                entry["low"], entry["high"] = right.low, right.high
                n_waiting += 1
                continue
            attach(tree, ~parent, ~(n_leaves + 1))
            tree.leaves[n_leaves + 1] = 0.0
        attach(tree, parent, ~n_leaves)
        tree.leaves[n_leaves] = node.value
        n_leaves += 2 if n_steps > steps_before or depth == 0 else 1
        if n_waiting == 0:
            return n_splits, n_steps, n_sets
        n_waiting -= 1
        entry = bench.waiting[n_waiting]
        start, depth, parent = entry["start"], entry["depth"], entry["parent"]
        node = make_node((entry["total"], entry["mass"]), entry["low"], entry["high"], plan.min_rows)


@kernel
def grow_trees(plan: Plan, bench: Bench, seeds: Ints, trees: Trees, watched: Ints, left_out: Flags) -> None:
    """Fill `trees`, one a seed, and mark in `left_out[tree]` which of the `watched` rows it never saw."""
    for index in range(len(seeds)):
        bench.random[0] = seeds[index]
        for place in range(len(plan.every_feature)):
            bench.every_feature[place] = plan.every_feature[place]
        for place in range(len(plan.parting_features)):
            bench.parting_features[place] = plan.parting_features[place]
        draw_rows(plan.bootstrap, bench.random, bench.weights)
        close_tree(trees, index, _grow(plan, bench, space_at(trees, index, plan.max_steps)))
        for place in range(len(watched)):
            left_out[index, place] = bench.weights[np.uint64(watched[place])] == 0
