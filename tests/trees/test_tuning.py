"""Choosing boosting's settings, and the folds that it goes by."""

import numpy as np
import pandas as pd
import pytest

from tests.trees.reference import messy_table
from upslope import BoostedClassifier, BoostedRegressor, InputError, progress
from upslope.trees.boosted.folds import RowOrigins
from upslope.trees.boosted.losses import LogLoss, SquaredError


@pytest.mark.parametrize("kind", [BoostedRegressor, BoostedClassifier])
def test_the_chosen_settings_give_the_tuned_model_in_one_fit(kind):
    X, y = messy_table(0)
    y, given, seen = y > 1 if kind is BoostedClassifier else np.exp(y / 2), {"monotonic_cst": {"a": 1}}, []
    searcher, tuned = kind(**given), kind(tune=True, **given).fit(X, y)
    with progress.watching(lambda done, label: seen.append(done)):
        chosen = searcher.search(X, y)
    assert chosen == tuned.best_params_ and not hasattr(searcher, "schema_")
    assert seen == sorted(seen) and seen[-1] == 1
    plain = kind(**given, **chosen).fit(X, y)
    assert np.array_equal(plain.response(plain.encode(X)), tuned.response(tuned.encode(X)))


def test_a_refit_forgets_the_earlier_choice():
    X, y = messy_table(0, 300)
    model = BoostedRegressor(7, tune=True).fit(X, y)
    assert model.set_params(tune=False).fit(X, y).n_estimators_ == 7


def test_pure_noise_scores_about_as_a_constant_does():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6000, 10)), rng.random(6000) < 0.2
    model = BoostedClassifier(tune=True).fit(X[:1000], y[:1000])
    errors = (LogLoss().errors(y[1000:], each).mean() for each in (model.response(X[1000:]), y[:1000].mean()))
    assert next(errors) < 1.01 * next(errors)


def test_a_log_link_is_chosen_where_effects_multiply_unless_it_is_ruled_out():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 6))
    y = np.exp(X.sum(axis=1)) * rng.lognormal(0, 0.1, 3000)
    assert BoostedRegressor(tune=True).fit(X, y).link == "log"
    assert BoostedRegressor(tune=True, log_link=False).fit(X, y).link == "identity"


@pytest.mark.parametrize("name", ["groups", "dates"])
def test_repeated_rows_do_not_fool_a_search_that_knows_their_origin(name):
    rng = np.random.default_rng(0)
    origin = np.repeat(np.arange(150), 10)
    X, y = rng.normal(size=(150, 5))[origin], rng.normal(size=150)[origin]
    fooled, told = (BoostedRegressor(tune=True).fit(X, y, **each) for each in ({}, {name: origin}))
    new = rng.normal(size=(1000, 5))
    assert told.predict(new).std() < 0.5 * fooled.predict(new).std()


@pytest.mark.parametrize("seed", range(10))
def test_folds_keep_groups_whole_and_never_learn_from_later_dates(seed):
    rng = np.random.default_rng(seed)
    groups, dates = (
        rng.integers(40, size=400),
        pd.Timestamp("2024") + pd.to_timedelta(rng.integers(30, size=400), "D"),
    )
    given = [(groups, None), (None, dates), (groups, dates)][seed % 3]
    folds = RowOrigins.of(*given, 400).folds(
        rng.normal(size=400), SquaredError(), np.random.RandomState(seed)
    )
    assert len(folds) >= 3
    for fitted, scored in folds:
        assert given[0] is None or not set(groups[fitted]) & set(groups[scored])
        assert given[1] is None or dates[fitted].max() < dates[scored].min()


def test_rows_without_weight_or_exposure_do_not_sway_the_search():
    X, y = messy_table(0, 900)
    y, years, groups = np.abs(y), np.linspace(0.5, 1, 900), np.arange(900) // 3
    model = BoostedRegressor(loss="tweedie")
    alone = model.search(X[:600], y[:600] / years[:600], years[:600], groups=groups[:600])
    assert model.search(X, y, np.arange(900) < 600, exposure=years, groups=groups) == alone


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 1], [0] * 30 + [1], [0, 1] * 6])
@pytest.mark.parametrize("kind", [BoostedRegressor, BoostedClassifier])
def test_tiny_tables_are_fitted_all_the_same(kind, y):
    X = np.arange(len(y), dtype=float)[:, None]
    assert np.isfinite(kind(tune=True).fit(X, y).response(X)).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"groups": [1, 2]}, "each of the 100 rows"),
        ({"dates": ["1/2/24"] * 100}, "to_datetime"),
        ({"dates": [np.nan] * 100}, "missing in row 0"),
    ],
)
def test_bad_origins_are_explained(given, message):
    with pytest.raises(InputError, match=message):
        BoostedRegressor(tune=True).fit(*messy_table(0, 100), **given)
