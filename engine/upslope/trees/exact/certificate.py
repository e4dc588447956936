"""The one-pass proof: where could any single tree go the wrong way?

A tree's output changes between bins b and b + 1 of a feature only through a step or a split that parts them.
A step is harmless if its value has the right sign. A split is harmless if all that its low side can give is
on the right side of all that its high side can give. If everything is harmless, the sum is monotone.
"""

from typing import Any

import numpy as np

from upslope.arrays import Floats
from upslope.kernels.jit import helper, kernel
from upslope.kernels.parallel import run_tasks, spans
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import LEVEL_SET, Tree, Trees, as_bin, goes_right, missing_bin, steps_start, tree_at

_SPLITS_A_TASK = 100_000


def doubts(ensemble: Ensemble, feature: int, sign: int) -> Floats:
    """For each boundary between the feature's bins, a bound on how far the sum can go the wrong way there."""
    n_boundaries, most_splits = ensemble.bins.counts[feature] - 1, ensemble.trees.most_splits

    def of_trees(span: slice) -> Floats:
        found, ranges = np.zeros(n_boundaries), np.empty((most_splits, 2))
        _add_doubts(ensemble.trees, (span.start, span.stop), feature, float(sign), ranges, found)
        return found

    trees_a_task = 1 + _SPLITS_A_TASK // (1 + most_splits)
    return np.sum(run_tasks(of_trees, spans(ensemble.n_trees, trees_a_task)), axis=0)


@helper
def _range_of(tree: Tree, child: int, sign: float, ranges: Floats) -> tuple[float, float]:
    if child < 0:
        return sign * tree.leaves[~child], sign * tree.leaves[~child]
    return ranges[child, 0], ranges[child, 1]


@helper
def _doubt_set(tree: Tree, split: Any, entering: float, leaving: float, found: Floats) -> None:
    """A level set parts two neighbouring bins wherever they enter it or leave it."""
    for boundary in range(len(found)):
        lower = goes_right(tree, split, as_bin(boundary, split["threshold"]))
        if lower != goes_right(tree, split, as_bin(boundary + 1, split["threshold"])):
            found[boundary] += leaving if lower else entering


@kernel
def _add_doubts(
    trees: Trees, span: tuple[int, int], feature: int, sign: float, ranges: Floats, found: Floats
) -> None:
    """`ranges[node]` bounds sign × the output from that node down, for rows that have the feature."""
    for index in range(*span):
        tree = tree_at(trees, index)
        for node in range(len(tree.splits) - 1, -1, -1):
            split = tree.splits[node]
            low, high = _range_of(tree, split["left"], sign, ranges)
            own, threshold = split["feature"] == feature, split["threshold"]
            unpassed = threshold == missing_bin(threshold) or (own and threshold >= len(found))
            if split["kind"] == LEVEL_SET or not unpassed:
                right_low, right_high = _range_of(tree, split["right"], sign, ranges)
                if own and split["kind"] == LEVEL_SET:
                    _doubt_set(tree, split, max(high - right_low, 0.0), max(right_high - low, 0.0), found)
                elif own:
                    found[threshold] += max(high - right_low, 0.0)
                low, high = min(low, right_low), max(high, right_high)
            for place in range(steps_start(tree, node), split["steps_end"]):
                step, value = tree.steps[place], sign * tree.step_values[place]
                if value < 0 and step["feature"] == feature and step["threshold"] < len(found):
                    found[step["threshold"]] -= value
                low, high = low + min(value, 0.0), high + max(value, 0.0)
            ranges[node, 0], ranges[node, 1] = low, high
