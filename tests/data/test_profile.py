import numpy as np
import pandas as pd
import pytest

from tests.data.tables import table_of
from upslope.data.profile import profile_column
from upslope.data.roles import ColumnRole


def profile(cells, role="number", **details):
    return profile_column(table_of({"x": cells}), ColumnRole("x", role, **details))


def test_an_outlier_does_not_squash_the_bars():
    found = profile([*np.linspace(0, 1, 999), 1e9])
    assert sum(found.shares) == pytest.approx(1)
    assert max(found.shares) < 0.06
    assert found.labels[-1].endswith("to 1,000,000,000")


def test_the_range_and_the_missing_share_are_of_all_rows_and_mind_the_codes():
    cells = np.arange(100_000.0)
    cells[:3] = np.nan, -9, np.inf
    found = profile(cells, missing=("-9",))
    assert found.missing == 3 / 100_000
    assert found.summary.startswith("3 to 99,999")


def test_a_code_that_stands_apart_is_pointed_out_until_it_is_declared():
    ages = [*range(18, 70), -9, -9, 999, 999]
    assert profile(ages).likely_codes == ("-9", "999")
    assert profile(ages, missing=("-9", "999")).likely_codes == ()
    assert profile([*range(-20, 120)] * 2).likely_codes == ()


def test_merged_spellings_are_mentioned():
    found = profile(["Oslo", "Oslo", "oslo ", "Rome"], "category")
    assert (found.summary, found.shares) == ("2 levels: Oslo, Rome", (0.75, 0.25))
    assert "'Oslo', 'oslo '" in found.remarks[0]


@pytest.mark.parametrize(
    ("cells", "summary"),
    [
        ([None, None], "No values"),
        ([5, 5], "5"),
        ([True, False, False], "2 levels: False, True"),
        (pd.date_range("2020", periods=31), "2020-01-01 to 2020-01-31, median 2020-01-16"),
    ],
)
def test_any_ignored_column_can_be_described(cells, summary):
    assert profile(cells, "ignored").summary == summary
