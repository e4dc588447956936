import numpy as np
import pandas as pd

from tests.data.tables import table_of
from upslope.data.dataset import Dataset
from upslope.data.guessing import guess_roles
from upslope.data.kinds import guess_date_column, guess_group_column
from upslope.data.split import Holdout

ROWS = np.arange(200)
LOANS = {
    "loan_id": [f"L{row}" for row in ROWS],
    "amount": ROWS * 7 % 50 * 100,
    "birth_date": pd.date_range("1960-01-01", periods=200),
    "issued": pd.Series(pd.date_range("2020-01-01", periods=200)).mask(ROWS > 196),
    "customer_id": ROWS // 4 * 13,
    "price": ROWS % 17 * 1.5,
}


def guesses(*without, **more):
    table = table_of({name: cells for name, cells in (more | LOANS).items() if name not in without})
    return guess_date_column(table, guess_roles(table)), guess_group_column(table, guess_roles(table))


def test_a_date_with_blanks_and_an_identifier_that_repeats_are_chosen():
    assert guesses() == ("issued", "customer_id")


def test_an_amount_is_no_date_and_a_unique_identifier_no_group():
    assert guesses("issued", "customer_id") == (None, None)


def test_several_candidates_are_left_to_the_user():
    assert guesses(year_sold=2000 + ROWS % 7, branch_id=ROWS % 20) == (None, None)


def test_an_index_is_no_group_and_a_month_or_a_remodelling_no_date():
    more = {"price.idx": 93 + ROWS % 20 / 7, "month": ROWS % 12 + 1, "YearRemodAdd": 1950 + ROWS % 50}
    assert guesses("issued", "customer_id", **more) == (None, None)


def test_rows_without_a_date_train():
    table, holdout = table_of(LOANS), Holdout(by="date", column="issued")
    dataset = Dataset.build(table, guess_roles(table))
    assert holdout.rows(dataset)[1].tolist() == list(range(157, 197))
    assert holdout.undated(dataset) == 3
