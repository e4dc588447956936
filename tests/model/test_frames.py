import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import upslope
from tests.export.loans import loans, pair_of
from upslope import InputError, contributions, ice, load_model, save_model, verify
from upslope.explain.advice import advise
from upslope.explain.reasons import reason_codes
from upslope.export.table_model import table_model
from upslope.svm.pipeline import StandardisedSVC

FRAMES = {
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "duckdb": lambda frame: duckdb.from_df(frame.copy()),
}
X = loans(150).drop(columns=["years", "amount", "paid"])
X = X.set_axis(["a", "b", "rate", "day", "age", "region", "c"], axis=1)
OUTCOMES = loans(150)[["years", "amount", "paid"]]


@pytest.fixture(params=FRAMES)
def other(request):
    return FRAMES[request.param]


@pytest.mark.parametrize(
    "estimator",
    [upslope.BoostedRegressor, upslope.ForestClassifier, StandardisedSVC],
    ids=lambda e: e.__name__,
)
def test_any_frame_trains_and_predicts_by_name(estimator, other):
    target = "amount" if estimator is upslope.BoostedRegressor else "paid"
    settings = {} if estimator is StandardisedSVC else {"n_estimators": 5, "random_state": 0}
    ours = estimator(monotonic_cst={"a": 1}, **settings).fit(X, OUTCOMES[target], OUTCOMES["years"])
    y, weights = other(OUTCOMES[[target]]), other(OUTCOMES[["years"]])
    theirs = estimator(monotonic_cst={"a": 1}, **settings).fit(other(X), y, weights)
    assert theirs.schema_ == ours.schema_
    np.testing.assert_array_equal(theirs.response(theirs.encode(X)), ours.response(ours.encode(X)))
    np.testing.assert_array_equal(ours.predict(other(X.iloc[:, ::-1].assign(extra=1))), ours.predict(X))
    with pytest.raises(InputError, match=r"lacks the column.*'a'"):
        ours.predict(other(X.rename(columns={"a": "z"})))


def test_explanations_and_loaded_models_take_any_frame_by_name(other, tmp_path):
    model, turned = upslope.BoostedRegressor(5).fit(X, OUTCOMES["amount"]), other(X.iloc[:, ::-1])
    weights = OUTCOMES[["years"]]
    expected = ice(model, X, "a", weights["years"]).average
    np.testing.assert_array_equal(ice(model, turned, "a", other(weights)).average, expected)
    assert verify(model, "b", 1, turned).share == verify(model, "b", 1, X).share > 0
    np.testing.assert_array_equal(
        contributions(model, turned, turned).values, contributions(model, X, X).values
    )
    assert reason_codes(model, turned).equals(reason_codes(model, X))
    save_model(table_model(pair_of("logged")), tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(other(loans().iloc[:, ::-1])), loaded.predict(loans()))


def test_advice_takes_polars_with_its_series():
    frame = pl.from_pandas(pd.concat([X, OUTCOMES], axis=1))
    found = advise(frame.select("a", "region"), frame["amount"], frame["years"], groups=frame["age"])
    expected = advise(X[["a", "region"]], OUTCOMES["amount"], OUTCOMES["years"], groups=X["age"])
    assert found.evidence == expected.evidence
    assert list(found.evidence) == ["a"]


def test_a_polars_enum_keeps_its_order_and_takes_a_sign():
    levels = ["low", "medium", "high"]
    frame = pl.DataFrame({"grade": pl.Series(levels * 30, dtype=pl.Enum(levels)), "y": [1.0, 3.0, 2.0] * 30})
    model = upslope.ForestRegressor(5, bootstrap=False, monotonic_cst={"grade": 1})
    model.fit(frame.select("grade"), frame["y"])
    np.testing.assert_allclose(model.predict(pl.DataFrame({"grade": levels})), [1, 2.5, 2.5], atol=0.1)
