"""Fading, sampling, the penalty, limits on interactions, and the losses."""

from itertools import combinations, product

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeRegressor

from benchmarks.tables import proxy_table, simulated
from tests.trees.reference import messy_table
from tests.trees.shaped import CODES, coded_table, obeys, random_sign
from upslope import BoostedRegressor, InputError, ice, load_model, save_model
from upslope.kernels import parallel
from upslope.trees.boosted.booster import Booster, BoostSettings
from upslope.trees.boosted.losses import Gamma, Poisson, Quantile, Tweedie
from upslope.trees.estimator import Training
from upslope.trees.prediction import sum_trees

SAMPLED = {"subsample": 0.6, "max_features": 0.5, "max_thresholds": 3, "l2_regularization": 4.0}
VARIANTS = {
    "sampled": SAMPLED,
    "tweedie": {"loss": "tweedie", "power": 1.3, **SAMPLED},
    "low quantile": {"loss": "quantile", "quantile": 0.1},
    "high quantile": {"loss": "quantile", "quantile": 0.95, **SAMPLED},
    "log link": {"log_link": True},
    "pairwise": {"interaction_cst": "pairwise"},
    "stopped": {"loss": "quantile", "early_stopping": "cv"},
    "tuned": {"tune": True},
}
variants = pytest.mark.parametrize("settings", VARIANTS.values(), ids=VARIANTS)


def rmse(model, case):
    return metrics.root_mean_squared_error(case.y_test, model.fit(case.X, case.y).predict(case.X_test))


@variants
@pytest.mark.parametrize("seed", range(3))
def test_every_rule_holds_in_every_cell_and_after_saving(settings, seed, tmp_path):
    (X, y), rng = coded_table(seed), np.random.default_rng(seed)
    signs = {feature: random_sign(rng, CODES.get(feature, [])) for feature in range(2 + seed % 2)}
    model = BoostedRegressor(60, monotonic_cst=signs, codes=CODES, **settings)
    model.fit(X, np.maximum(y + 1, 0), rng.lognormal(size=len(y)) if seed else None)
    assert all(obeys(model, feature, model.signs_[f"x{feature}"]) for feature in signs)
    assert np.ptp(model.predict(X)) > 0.1
    save_model(model, tmp_path / "model")
    assert np.array_equal(load_model(tmp_path / "model").predict(X), model.predict(X))


@variants
def test_the_number_of_threads_changes_nothing(settings, monkeypatch):
    monkeypatch.setattr(parallel, "CORES", 3)
    X, y = messy_table(0, 16_000)
    models = (
        BoostedRegressor(
            40, max_leaf_nodes=6, learning_rate=0.3, monotonic_cst={"a": 1}, n_jobs=n, **settings
        )
        for n in (1, 3)
    )
    assert np.array_equal(*(model.fit(X, np.abs(y)).predict(X[:500]) for model in models))


def test_fading_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 30, (600, 3)).astype(float)
    y, n_trees, rate = np.sin(X[:, 0] / 4) * X[:, 1] + rng.normal(size=600), 12, 0.3
    centre, raw = np.sort(y)[299], np.full(600, y.mean())
    for tree in range(n_trees):
        raw = centre + (raw - centre) * (1 - 0.5 * rate * (1 - tree / n_trees) ** 2)
        plain = DecisionTreeRegressor(max_leaf_nodes=4, min_samples_leaf=20).fit(X, y - raw)
        raw += rate * plain.predict(X)
    model = BoostedRegressor(n_trees, learning_rate=rate, fading=0.5, max_leaf_nodes=4).fit(X, y)
    np.testing.assert_allclose(model.predict(X), raw, atol=1e-7)


def test_true_signs_on_a_proxy_cost_little_only_with_fading():
    case = proxy_table(0)
    free = rmse(BoostedRegressor(1200), case)
    assert rmse(BoostedRegressor(1200, monotonic_cst=case.signs), case) < 1.02 * free
    assert (
        rmse(BoostedRegressor(300, monotonic_cst=case.signs, fading=0, head_start=False), case) > 1.2 * free
    )


def test_a_head_start_lets_true_signs_cost_little_with_settings_chosen_without_them():
    case = proxy_table(2)
    chosen = BoostedRegressor().search(case.X, case.y)
    free = rmse(BoostedRegressor(**chosen), case)
    assert rmse(BoostedRegressor(monotonic_cst=case.signs, **chosen), case) < 1.02 * free
    assert (
        rmse(BoostedRegressor(monotonic_cst=case.signs, **chosen | {"head_start": False}), case) > 1.04 * free
    )


def test_stopping_keeps_what_fading_gains():
    case = proxy_table(1)
    models = (
        BoostedRegressor(300, monotonic_cst=case.signs, early_stopping="cv", **each)
        for each in ({}, {"fading": 0, "head_start": False})
    )
    faded, plain = (rmse(model, case) for model in models)
    assert faded < 0.85 * plain


@pytest.mark.parametrize("settings", [{}, {"tune": True}])
def test_a_sign_leaves_a_straight_line_as_straight(settings):
    misses = []
    for rng in map(np.random.default_rng, range(3)):
        X = rng.random((4000, 3))
        y = X[:, 0] + 2 * np.sin(6 * X[:, 1]) * X[:, 2] + rng.normal(0, 0.3, len(X))
        models = (
            BoostedRegressor(300, monotonic_cst=signs, **settings).fit(X, y) for signs in ({0: 1}, None)
        )
        curves = [ice(model, X[:300], 0) for model in models]
        misses.append([np.std(curve.average - curve.points) for curve in curves])
        assert np.diff(curves[0].average).max() <= np.diff(curves[1].average).max()  # No cliff of its own.
    signed, free = np.mean(misses, axis=0)
    assert signed <= min(free, 0.025)


def test_a_fit_can_start_from_given_outputs():
    X, y = coded_table(0)
    training, start = Training.of(X, [False] * 3, y, None), y / 2 + 1
    booster = Booster(training, np.zeros(3, np.int8), BoostSettings(20, fading=0.3), 1)
    booster.start_from(start)
    added = booster.finish()
    total = added.base + sum_trees(added.trees, training.binned) + booster.kept * (start - booster.base)
    np.testing.assert_allclose(total, booster.raw, atol=1e-9)
    assert np.std(total - y) < np.std(start - y)


def test_the_penalty_counts_as_rows_at_zero():
    x, y = np.repeat([[0.0], [1.0]], 30, axis=0), np.repeat([-1.0, 1.0], 30)
    model = BoostedRegressor(1, learning_rate=1, fading=0, l2_regularization=10).fit(x, y)
    np.testing.assert_allclose(model.predict([[0], [1]]), [-0.75, 0.75])


@pytest.mark.parametrize("name", ["subsample", "max_features", "max_thresholds"])
def test_draws_follow_the_seed(name):
    X, y = messy_table(0)
    first, again, other = (
        BoostedRegressor(10, random_state=seed, **{name: SAMPLED[name]}).fit(X, y).predict(X)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def joint_effects(model):
    """The sets of features whose mixed difference is not zero everywhere."""
    cells = np.array(list(product(range(4), repeat=4)), float)
    grid, found = model.structure().raw(cells).reshape(4, 4, 4, 4), set()
    for axes in (*combinations(range(4), 2), *combinations(range(4), 3)):
        mixed = grid
        for axis in axes:
            mixed = np.diff(mixed, axis=axis)
        found |= {"".join("abcd"[axis] for axis in axes)} if np.abs(mixed).max() > 1e-9 else set()
    return found


@pytest.mark.parametrize(
    ("limits", "joint"),
    [
        ("no_interactions", ""),
        ("pairwise", "ab ac ad bc bd cd"),
        ([["a", "b"]], "ab cd"),
        ([{0, 1}, {1, 2}], "ab bc"),
        ([["a", "b", 2], ["d"]], "ab ac bc abc"),
    ],
)
def test_features_interact_only_as_allowed(limits, joint):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (3000, 4)), columns=list("abcd"))
    y = X.prod(axis=1) + 3 * (X.a - 1) ** 2 + X.sum(axis=1) ** 2
    model = BoostedRegressor(interaction_cst=limits, monotonic_cst={"a": "valley"}, codes={"b": [0]}).fit(
        X, y
    )
    assert joint_effects(model) == set(joint.split())


@pytest.mark.parametrize(
    ("limits", "message"),
    [("none", "no_interactions"), ([["aa"]], "'aa'"), ([[9]], "0 to 4"), (["a"], "groups")],
)
def test_bad_limits_name_their_culprit(limits, message):
    with pytest.raises(InputError, match=message):
        BoostedRegressor(interaction_cst=limits).fit(*messy_table(0, 100))


@pytest.mark.parametrize(
    ("loss", "reference"),
    [
        (Poisson(), metrics.mean_poisson_deviance),
        (Gamma(), metrics.mean_gamma_deviance),
        (Tweedie(1.2), lambda *both: metrics.mean_tweedie_deviance(*both, power=1.2)),
        (Quantile(0.9), lambda *both: metrics.mean_pinball_loss(*both, alpha=0.9)),
    ],
)
def test_errors_match_scikit_learns(loss, reference):
    y, predicted = np.random.default_rng(0).gamma(2, size=(2, 50))
    assert loss.errors(y, predicted).mean() == pytest.approx(reference(y, predicted))


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
def test_tweedie_balances_with_an_exposure(power):
    rng = np.random.default_rng(0)
    X, years = rng.random((8000, 3)), rng.uniform(0.05, 1, 8000)
    paid = rng.gamma(rng.poisson(years * 0.3 * np.exp(X[:, 0])), 900)
    model = BoostedRegressor(loss="tweedie", power=power, monotonic_cst={0: 1}).fit(X, paid, exposure=years)
    assert model.predict(X) @ years == pytest.approx(paid.sum(), rel=1e-6)


@pytest.mark.parametrize(("loss", "share"), [("tweedie", 0.5), ("quantile", 0.1), ("quantile", 0.9)])
def test_new_losses_are_as_accurate_as_lightgbms(loss, share):
    case = simulated(8000, 8, loss, messy=True)
    ours = BoostedRegressor(loss=loss, quantile=share, monotonic_cst=case.signs).fit(case.X, case.y)
    settings = {"objective": loss, "alpha": share, "verbose": -1, "num_threads": 1}
    settings |= {"monotone_constraints": case.signs} if loss == "tweedie" else {}
    theirs = lightgbm.train(settings, lightgbm.Dataset(case.X, case.y)).predict(case.X_test, num_threads=1)
    predicted, errors = ours.predict(case.X_test), ours.loss_function.errors
    assert errors(case.y_test, predicted).mean() <= errors(case.y_test, theirs).mean()
    if loss == "quantile":
        ours_off, theirs_off = (abs(np.mean(case.y_test <= each) - share) for each in (predicted, theirs))
        assert ours_off < theirs_off + 0.01


@pytest.mark.parametrize("settings", [{}, {"tune": True}, {"loss": "quantile", "quantile": 0.2}])
def test_a_target_that_is_never_negative_is_never_predicted_so(settings, tmp_path):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(1000), rng.normal(size=1000)])
    y, anywhere = rng.poisson(X[:, 0] / 1000 + X[:, 1] ** 2), rng.normal([0, 0], [900, 1], (5000, 2))
    save_model(BoostedRegressor(monotonic_cst=[1, 0], **settings).fit(X, y), tmp_path / "model")
    assert load_model(tmp_path / "model").predict(anywhere).min() >= 0
    assert BoostedRegressor(**settings).fit(X, y - 1).predict(anywhere).min() < 0
