import numpy as np
import pandas as pd
import pytest

from upslope import ForestRegressor, ice, verify
from upslope.data.units import Quantity
from upslope.model.dates import from_days, to_days


def test_every_microsecond_of_our_time_comes_back():
    moments = np.random.default_rng(0).integers(-(4 * 10**15), 4 * 10**15, 10_000).astype("datetime64[us]")
    np.testing.assert_array_equal(from_days(to_days(moments)), moments)
    far = np.array(["0001-01-01", "9999-12-31T12:00", "NaT"], "datetime64[us]")
    np.testing.assert_array_equal(from_days(to_days(far)), far)


@pytest.mark.parametrize("gap", ["300ns", "1us", "300us", "1ms", "3ms"])
def test_curves_and_counterexamples_agree_with_predict_on_close_moments(gap):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"t": pd.Timestamp("2024-05-01 10:00") + pd.Timedelta(gap) * rng.integers(150, size=400)}
    )
    model = ForestRegressor(3, random_state=0).fit(X, rng.normal(size=400))
    curves = ice(model, X[:1], "t")
    np.testing.assert_array_equal(model.predict(pd.DataFrame({"t": curves.grid})), curves.individual[0])
    for verdict in (verify(model, "t", 1), verify(model, "t", 1, X)):
        np.testing.assert_array_equal(model.predict(verdict.example), verdict.worst[0].responses)


def test_a_moment_is_shown_with_the_digits_that_it_has():
    for text in ("2024-05-01", "2024-05-01 10:00", "2024-05-01 10:00:07", "2024-05-01 10:00:00.0015"):
        assert Quantity("t", kind="date").show(to_days(np.datetime64(text))) == text
