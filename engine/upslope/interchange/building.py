"""From a table of nodes to an ensemble of wide trees.

Kernels check no bounds, and the table may come from any file. So `check` proves that it is a set of trees.
"""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.interchange.limits import LIMITS, require, within_limit
from upslope.interchange.nodes import LEAF, Nodes
from upslope.kernels.jit import kernel
from upslope.model.schema import Column, Schema
from upslope.trees.binning import WideBins
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import (
    LEVEL_SET,
    MISSING_LEFT,
    STEP,
    WIDE_SPLIT,
    Tree,
    Trees,
    round_values,
    value_bound,
)

_LARGEST = 1e290  # Sums of such values stay finite.


class _Shape(NamedTuple):
    """The nodes' places when each tree is numbered in preorder."""

    places: Ints  # (nodes,) int32: a split's index in its tree, or ~index of a leaf
    reached: Flags  # (nodes,) False for those that pruning cut off
    n_splits: Ints  # (trees,)


def check(nodes: Nodes, schema: Schema) -> None:
    sizes = np.diff(nodes.starts)
    require(nodes.n_trees > 0 and nodes.starts[0] == 0 and sizes.min() > 0, "it lacks trees")
    within_limit(nodes.n_trees, "trees")
    within_limit(nodes.starts[-1], "nodes")
    within_limit(sizes.max(), "nodes in one tree")
    within_limit(len(schema.columns), "columns")
    within_limit(sum(len(column.levels) for column in schema.columns), "category levels")
    require(len(schema.names) == len(schema.columns) > 0, "its columns lack names of their own")
    arrays = nodes.feature, nodes.threshold, nodes.missing_left, nodes.left, nodes.right, nodes.value
    require(all(len(array) == nodes.starts[-1] for array in arrays), "its lists of nodes differ in length")
    require(LEAF <= nodes.feature.min() <= nodes.feature.max() < len(schema.columns), "a split has no column")
    is_leaf = nodes.feature == LEAF
    require((is_leaf | ~np.isnan(nodes.threshold)).all(), "a threshold is not a number")
    require((np.abs(np.append(nodes.value[is_leaf], nodes.base)) < _LARGEST).all(), "a value is not finite")
    for column in schema.columns:
        is_sound = len(set(column.levels)) == len(column.levels) and bool(column.levels) == column.has_levels
        require(is_sound, f"the levels of {column.name!r} are repeated or absent")
    special = _special(nodes)
    require(((special >= 0) & (special < len(is_leaf))).all() and not is_leaf[special].any(), "a leaf splits")
    require(-_LARGEST < nodes.blank[0] <= nodes.blank[1] < _LARGEST, "its missing value is not a number")
    for node in nodes.further:
        on_numbers = not schema.columns[nodes.feature[node]].has_levels
        require(on_numbers and (np.diff(nodes.cuts(node)) > 0).all(), "a split's thresholds are out of order")
    for node, levels in nodes.levels.items():
        n_levels = len(schema.columns[nodes.feature[node]].levels)
        require(
            n_levels and (not len(levels) or 0 <= levels.min() <= levels.max() < n_levels),
            "a level is unknown",
        )
    _shape(nodes)


def build(nodes: Nodes, schema: Schema, source_type: type[np.float32] | type[np.float64]) -> Ensemble:
    """The ensemble of a table that has passed `check`."""
    shape = _shape(nodes)
    is_split = shape.reached & (nodes.feature != LEAF)
    bins, ranks, by_set = _rank(nodes, schema, np.flatnonzero(is_split))
    n_splits = np.maximum(shape.n_splits, 1)
    level_sets = _level_sets(nodes, schema, bins, np.flatnonzero(by_set), int(n_splits.max()))
    starts = np.zeros((nodes.n_trees + 1, 3), np.int64)
    starts[1:, 0] = np.cumsum(n_splits)
    starts[1:, 2] = np.cumsum(np.add.reduceat(by_set, nodes.starts[:-1], dtype=np.int64))
    joined = Tree(
        np.zeros(starts[-1, 0], WIDE_SPLIT),
        np.empty(starts[-1, 0] + nodes.n_trees),
        np.empty(0, STEP),
        np.empty(0),
        level_sets,
    )
    trees, tests = Trees(joined, starts), (nodes.feature, ranks, nodes.missing_left, by_set)
    _fill(nodes.starts, (nodes.left, nodes.right, nodes.value), tests, shape, bins.counts[0] - 1, trees)
    round_values(trees)
    noise = nodes.n_trees * np.ldexp(value_bound(trees), -49)  # A step of the values' grid for each tree.
    return Ensemble(bins, trees, nodes.base, source_type, float(noise))


def _special(nodes: Nodes) -> Ints:
    """The splits that do more than compare a number with a threshold."""
    return np.array([*nodes.levels, *nodes.blanking, *nodes.further], np.int64)


def _shape(nodes: Nodes) -> _Shape:
    n_nodes = len(nodes.feature)
    shape = _Shape(np.empty(n_nodes, np.int32), np.zeros(n_nodes, bool), np.empty(nodes.n_trees, np.int64))
    stack = np.empty((LIMITS["splits on one path"] + 3, 2), np.int64)
    depth = _number(nodes.starts, nodes.feature, nodes.left, nodes.right, shape, stack)
    require(depth >= 0, "a tree's branches do not join up")
    within_limit(depth, "splits on one path")
    return shape


@kernel
def _number(starts: Ints, feature: Ints, left: Ints, right: Ints, shape: _Shape, stack: Ints) -> int:
    """Return the greatest depth, or one that fills the stack, or -1 if a node is absent or met twice."""
    deepest = 0
    for tree in range(len(starts) - 1):
        stack[0, 0] = stack[0, 1] = n_splits = n_leaves = 0
        n_waiting = 1
        while n_waiting:
            n_waiting -= 1
            node, depth = starts[tree] + stack[n_waiting, 0], stack[n_waiting, 1]
            if not starts[tree] <= node < starts[tree + 1] or shape.reached[node]:
                return -1
            shape.reached[node], deepest = True, max(deepest, depth)
            if depth + 2 >= len(stack):
                return deepest
            if feature[node] == LEAF:
                shape.places[node], n_leaves = ~n_leaves, n_leaves + 1
                continue
            shape.places[node], n_splits = n_splits, n_splits + 1
            stack[n_waiting, 0], stack[n_waiting + 1, 0] = right[node], left[node]
            stack[n_waiting, 1] = stack[n_waiting + 1, 1] = depth + 1
            n_waiting += 2
        shape.n_splits[tree] = n_splits
    return deepest


def _rank(nodes: Nodes, schema: Schema, splits: Ints) -> tuple[WideBins, Ints, Flags]:
    """The bins, each split's last bin that goes left, and the splits that need a level set instead."""
    ranks, by_set = np.zeros(len(nodes.feature), np.uint32), np.zeros(len(nodes.feature), bool)
    listed = np.zeros(len(by_set), bool)
    listed[_special(nodes)] = True
    by_set[splits] = listed[splits]
    features = nodes.feature[splits].astype(np.uint16)
    ends = np.cumsum(np.bincount(features, minlength=len(schema.columns)))
    groups = np.split(splits[features.argsort(kind="stable")], ends[:-1])
    all_edges = []
    for column, own in zip(schema.columns, groups, strict=True):
        thresholds = nodes.threshold[own]
        if column.has_levels:
            last = len(column.levels) - 1
            edges = np.arange(last + 1.0) if column.kind == "category" else np.arange(last) + 0.5
            ranks[own] = np.floor(thresholds.clip(0, last))
            by_set[own] |= thresholds < 0
        else:
            blank = nodes.blank if np.isin(own, nodes.blanking).any() else ()
            further = (nodes.further.get(node, ()) for node in own[by_set[own]].tolist())
            known = np.concatenate([thresholds.clip(np.finfo(np.float64).min), blank, *further, [np.inf]])
            edges, found = np.unique(known, return_inverse=True)
            edges, ranks[own] = edges[:-1], found[: len(own)]
        all_edges.append(np.append(edges, np.inf))
    categorical = np.array([column.kind == "category" for column in schema.columns])
    return WideBins(all_edges, np.array(list(map(len, all_edges))) - categorical, categorical), ranks, by_set


def _level_sets(nodes: Nodes, schema: Schema, bins: WideBins, splits: Ints, most_splits: int) -> Ints:
    features = np.unique(nodes.feature[splits])
    n_words = int(bins.counts[features].max(initial=0)) // 64 + 1
    within_limit(len(splits), "splits on levels")
    within_limit(8 * n_words * (len(splits) + 2 * most_splits), "bytes of level sets")
    tops = {feature: _tops(schema.columns[feature], bins.edges[feature]) for feature in features.tolist()}
    sets, blanking = np.empty((len(splits), n_words), np.uint64), set(nodes.blanking.tolist())
    made: dict[object, int] = {}  # Many splits are alike.
    for row, node in enumerate(splits.tolist()):
        test = nodes.levels[node] if node in nodes.levels else nodes.cuts(node)
        key = nodes.feature[node], test.dtype, test.tobytes(), nodes.missing_left[node], node in blanking
        if made.setdefault(key, row) != row:
            sets[row] = sets[made[key]]
            continue
        flags, own = np.zeros(64 * n_words, bool), tops[nodes.feature[node]]
        flags[-1] = not nodes.missing_left[node]
        if node in nodes.levels:
            flags[nodes.levels[node]] = True
        else:
            flags[: len(own)] = nodes.passes(node, own, node in blanking)
        sets[row] = np.packbits(flags, bitorder="little").view("<u8")
    return sets


def _tops(column: Column, edges: Floats) -> Floats:
    """The largest value in each bin."""
    return np.arange(len(column.levels), dtype=np.float64) if column.has_levels else edges


@kernel
def _fill(
    starts: Ints,
    links: tuple[Ints, Ints, Floats],
    tests: tuple[Ints, Ints, Flags, Flags],
    shape: _Shape,
    unpassed: int,
    trees: Trees,
) -> None:
    """A tree that is one leaf becomes a split on the first feature at a threshold that no row passes."""
    (left, right, value), (feature, ranks, missing_left, by_set) = links, tests
    for tree in range(len(starts) - 1):
        root, first, n_sets = starts[tree], trees.starts[tree, 0], 0
        splits, leaves = trees.joined.splits[first:], trees.joined.leaves[first + tree :]
        if feature[root] == LEAF:
            split, leaves[1] = splits[0], value[root]
            split["threshold"], split["kind"], split["left"], split["right"] = unpassed, MISSING_LEFT, ~0, ~1
        for node in range(root, starts[tree + 1]):
            if shape.reached[node] and feature[node] == LEAF:
                leaves[~shape.places[node]] = value[node]
            elif shape.reached[node]:
                split = splits[shape.places[node]]
                split["feature"], split["threshold"] = feature[node], ranks[node]
                split["left"], split["right"] = (
                    shape.places[root + left[node]],
                    shape.places[root + right[node]],
                )
                split["kind"] = LEVEL_SET if by_set[node] else MISSING_LEFT * missing_left[node]
                split["level_set"], n_sets = n_sets, n_sets + by_set[node]
