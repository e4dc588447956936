import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from tests.data.tables import dataset_of
from upslope import InputError
from upslope.data.roles import ColumnRole
from upslope.data.split import Holdout


def rows(count, *special, positive=None, **columns):
    return dataset_of({"x": range(count), "y": range(count)} | columns, *special, repeat=1, positive=positive)


@pytest.mark.parametrize("count", [20, 398, 1000, 21_613])
def test_the_default_is_scikit_learns_split(count):
    expected = train_test_split(np.arange(count), train_size=0.8, random_state=766)
    for found, wanted in zip(Holdout().rows(rows(count)), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("seed", range(5))
def test_yes_no_is_stratified(seed):
    train, test = Holdout(seed=seed).split(rows(500, y=np.arange(500) < 20, positive="True"))
    assert (train.y.sum(), test.y.sum()) == (16, 4)


def test_by_date_holds_out_the_latest_whole_days_among_the_usable_rows():
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200) * 7 % 50, "D"))
    dataset = rows(200, ColumnRole("day", "ignored"), day=days, y=[None, *range(199)])
    train, test = Holdout(by="date", column="day").split(dataset)
    assert days[train.X.index].max() < days[test.X.index].min()
    assert len(test) == 40


def test_by_group_keeps_each_group_on_one_side_however_it_is_spelled():
    names = pd.Series([f"{'Gg'[row % 2]}{row % 25}" for row in range(200)])
    dataset = rows(200, ColumnRole("who", "ignored"), who=names)
    held = []
    for seed in (1, 2):
        train, test = (
            set(names[part.X.index].str.lower()) for part in Holdout(0.2, seed, "group", "who").split(dataset)
        )
        assert (len(train), len(test)) == (20, 5)
        held.append(test)
    assert held[0] != held[1]


@pytest.mark.parametrize(
    ("by", "columns", "message"),
    [
        ("group", {"z": 1}, "the same in every row"),
        ("date", {"z": range(40), "y": np.arange(40) < 5, "positive": "True"}, "None of the held-out rows"),
        ("random", {"y": np.arange(40) < 1, "positive": "True"}, "Only 1 row has the class 'True'"),
    ],
)
def test_a_split_that_cannot_test_a_model_is_refused(by, columns, message):
    with pytest.raises(InputError, match=message):
        Holdout(by=by, column=None if by == "random" else "z").split(rows(40, **columns))


@pytest.mark.parametrize("settings", [{"share": 0.9}, {"share": np.nan}, {"seed": -1}, {"by": "date"}])
def test_settings_out_of_bounds_are_refused(settings):
    with pytest.raises(InputError):
        Holdout(**settings)
