"""Grows boosted trees, always splitting the leaf that gains most."""

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.kernels import shared_jobs
from upslope.kernels.jit import as_int, helper, kernel, routine
from upslope.kernels.random_bits import random_below, random_bits
from upslope.kernels.shared_jobs import DISMISSED
from upslope.trees.boosted.jobs import (
    ADD,
    GRADIENTS,
    MISS_SCALE,
    PART,
    PLANT,
    SEARCH,
    SQUARE_SCALE,
    do_part,
    node_of,
    shared_by_feature,
)
from upslope.trees.boosted.losses import QUANTILE
from upslope.trees.boosted.work import ALL_DRAWN, Problem, Work, list_allowed
from upslope.trees.format import MISSING, MISSING_RIGHT, Tree, Trees, close_tree, space_at
from upslope.trees.histogram import TOTAL_RANGE, WEIGHT_RANGE, count_of, weight_of
from upslope.trees.splitting import Node, Split, attach, children, record

LEAST_MISS = 1e-30


@routine
def _help(problem: Problem, work: Work, board: Ints, job: int, member: int) -> None:
    """Do the parts of a job that nobody has claimed, starting with the member's own."""
    n_parts = len(work.partial)
    for offset in range(n_parts):
        part = (member + offset) % n_parts
        if shared_jobs.claim(board, job, part):
            do_part(problem, work, part)
            shared_jobs.finish_part(board)


@routine
def _run(problem: Problem, work: Work, board: Ints, kind: int) -> None:
    work.orders[0]["job"] = kind
    job = shared_jobs.post(board)
    _help(problem, work, board, job, 0)
    shared_jobs.await_parts(board, job)


@routine
def _set_leaf(problem: Problem, work: Work, index: int, node: Node, depth: int, parent: int) -> None:
    """Store a new leaf, and draw the columns that its search will try."""
    leaf, tried, listed = work.leaves[index], work.tried[index], work.listed
    leaf["total"], leaf["mass"] = node.cell
    leaf["value"], leaf["low"], leaf["high"] = node.value, node.low, node.high
    leaf["depth"], leaf["parent"], leaf["score"], leaf["stream"] = depth, parent, 0, random_bits(work.random)
    count = list_allowed(problem.interactions, work.used[index], tried, listed)
    for column in range(len(tried)):
        tried[column] = False
    for place in range(as_int(np.ceil(problem.feature_share * count))):
        other = place + random_below(work.random, count - place)
        tried[listed[other]], listed[other] = True, listed[place]


@helper
def _collect(work: Work, index: int) -> None:
    """Note which part found the leaf's best split. Ties go to the first feature, as on one thread."""
    leaf = work.leaves[index]
    for part in range(len(work.partial)):
        if work.found[part, index]["score"] > leaf["score"]:
            leaf["score"], leaf["finder"] = work.found[part, index]["score"], part


@helper
def _choose_scales(problem: Problem, work: Work) -> float:
    """Fit pulls and hessians to the fixed-point ranges. Return what one unit of total / weight is worth."""
    pull = hessian = 1e-200
    for part in range(len(work.partial)):
        pull, hessian = max(pull, work.largest[part, 0]), max(hessian, work.largest[part, 1])
    orders = work.orders[0]
    orders["total_scale"] = TOTAL_RANGE / len(problem.y) / pull
    orders["weight_scale"] = (WEIGHT_RANGE // len(problem.y)) / hessian
    return float(orders["weight_scale"] / orders["total_scale"])


@helper
def _set_root(problem: Problem, work: Work, bound: float) -> None:
    total = mass = squares = 0
    for part in range(len(work.partial)):
        squares += work.squares[part]
        for position in range(problem.n_bins[0] + 1):
            bin_ = position if position < problem.n_bins[0] else MISSING
            total += work.partial[part, 0, bin_, 0]
            mass += work.partial[part, 0, bin_, 1]
    # The weight is at least 1, as it can happen that no row is drawn.
    weight = max(weight_of(mass) + problem.penalty * work.orders[0]["weight_scale"], 1.0)
    squared_pulls = squares / SQUARE_SCALE * (TOTAL_RANGE / len(problem.y)) ** 2
    work.orders[0]["noise"] = squared_pulls * (problem.drawn_rows / ALL_DRAWN) / weight
    root = Node((total, mass), min(max(total / weight, -bound), bound), -bound, bound, 0, 0.0, 0.0)
    for feature in range(work.used.shape[1]):
        work.used[0, feature] = False
    _set_leaf(problem, work, 0, root, 0, 0)
    work.orders[0]["leaf"] = work.orders[0]["new_leaf"] = work.orders[0]["by_feature"] = 0


@helper
def _split_leaf(problem: Problem, work: Work, index: int, new_index: int) -> None:
    """Split a leaf, and write the orders to part its rows. The larger side keeps its index."""
    leaf, orders, tree, made = work.leaves[index], work.orders[0], work.tree, new_index - 1
    found = work.found[leaf["finder"], index]
    left_cell = found["left_total"], found["left_mass"]
    split = Split(found["score"], found["feature"], found["threshold"], found["kind"], left_cell)
    record(tree, made, split, found["level_set"], made)
    attach(tree, leaf["parent"], made)
    left, right = children(node_of(problem, work, index), split, problem.signs[split.feature])
    new_is_left = count_of(left.cell[1]) < count_of(right.cell[1])
    left_index, right_index = (new_index, index) if new_is_left else (index, new_index)
    tree.splits[made]["left"], tree.splits[made]["right"] = ~left_index, ~right_index
    orders["by_feature"] = shared_by_feature(problem, count_of((left if new_is_left else right).cell[1]))
    depth = leaf["depth"] + 1
    work.used[index, problem.interactions.owners[split.feature]] = True
    for feature in range(work.used.shape[1]):
        work.used[new_index, feature] = work.used[index, feature]
    _set_leaf(problem, work, left_index, left, depth, made)
    _set_leaf(problem, work, right_index, right, depth, ~made)
    orders["leaf"], orders["new_leaf"] = index, new_index
    orders["split"], orders["new_is_left"] = made, new_is_left


@helper
def _update_miss(work: Work) -> None:
    total = count = 0
    for part in range(len(work.misses)):
        total, count = total + work.misses[part, 0], count + work.misses[part, 1]
    work.orders[0]["miss"] = max(work.orders[0]["miss"] * total / (count * MISS_SCALE), LEAST_MISS)


@helper
def _grow(problem: Problem, work: Work, board: Ints) -> int:
    """Grow one tree, with its leaf values in `work.tree`, and return its number of leaves."""
    orders, leaves = work.orders[0], work.leaves
    _run(problem, work, board, GRADIENTS)
    unit = _choose_scales(problem, work)
    orders["row_stream"] = random_bits(work.random)
    _run(problem, work, board, PLANT)
    _set_root(problem, work, problem.largest_step / unit)
    n_leaves, orders["search"] = 1, True
    while n_leaves < len(leaves):
        if orders["search"]:
            _run(problem, work, board, SEARCH)
            _collect(work, orders["leaf"])
            _collect(work, orders["new_leaf"])
        best = 0
        for index in range(n_leaves):
            best = index if leaves[index]["score"] > leaves[best]["score"] else best
        if leaves[best]["score"] == 0:
            break
        _split_leaf(problem, work, best, n_leaves)
        n_leaves += 1
        orders["search"] = n_leaves < len(leaves) and leaves[best]["depth"] < problem.max_depth
        _run(problem, work, board, PART)
    for index in range(n_leaves):
        work.tree.leaves[index] = leaves[index]["value"] * unit * problem.learning_rate
    orders["n_leaves"] = n_leaves
    _run(problem, work, board, ADD)
    if problem.loss == QUANTILE:
        _update_miss(work)
    return n_leaves


@helper
def _append(grown: Tree, n_leaves: int, stack: Ints, trees: Trees, index: int) -> None:
    """Copy the grown tree to place `index` of `trees`, in preorder."""
    tree = space_at(trees, index, 0)
    if n_leaves == 1:
        record(grown, 0, Split(0, 0, MISSING, MISSING_RIGHT, (0, 0)), stack[0], 0)
        grown.splits[0]["left"], grown.splits[0]["right"], grown.leaves[1] = ~0, ~1, 0.0
    n_splits = n_copied = n_sets = 0
    stack[0, 0] = stack[0, 1] = 0
    n_waiting = 1
    while n_waiting:
        n_waiting -= 1
        node, parent = stack[n_waiting, 0], stack[n_waiting, 1]
        attach(tree, parent, n_splits if node >= 0 else ~n_copied)
        if node < 0:
            tree.leaves[n_copied] = grown.leaves[~node]
            n_copied += 1
            continue
        old = grown.splits[node]
        test = Split(0, as_int(old["feature"]), as_int(old["threshold"]), as_int(old["kind"]), (0, 0))
        n_sets = record(tree, n_splits, test, grown.level_sets[node], n_sets)
        stack[n_waiting, 0], stack[n_waiting, 1] = old["right"], ~n_splits
        stack[n_waiting + 1, 0], stack[n_waiting + 1, 1] = old["left"], n_splits
        n_waiting += 2
        n_splits += 1
    close_tree(trees, index, (n_splits, 0, n_sets))


@kernel
def grow_trees(
    problem: Problem, work: Work, shares: Floats, staged: Floats, trees: Trees, board: Ints, member: int
) -> None:
    """Fill `trees`. Before each, the rows' states fade; the trees' own values do not.

    `shares` is (trees, 2): the factor that fades the states, and the factor on a signed split's gain.
    `staged` gets the last rows' states after each tree. Member 0 leads, and any others that arrive help.
    """
    if member == 0:
        for index in range(len(trees.starts) - 1):
            work.orders[0]["kept"], work.orders[0]["signed_share"] = shares[index, 0], shares[index, 1]
            _append(work.tree, _grow(problem, work, board), work.stack, trees, index)
            last_rows = work.state[len(work.state) - staged.shape[1] :]
            for row in range(len(last_rows)):
                staged[index, row] = last_rows[row]
        return
    job = shared_jobs.next_job(board, 0)
    while job != DISMISSED:
        _help(problem, work, board, job, member)
        job = shared_jobs.next_job(board, job)
