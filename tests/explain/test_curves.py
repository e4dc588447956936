import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_regressor
from sklearn.exceptions import NotFittedError

from upslope import BoostedClassifier, BoostedRegressor, ForestClassifier, ForestRegressor, InputError, ice
from upslope.data.spread import Spread
from upslope.explain import curves as module
from upslope.explain.curves import dependences, wrong_way_share
from upslope.explain.effects.views import ale, surface
from upslope.explain.importance import importance
from upslope.svm.pipeline import StandardisedSVC
from upslope.trees.exact.tracing import points_between

SIGNS = {"size": 1, "grade": 1, "sold": -1}
MODELS = {
    "stepped forest": ForestRegressor(8, monotonic_cst=SIGNS, random_state=0),
    "bounded forest": ForestRegressor(8, monotonic_cst=SIGNS, monotone_rule="bounds", random_state=0),
    "forest classifier": ForestClassifier(8, monotonic_cst=SIGNS, random_state=0),
    "boosting": BoostedRegressor(30, monotonic_cst=SIGNS),
    "poisson": BoostedRegressor(30, loss="poisson", monotonic_cst=SIGNS),
    "boosted classifier": BoostedClassifier(30, monotonic_cst=SIGNS),
    "svm": StandardisedSVC(monotonic_cst=SIGNS),
}


def simulate(seed):
    rng, n = np.random.default_rng(seed), 1200
    grade, town, day = rng.integers(3, size=n), rng.integers(6, size=n), rng.integers(400, size=n)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "noise": rng.normal(size=n),
            "grade": pd.Categorical.from_codes(grade, ["low", "medium", "high", "unseen"], ordered=True),
            "town": pd.Categorical.from_codes(town, [*"fedcba", "unseen"]),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, unit="D"),
        }
    )
    y = np.exp((X["size"] + grade / 2 + town % 2 - day / 400 + rng.normal(size=n)) / 3)
    return X.mask(rng.random(X.shape) < 0.1), y


@pytest.fixture(scope="module")
def table():
    return simulate(0)


@pytest.fixture(scope="module", params=list(MODELS))
def model(request, table):
    X, y = table
    model = MODELS[request.param]
    return model.fit(X, y if is_regressor(model) else y > y.median())


def response(model, X):
    if is_regressor(model):
        return model.predict(X)
    return model.decision_function(X) if isinstance(model, StandardisedSVC) else model.predict_proba(X)[:, 1]


def exact_tree(X, y, **options):
    """A model that reproduces y."""
    return BoostedRegressor(3, learning_rate=1.0, min_samples_leaf=1, max_leaf_nodes=255, **options).fit(X, y)


def test_curves_equal_predictions_with_the_feature_set_to_each_grid_value(model, table):
    X = table[0][:12]
    for name in X:
        curves = ice(model, X, name)
        varied = X.loc[X.index.repeat(len(curves.grid))].assign(**{name: np.tile(curves.grid, len(X))})
        tolerance = 1e-8 if isinstance(model, StandardisedSVC) else 0
        np.testing.assert_allclose(curves.individual.ravel(), response(model, varied), 0, tolerance)
        np.testing.assert_allclose(curves.missing, response(model, X.assign(**{name: None})), 0, tolerance)
        assert np.isfinite(curves.points).all()
        assert (np.diff(curves.points) > 0).all()


def test_curves_hold_between_and_beyond_the_grid_points(model, table):
    X = table[0][:1]
    curves, values = ice(model, X, "size"), np.linspace(-6, 6, 2001)
    expected = response(model, X.loc[X.index.repeat(len(values))].assign(size=values))
    np.testing.assert_allclose(curves.at(values, curves.individual[0]), expected, atol=1e-9)


def test_all_dependences_at_once_equal_the_main_curves(model, table, monkeypatch):
    monkeypatch.setattr(module, "FEATURES_AT_ONCE", 3)
    X, weights = table[0][:40], np.arange(40.0)
    for name, found in dependences(model, X, weights).items():
        curves = ice(model, X, name, weights)
        np.testing.assert_array_equal(found.average, curves.average)
        np.testing.assert_allclose(found.average, weights @ curves.individual / weights.sum())
        assert found.missing_average == curves.missing_average
        assert found.wrong_way_share(1) == (np.diff(curves.individual) < 0).any(axis=1).mean()


def test_a_constrained_model_never_goes_the_wrong_way(model, table):
    X, weights = table[0], np.random.default_rng(0).random(1200)
    found = dependences(model, X, weights)
    assert wrong_way_share(found, SIGNS) == 0
    assert wrong_way_share(found, {"size": -1}) > 0.9
    assert wrong_way_share(found, {"size": 0}) is None
    for name, sign in SIGNS.items():
        assert (sign * np.diff(found[name].average) >= 0).all()
        assert (sign * np.diff(ale(model, X, name, weights).average) >= 0).all()


def test_a_narrow_dip_is_found_whatever_rows_are_given():
    x = np.arange(250.0)[:, None]
    curves = ice(exact_tree(x, x[:, 0] - 5 * (x[:, 0] == 137)), [[0.0]], 0)
    np.testing.assert_array_equal(curves.grid, x[:, 0])
    assert np.flatnonzero(curves.wrong_way(1)).tolist() == [136]


@pytest.mark.parametrize(
    "edges", [[0.0], [1e300], [-1.7e308, 1.7e308], [1, np.nextafter(1, 2)], [5e-324, 1e-323], [1e-12, 3, 4]]
)
def test_the_grid_has_a_finite_point_in_every_interval(edges):
    points = points_between(np.array(edges, float))
    assert np.isfinite(points).all()
    assert np.searchsorted(edges, points).tolist() == list(range(len(edges) + 1))


def test_the_average_is_the_mean_of_the_curves_not_of_the_rows_nearby():
    X = np.repeat([[0.0, 0], [0, 1], [1, 0], [1, 1]], [4, 1, 1, 4], axis=0)
    assert ice(exact_tree(X, X @ [10, 4]), X, 0).average == pytest.approx([2, 12], abs=1e-4)


def test_the_average_is_on_the_scale_of_the_target():
    x = np.arange(20.0)[:, None]
    assert ice(exact_tree(x, 1000 + x[:, 0]), x, 0).average == pytest.approx(1000 + x[:, 0])


def test_a_missing_value_has_a_point_of_its_own():
    x = np.array([[1], [2], [np.nan], [4]])
    curves = ice(exact_tree(x, [1, 2, 10, 4]), x, 0)
    assert np.isfinite(curves.grid).all()
    assert [*curves.average, curves.missing_average] == pytest.approx([1, 2, 4, 10], abs=1e-4)


@pytest.mark.parametrize("scale", [1, 1e-12])
@pytest.mark.parametrize("estimator", [ForestRegressor(20), BoostedRegressor(monotonic_cst=[1])])
def test_a_thin_tail_is_traced_and_shown(estimator, scale):
    y = np.append(np.zeros(4800), np.arange(1, 201))
    x = scale * y[:, None]
    curves, spread = ice(estimator.fit(x, y), x[:50], 0), Spread.of(x[:, 0])
    assert curves.average[-1] - curves.average[0] >= 150
    assert np.ptp(curves.at(np.array([spread.low, spread.high]))) >= 150


def test_weights_count_in_the_average():
    X = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])
    curves = ice(exact_tree(X, 10 * X[:, 1]), X[1:3], 0, sample_weight=[9, 1])
    assert curves.average == pytest.approx([1, 1], abs=1e-4)


def test_bad_requests_name_their_cause(table):
    X, y = table
    model = BoostedRegressor(2).fit(X, y)
    with pytest.raises(InputError, match="Did you mean 'size'"):
        ice(model, X, "sise")
    with pytest.raises(InputError, match="no rows"):
        ice(model, X[:0], "size")
    with pytest.raises(InputError, match="one number for each"):
        ice(model, X, "size", [1, 2])
    with pytest.raises(InputError, match="cannot represent"):
        ice(object(), X, "size")
    with pytest.raises(NotFittedError):
        ice(BoostedRegressor(), X, "size")


def test_ale_ignores_what_a_model_says_far_from_the_data():
    a, b = (axis.ravel() for axis in np.meshgrid(np.arange(10.0), np.arange(10.0)))
    model = exact_tree(np.column_stack([a, b]), 2 * a + 100 * (np.abs(a - b) > 3))
    X = np.column_stack([a, b])[np.abs(a - b) <= 1]
    effect = ale(model, X, 0)
    assert effect.average == pytest.approx(2 * effect.points, abs=1e-3)
    assert np.abs(ice(model, X, 0).average - 2 * effect.points).min() > 20


def test_ale_equals_the_pdp_of_an_additive_model(table):
    X, y = table[0].dropna(), table[1][table[0].notna().all(axis=1)]
    model, weights = StandardisedSVC().fit(X, y > y.median()), np.arange(len(X))
    for name in X:
        effect = ale(model, X, name, weights)
        np.testing.assert_allclose(effect.average, ice(model, X, name, weights).at(effect.points), atol=1e-9)


@pytest.mark.parametrize("value", [np.nan, 1.0])
def test_ale_of_a_feature_that_never_varies_is_the_mean_response(model, table, value):
    X = table[0][:30].assign(size=value)
    assert ale(model, X, "size").at(np.array([0.0, 5])) == pytest.approx(response(model, X).mean())


def test_a_surface_is_the_mean_prediction_with_both_features_set(model, table):
    X, weights = table[0][:20], np.arange(20.0)
    found = surface(model, X, ("size", "town"), (np.array([-1.0, 0.3, 2]), np.array([0.0, 3])), weights)
    for line, town in zip(found.average, "fc", strict=True):
        rows = [response(model, X.assign(size=size, town=town)) for size in found.across]
        np.testing.assert_allclose(line, np.average(rows, axis=1, weights=weights))


def test_importance_puts_the_strongest_feature_far_above_noise(model):
    X, y = simulate(1)
    found = importance(model, X, y if is_regressor(model) else y > y.median())
    assert found.names[found.mean.argmax()] == "size"
    assert found.mean[0] > 5 * found.mean[1]


def test_importance_is_the_rise_in_error_and_zero_for_an_unused_feature():
    X = np.random.default_rng(0).integers(2, size=(4000, 2)).astype(float)
    found = importance(exact_tree(X, X[:, 0]), X, X[:, 0])
    assert found.mean == pytest.approx([np.sqrt(0.5), 0], abs=0.02)


def test_a_spread_leaves_out_far_outliers_only():
    values = np.linspace(0, 1, 100_000)
    assert (Spread.of(values).low, Spread.of(values).high) == (0, 1)
    spread = Spread.of(np.append(values, [1e6, np.inf, np.nan]))
    assert (spread.low, spread.high) == pytest.approx((0, 1), abs=0.005)
    assert spread.values[-1] == 1e6
    assert spread.shares.sum() + spread.missing_share == pytest.approx(1)
