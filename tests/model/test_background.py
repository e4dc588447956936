import pickle

import numpy as np
import pandas as pd
import pytest

from tests.export.loans import pair_of
from upslope import BoostedRegressor, contributions, load_model, save_model
from upslope.model.background import background_of, is_made_up
from upslope.model.schema import Schema

ROWS = np.random.default_rng(0).lognormal(size=(3000, 5))


@pytest.mark.parametrize("n_rows", [10, 60, 100, 3000])
def test_a_model_holds_no_real_row_and_no_extreme_value(n_rows, tmp_path):
    X = ROWS[:n_rows]
    model = BoostedRegressor(2).fit(X, X[:, 0])
    save_model(model, tmp_path / "model")
    for content in ((tmp_path / "model").read_bytes(), pickle.dumps(model)):
        assert not any(row.tobytes() in content for row in X)
    assert (model.background_ < X.max(axis=0)).all() and (model.background_ > X.min(axis=0)).all()


def test_the_background_has_each_features_spread_and_gaps():
    X = np.where(ROWS[:1000] > 3, np.nan, ROWS[:1000])
    background = background_of(X, Schema.infer(X))
    np.testing.assert_allclose(np.isnan(background).mean(axis=0), np.isnan(X).mean(axis=0), atol=0.01)
    np.testing.assert_allclose(np.nanmean(background, axis=0), np.nanmean(X, axis=0), rtol=0.02)
    assert is_made_up(background) and not is_made_up(X[:100])


def test_made_up_numbers_are_rounded_but_years_codes_and_levels_are_not():
    X = pd.DataFrame({"pay": (ROWS[:, 0] * 50_000).round(2), "year": 1990 + np.arange(3000) % 25})
    X = X.assign(debt=X.pay.mask(X.year > 2005, 999_999), town=pd.Categorical(np.arange(3000) % 1999))
    pay, year, debt, town = background_of(
        (schema := Schema.infer(X).with_codes({"debt": [999_999]})).encode(X), schema
    ).T
    assert all(float(f"{value:.3g}") == value for value in pay)
    assert set(year) == set(X.year) and debt.max() == 999_999 and (town[town > 1000] % 10).any()


@pytest.mark.parametrize("keep_rows", [True, False])
def test_real_rows_are_saved_only_if_asked_for(keep_rows, tmp_path):
    model, path = BoostedRegressor(2).fit(ROWS, ROWS[:, 0]), tmp_path / "model"
    save_model(model, path, keep_rows=keep_rows)
    np.testing.assert_array_equal(load_model(path).background_, model.background_)
    expected = contributions(model, ROWS[:3], background=ROWS[:100]).values
    np.testing.assert_array_equal(contributions(model.set_background(ROWS[:100]), ROWS[:3]).values, expected)
    save_model(model, path, keep_rows=keep_rows)
    assert sum(row.tobytes() in path.read_bytes() for row in ROWS[:100]) == 100 * keep_rows


def test_every_model_of_a_table_has_the_same_background():
    first, *others = (pair_of(kind) for kind in ("forest", "logged", "threshold"))
    for pair in others:
        for model in pair.models.values():
            np.testing.assert_array_equal(model.background_, first.constrained.background_)
