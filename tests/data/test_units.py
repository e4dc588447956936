import numpy as np
import pandas as pd
import pytest

from upslope.data.units import Quantity

DOLLARS = Quantity("income", prefix="$", scale=10_000)
LOT = Quantity("log_lot", "Lot size", unit="sq ft", logged=True)
DAY = Quantity("day", kind="date")
SIZE = Quantity("size", kind="ordered", levels=("low", "high"))


@pytest.mark.parametrize(
    ("quantity", "encoded", "shown"),
    [
        (DOLLARS, 8.3252, "$83,252"),
        (DOLLARS, -0.5, "−$5,000"),
        (LOT, np.log(5650), "5,650 sq ft"),
        (DAY, 18_262, "2020-01-01"),
        (DAY, 18_262.5, "2020-01-01 12:00"),
        (SIZE, 1, "high"),
        (Quantity("age", unit="years"), 1, "1 year"),
        (Quantity("age", unit="years"), 21, "21 years"),
        (Quantity("p", kind="share"), 0.125, "12.5%"),
        (Quantity("x"), 0.000123456, "0.0001235"),
        (Quantity("x"), 2e-12, "2e-12"),
        (Quantity("x").describing(pd.Series([1999.0, 2014.0])), 2014, "2014"),
    ],
)
def test_values_are_shown_in_real_units(quantity, encoded, shown):
    assert quantity.show(encoded) == shown


@pytest.mark.parametrize("quantity", [DOLLARS, LOT, DAY, SIZE])
def test_encoded_undoes_real_and_missing_stays_missing(quantity):
    encoded = np.array([0, 1, np.nan])
    np.testing.assert_allclose(quantity.encoded(quantity.real(encoded)), encoded)
    assert quantity.encoded(quantity.real(1.0)) == pytest.approx(1)
    assert quantity.show(np.nan) == "missing"


def test_money_never_has_one_decimal():
    shown = map(Quantity("rent", prefix="$").format, (5.6, 967.13, -0.5, 1026.4, 0.125))
    assert list(shown) == ["$5.60", "$967.13", "−$0.50", "$1,026", "$0.125"]
