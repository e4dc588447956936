import numpy as np
import pandas as pd
import pytest

from upslope import InputError
from upslope.data.dataset import Dataset
from upslope.data.loading import SHIPPED, load_table
from upslope.data.named_tests import evident_holdout, joined_with_test_file, marks_of
from upslope.data.roles import ColumnRole, Roles
from upslope.data.split import Holdout
from upslope.data.table import Table

ROLES = Roles((ColumnRole("x"), ColumnRole("y", "target"), ColumnRole("part", "ignored")))
FRAME = pd.DataFrame(
    {"x": np.arange(40.0), "y": np.arange(40.0) ** 2, "part": ["train"] * 30 + ["Test"] * 10}
)


def held_out(table, holdout):
    train, test = holdout.split(Dataset.build(table, ROLES))
    assert set(train.X.x).isdisjoint(test.X.x)
    return test.X.x.tolist()


def joined(frame, test):
    return joined_with_test_file(Table(frame, "all").having(test_file=Table(test, "new")), ("x", "y"))


def test_a_mark_names_the_test_rows_among_the_usable_ones():
    table = Table(FRAME.assign(y=FRAME.y.mask(FRAME.x.isin([3, 39]))), "t")
    assert held_out(table, Holdout(by="mark", column="part", mark="test")) == list(range(30, 39))
    with pytest.raises(InputError, match="No usable row has 'tset' in 'part'"):
        held_out(table, Holdout(by="mark", column="part", mark="tset"))
    with pytest.raises(InputError, match="and 1 to test on"):
        held_out(table, Holdout(by="mark", column="x", mark="7"))


@pytest.mark.parametrize(
    ("name", "values", "mark"),
    [
        ("sample", ["test"] * 30 + ["train"] * 10, "test"),
        ("is_test", [0] * 10 + [1] * 30, "1"),
        ("Holdout", [False] * 30 + [True] * 10, "True"),
        ("passed_test", [0] * 30 + [1] * 10, None),
        ("arm", ["control"] * 30 + ["test"] * 10, None),
    ],
)
def test_only_an_evident_column_is_taken_to_mark_test_rows(name, values, mark):
    found = evident_holdout(Table(FRAME[["x"]].assign(**{name: values}), "t"), ["x", name])
    assert (found and found.mark) == mark


def test_the_rarest_value_is_the_likeliest_mark():
    assert marks_of(Table(pd.DataFrame({"fold": [1] * 9 + [2] * 3 + [3] * 5}), "t"), "fold") == (
        "2",
        "3",
        "1",
    )


def test_a_second_file_follows_the_first_whatever_its_columns_order_and_types():
    test = FRAME[30:][["y", "x"]].astype({"x": int}).assign(other=1)
    table = joined(FRAME[:30], test)
    assert list(table.frame.columns) == ["x", "y", "part"]
    assert held_out(table, Holdout(by="file")) == list(range(30, 40))
    mixed = joined(FRAME.assign(part=["A1", "7"] * 20), FRAME[:3].assign(x=-1, part=[7.0, np.nan, 8.0]))
    assert mixed.frame.part[39:].fillna("").tolist() == ["7", "7", "", "8"]
    with pytest.raises(InputError, match=r"'new' lacks the column.*'y'"):
        joined(FRAME, test[["x"]])


@pytest.mark.parametrize(
    ("trained", "given", "wanted"),
    [
        (["02139", "01002", "unknown"], [1002, 2139, 7], ["01002", "02139", "7"]),
        ([2139, 1002], ["01002", "02139"], ["1002", "2139"]),
        (["Yes", "No"], ["N", "Y", "maybe"], ["No", "Yes", "maybe"]),
        (["Yes", "No"], [False, True], ["No", "Yes"]),
    ],
)
def test_a_test_files_headings_and_levels_are_matched_as_predict_matches_them(trained, given, wanted):
    table = Table(FRAME.assign(part=np.resize(trained, 40)), "all")
    test = Table(pd.DataFrame({"X": -1, " Y": 2, "PART": given}), "new")
    roles = ROLES.replacing(ColumnRole("part", "category", missing=("unknown",)))
    both = joined_with_test_file(table.having(test_file=test), ("x", "y", "part"), roles)
    assert both.frame.part[40:].tolist() == wanted


def test_a_presets_test_file_can_have_its_sources_columns():
    houses, source = load_table("king_county"), Table(pd.read_parquet(SHIPPED)[:30], "new")
    both = joined_with_test_file(houses.having(test_file=source), ("log_sqft_lot", "price"))
    np.testing.assert_array_equal(both.frame.log_sqft_lot[both.test_rows], houses.frame.log_sqft_lot[:30])


def test_test_rows_that_the_table_already_holds_are_not_trained_on():
    table = joined(FRAME, FRAME.sample(8, random_state=0))
    assert len(table.frame) == 40
    assert held_out(table, Holdout(by="file")) == sorted(FRAME.sample(8, random_state=0).x)
