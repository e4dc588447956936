import numpy as np
import pandas as pd
import pytest

from upslope import BoostedRegressor, InputError, ice, verify
from upslope.model.schema import Schema
from upslope.svm.pipeline import StandardisedSVC

DAYS = pd.Series(pd.date_range("2020-01-01", periods=3))


def test_an_integer_names_the_same_column_in_signs_curves_and_proofs():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=[1, 0])
    model = BoostedRegressor(20, monotonic_cst={1: 1}).fit(X, X[1] - X[0])
    assert verify(model, 1, 1).status == "proved"
    assert np.array_equal(ice(model, X, 1).average, ice(model, X, "1").average)


@pytest.mark.parametrize("values", [DAYS.dt.date, DAYS.astype(object), DAYS - DAYS[0]])
def test_python_dates_and_durations_count_in_days_and_take_a_sign(values):
    X = pd.DataFrame({"when": values}).reindex(range(4))
    schema = Schema.infer(X)
    assert schema.signs({"when": 1}) == [1]
    np.testing.assert_array_equal(np.diff(schema.encode(X)[:, 0]), [1, 1, np.nan])


def test_dates_are_refused_where_the_model_learned_numbers():
    with pytest.raises(InputError, match=r"needs a number in 'age'.*dates"):
        Schema.infer(pd.DataFrame({"age": [1.0]})).encode(pd.DataFrame({"age": DAYS}))


def test_a_repeated_name_is_refused_only_if_the_model_uses_it():
    schema = Schema.infer(pd.DataFrame({"a": [1.0]}))
    assert schema.encode(pd.DataFrame([[1, 2, 3]], columns=["b", "a", "b"])) == 2
    with pytest.raises(InputError, match="More than one column is named 'a'"):
        schema.encode(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_an_array_made_from_nullable_columns_keeps_its_gaps():
    X = pd.DataFrame({"a": pd.array([1, None]), "b": pd.array([True, False])}).to_numpy()
    np.testing.assert_array_equal(Schema.infer(X).encode(X), [[1, 1], [np.nan, 0]])


def test_weights_that_would_overflow_are_refused():
    with pytest.raises(InputError, match="Scale it down"):
        BoostedRegressor().fit([[0], [1]], [0, 1], sample_weight=[1e308, 1e308])


def test_a_counterexample_leaves_a_category_without_levels_empty():
    X = pd.DataFrame({"x": [1, 2, 3, 4], "blank": pd.Categorical([None] * 4)})
    assert verify(StandardisedSVC().fit(X, [1, 1, 0, 0]), "x", 1).example["blank"].isna().all()
