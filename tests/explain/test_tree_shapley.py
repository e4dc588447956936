"""The kernel against the definition, on random trees that use everything the format allows."""

import numpy as np
import pytest

from tests.explain.shapley_reference import shapley_by_definition
from upslope.trees.binning import Bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.tree_shapley import FIRST_DEPTH, tree_shapley
from upslope.trees.format import LEVEL_SET, MISSING, SPLIT, STEP, Tree, Trees

N_BINS = 6


def random_tree(rng, n_features, depth, chain):
    """Steps may test the path's own features, and the last feature is a category."""
    splits, leaves, steps, level_sets = [], [], [], []

    def grow(left):
        if left == 0:
            leaves.append(rng.integers(-8, 9) / 8)
            return ~(len(leaves) - 1)
        node, feature = len(splits), rng.integers(n_features)
        splits.append(None)
        for stepped in np.sort(rng.integers(n_features - 1, size=rng.integers(3))):
            steps.append((stepped, rng.integers(N_BINS), rng.integers(2)))
        test, steps_end = (feature, rng.integers(N_BINS), rng.integers(2)), len(steps)
        if feature == n_features - 1:
            test = (feature, 0, LEVEL_SET)
            level_sets.append(rng.integers(2**64, size=4, dtype=np.uint64))
        if (chain and left > 3) or rng.random() < 0.1:
            test = (0, MISSING, 0)
        level_set = max(0, len(level_sets) - 1)
        children = grow(left - 1), grow(0 if chain else rng.integers(left))
        splits[node] = (*test, *children, level_set, steps_end)
        return node

    grow(depth)
    step_values = rng.integers(-8, 9, len(steps)) / 8
    level_sets = np.array(level_sets, np.uint64).reshape(-1, 4)
    return Tree(np.array(splits, SPLIT), np.array(leaves), np.array(steps, STEP), step_values, level_sets)


def random_rows(rng, n_rows, n_features):
    rows = rng.integers(N_BINS, size=(n_rows, n_features)).astype(float)
    return np.where(rng.random(rows.shape) < 0.15, np.nan, rows)


def random_ensemble(rng, n_features, depth, chain=False):
    trees = [random_tree(rng, n_features, depth, chain) for _ in range(3)]
    sizes = [(len(tree.splits), len(tree.steps), len(tree.level_sets)) for tree in trees]
    joined = Tree(*map(np.concatenate, zip(*trees, strict=True)))
    bins = Bins.fit(random_rows(rng, 200, n_features), np.arange(n_features) == n_features - 1)
    return Ensemble(bins, Trees(joined, np.cumsum([(0, 0, 0), *sizes], axis=0)), 0.5)


def assert_matches_definition(rng, ensemble, n_rows, n_background):
    n_features = len(ensemble.bins.counts)
    rows, background = random_rows(rng, n_rows, n_features), random_rows(rng, n_background, n_features)
    expected = shapley_by_definition(ensemble.raw, rows, background)
    assert np.abs(expected).max() > 0
    np.testing.assert_allclose(tree_shapley(ensemble, rows, background), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_random_trees_match_the_definition(seed):
    rng = np.random.default_rng(seed)
    assert_matches_definition(rng, random_ensemble(rng, 2 + seed % 5, 1 + seed % 9), 10, 20)


@pytest.mark.parametrize(("n_rows", "n_background"), [(1, 1), (64, 65), (65, 64), (128, 128), (129, 300)])
def test_any_number_of_rows_and_background_rows(n_rows, n_background):
    rng = np.random.default_rng(n_rows)
    assert_matches_definition(rng, random_ensemble(rng, 4, 6), n_rows, n_background)


def test_trees_deeper_than_the_first_scratch_space():
    rng = np.random.default_rng(0)
    assert_matches_definition(rng, random_ensemble(rng, 4, 3 * FIRST_DEPTH, chain=True), 5, 10)
