"""Smooth models as their users meet them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.trees.reference import messy_table
from upslope import BoostedRegressor, InputError, SmoothClassifier, SmoothRegressor, contributions, ice
from upslope.kernels import parallel

RATIOS = {"check_sample_weight_equivalence_on_dense_data": "a weight is no count: only the ratios matter"}


@parametrize_with_checks(
    [SmoothRegressor(trees=False), SmoothClassifier(trees=True)],
    expected_failed_checks=lambda model: RATIOS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_trees_take_an_interaction_and_leave_the_signed_feature_a_steady_worth():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((5000, 3)), columns=list("abc"))
    y = 3 * X.a + 5 * (X.b > 0.5) * (X.c > 0.5) + rng.normal(0, 0.5, len(X))
    train, test = X[:4000], X[4000:].query("a < 0.98")
    model, boosted = (
        kind(monotonic_cst={"a": 1}).fit(train, y[:4000]) for kind in (SmoothRegressor, BoostedRegressor)
    )
    worth = model.predict(test.assign(a=test.a + 0.01)) - model.predict(test)
    assert model.trees_ and np.abs(worth[model.predict(test) > 0] - 0.03).max() < 0.008
    ours, theirs = (np.std(each.predict(test) - y[test.index]) for each in (model, boosted))
    assert ours < 1.03 * theirs
    assert (
        not SmoothRegressor(monotonic_cst={"a": 1}).fit(X, 3 * X.a + X.b**2 + rng.normal(size=len(X))).trees_
    )


@pytest.mark.parametrize("trees", [False, True])
def test_curves_and_contributions_agree_with_the_predictions(trees):
    X, y = messy_table(0, 600)
    model = SmoothRegressor(monotonic_cst={"a": 1}, codes={"b": [0]}, trees=trees).fit(X, y)
    rows = X[:6]
    for name in X:
        curves = ice(model, rows, name)
        for place, value in enumerate(curves.grid):
            assert np.allclose(curves.individual[:, place], model.predict(rows.assign(**{name: value})))
        assert np.allclose(curves.missing, model.predict(rows.assign(**{name: np.nan})))
    parts = contributions(model, rows)
    assert np.allclose(parts.values.sum(axis=1) + parts.base, model.predict(rows))


def test_noise_gives_a_nearly_flat_curve_and_a_jump_a_steep_one():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = 2 * (X[:, 0] > 0.5) + X[:, 1] + rng.normal(0, 0.3, len(X))
    model = SmoothRegressor(trees=False).fit(X, y - 9)
    jump, line, noise = (ice(model, X[:5], feature) for feature in range(3))
    assert np.diff(jump.at(np.array([0.44, 0.56])))[0] > 1.8
    assert np.ptp(line.average - line.points) < 0.1 and np.ptp(noise.average) < 0.1


def test_a_peak_learns_its_turn():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, (3000, 1))
    y = rng.normal(-np.abs(age[:, 0] - 45) / 10)
    assert abs(SmoothRegressor(monotonic_cst=["peak"]).fit(age, y).turns_["x0"] - 45) <= 3


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_exposure_gives_rates_that_add_up(loss):
    rng = np.random.default_rng(0)
    x, years = rng.random((4000, 1)), rng.uniform(0.1, 3, 4000)
    claims = rng.poisson(years * np.exp(2 * x[:, 0] - 1))
    model = SmoothRegressor(monotonic_cst=[1], loss=loss).fit(x, claims, exposure=years)
    assert model.predict(x) @ years == pytest.approx(claims.sum(), rel=0.01)
    assert model.predict([[0.25], [0.75]]) == pytest.approx(np.exp([-0.5, 0.5]), rel=0.08)


def test_rows_without_weight_and_the_weights_scale_change_nothing():
    X, y = messy_table(1, 400)
    weights = np.random.default_rng(0).integers(0, 3, len(y))
    first = SmoothRegressor(trees=False).fit(X, y, weights)
    second = SmoothRegressor(trees=False).fit(X[weights > 0], y[weights > 0], 1e6 * weights[weights > 0])
    assert np.allclose(first.predict(X), second.predict(X))


def test_threads_do_not_change_the_model(monkeypatch):
    monkeypatch.setattr(parallel, "CORES", 3)
    X, y = messy_table(0, 45_000)
    first, second = (SmoothRegressor(trees=False, n_jobs=n).fit(X, y).predict(X[:99]) for n in (1, 3))
    assert np.array_equal(first, second)


def test_a_trend_goes_on_past_the_last_date_and_other_curves_stay_level():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 730, 2000)
    X = pd.DataFrame({"sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "z": rng.random(2000)})
    y = rng.normal(days / 365 + 0.1 * np.cos(days / 365 * 2 * np.pi), 0.1)
    later = pd.DataFrame({"sold": pd.to_datetime(["2023-01-01", "2024-01-01"]), "z": 0.5})
    assert np.ptp(SmoothRegressor().fit(X, y).predict(later)) == 0
    trending = SmoothRegressor(trend=["sold"], trees=True).fit(X, y)
    assert np.diff(trending.predict(later))[0] == pytest.approx(1, abs=0.05)
    with pytest.raises(InputError, match="cannot have a trend"):
        SmoothRegressor(trend=["kind"]).fit(X.assign(kind="a"), y)


def test_the_bands_cover_a_known_curve():
    covered = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.random((400, 2))
        truth = np.sin(5 * X[:, 0])
        function = SmoothRegressor(trees=False).fit(X, rng.normal(truth + X[:, 1], 0.5)).structure()
        misses = function.term(0, X[:, 0]) - (truth - truth.mean())
        covered.append(np.abs(misses) < 1.96 * function.standard_errors(0, X[:, 0]))
    assert 0.9 < np.mean(covered) < 0.99


AWKWARD = {
    "constant": lambda x: np.ones(len(x)),
    "empty": lambda x: x * np.nan,
    "huge": lambda x: (x - 0.5) * 1e308,
    "tiny": lambda x: x * 1e-310,
    "infinite": lambda x: np.where(x > 0.9, np.inf, x),
    "one outlier": lambda x: np.where(x == x.max(), 1e15, x),
    "a copy": lambda x: x,
}


@pytest.mark.parametrize("make", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.parametrize("rule", [0, "peak", {"sign": 1, "shape": "concave"}], ids=str)
def test_an_awkward_column_does_no_harm(make, rule):
    x = np.random.default_rng(0).random(200)
    X = np.column_stack([x, make(x)])
    for scale, trees in ((1e-150, False), (1e150, "auto")):
        model = SmoothRegressor(monotonic_cst=[1, rule], trees=trees).fit(X, scale * x)
        assert np.abs(model.predict(X) / scale - x).max() < 1e-3
    assert np.allclose(SmoothRegressor(monotonic_cst=[1, rule]).fit(X, np.full(200, 7.0)).predict(X), 7)
    assert SmoothClassifier(monotonic_cst=[1, rule], trees=False).fit(X, x > 0.5).score(X, x > 0.5) > 0.97


def test_too_many_levels_are_refused_with_a_remedy():
    X = pd.DataFrame({f"c{i}": pd.Categorical(np.arange(300)) for i in range(16)})
    with pytest.raises(InputError, match="Leave out some features"):
        SmoothRegressor().fit(X, np.arange(300.0))
