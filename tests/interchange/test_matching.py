import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import RandomForestRegressor

from tests.interchange.sources import as_codes, assert_close, table
from upslope import InputError, import_model, verify
from upslope.interchange.matching import guess_columns, matched, on_schema
from upslope.model.schema import Schema

X, y = table()
X["town"] = X["town"].cat.reorder_categories(sorted(X["town"].cat.categories))
CODES = as_codes(X)


def light(rows, **options):
    return lightgbm.LGBMRegressor(n_estimators=9, verbose=-1, min_data_per_group=1).fit(rows, y, **options)


def test_names_match_exactly_then_loosely_and_never_by_a_toss():
    model = import_model(light(X))
    assert guess_columns(model, ["AGE", "age", "floor area", "De-bt", "de bt"]) == [
        "floor area",
        None,
        "age",
        None,
    ]
    with pytest.raises(InputError, match=r"lacks the column.*'debt'"):
        matched(model, X.drop(columns="debt"))
    with pytest.raises(InputError, match="have no names"):
        matched(import_model(light(CODES.to_numpy())), X)


@pytest.mark.parametrize("given", ["names", "codes", "numbers"])
def test_a_model_takes_another_schema_in_any_order(given):
    rows = X if given == "names" else CODES
    source = (
        light(rows, categorical_feature=["town"])
        if given != "numbers"
        else RandomForestRegressor(3).fit(rows, y)
    )
    wider = X.iloc[:, ::-1].assign(extra=1.0).astype({"town": object})
    for model in (on_schema(import_model(source), Schema.infer(wider)), matched(import_model(source), wider)):
        assert_close(model.predict(wider), source.predict(rows))
        assert any("in this order" in note for note in model.notes) == (given != "names")


def test_levels_that_are_numbers_go_by_value_however_they_are_spelled():
    rows = CODES.assign(town=CODES["town"] * 7 + 98_000)
    spelled = rows.assign(town=rows["town"].map("{:.0f}".format, na_action="ignore"))
    for source in (light(rows, categorical_feature=["town"]), RandomForestRegressor(3).fit(rows, y)):
        model = on_schema(import_model(source), Schema.infer(spelled))
        assert_close(model.predict(spelled), source.predict(rows))
        assert not model.notes


def test_text_is_never_guessed_at_in_a_prediction():
    source = light(CODES, categorical_feature=["town"])
    for use in (import_model(source).predict, lambda rows: verify(source, "age", 1, rows)):
        with pytest.raises(InputError, match="takes numbers in 'town'"):
            use(X.astype({"town": object}))


def test_an_ordered_column_can_take_a_sign_though_xgboost_splits_on_its_levels():
    grade = pd.Categorical.from_codes(np.arange(400) % 4, ["poor", "fair", "good", "best"], ordered=True)
    rows = pd.DataFrame({"grade": grade})
    for heights, status in (([0, 1, 2, 3], "proved"), ([0, 2, 1, 3], "violated")):
        source = xgboost.XGBRegressor(n_estimators=9, enable_categorical=True).fit(
            rows, np.tile(heights, 100)
        )
        verdict = verify(source, "grade", 1, rows)
        assert verdict.status == status
    assert list(verdict.example["grade"]) == ["fair", "good"]
    assert np.diff(source.predict(verdict.example)) < 0
