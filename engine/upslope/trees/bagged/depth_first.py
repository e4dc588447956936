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


class Workspace(NamedTuple):
    """One thread's working space."""

    sample: Sample
    weights: Ints  # (rows,)
    stepper: Stepper
    histograms: Ints  # (max_features, N_CELLS, 2)
    scratch: Ints  # SCRATCH_SHAPE
    every_feature: Ints  # The plan's, shuffled as features are drawn.
    parting_features: Ints  # Likewise.
    waiting: Records  # (depth + 1,) WAITING
    random: Ints  # (1,) uint64


@helper
def _fill_root(targets: Floats, weights: Ints, sample: Sample) -> Cell:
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
    plan: Plan, work: Workspace, start: int, node: Node, drawn: Ints, best: Split, only_categories: bool
) -> tuple[Split, int]:
    histograms, scratch, best_index = work.histograms, work.scratch, 0
    for index in range(len(drawn)):
        clear(histograms[index], plan.n_bins[drawn[index]])
    fill(work.sample, start, start + count_of(node.cell[1]), drawn, histograms, 0)
    for index in range(len(drawn)):
        feature, score = drawn[index], best.score
        histogram, n_bins = histograms[index], plan.n_bins[feature]
        if plan.categorical[feature]:
            best = improve_by_levels(best, node, feature, histogram, n_bins, Caution(0, 0.0, 0.0), scratch)
        elif not only_categories:
            best = improve_by_bins(best, node, feature, plan.signs[feature], histogram, n_bins, None, scratch)
        best_index = index if best.score > score else best_index
    return best, best_index


@helper
def _search(
    plan: Plan, work: Workspace, start: int, node: Node, pool: Ints, small: bool
) -> tuple[Split, int]:
    """The best split among features drawn from the pool, and which of the histograms is its feature's.

    As in scikit-learn, the search goes past `max_features` until some split is possible.
    """
    sample, scratch = work.sample, work.scratch
    best, best_index = no_split(node), 0
    # Without the signed features, draw in proportion to those that are left.
    n_tried, n_drawn = 0, (plan.max_features * len(pool) - 1) // len(work.every_feature) + 1
    while best.feature < 0 and n_tried < len(pool):
        for index in range(n_drawn):
            place = n_tried + index
            other = place + random_below(work.random, len(pool) - place)
            pool[place], pool[other] = pool[other], pool[place]
        drawn = pool[n_tried : n_tried + n_drawn]
        any_category = False
        if small:
            for first in range(0, n_drawn, GROUP):
                group = drawn[first : first + GROUP]
                best = improve_by_rows(
                    best, node, sample, start, group, plan.signs, plan.categorical, scratch
                )
            for feature in drawn:
                any_category |= plan.categorical[feature]
        if any_category or not small:
            best, best_index = _search_histograms(plan, work, start, node, drawn, best, small)
        n_tried, n_drawn = n_tried + n_drawn, 1
    return best, best_index


@helper
def _settle(
    plan: Plan, work: Workspace, tree: Tree, start: int, node: Node, root: bool, n_steps: int
) -> tuple[Node, Split, int]:
    """Take steps while a signed feature wins. Return the node after them, its split and the step count."""
    sample = work.sample
    count, first_step = count_of(node.cell[1]), n_steps
    rounds = plan.max_rounds if plan.stepping and (root or count >= STEP_ROWS) else 0
    while True:
        may_step = rounds > 0 and n_steps + MISSING < len(tree.steps)
        pool = work.every_feature if may_step else work.parting_features
        split, index = _search(plan, work, start, node, pool, count <= SMALL_ROWS and not may_step)
        sign = plan.signs[split.feature] if split.feature >= 0 else 0
        if not may_step or sign == 0:
            return node, split, n_steps
        own = first_step, n_steps
        if root or count >= ISOTONIC_ROWS:
            feature = split.feature, as_int(sign), plan.n_bins[split.feature]
            histogram = work.histograms[index]
            total, n_steps = take_isotonic_steps(
                sample, start, node, feature, histogram, work.stepper, tree, own
            )
        else:
            total, n_steps = take_single_step(sample, start, node, split, sign, tree, own)
        node = make_node((total, node.cell[1]), node.low, node.high, node.min_rows)
        rounds -= 1


@helper
def _grow(plan: Plan, work: Workspace, tree: Tree) -> tuple[int, int, int]:
    """Grow a tree, and return its numbers of splits, steps and level sets."""
    sample = work.sample
    node = make_node(_fill_root(plan.targets, work.weights, sample), -np.inf, np.inf, plan.min_rows)
    start = depth = parent = n_waiting = n_splits = n_leaves = n_steps = n_sets = 0
    while True:
        count, steps_before = count_of(node.cell[1]), n_steps
        split = no_split(node)
        may_grow = count >= 2 * plan.min_rows and depth < plan.max_depth
        if may_grow and not _is_pure(plan.targets, sample.order[start : start + count]):
            node, split, n_steps = _settle(plan, work, tree, start, node, depth == 0, n_steps)
        if split.feature >= 0 or n_steps > steps_before or depth == 0:
            n_sets = record(tree, n_splits, split, work.scratch[CHOSEN_SET], n_sets)
            tree.splits[n_splits]["steps_end"] = n_steps
            attach(tree, parent, n_splits)
            parent = n_splits
            n_splits += 1
            if split.feature >= 0:
                column: Bytes = sample.binned[:, split.feature]
                n_left = partition(sample.order, start, count, column, tree, parent)
                node, right = children(node, split, plan.signs[split.feature])
                start, depth = twin(sample.order, start), depth + 1
                entry = work.waiting[n_waiting]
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
        entry = work.waiting[n_waiting]
        start, depth, parent = entry["start"], entry["depth"], entry["parent"]
        node = make_node((entry["total"], entry["mass"]), entry["low"], entry["high"], plan.min_rows)


@kernel
def grow_trees(
    plan: Plan, work: Workspace, seeds: Ints, trees: Trees, watched: Ints, left_out: Flags
) -> None:
    """Fill `trees`, one a seed, and mark in `left_out[tree]` which of the `watched` rows it never saw."""
    for index in range(len(seeds)):
        work.random[0] = seeds[index]
        for place in range(len(plan.every_feature)):
            work.every_feature[place] = plan.every_feature[place]
        for place in range(len(plan.parting_features)):
            work.parting_features[place] = plan.parting_features[place]
        draw_rows(plan.bootstrap, work.random, work.weights)
        close_tree(trees, index, _grow(plan, work, space_at(trees, index, plan.max_steps)))
        for place in range(len(watched)):
            left_out[index, place] = work.weights[np.uint64(watched[place])] == 0
