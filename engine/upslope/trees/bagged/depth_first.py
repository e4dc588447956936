"""Grows the trees of a forest, depth first, with a fresh draw of features at every node."""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints, Records
from upslope.kernels.jit import as_int, helper, kernel
from upslope.kernels.lanes import WIDTH, greatest, lane_numbers, least, load, repeat, where
from upslope.kernels.random_bits import random_below
from upslope.trees.bagged.steps import (
    ISOTONIC_ROWS,
    STEP_ROWS,
    Stepper,
    take_isotonic_steps,
    take_single_step,
)
from upslope.trees.format import MISSING, MISSING_LEFT, MISSING_RIGHT, Tree, Trees, close_tree, space_at
from upslope.trees.histogram import (
    COUNT_BITS,
    WEIGHT_RANGE,
    Cell,
    Sample,
    clear,
    count_of,
    fill,
    minus,
    partition,
    twin,
)
from upslope.trees.splitting import (
    CHOSEN_SET,
    KEY,
    MASS,
    OWN_MASS,
    OWN_TOTAL,
    STRIDE,
    TOTAL,
    LevelGuard,
    Node,
    Split,
    attach,
    children,
    cumulate,
    heavier_side,
    improve_by_bins,
    improve_by_levels,
    make_node,
    no_split,
    rate,
    record,
)

SMALL_ROWS = 32
GROUP = 4  # Features scored together. Each has two segments of candidates: missing values last, and first.


# A right child that waits for its turn.
WAITING = np.dtype(
    [(name, "i8") for name in ("start", "depth", "parent", "total", "mass")] + [("low", "f8"), ("high", "f8")]
)


class Bootstrap(NamedTuple):
    """Draws rows with replacement, by Walker's alias method if they have weights. No draws means all rows."""

    n_draws: int
    keep: Floats  # (rows,) the chance that a drawn row is kept, or empty
    alias: Ints  # (rows,) the row that otherwise takes its place
    weights: Ints  # (rows,) in fixed point, for when there are no draws

    @classmethod
    def of(cls, n_rows: int, weights: Floats | None, n_draws: int) -> Self:
        keep, alias, fixed = np.empty(0), np.empty(0, np.int64), np.ones(n_rows, np.int64)
        if weights is not None:
            shares = weights / weights.max()
            shares /= shares.sum()
            if n_draws:
                keep, alias = shares * n_rows, np.arange(n_rows)
                _pair_aliases(keep, alias, np.argsort(keep, kind="stable"))
            else:
                fixed = np.ceil(shares * WEIGHT_RANGE).astype(np.int64)
        return cls(n_draws, keep, alias, fixed)


@helper
def draw_rows(bootstrap: Bootstrap, state: Ints, weights: Ints) -> None:
    """Give each row its weight in one tree."""
    n_draws, keep, alias, fixed = bootstrap
    for row in range(len(weights)):
        weights[row] = 0 if n_draws else fixed[row]
    for _ in range(n_draws):
        drawn = np.uint64(random_below(state, len(weights)))
        if len(keep) and random_below(state, 1 << 31) >= keep[drawn] * (1 << 31):
            drawn = np.uint64(alias[drawn])
        weights[drawn] += 1


@kernel
def _pair_aliases(keep: Floats, alias: Ints, ascending: Ints) -> None:
    """Top up each row whose chance `keep` is below 1 from the heaviest row that has some to spare."""
    light, heavy = 0, len(keep) - 1
    while light < heavy:
        donor = ascending[heavy]
        if keep[donor] < 1:
            heavy -= 1
            needy = donor
        else:
            needy = ascending[light]
            light += 1
        alias[needy] = ascending[heavy]
        keep[ascending[heavy]] -= 1 - keep[needy]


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
    max_rounds: int  # The most times that one node may take steps.
    max_steps: int  # A tree that has this many goes on with free features only.
    bootstrap: Bootstrap
    every_feature: Ints
    parting_features: Ints  # The features that splits may test.


class Workspace(NamedTuple):
    """One thread's working space."""

    sample: Sample
    weights: Ints  # (rows,)
    stepper: Stepper
    histograms: Ints  # (max_features, N_CELLS, 2)
    scratch: Ints  # SCRATCH_SHAPE
    every_feature: Ints  # The plan's, shuffled as features are drawn.
    parting_features: Ints  # The same for these.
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
    """Whether the rows' original targets are equal. Splitting them just to undo steps would fit noise."""
    for row in rows:  # noqa: SIM110 (numba cannot compile a generator)
        if targets[row] != targets[rows[0]]:
            return False
    return True


@helper
def _next_key(key: int, segment: int, count: int, scratch: Ints) -> int:
    """The node's next bin, or MISSING. Thresholds go half-way to it."""
    following = repeat(MISSING)
    for first in range(0, count, WIDTH):
        keys = load(scratch, KEY * STRIDE + segment + first)
        closer = (lane_numbers() < count - first) & (keys > key) & (keys < following)
        following = where(closer, keys, following)
    return least(following)


@helper
def improve_by_rows(
    best: Split,
    node: Node,
    sample: Sample,
    start: int,
    features: Ints,
    signs: Ints,
    categorical: Flags,
    scratch: Ints,
) -> Split:
    """The better of `best` and any split on up to GROUP features. Categories are passed over.

    This is for nodes of a few rows, which are most of a forest's. Each row is a candidate, so no histogram is
    needed. Features are scored together because a mispredicted branch costs as much as the arithmetic here.
    """
    count, have_missing = count_of(node.cell[1]), 0
    for place in range(np.uint64(count)):
        row = sample.order[np.uint64(start) + place]
        scratch[OWN_TOTAL, place], scratch[OWN_MASS, place] = sample.cells[row, 0], sample.cells[row, 1]
        for member in range(GROUP):
            bin_ = sample.binned[row, np.uint64(features[min(member, len(features) - 1)])]
            scratch[KEY, np.uint64(member * SMALL_ROWS) + place] = bin_
            have_missing |= (bin_ == MISSING) << member

    scores = repeat(0)
    for member in range(len(features)):
        if categorical[features[member]]:
            continue
        for side in range(1 + (have_missing >> member & 1)):
            segment = (side * GROUP + member) * SMALL_ROWS
            for offset in range(count * side):
                key = scratch[KEY, member * SMALL_ROWS + offset]
                scratch[KEY, segment + offset] = -1 if key == MISSING else key
            cumulate(segment, count, scratch)
            scores = rate(scores, node, signs[features[member]], segment, count, (0, 0), scratch)
    winner = greatest(scores)
    score, index = winner & ~MISSING, winner & MISSING
    if score <= best.score:
        return best

    segment_number = index // SMALL_ROWS
    feature, key = features[segment_number % GROUP], scratch[KEY, index]
    left = scratch[TOTAL, index], scratch[MASS, index]
    beyond = _next_key(key, segment_number * SMALL_ROWS, count, scratch)
    if key < 0 or beyond == MISSING:  # The missing values against all others.
        return Split(score, feature, MISSING - 1, MISSING_RIGHT, minus(node.cell, left) if key < 0 else left)
    kind = heavier_side(node, left)
    if have_missing >> segment_number % GROUP & 1:
        kind = MISSING_LEFT if segment_number >= GROUP else MISSING_RIGHT
    return Split(score, feature, (key + beyond - 1) >> 1, kind, left)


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
            best = improve_by_levels(best, node, feature, histogram, n_bins, LevelGuard(0, 0.0, 0.0), scratch)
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
