"""Grows boosted trees, always splitting the leaf that gains most."""

from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Ints
from upslope.kernels import shared_jobs
from upslope.kernels.jit import as_int, helper, kernel, routine
from upslope.kernels.shared_jobs import DISMISSED
from upslope.trees.boosted.losses import MAX_LOG_STEP, SQUARED_ERROR
from upslope.trees.boosted.node_jobs import (
    GRADIENTS,
    PART,
    PLANT,
    SEARCH,
    Problem,
    Work,
    do_part,
    node_of,
    shared_by_feature,
)
from upslope.trees.format import MISSING, MISSING_RIGHT, Tree, Trees, close_tree, space_at
from upslope.trees.histogram import TOTAL_RANGE, WEIGHT_RANGE, count_of
from upslope.trees.splitting import Node, Split, attach, children, record


class Growth(NamedTuple):
    learning_rate: float
    max_depth: int
    stack: Ints  # (leaves, 2) scratch


@routine
def _help(problem: Problem, work: Work, board: Ints, job: int, member: int) -> None:
    """Do the parts of a job that nobody has claimed, starting with the member's own."""
    n_parts = len(work.partial)
    for offset in range(n_parts):
        part = (member + offset) % n_parts
        if shared_jobs.claim(board, job, part):
            do_part(problem, work, part)
            shared_jobs.finish_part(board)


@helper
def _run(problem: Problem, work: Work, board: Ints, kind: int) -> None:
    work.orders[0]["job"] = kind
    job = shared_jobs.post(board)
    _help(problem, work, board, job, 0)
    shared_jobs.await_parts(board, job)


@helper
def _set_leaf(leaf: Any, node: Node, depth: int, parent: int) -> None:
    leaf["total"], leaf["mass"] = node.cell
    leaf["low"], leaf["high"], leaf["depth"], leaf["parent"], leaf["score"] = (
        node.low,
        node.high,
        depth,
        parent,
        0,
    )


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
    root = work.leaves[0]
    root["total"] = root["mass"] = root["depth"] = root["parent"] = root["score"] = 0
    root["low"], root["high"] = -bound, bound
    for part in range(len(work.partial)):
        for position in range(problem.n_bins[0] + 1):
            bin_ = position if position < problem.n_bins[0] else MISSING
            root["total"] += work.partial[part, 0, bin_, 0]
            root["mass"] += work.partial[part, 0, bin_, 1]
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
    left, right = children(node_of(leaf, problem.min_rows), split, problem.signs[split.feature])
    new_is_left = count_of(left.cell[1]) < count_of(right.cell[1])
    left_index, right_index = (new_index, index) if new_is_left else (index, new_index)
    tree.splits[made]["left"], tree.splits[made]["right"] = ~left_index, ~right_index
    orders["by_feature"] = shared_by_feature(problem, count_of((left if new_is_left else right).cell[1]))
    depth = leaf["depth"] + 1
    _set_leaf(work.leaves[left_index], left, depth, made)
    _set_leaf(work.leaves[right_index], right, depth, ~made)
    orders["leaf"], orders["new_leaf"], orders["split"], orders["new_is_left"] = (
        index,
        new_index,
        made,
        new_is_left,
    )


@helper
def _grow(problem: Problem, work: Work, growth: Growth, board: Ints) -> int:
    """Grow one tree, with its leaf values in `work.tree`, and return its number of leaves."""
    orders, leaves = work.orders[0], work.leaves
    _run(problem, work, board, GRADIENTS)
    unit = _choose_scales(problem, work)
    _run(problem, work, board, PLANT)
    _set_root(problem, work, np.inf if problem.loss == SQUARED_ERROR else MAX_LOG_STEP / unit)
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
        orders["search"] = n_leaves < len(leaves) and leaves[best]["depth"] < growth.max_depth
        _run(problem, work, board, PART)
    for index in range(n_leaves):
        value = node_of(leaves[index], problem.min_rows).value * unit * growth.learning_rate
        work.tree.leaves[index] = value
        leaves[index]["change"] = value if problem.loss == SQUARED_ERROR else np.exp(value)
    orders["n_leaves"] = n_leaves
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
def grow_trees(problem: Problem, work: Work, growth: Growth, trees: Trees, board: Ints, member: int) -> None:
    """Fill `trees`. Member 0 leads; any others that arrive meanwhile help."""
    if member == 0:
        for index in range(len(trees.starts) - 1):
            _append(work.tree, _grow(problem, work, growth, board), growth.stack, trees, index)
        return
    job = shared_jobs.next_job(board, 0)
    while job != DISMISSED:
        _help(problem, work, board, job, member)
        job = shared_jobs.next_job(board, job)
