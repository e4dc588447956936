"""The drawn tree is the engine's, and shows what the lesson says of each rule."""

import numpy as np
import pytest

from upslope.lessons.constraints import RULES, explained
from upslope.lessons.rejecting import RejectingForest
from upslope.lessons.scene import dollars
from upslope.lessons.small_tree import COUNTS, PLACE, PRICES, SIZE, grow, tree_figure
from upslope.trees.bagged.forest import ForestRegressor


def walk(node, house):
    below = node.value if node.feature is None else walk(node.children[house[node.feature]], house)
    return below + node.step * house[SIZE]


@pytest.mark.parametrize("rule", RULES)
def test_following_the_drawing_gives_the_models_predictions(rule):
    tree = grow(rule)
    for place, size in np.ndindex(PRICES.shape):
        assert walk(tree.root, {SIZE: size, PLACE: place}) == pytest.approx(tree.predicted[place, size])
    assert dollars(tree.predicted[1, 0]) in explained(rule, tree)


def test_a_split_that_points_the_right_way_is_undone_below():
    root, predicted = grow("reject")
    assert root.feature == SIZE and root.children[0].sold < root.children[1].sold
    assert predicted == pytest.approx(PRICES) and predicted[1, 1] < predicted[1, 0]


def test_bounds_cap_the_small_lake_house_at_the_midpoint_drawn():
    tree = grow("bounds")
    assert tree.predicted[:, 0].max() == pytest.approx(np.average(PRICES, axis=0, weights=COUNTS).mean())
    labels = [label.text for label in tree_figure(tree, bounded=True).layout.annotations]
    assert any(f"at most &#36;{dollars(tree.predicted[1, 0])[1:]}" in label for label in labels)


def test_steps_keep_the_sign_and_miss_far_less_than_bounds():
    steps, bounds = grow("steps"), grow("bounds")
    assert steps.root.feature == PLACE and (np.diff(steps.predicted) > 0).all()
    assert abs(steps.predicted - PRICES).max() < abs(bounds.predicted - PRICES).max() / 3


def test_with_no_sign_to_reject_the_trees_are_the_engines():
    random = np.random.default_rng(0)
    X = random.integers(0, 40, (600, 3))
    y = X[:, 0] * np.sin(X[:, 1]) + random.normal(size=len(X))
    settings = {"max_depth": 5, "min_samples_leaf": 12, "bootstrap": False}
    ours, engines = (kind(1, **settings).fit(X, y).predict(X) for kind in (RejectingForest, ForestRegressor))
    assert ours == pytest.approx(engines)


def test_wrong_way_splits_are_rejected():
    X = np.repeat(np.arange(4), 5)[:, None]
    forest = RejectingForest(1, max_depth=5, bootstrap=False, monotonic_cst=[1])
    assert forest.fit(X, np.array([0, 5, 3, 9])[X[:, 0]]).predict(X[::5]) == pytest.approx([0, 4, 4, 9])
