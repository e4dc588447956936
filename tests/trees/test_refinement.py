"""A stepped forest's outputs: in range, smooth as probabilities, and with signed features that interact."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error

from upslope import ForestClassifier, ForestRegressor, contributions, load_model, save_model, verify
from upslope.trees.bagged.bagging import _best_share, fit_log_odds
from upslope.trees.boosted.losses import SquaredError
from upslope.trees.exact.tracing import trace_bins


def products(n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.random((n_rows, 3))
    return X, 10 * X[:, 0] ** 2 * X[:, 1] * X[:, 2] + 0.1 * random.normal(size=n_rows)


def outcomes(n_rows, seed, rate=0.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    chance = expit(rate + X[:, 0] + np.sin(2 * X[:, 1]))
    return X, random.random(n_rows) < chance


def test_no_count_is_negative_and_a_saved_forest_keeps_its_limits(tmp_path):
    random = np.random.default_rng(0)
    X = np.column_stack([np.arange(1000), random.normal(size=1000)])
    y = random.poisson(X[:, 0] / 1000 + X[:, 1] ** 2)
    model = ForestRegressor(monotonic_cst=[1, 0], random_state=0).fit(X, y)
    assert model.structure().raw(X).min() < 0 == model.predict(X).min()
    assert model.raw_range == (0, y.max())
    save_model(model, tmp_path / "counts")
    np.testing.assert_array_equal(load_model(tmp_path / "counts").predict(X), model.predict(X))


def test_signed_features_interact_and_stay_proved():
    (X, y), (X_test, y_test) = products(4000, 0), products(2000, 1)
    signed = ForestRegressor(30, min_samples_leaf=2, monotonic_cst=[1, 1, 1], random_state=0).fit(X, y)
    first, second, third = X_test.T
    best_sum = 10 * (first**2 / 4 + second / 6 + third / 6 - 2 / 12)  # of one function of each feature
    error = root_mean_squared_error(y_test, signed.predict(X_test))
    assert error < root_mean_squared_error(y_test, best_sum) / 3
    assert [verify(signed, feature, 1).status for feature in range(3)] == ["proved"] * 3


@pytest.mark.parametrize(("way", "share"), [(0.0, 0.0), (0.5, 0.5), (1.0, 1.0), (-1.0, 0.0)])
def test_held_out_rows_choose_how_much_boosting_to_use(way, share):
    after = np.random.default_rng(0).normal(size=2000)
    assert _best_share(SquaredError(), way * after, np.ones(2000), np.zeros(2000), after) == share


@pytest.mark.parametrize("rate", [0.0, -3.0])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_probabilities_have_no_ties_at_the_ends_and_their_effects_add_up(rate, bootstrap, tmp_path):
    (X, y), (X_test, y_test) = outcomes(3000, 0, rate), outcomes(3000, 1, rate)
    free, model = (
        ForestClassifier(50, min_samples_leaf=10, bootstrap=bootstrap, monotonic_cst=signs, random_state=0)
        for signs in (None, [1, 0, 0, 0])
    )
    chances = model.fit(X, y).predict_proba(X_test)[:, 1]
    assert np.mean((chances == chances.min()) | (chances == chances.max())) < 0.002
    assert log_loss(y_test, chances) < 1.02 * log_loss(y_test, free.fit(X, y).predict_proba(X_test))
    found = contributions(model, X_test[:20])
    np.testing.assert_allclose(expit(found.base + found.values.sum(axis=1)), chances[:20])
    save_model(model, tmp_path / "chances")
    np.testing.assert_array_equal(load_model(tmp_path / "chances").predict_proba(X_test)[:, 1], chances)


def test_the_logistic_fit_is_scikit_learns_given_many_rows():
    random = np.random.default_rng(0)
    sums, weights = random.random(50_000), random.uniform(0.5, 2, 50_000)
    y = (random.random(50_000) < expit(6 * sums - 4)).astype(float)
    theirs = LogisticRegression(C=np.inf, tol=1e-8).fit(sums[:, None], y, weights)
    assert fit_log_odds(sums, y, weights, True) == pytest.approx(
        (theirs.coef_.item(), theirs.intercept_.item()), 1e-3
    )


@pytest.mark.parametrize("y", [[0, 0, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0]])
def test_the_slope_is_positive_and_finite_whatever_the_rows(y):
    slope, intercept = fit_log_odds(np.array([0.0, 0.2, 0.8, 1.0]), np.array(y, float), None, True)
    assert 0 < slope < 20 and abs(intercept) < 20


def test_curves_traced_together_are_those_traced_alone_across_both_kinds_of_tree():
    X, y = products(1000, 0)
    model = ForestRegressor(5, monotonic_cst=[1, 1, 0], random_state=0).fit(X, y)
    trees = model.structure()
    binned = trees.bins.apply(X[:50])
    assert trees.n_trees == 66
    for feature, together in enumerate(trace_bins(trees, binned, range(3))):
        np.testing.assert_array_equal(together, trace_bins(trees, binned, [feature])[0])
