"""The jobs that a team of threads shares while it grows a boosted tree.

Rows are cut into one shard a thread, and a leaf is a stretch of each shard. So gradients, partitions and
histograms never leave the core that owns the rows. The search then adds up the shards' histograms, with the
features dealt among the threads.
"""

from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints, Records
from upslope.kernels.jit import as_int, helper, routine
from upslope.kernels.lanes import WIDTH, load, store
from upslope.trees.boosted.losses import SQUARED_ERROR, STATE_RANGE, pull_and_hessian
from upslope.trees.format import MISSING, Tree
from upslope.trees.histogram import COUNT_BITS, Sample, clear, fill, partition, twin
from upslope.trees.splitting import (
    CHOSEN_SET,
    Caution,
    Node,
    Split,
    bits_of,
    demanding,
    float_of,
    improve_by_bins,
    improve_by_levels,
    make_node,
    no_split,
)

GRADIENTS, PLANT, PART, SEARCH = range(4)
PLANTED_ROWS = 16_384  # Their cells stay in cache until they are summed.

# The job in hand. PART parts `leaf`'s rows at `split`, and gives the smaller side to `new_leaf`.
ORDERS = np.dtype(
    [(name, "i8") for name in ("job", "leaf", "new_leaf", "split", "new_is_left", "n_leaves")]
    + [("search", "i8"), ("by_feature", "i8"), ("total_scale", "f8"), ("weight_scale", "f8")]
)
FOUND = np.dtype(
    [(name, "i8") for name in ("score", "feature", "threshold", "kind", "left_total", "left_mass")]
    + [("level_set", "i8", (4,))]
)
LEAF = np.dtype(
    [(name, "i8") for name in ("total", "mass", "depth", "parent", "score", "finder")]
    + [(name, "f8") for name in ("low", "high", "change")]
)


class Problem(NamedTuple):
    """What does not change from tree to tree."""

    loss: int
    y: Floats
    weights: Floats  # Empty for none.
    columns: Bytes  # (features, rows): the bins again, for partitions
    n_bins: Ints
    categorical: Flags
    signs: Ints
    min_rows: int
    caution: Caution  # Its weight is a hessian, not yet in fixed point.
    row_cuts: Ints  # (parts + 1,)
    feature_cuts: Ints  # (parts + 1,)


class Work(NamedTuple):
    sample: Sample
    slopes: Floats  # (rows, 2): the memory of `sample.cells`, which holds floats between GRADIENTS and PLANT
    state: Floats  # (rows,)
    orders: Records  # (1,) ORDERS
    leaves: Records  # (leaves,) LEAF
    tree: Tree  # The growing tree, whose splits are in the order made.
    histograms: Ints  # (leaves, features, SLOTS, 2)
    # The rest have one entry a part.
    stretches: Ints  # (parts, leaves, 2): where a leaf's rows start in `sample.order`, and their number
    partial: Ints  # (parts, features, SLOTS, 2): the new leaf's histograms
    largest: Floats  # (parts, 2): the largest pull and hessian
    found: Records  # (parts, leaves) FOUND
    scratch: Ints  # (parts, *SCRATCH_SHAPE)


@helper
def node_of(leaf: Any, min_rows: int) -> Node:
    return make_node((leaf["total"], leaf["mass"]), leaf["low"], leaf["high"], min_rows)


@helper
def shared_by_feature(problem: Problem, n_rows: int) -> bool:
    """Whether each thread should sum all of a leaf's rows, for its own features only.

    In a wide table, a small leaf's rows cost less to pass between cores than its histograms do.
    """
    return 4 * n_rows < len(problem.n_bins) ** 2


@helper
def _gradients(problem: Problem, work: Work, part: int) -> None:
    """Apply the last tree to the rows' states, and work out their pulls and hessians."""
    state, order, slopes = work.state, work.sample.order, work.slopes
    for leaf in range(work.orders[0]["n_leaves"]):
        start, change = work.stretches[part, leaf, 0], work.leaves[leaf]["change"]
        for place in range(np.uint64(start), np.uint64(start + work.stretches[part, leaf, 1])):
            row = order[place]
            if problem.loss == SQUARED_ERROR:
                state[row] += change
            else:
                state[row] = min(max(state[row] * change, 1 / STATE_RANGE), STATE_RANGE)
    largest_pull = largest_hessian = 0  # As bits, whose maximum vectorises.
    for row in range(np.uint64(problem.row_cuts[part]), np.uint64(problem.row_cuts[part + 1])):
        pull, hessian = pull_and_hessian(problem.loss, problem.y[row], state[row])
        weight = problem.weights[row] if len(problem.weights) else 1.0
        slopes[row, 0], slopes[row, 1] = pull * weight, hessian * weight
        largest_pull = max(largest_pull, bits_of(abs(pull * weight)))
        largest_hessian = max(largest_hessian, bits_of(hessian * weight))
    work.largest[part, 0] = float_of(largest_pull)
    work.largest[part, 1] = float_of(largest_hessian)


@helper
def _clear_all(histograms: Ints, n_bins: Ints) -> None:
    for feature in range(len(histograms)):
        clear(histograms[feature], n_bins[feature])


@helper
def _fill_shard(work: Work, part: int, histograms: Ints, skipped: int) -> None:
    """Add one shard's rows of the new leaf."""
    stretch = work.stretches[part, work.orders[0]["new_leaf"]]
    fill(work.sample, stretch[0], stretch[0] + stretch[1], None, histograms, skipped)


@helper
def _plant(problem: Problem, work: Work, part: int) -> None:
    """Put the shard's rows in the root, in fixed point."""
    cells, order, slopes = work.sample.cells, work.sample.order, work.slopes
    total_scale, weight_scale = work.orders[0]["total_scale"], work.orders[0]["weight_scale"]
    start, end = problem.row_cuts[part], problem.row_cuts[part + 1]
    _clear_all(work.partial[part], problem.n_bins)
    for block in range(start, end, PLANTED_ROWS):
        block_end = min(block + PLANTED_ROWS, end)
        for row in range(np.uint64(block), np.uint64(block_end)):
            total, weight = (
                as_int(slopes[row, 0] * total_scale),
                as_int(slopes[row, 1] * weight_scale + 0.5),
            )
            cells[row, 0], cells[row, 1] = total, (max(weight, 1) << COUNT_BITS) + 1
        for row in range(np.uint64(block), np.uint64(block_end)):
            order[row] = row
        fill(work.sample, block, block_end, None, work.partial[part], 0)
    work.stretches[part, 0, 0], work.stretches[part, 0, 1] = start, end - start


@helper
def _part(problem: Problem, work: Work, part: int) -> None:
    orders, stretches = work.orders[0], work.stretches[part]
    leaf, new_leaf = orders["leaf"], orders["new_leaf"]
    start, count = stretches[leaf, 0], stretches[leaf, 1]
    column = problem.columns[work.tree.splits[orders["split"]]["feature"]]
    n_left = partition(work.sample.order, start, count, column, work.tree, orders["split"])
    start = twin(work.sample.order, start)
    left, right = (new_leaf, leaf) if orders["new_is_left"] else (leaf, new_leaf)
    stretches[left, 0], stretches[left, 1] = start, n_left
    stretches[right, 0], stretches[right, 1] = start + n_left, count - n_left
    if orders["search"] and not orders["by_feature"]:
        _clear_all(work.partial[part], problem.n_bins)
        _fill_shard(work, part, work.partial[part], 0)


@helper
def _merge(work: Work, feature: int, n_bins: int, leaf: int, new_leaf: int) -> None:
    """The new leaf's histogram is the sum of the shards'. Its sibling's is the rest of their parent's."""
    new, sibling = work.histograms[new_leaf, feature], work.histograms[leaf, feature]
    last, by_feature = 2 * (MISSING + 1) - WIDTH, work.orders[0]["by_feature"]
    for stop in range(0, min(2 * n_bins + WIDTH, last + 1), WIDTH):
        place = stop if stop < 2 * n_bins else last  # The last lanes hold the missing bin.
        cells = load(new if by_feature else work.partial[0, feature], place)
        if not by_feature:
            for part in range(1, len(work.partial)):
                cells = cells + load(work.partial[part, feature], place)
            store(new, place, cells)
        if leaf != new_leaf:
            store(sibling, place, load(sibling, place) - cells)


@helper
def _search(problem: Problem, work: Work, part: int) -> None:
    leaf, new_leaf, scratch = work.orders[0]["leaf"], work.orders[0]["new_leaf"], work.scratch[part]
    caution = Caution(problem.caution.min_rows, problem.caution.weight * work.orders[0]["weight_scale"])
    first, last = problem.feature_cuts[part], problem.feature_cuts[part + 1]
    if work.orders[0]["by_feature"] and first < last:
        own = work.histograms[new_leaf][first:last]
        _clear_all(own, problem.n_bins[first:])
        for shard in range(len(work.partial)):
            _fill_shard(work, shard, own, first)
    for side in range(1 if leaf == new_leaf else 2):
        index = leaf if side else new_leaf
        node = node_of(work.leaves[index], problem.min_rows)
        # Rows that the model is already sure of have tiny hessians, and alone would take a wild Newton step.
        node = demanding(node, problem.min_rows, problem.loss != SQUARED_ERROR)
        best: Split = no_split(node)
        for feature in range(first, last):
            histogram, n_bins = work.histograms[index, feature], problem.n_bins[feature]
            if side == 0:
                _merge(work, feature, n_bins, leaf, new_leaf)
            if problem.categorical[feature]:
                best = improve_by_levels(best, node, feature, histogram, n_bins, caution, scratch)
            else:
                best = improve_by_bins(
                    best, node, feature, problem.signs[feature], histogram, n_bins, scratch
                )
        found = work.found[part, index]
        found["score"] = best.score if best.feature >= 0 else 0
        found["feature"], found["threshold"], found["kind"] = best.feature, best.threshold, best.kind
        found["left_total"], found["left_mass"] = best.left
        for word in range(4):
            found["level_set"][word] = scratch[CHOSEN_SET, word]


@routine
def do_part(problem: Problem, work: Work, part: int) -> None:
    job = work.orders[0]["job"]
    if job == GRADIENTS:
        _gradients(problem, work, part)
    elif job == SEARCH:
        _search(problem, work, part)
    elif job == PLANT:
        _plant(problem, work, part)
    else:
        _part(problem, work, part)
