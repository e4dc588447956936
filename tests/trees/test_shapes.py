"""Peaks, valleys and special codes hold for every input, and cost little."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from tests.trees.shaped import AXES, CODES, coded_table, obeys, random_sign
from upslope import (
    BoostedClassifier,
    BoostedRegressor,
    ForestClassifier,
    ForestRegressor,
    InputError,
    load_model,
    save_model,
)
from upslope.model.signs import Sign
from upslope.trees.bagged.bagging import ForestSettings, grow_forest
from upslope.trees.boosted.losses import LOSSES
from upslope.trees.expansion import Expansion
from upslope.trees.prediction import sum_trees

REGRESSORS = {
    "steps": partial(ForestRegressor, 20, min_samples_leaf=5, random_state=0),
    "bounds": partial(ForestRegressor, 10, min_samples_leaf=5, monotone_rule="bounds", random_state=0),
    "boosting": partial(BoostedRegressor, 60, min_samples_leaf=5, subsample=0.8, max_features=0.7),
}
CLASSIFIERS = {
    "forest": partial(ForestClassifier, 30, min_samples_leaf=5, random_state=0),
    "boosting": partial(BoostedClassifier, 60, max_leaf_nodes=8),
}
regressors = pytest.mark.parametrize("make", REGRESSORS.values(), ids=REGRESSORS)


@regressors
@pytest.mark.parametrize("seed", range(12))
def test_every_rule_holds_in_every_cell_and_after_saving(make, seed, tmp_path):
    (X, y), rng = coded_table(seed), np.random.default_rng(seed)
    signs = {feature: random_sign(rng, CODES.get(feature, [])) for feature in range(2 + seed % 2)}
    model = make(monotonic_cst=signs, codes=CODES).fit(X, y, rng.lognormal(size=len(y)) if seed > 8 else None)
    assert all(obeys(model, feature, model.signs_[f"x{feature}"]) for feature in signs)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.signs_ == model.signs_ and np.array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("seed", range(6))
def test_folding_leaves_the_function_as_it_was(seed):
    (X, y), rng = coded_table(seed), np.random.default_rng(seed)
    model = ForestRegressor(monotonic_cst={0: random_sign(rng, CODES[0]), 2: "peak"}, codes=CODES)
    training, rules = model._binned(X, y, None)
    expansion = Expansion.of(training, rules, model.schema_, 1)
    settings = ForestSettings(10, 3, 3, len(y), stepping=seed > 1, loss=LOSSES["squared_error"])
    grown = grow_forest(expansion.training, expansion.signs, settings, np.arange(5, dtype=np.uint64), 1)
    folded = expansion.folded(grown)
    cells = np.array(np.meshgrid(*AXES)).reshape(3, -1).T.copy()
    owners, tables, counts = expansion.origins
    binned = training.bins.apply(cells)[:, owners]
    expanded = np.where(counts > 0, tables[np.arange(len(owners)), binned], binned)
    assert np.array_equal(folded.raw(cells), grown.base + sum_trees(grown.trees, expanded))


@regressors
@pytest.mark.parametrize("sign", ["valley", ("valley", 45)])
def test_a_valley_turns_near_its_bottom_for_every_row(make, sign):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 4000), "z": rng.random(4000)})
    truth = (X.age - 45) ** 2 * (1 + X.z)
    y = truth + rng.normal(0, 100, len(X))
    model, rising = (make(monotonic_cst={"age": each}).fit(X, y) for each in (sign, 1))
    turn, ages = model.signs_["age"].turn, np.arange(18, 80)
    moves = np.diff([model.predict(X[:200].assign(age=age)) for age in ages], axis=0)
    assert abs(turn - 45) <= 2
    assert moves[ages[1:] <= turn].max() <= 0 <= moves[ages[:-1] >= turn].min()
    assert (moves.min(axis=0) < 0).all() and (moves.max(axis=0) > 0).all()
    assert np.std(model.predict(X) - truth) < 0.5 * np.std(rising.predict(X) - truth)


def test_a_turn_is_a_level_or_a_date_as_the_column_holds_it(tmp_path):
    rng = np.random.default_rng(0)
    grade, day = rng.integers(0, 5, 2000), rng.integers(0, 100, 2000)
    X = pd.DataFrame(
        {
            "grade": pd.Categorical.from_codes(grade, [50, 40, 30, 20, 10], ordered=True),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
        }
    )
    y = np.abs(day - 31) / 20 - np.abs(grade - 3)
    learned = ForestRegressor(5, monotonic_cst=["peak", "valley"], random_state=0).fit(X, y)
    assert learned.turns_["grade"] == 20
    assert abs(pd.Timestamp(learned.turns_["day"]) - pd.Timestamp("2024-02-01")).days <= 3
    signs = [("peak", 20), ("valley", pd.Timestamp(learned.turns_["day"]))]
    save_model(ForestRegressor(5, monotonic_cst=signs, random_state=0).fit(X, y), tmp_path / "model")
    assert np.array_equal(load_model(tmp_path / "model").predict(X), learned.predict(X))


@pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)
@pytest.mark.parametrize("sign", [0, 1, Sign("up", lowest=[-7], highest=[-9])], ids=repr)
def test_each_code_keeps_its_own_rate(make, sign):
    values, rates = np.array([-9.0, -7, 1, 2, 3, 4]), np.array([0.9, 0.1, 0.3, 0.4, 0.5, 0.6])
    y = (np.arange(1000) < 1000 * rates[:, None]).ravel()
    model = make(monotonic_cst=[sign], codes=[-9, -7]).fit(values.repeat(1000)[:, None], y)
    assert model.predict_proba(values[:, None])[:, 1] == pytest.approx(rates, abs=0.04)


def test_a_ranked_code_does_not_pull_the_values_next_to_it():
    x = np.r_[np.arange(60.0).repeat(50), np.full(1000, -7)][:, None]
    options = {"learning_rate": 0.05, "max_leaf_nodes": 2, "max_thresholds": 4, "random_state": 0}
    model = BoostedRegressor(200, monotonic_cst=[Sign("down", lowest=[-7])], codes=[-7], **options)
    assert model.fit(x, 10.0 * (x[:, 0] >= 0)).predict([[59], [-7]]) == pytest.approx([10, 0], abs=0.5)


@regressors
@pytest.mark.parametrize("sign", [0, 1, "peak"])
def test_a_code_that_training_never_met_counts_as_missing(make, sign):
    X, y = coded_table(1)
    model = make(monotonic_cst={0: sign}, codes=[-9, -7, -8]).fit(X, y)
    unmet, missing = (np.column_stack([np.full(len(X), value), X[:, 1:]]) for value in (-8, np.nan))
    assert np.array_equal(model.predict(unmet), model.predict(missing))


@regressors
@pytest.mark.parametrize("x", [[-9.0] * 50, [np.nan] * 50, [1.0] * 50, [-9.0, 1] * 25, np.arange(-10.0, 990)])
def test_columns_with_few_values_or_very_many_take_every_rule(make, x):
    X, sign = np.array(x)[:, None], Sign("valley", highest=[-9])
    model = make(monotonic_cst=[sign], codes=range(-20, 0)).fit(X, np.cos(np.arange(len(x)) / 150))
    assert model.predict([[-9]])[0] >= model.predict(np.arange(-30.5, 1100)[:, None]).max()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"x": ("peak", "high")}}, "'x' cannot turn at 'high'"),
        ({"monotonic_cst": {"x": ("peak", -9)}, "codes": [-9]}, "not a special code"),
        ({"monotonic_cst": {"x": Sign("up", lowest=[-9])}}, "-9 is ranked"),
        ({"monotonic_cst": {"city": "peak"}}, "unordered"),
        ({"codes": {"city": [1]}}, "Only numbers"),
        ({"codes": ["none"]}, "are numbers"),
        ({"codes": range(21)}, "can have 20"),
    ],
)
def test_a_rule_that_does_not_fit_its_column_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        ForestRegressor(**settings).fit(pd.DataFrame({"x": [1, 2], "city": ["a", "b"]}), [1, 2])
