"""A forest that only rejects wrong-way splits. That guarantees nothing, so the engine has no such rule."""

from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from upslope.arrays import Bytes, Floats, Ints
from upslope.kernels.jit import helper, kernel
from upslope.kernels.parallel import run_tasks
from upslope.kernels.random_bits import random_bits
from upslope.model.schema import Rows
from upslope.trees.bagged.forest import ForestRegressor
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import (
    MISSING,
    MISSING_RIGHT,
    Tree,
    TreeBuffer,
    Trees,
    blank_tree,
    filled_part,
    round_values,
)
from upslope.trees.splitting import attach


class _Problem(NamedTuple):
    binned: Bytes  # (rows, features)
    y: Floats
    draws: Ints  # (rows,) how often the bootstrap took each
    signs: Ints
    max_features: int
    min_rows: int
    deck: Ints  # (features,) to draw from
    random: Ints  # (1,) uint64
    histogram: Floats  # (bins, 3) rows, draws and total: zero between uses


class RejectingForest(ForestRegressor):
    """For the lessons' tables only: complete, unweighted numbers, and `max_features` as a share."""

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        assert sample_weight is None and isinstance(self.max_features, float) and self.max_depth
        training, signs = self._binned(X, y, None)[0], self.schema_.signs(self.monotonic_cst)
        (n_rows, width), depth = training.binned.shape, self.max_depth
        binned, targets = np.ascontiguousarray(training.binned), np.array(training.y)
        features, min_rows = max(1, int(self.max_features * width)), int(self.min_samples_leaf)

        def grow(number: int) -> Trees:
            random = np.random.default_rng(number)
            drawn = random.integers(n_rows, size=n_rows) if self.bootstrap else np.arange(n_rows)
            draws, tree = np.bincount(drawn, minlength=n_rows), blank_tree(n_rows)
            scratch = np.arange(width), np.array([number], np.uint64), np.zeros((MISSING + 1, 3))
            problem = _Problem(binned, targets, draws, signs, features, min_rows, *scratch)
            n_splits = _grow(problem, np.flatnonzero(draws), np.zeros((depth + 1, 4), np.int64), tree)
            return filled_part(tree, np.array([(0, 0, 0), (n_splits, 0, 0)]))

        grown = run_tasks(grow, range(self.n_estimators))
        trees = reduce(TreeBuffer.add, grown, TreeBuffer(self.n_estimators)).trees
        round_values(trees, 1 / self.n_estimators)
        self.ensemble_ = Ensemble(training.bins, trees, 0.0)
        self._choose_response(targets, stepping=False)
        return self


@helper
def _best_threshold(
    problem: _Problem, rows: Ints, feature: int, weight: float, total: float
) -> tuple[float, int]:
    """The gain and threshold of the feature's best split that does not go against its sign."""
    histogram, lowest, highest = problem.histogram, MISSING, 0
    for row in rows:
        bin_ = int(problem.binned[row, feature])
        lowest, highest = min(lowest, bin_), max(highest, bin_)
        histogram[bin_, 0] += 1
        histogram[bin_, 1] += problem.draws[row]
        histogram[bin_, 2] += problem.draws[row] * problem.y[row]
    best = count = left_weight = left_total = 0.0
    threshold = below = 0
    for bin_ in range(lowest, highest + 1):
        if histogram[bin_, 0] == 0:
            continue
        if min(count, len(rows) - count) >= problem.min_rows:
            rise = (total - left_total) / (weight - left_weight) - left_total / left_weight
            gain = rise * rise * left_weight * (weight - left_weight)
            if gain > best and rise * problem.signs[feature] >= 0:
                best, threshold = gain, (below + bin_ - 1) // 2
        count += histogram[bin_, 0]
        left_weight += histogram[bin_, 1]
        left_total += histogram[bin_, 2]
        histogram[bin_, 0] = histogram[bin_, 1] = histogram[bin_, 2] = 0
        below = bin_
    return best, threshold


@helper
def _best_split(problem: _Problem, rows: Ints, weight: float, total: float) -> tuple[int, int]:
    """As in the engine, the search goes past `max_features` until some split is possible."""
    deck, best, feature, threshold = problem.deck, 0.0, -1, 0
    for place in range(len(deck)):
        if place >= problem.max_features and feature >= 0:
            break
        other = place + np.int64(random_bits(problem.random) % np.uint64(len(deck) - place))
        deck[place], deck[other] = deck[other], deck[place]
        gain, found = _best_threshold(problem, rows, deck[place], weight, total)
        if gain > best:
            best, feature, threshold = gain, deck[place], found
    return feature, threshold


@kernel
def _grow(problem: _Problem, order: Ints, waiting: Ints, tree: Tree) -> int:
    """Grow depth first, as deep as `waiting` has room for, and return the number of splits."""
    start = depth = parent = n_waiting = n_splits = n_leaves = 0
    end = len(order)
    while True:
        weight = total = 0.0
        for row in order[start:end]:
            weight += problem.draws[row]
            total += problem.draws[row] * problem.y[row]
        feature, threshold = -1, 0
        if depth + 1 < len(waiting) and end - start >= 2 * problem.min_rows:
            feature, threshold = _best_split(problem, order[start:end], weight, total)
        if feature >= 0:
            split, middle = tree.splits[n_splits], start
            split["feature"], split["threshold"], split["kind"] = feature, threshold, MISSING_RIGHT
            split["level_set"] = split["steps_end"] = 0
            for place in range(start, end):
                if problem.binned[order[place], feature] <= threshold:
                    order[place], order[middle] = order[middle], order[place]
                    middle += 1
            attach(tree, parent, n_splits)
            right = waiting[n_waiting]
            right[0], right[1], right[2], right[3] = middle, end, depth + 1, ~n_splits
            end, depth, parent = middle, depth + 1, n_splits
            n_splits, n_waiting = n_splits + 1, n_waiting + 1
            continue
        attach(tree, parent, ~n_leaves)
        tree.leaves[n_leaves] = total / weight
        if n_waiting == 0:
            return n_splits
        n_leaves, n_waiting = n_leaves + 1, n_waiting - 1
        start, end, depth, parent = waiting[n_waiting]
