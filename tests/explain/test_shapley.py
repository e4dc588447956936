import numpy as np
import pytest

import upslope
from tests.explain.shapley_reference import KINDS, SIGNS, fitted, houses, shapley_by_definition
from upslope import InputError, contributions, ice
from upslope.explain.shapley import explain_rows
from upslope.kernels import parallel


@pytest.mark.parametrize("constrained", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_contributions_match_the_definition_and_sum_to_the_raw_output(kind, constrained):
    model, X = fitted(kind, constrained), houses()[0][:20]
    found, matrix, raw = contributions(model, X), model.encode(X), model.structure().raw
    expected = shapley_by_definition(raw, matrix, model.background_)
    np.testing.assert_allclose(found.values, expected, rtol=0, atol=1e-11)
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), raw(matrix), rtol=0, atol=1e-11)
    assert found.features == tuple(X.columns)


def test_the_stepped_forest_under_test_has_steps():
    assert len(fitted("stepped forest").structure().trees.joined.steps) > 50


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_alone_and_among_others_gets_the_same_bits(kind):
    model, X = fitted(kind), houses()[0][:300]
    together = contributions(model, X)
    for row in (0, 70, 299):
        alone = contributions(model, X[row : row + 1])
        assert alone.base == together.base
        np.testing.assert_array_equal(alone.values[0], together.values[row])


def test_threads_do_not_change_the_result(monkeypatch):
    model, X = fitted("stepped forest"), houses()[0]
    expected = contributions(model, X).values
    monkeypatch.setattr(parallel, "CORES", 1)
    np.testing.assert_array_equal(contributions(model, X).values, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_raising_a_signed_feature_never_lowers_its_own_contribution(kind):
    model, X = fitted(kind), houses()[0]
    for name, sign in SIGNS.items():
        feature, points = model.schema_.index(name), ice(model, X, name).points
        rows = np.repeat(model.encode(X[:4]), len(points), axis=0)
        rows[:, feature] = np.tile(points, 4)
        own = explain_rows(model, rows).values[:, feature].reshape(4, -1)
        assert (sign * np.diff(own)).min() > -1e-13
        assert (sign * (own[:, -1] - own[:, 0])).min() > 0


def test_a_given_background_and_an_unseen_level():
    model, X = fitted("squared_error"), houses()[0]
    rows, background = X[:3].assign(town="elsewhere"), X[100:350]
    found = contributions(model, rows, background)
    expected = shapley_by_definition(model.structure().raw, model.encode(rows), model.encode(background))
    np.testing.assert_allclose(found.values, expected, rtol=0, atol=1e-11)
    assert found.base == pytest.approx(model.predict(background).mean())


def test_the_default_background_follows_the_weights():
    X = np.tile([[0.0], [1.0]], (200, 1))
    model = upslope.ForestRegressor(5, random_state=0).fit(X, 10 * X[:, 0], sample_weight=9 - 8 * X[:, 0])
    assert contributions(model, X[:1]).base == pytest.approx(1, abs=0.6)


def test_no_rows_and_no_background_are_refused():
    model, X = fitted("stepped forest"), houses()[0]
    with pytest.raises(InputError, match="table has no rows"):
        contributions(model, X[:0])
    with pytest.raises(InputError, match="background has no rows"):
        contributions(model, X, X[:0])


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::DeprecationWarning")
def test_shap_agrees_on_the_same_trees():
    import shap

    rng = np.random.default_rng(0)
    X = rng.integers(8, size=(500, 12)).astype(float)
    y = X[:, 0] * X[:, 1] + X @ rng.normal(size=12)
    model = upslope.ForestRegressor(5, max_depth=8, max_features=4, random_state=0).fit(X, y)
    ensemble = model.structure()
    (splits, leaves, *_), starts = ensemble.trees.joined, ensemble.trees.starts[:, 0]
    trees = []
    for index in range(ensemble.n_trees):
        own, count = splits[starts[index] : starts[index + 1]], starts[index + 1] - starts[index]
        left, right = (
            np.append(np.where(own[side] < 0, count + ~own[side], own[side]), np.full(count + 1, -1))
            for side in ("left", "right")
        )
        blank = np.zeros(count + 1, int)
        trees.append(
            {
                "children_left": left,
                "children_right": right,
                "children_default": left,
                "features": np.append(own["feature"], blank),
                "thresholds": np.append(ensemble.bins.edges[own["feature"], own["threshold"]], blank),
                "values": np.append(blank[1:], leaves[starts[index] + index :][: count + 1])[:, None],
                "node_sample_weight": np.ones(2 * count + 1),
            }
        )
    peer = shap.TreeExplainer(
        {"trees": trees, "base_offset": ensemble.base},
        model.background_,
        feature_perturbation="interventional",
    )
    found = contributions(model, X[:30])
    np.testing.assert_allclose(found.values, peer.shap_values(X[:30]), atol=1e-4)
    assert found.base == pytest.approx(peer.expected_value)
