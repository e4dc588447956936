"""The curve kernel on random trees that use all that the format allows, whatever training would produce."""

import numpy as np
import pytest

from upslope.trees.binning import Bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact import tracing
from upslope.trees.format import LEVEL_SET, MISSING, SPLIT, STEP, Tree, Trees

COUNTS = np.array([255, 7, 1, 200, 5, 30, 255])
CATEGORICAL = np.array([False, False, False, True, True, False, False])
SPLIT_ON, STEPPED = [0, 1, 2, 3, 4], [0, 1, 5, 6]


def random_test(rng, feature):
    return feature, rng.integers(COUNTS[feature]).clip(max=MISSING - 1), rng.integers(2)


def random_tree(rng, depth, most_steps):
    splits, steps, sets, n_leaves = [], [], [], 0

    def grow(level):
        nonlocal n_leaves
        if level == depth or (level and rng.random() < 0.15):
            n_leaves += 1
            return ~(n_leaves - 1)
        node, test = len(splits), random_test(rng, rng.choice(SPLIT_ON))
        if rng.random() < 0.1:
            test = rng.integers(len(COUNTS)), MISSING, 0
        elif CATEGORICAL[test[0]] and rng.random() < 0.8:
            test = test[0], 0, LEVEL_SET
            sets.append(rng.integers(2**64, size=4, dtype=np.uint64))
        steps.extend(random_test(rng, f) for f in np.sort(rng.choice(STEPPED, rng.integers(most_steps + 1))))
        splits.append(None)
        ends = len(sets) - 1, len(steps)
        splits[node] = (*test, grow(level + 1), grow(level + 1), *ends)
        return node

    grow(0)
    values = [rng.integers(-99, 100, size) / 8 for size in (n_leaves, len(steps))]
    level_sets = np.array(sets, np.uint64).reshape(-1, 4)
    return Tree(np.array(splits, SPLIT), values[0], np.array(steps, STEP), values[1], level_sets)


def passes(test, bins):
    return np.where(
        bins == MISSING, test["kind"] == 0 and test["threshold"] < MISSING, bins > test["threshold"]
    )


def naive(tree, binned, node=0):
    if node < 0:
        return tree.leaves[~node]
    split, first = tree.splits[node], tree.splits[node - 1]["steps_end"] if node else 0
    total, bins = np.zeros(len(binned)), binned[:, split["feature"]]
    for index in range(first, split["steps_end"]):
        total += tree.step_values[index] * passes(tree.steps[index], binned[:, tree.steps[index]["feature"]])
    right = passes(split, bins)
    if split["kind"] == LEVEL_SET:
        right = np.unpackbits(tree.level_sets[split["level_set"]].view(np.uint8), bitorder="little")[bins] > 0
    total[right] += naive(tree, binned[right], split["right"])
    total[~right] += naive(tree, binned[~right], split["left"])
    return total


@pytest.mark.parametrize(("depth", "most_steps"), [(1, 0), (7, 0), (5, 4), (4, 20)])
def test_every_bin_of_every_feature_matches_a_naive_walk(depth, most_steps, monkeypatch):
    monkeypatch.setattr(tracing, "MOST_ROWS", 5)
    rng = np.random.default_rng(depth)
    trees = [random_tree(rng, depth, most_steps) for _ in range(5)]
    sizes = [(0, 0, 0)] + [(len(tree.splits), len(tree.steps), len(tree.level_sets)) for tree in trees]
    joined = Trees(Tree(*map(np.concatenate, zip(*trees, strict=True))), np.cumsum(sizes, axis=0))
    ensemble = Ensemble(Bins(np.empty((len(COUNTS), 256)), COUNTS, CATEGORICAL), joined, 3.0)
    binned = np.where(rng.random((12, 7)) < 0.15, MISSING, rng.integers(COUNTS, size=(12, 7))).astype(
        np.uint8
    )

    together = tracing.trace_bins(ensemble, binned, range(len(COUNTS)))
    for feature, count in enumerate(COUNTS):
        varied = np.repeat(binned, count + 1, axis=0)
        varied[:, feature] = np.tile([*range(count), MISSING], len(binned))
        expected = 3.0 + sum(naive(tree, varied) for tree in trees).reshape(len(binned), -1)
        np.testing.assert_array_equal(tracing.trace_bins(ensemble, binned, [feature])[0], expected)
        np.testing.assert_array_equal(together[feature], expected)
