"""Copies stay on one side of a split, and rows that merely coincide are no copies."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from tests.data.tables import dataset_of
from upslope import load_dataset
from upslope.data.roles import ColumnRole
from upslope.data.split import Holdout, seen_rows


def drawn(n_rows, seed=0, **sizes):
    """Columns of whole numbers, with this many possible values each."""
    random = np.random.default_rng(seed)
    return pd.DataFrame({name: random.integers(size, size=n_rows) for name, size in sizes.items()})


def dataset(frame, *special, **options):
    return dataset_of(dict(frame.reset_index(drop=True)), *special, repeat=1, **options)


@pytest.mark.parametrize(
    ("records", "options"),
    [
        (drawn(600, x=170, z=80, y=4000), {}),
        (drawn(600, x=20, z=3, y=10**9), {}),
        (drawn(600, x=10**6, z=10**6, y=2), {"positive": "1"}),
    ],
)
def test_no_copy_of_a_training_row_is_held_out(records, options):
    whole = dataset(pd.concat([records] * 5).assign(id=range(3000)), ColumnRole("id", "ignored"), **options)
    train, test = Holdout().split(whole)
    assert (whole.n_copies, len(test)) == (2400, 600)
    assert set(train.X.index % 600).isdisjoint(test.X.index % 600)
    assert seen_rows(whole, train, test).empty
    assert np.bincount(Holdout().origins(train)["groups"]).tolist() == [5] * 480


def test_a_key_reveals_copies_among_few_values():
    records = drawn(600, x=5, z=4, y=3).assign(id=range(600))
    assert dataset(pd.concat([records] * 2), ColumnRole("id", "ignored")).n_copies == 600


@pytest.mark.parametrize(
    "frame",
    [
        drawn(3000, x=5, z=4, y=3),
        drawn(3000, x=50, z=40, w=30, y=20),
        drawn(1000, x=5000, y=2),
        drawn(20_000, x=50, z=50, y=2).eval("same = x + 100").eval("again = 2 * x"),
    ],
)
def test_rows_that_coincide_are_split_as_any_others(frame):
    whole = dataset(frame)
    assert frame.duplicated().any() and not whole.n_copies
    train, test = Holdout().split(whole)
    assert list(test.X.index) == train_test_split(range(len(frame)), train_size=0.8, random_state=766)[1]
    assert seen_rows(whole, train, test).empty


@pytest.mark.parametrize("sizes", [{"x": 170, "z": 80, "y": 4000}, {"x": 30, "z": 30, "y": 30}])
def test_named_test_rows_that_were_trained_on_are_counted(sizes):
    first = drawn(2000, **sizes)
    both = pd.concat([first.assign(part="train"), first.head(99).assign(part="test")])
    whole = dataset(both, ColumnRole("part", "ignored"))
    assert len(seen_rows(whole, *Holdout(by="mark", column="part", mark="test").split(whole))) == 99


def test_king_countys_published_split_stands():
    sales = load_dataset("king_county")
    published = train_test_split(np.arange(len(sales)), train_size=0.8, random_state=766)[1]
    np.testing.assert_array_equal(Holdout().rows(sales)[1], published)
