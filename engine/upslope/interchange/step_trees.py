"""Upslope's trees as plain binary trees, in which each run of steps becomes a small tree of its own."""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.interchange.nodes import LEAF
from upslope.trees.format import Trees


class Branches(NamedTuple):
    """As in `Nodes`. A child comes after its parent."""

    sizes: Ints  # (trees,) in nodes
    test: Ints  # (nodes,) a place among all the splits and then all the steps, or LEAF
    left: Ints
    right: Ints
    value: Floats


class _Paths(NamedTuple):
    """How each split is reached."""

    parent: Ints  # -1 at a root
    on_right: Ints
    depth: Ints


def count_splits(trees: Trees) -> int:
    """How many the plain trees would have."""
    count = len(trees.joined.splits) + len(trees.joined.steps)
    return count + int(_paths(trees).depth[_runs(trees)[0]].sum()) if len(trees.joined.steps) else count


def plain_trees(trees: Trees) -> Branches:
    parts = (_without_steps(trees), *([_from_steps(trees)] if len(trees.joined.steps) else []))
    return Branches._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _without_steps(trees: Trees) -> Branches:
    """Each tree's splits, and then its leaves."""
    splits, counts = trees.joined.splits, np.diff(trees.starts[:, 0])
    is_split = np.repeat(np.tile([True, False], len(counts)), np.column_stack([counts, counts + 1]).ravel())
    test, left, right = np.full((3, len(is_split)), LEAF)
    value, first_leaf = np.zeros(len(is_split)), np.repeat(counts, counts)
    test[is_split], value[~is_split] = np.arange(len(splits)), trees.joined.leaves
    for children, given in ((left, splits["left"]), (right, splits["right"])):
        children[is_split] = np.where(given < 0, first_leaf + ~given, given)
    return Branches(2 * counts + 1, test, left, right, value)


def _from_steps(trees: Trees) -> Branches:
    """A run's tree follows the path to its split, is 0 off that path, and then bisects the run."""
    owners, starts, order = _runs(trees)
    paths, first_step = _paths(trees), len(trees.joined.splits)
    parents, sides, values = paths.parent.tolist(), paths.on_right.tolist(), trees.joined.step_values
    nodes: list[tuple[int, int, int, float]] = []

    def bisect(tests: list[int], heights: list[float], root: int) -> None:
        if not tests:
            nodes.append((LEAF, LEAF, LEAF, heights[0]))
            return
        middle, left = len(tests) // 2, len(nodes) - root + 1
        nodes.append((tests[middle], left, left + 2 * middle + 1, 0.0))
        bisect(tests[:middle], heights[: middle + 1], root)
        bisect(tests[middle + 1 :], heights[middle + 1 :], root)

    for split, run in zip(owners.tolist(), np.split(order, starts[1:]), strict=True):
        root = len(nodes)
        while parents[split] >= 0:  # The tests of a path can come in any order.
            off, on = len(nodes) - root + 1, len(nodes) - root + 2
            nodes.append((parents[split], off, on, 0.0) if sides[split] else (parents[split], on, off, 0.0))
            nodes.append((LEAF, LEAF, LEAF, 0.0))
            split = parents[split]
        bisect((first_step + run).tolist(), [0.0, *values[run].cumsum().tolist()], root)
    sizes = 2 * (paths.depth[owners] + np.diff(starts, append=len(order))) + 1
    return Branches(sizes, *map(np.array, zip(*nodes, strict=True)))


def _runs(trees: Trees) -> tuple[Ints, Ints, Ints]:
    """Steps of one split, feature and kind: each run's split, its start, and the steps in ascending order."""
    steps, starts = trees.joined.steps, trees.starts
    ends = trees.joined.splits["steps_end"] + np.repeat(starts[:-1, 1], np.diff(starts[:, 0]))
    owners = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    keys = (owners << 16 | steps["feature"]) << 1 | steps["kind"]
    order = np.argsort(keys << 8 | steps["threshold"], kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return owners[order[firsts]], firsts, order


def _paths(trees: Trees) -> _Paths:
    splits, level = trees.joined.splits, trees.starts[:-1, 0]
    roots = np.repeat(level, np.diff(trees.starts[:, 0]))
    paths = _Paths(np.full(len(splits), -1), *np.zeros((2, len(splits)), np.int64))
    while len(level):
        children = np.array([splits["left"][level], splits["right"][level]])
        sides, places = np.nonzero(children >= 0)
        parents = level[places]
        level = roots[parents] + children[sides, places]
        paths.parent[level], paths.on_right[level] = parents, sides
        paths.depth[level] = paths.depth[parents] + 1
    return paths
