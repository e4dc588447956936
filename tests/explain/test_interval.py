"""The 80% interval covers what it says, and its ends obey the rules."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.trees.shaped import CODES, coded_table, obeys, random_sign
from upslope import ForestRegressor
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.explain.pair.interval import PairInterval, coverage_in_words, interval_of
from upslope.trees.boosted.interval import Interval

TARGETS = {
    "plain": lambda rng, mean: rng.normal(mean, 0.5),
    "skewed": lambda rng, mean: rng.lognormal(mean, 0.2 + mean / 3),
    "counts": lambda rng, mean: rng.poisson(mean / 2).astype(float),
    "mostly zero": lambda rng, mean: rng.gamma(rng.poisson(mean / 3), 100),
}


@pytest.mark.parametrize("seed", range(6))
def test_both_ends_obey_every_rule_in_every_cell(seed):
    (X, y), rng = coded_table(seed), np.random.default_rng(seed)
    X, y = pd.DataFrame(X).add_prefix("x"), [y, np.exp(y), np.maximum(y, 0)][seed % 3]
    signs = {feature: random_sign(rng, CODES[feature]) for feature in CODES}
    model = ForestRegressor(10, monotonic_cst=signs, codes=CODES, random_state=0).fit(X, y)
    found = PairInterval(Interval.fit(X, y, None, model.signs_, CODES), model)
    for end in range(2):
        as_model = SimpleNamespace(response=lambda rows, end=end: found.ends(rows)[end])
        assert all(obeys(as_model, feature, model.signs_[f"x{feature}"]) for feature in signs)
    low, high = found.ends(model.encode(X))
    assert (low <= model.predict(X)).all() and (model.predict(X) <= high).all()


@pytest.mark.parametrize("n_rows", [1500, 15_000])
@pytest.mark.parametrize("draw", TARGETS.values(), ids=TARGETS)
def test_coverage_is_within_three_points(draw, n_rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((n_rows + 10_000, 4)), columns=list("abcd"))
    y = draw(rng, (X.a + 2 * X.b * X.c).to_numpy())
    low, high = Interval.fit(X[:n_rows], y[:n_rows], None, {"a": 1}).ends(X[n_rows:].to_numpy())
    assert np.mean((low <= y[n_rows:]) & (y[n_rows:] <= high)) == pytest.approx(0.8, abs=0.03)
    assert y.min() < 0 or low.min() >= 0


def test_coverage_is_for_new_groups_when_groups_are_held_out():
    rng = np.random.default_rng(0)
    shop = np.repeat(np.arange(2000), 4)
    frame = pd.DataFrame(rng.random((2000, 2))[shop], columns=["a", "b"]).assign(shop=shop)
    frame["target"] = frame.a + rng.normal(size=2000)[shop]
    experiment, table = open_file(frame.to_csv(index=False).encode(), "shops.csv")
    experiment = experiment.edit(model="forest", forest={"n_estimators": 30, "max_depth": 3}, signs={"a": 1})
    pair = fit_pair(experiment.edit(holdout={"share": 0.5, "by": "group", "column": "shop"}), table)
    found = interval_of(pair)
    assert found.coverage == pytest.approx(0.8, abs=0.04)
    assert f"{found.coverage:.0%} of the 4,000 held-out rows" in coverage_in_words(pair, found)
    assert interval_of(fit_pair(experiment.edit(model="svm"), table)) is None


def test_too_few_rows_give_none():
    assert Interval.fit(pd.DataFrame({"a": range(30)}), np.arange(30.0), None, None) is None


@pytest.mark.parametrize(("quantile", "inside"), [(0.1, True), (0.9, True), (0.99, False)])
def test_it_holds_a_predicted_quantile_that_lies_between_its_own(quantile, inside):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.random(600), "target": rng.normal(size=600)})
    experiment, table = open_file(frame.to_csv(index=False).encode(), "noise.csv")
    pair = fit_pair(experiment.edit(boosting={"loss": "quantile", "quantile": quantile}), table)
    rows = pair.constrained.encode(pair.test.X)
    (low, high), predicted = interval_of(pair).ends(rows), pair.constrained.response(rows)
    assert ((low <= predicted) & (predicted <= high)).all() == inside
