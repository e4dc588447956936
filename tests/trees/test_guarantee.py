"""A constrained model is monotone for every input, and still useful."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

from tests.trees.reference import CLASSIFIERS, REGRESSORS, messy_table
from upslope import BoostedRegressor, ForestRegressor, InputError

regressors = pytest.mark.parametrize("make", REGRESSORS.values(), ids=REGRESSORS)
classifiers = pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
SQUARE = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def interacting_integers(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 8, (3000, 4)).astype(float)
    y = (
        np.sin(X[:, 0] * X[:, 2]) * 3
        + np.cos(X[:, 1] + X[:, 3] ** 2) * 2
        + X[:, 0] / 2
        - X[:, 1] * (X[:, 2] > 3)
    )
    return np.where(rng.random(X.shape) < 0.2, np.nan, X), y, rng.lognormal(size=len(y))


def assert_monotone_in_every_cell(model):
    cells = np.array(list(product([*range(8), np.nan], repeat=4)))
    response = model.response(cells).reshape(9, 9, 9, 9)
    assert np.diff(response[:8], axis=0).min() >= 0
    assert np.diff(response[:, :8], axis=1).max() <= 0
    assert np.ptp(response[:8], axis=0).max() > 0


@regressors
@pytest.mark.parametrize("copies", [1, 10, 100])
def test_a_right_way_split_does_not_hide_a_wrong_way_branch(make, copies):
    model = make(monotonic_cst=[1, 0]).fit(np.tile(SQUARE, (copies, 1)), np.tile([0, 6, 10, 4], copies))
    low_low, low_high, high_low, high_high = model.predict(SQUARE)
    assert low_high <= high_high
    assert low_low < high_low


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        *(make() for make in REGRESSORS.values()),
        ForestRegressor(20, max_samples=0.3, max_features=1, max_depth=4, random_state=1),
        ForestRegressor(3, bootstrap=False, min_samples_leaf=10, max_features=0.5, random_state=1),
        BoostedRegressor(loss="poisson"),
        BoostedRegressor(loss="gamma", max_depth=3),
        BoostedRegressor(early_stopping=True, random_state=0),
        BoostedRegressor(early_stopping="cv", random_state=0, learning_rate=1.0),
    ],
)
def test_regressors_are_monotone_whichever_other_features_are_missing(model, weighted):
    X, y, weights = interacting_integers(int(weighted))
    model.set_params(monotonic_cst=[1, -1, 0, 0]).fit(X, y + 20, weights if weighted else None)
    assert_monotone_in_every_cell(model)


@classifiers
def test_classifiers_are_monotone_and_give_probabilities(make):
    X, y, weights = interacting_integers(2)
    model = make(monotonic_cst=[1, -1, 0, 0]).fit(X, np.where(y > 0, "yes", "no"), weights)
    assert_monotone_in_every_cell(model)
    probabilities = model.predict_proba(X)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.score(X, np.where(y > 0, "yes", "no")) > 0.75


@regressors
@pytest.mark.parametrize("n_rows", [2, 10, 19, 20, 32, 33, 199, 200, 255, 256, 2049, 60_000])
def test_data_that_only_fall_give_a_constant(make, n_rows):
    x = np.arange(n_rows, dtype=float)[:, None]
    assert np.ptp(make(monotonic_cst=[1]).fit(x, -x[:, 0]).predict(x)) == 0


@regressors
def test_zero_signs_change_nothing(make):
    X, y = messy_table(0)
    assert np.array_equal(make(monotonic_cst=[0] * 5).fit(X, y).predict(X), make().fit(X, y).predict(X))


@regressors
@pytest.mark.parametrize("n_features", [1, 4])
def test_every_feature_may_have_a_sign(make, n_features):
    rng = np.random.default_rng(0)
    X = rng.random((3000, n_features))
    y = np.sum(X**2, axis=1)
    model = make(monotonic_cst=[1] * n_features).fit(X[:2000], y[:2000] + rng.normal(0, 0.05, 2000))
    assert model.score(X[2000:], y[2000:]) > (
        0.7 if getattr(model, "monotone_rule", "") == "bounds" else 0.97
    )
    assert np.all(model.predict(X + rng.random(X.shape) / 10) >= model.predict(X))


@classifiers
def test_three_classes_are_refused_with_an_offer(make):
    with pytest.raises(InputError, match="one class against the rest"):
        make(monotonic_cst=[1]).fit(np.arange(30.0)[:, None], np.arange(30) % 3)


@regressors
@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (0, 1e200)])
def test_the_targets_scale_does_not_matter(make, offset, scale):
    x = np.tile(np.arange(20.0), 20)[:, None]
    ordinary = make(monotonic_cst=[1]).fit(x, x[:, 0]).predict(x)
    extreme = make(monotonic_cst=[1]).fit(x, offset + scale * x[:, 0]).predict(x)
    np.testing.assert_allclose((extreme - offset) / scale, ordinary, atol=1e-3)
    np.testing.assert_allclose(ordinary, x[:, 0], atol=0.05)


@regressors
def test_signs_follow_names_in_any_column_order(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"up": rng.random(300), "city": rng.choice(["b", "a"], 300), "down": rng.random(300)})
    y = X.up - X.down + rng.normal(0, 0.3, 300)
    for order in permutations(X):
        model = make(monotonic_cst={"up": 1, "down": -1}).fit(X[list(order)], y)
        assert np.all(model.predict(X.assign(up=X.up + 0.1)) >= model.predict(X))
        assert np.all(model.predict(X.assign(down=X.down + 0.1)) <= model.predict(X))


@pytest.mark.parametrize(
    ("signs", "culprit"),
    [
        ([1, np.nan], "'b' is nan"),
        ([2, 0], "'a' is 2"),
        ([1], "1 sign.* for 2 columns"),
        ({"typo": 1}, "typo"),
        ({"b": 1}, "Order its levels"),
    ],
)
def test_a_bad_sign_names_its_culprit(signs, culprit):
    with pytest.raises(InputError, match=culprit):
        ForestRegressor(monotonic_cst=signs).fit(pd.DataFrame({"a": [0, 1], "b": ["x", "y"]}), [0, 1])


@regressors
def test_levels_keep_their_declared_order(make):
    levels = ["low", "medium", "high"]
    X = pd.DataFrame({"size": pd.Categorical(levels * 200, levels, ordered=True)})
    model = make(monotonic_cst={"size": 1}).fit(X, [1, 3, 2] * 200)
    np.testing.assert_allclose(model.predict(pd.DataFrame({"size": levels})), [1, 2.5, 2.5], atol=0.05)


@regressors
@pytest.mark.parametrize("unknown", [10, -10, 2])
def test_a_missing_value_is_outside_the_order(make, unknown):
    x = np.tile([1, 2, 3, np.nan], 200)[:, None]
    model = make(monotonic_cst=[1]).fit(x, [1, 3, 2, unknown] * 200)
    np.testing.assert_allclose(model.predict(x[:4]), [1, 2.5, 2.5, unknown], atol=0.3)


@regressors
def test_a_straight_line_stays_straight(make):
    x = np.tile(np.arange(25.0), 20)[:, None]
    assert rmse(make(monotonic_cst=[1]).fit(x, x[:, 0]), x, x[:, 0]) < 0.3


@pytest.mark.parametrize("max_features", [1.0, 1 / 3])
def test_steps_draw_no_false_cliff_among_other_effects(max_features):
    rng = np.random.default_rng(0)
    X = rng.random((4000, 5))
    y = 3 * X[:, 0] + 2 * np.sin(6 * X[:, 1]) + 2 * X[:, 2] * X[:, 3] + rng.normal(0, 0.5, 4000)
    grid = np.linspace(0.02, 0.98, 49)

    def gaps(signs):
        model = ForestRegressor(60, max_features=max_features, monotonic_cst=signs, random_state=0).fit(X, y)
        curve = np.array(
            [model.predict(np.column_stack([np.full(200, x), X[:200, 1:]])).mean() for x in grid]
        )
        return curve - curve.mean() - 3 * (grid - grid.mean())

    constrained, free = gaps([1, 0, 0, 0, 0]), gaps(None)
    assert constrained.std() <= free.std()
    assert np.abs(np.diff(constrained)).max() < 0.2
