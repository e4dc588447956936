import numpy as np
import pandas as pd
import pytest

from tests.data.tables import table_of
from upslope import InputError
from upslope.data.dataset import Dataset
from upslope.data.guessing import guess_roles
from upslope.data.kinds import guess_column
from upslope.data.roles import ColumnRole
from upslope.data.table import Table
from upslope.data.values import first_order, has_plain_order

ROWS = 120
NOISE = np.random.default_rng(0).normal(size=ROWS)
WHOLE = np.random.default_rng(0).permutation(10_000)[:ROWS]
NAMES = [f"person {number}" for number in WHOLE]


def cycle(*values):
    return list(values) * (ROWS // len(values))


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("amount", WHOLE, "number"),
        ("paid", WHOLE, "number"),
        ("weight", WHOLE, "number"),
        ("price index", NOISE, "number"),
        ("no of rooms", WHOLE, "number"),
        ("reference_price", WHOLE, "number"),
        ("ref_no", WHOLE, "ignored"),
        ("year", np.arange(1900, 1900 + ROWS), "number"),
        ("customerID", WHOLE, "ignored"),
        ("IDpol", WHOLE, "ignored"),
        ("Policy No.", WHOLE, "ignored"),
        ("Parcel", WHOLE, "ignored"),
        ("n", np.arange(ROWS), "ignored"),
        ("who", NAMES, "ignored"),
        ("same", cycle(1), "ignored"),
        ("empty", cycle(None), "ignored"),
        ("flag", cycle("x", None), "category"),
        ("region_id", cycle(1, 2, 3), "category"),
        ("zip", cycle("02134", "10001"), "category"),
        ("city", cycle("Oslo", "Rome"), "category"),
        ("owner", cycle(True, False), "ordered"),
        ("owner", cycle("Yes", "no", "NO"), "ordered"),
        ("day", pd.date_range("2020", periods=ROWS, tz="UTC"), "date"),
        ("day", pd.date_range("2020", periods=ROWS).strftime("%Y%m%dT000000"), "date"),
    ],
)
def test_a_columns_role_is_guessed_from_its_name_and_cells(name, cells, role):
    table = table_of({name: cells, "x": NOISE, "target": NOISE})
    assert guess_column(table, name).role == role
    assert len(Dataset.build(table, guess_roles(table))) == ROWS


def test_a_word_among_numbers_or_bands_is_proposed_as_a_missing_value_code():
    table = table_of({"a": ["refused", *map(str, WHOLE[1:])], "b": cycle("> 5", "Unknown", "< 1", "1 - 5")})
    assert guess_column(table, "a") == ColumnRole("a", "number", missing=("refused",))
    assert guess_column(table, "b") == ColumnRole("b", "ordered", ("< 1", "1 - 5", "> 5"), ("Unknown",))


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ({"a": NOISE, "b": NOISE}, "b"),
        ({"speed": NOISE, "b": NOISE, "who": NAMES}, "speed"),
        ({"a": NOISE, "SalePrice": NOISE, "b": NOISE}, "SalePrice"),
        ({"price": NOISE, "price per m2": NOISE, "x": NOISE, "y": NOISE}, "price"),
        ({"a": NOISE, "class": cycle(1, 2, 3), "x": NOISE, "y": NOISE, "z": NOISE}, "z"),
        ({"Kaufpreis": NOISE, "Preis pro m2": NOISE, "Baujahr": NOISE}, "Kaufpreis"),
        ({"y": NOISE, "x1": NOISE, "x2": NOISE}, "y"),
        ({"x": np.arange(ROWS), "y": np.arange(ROWS)}, "y"),
        ({"a": NOISE, "default": cycle(1, 2), "price": NOISE}, "default"),
        ({"default": cycle("no", "yes"), "a": NOISE, "y": cycle("no", "yes")}, "y"),
    ],
)
def test_the_target_is_guessed_by_name_and_then_by_place(columns, target):
    assert guess_roles(table_of(columns)).target == target


@pytest.mark.parametrize(
    ("cells", "positive"),
    [
        (cycle(1, 2, 2), "2"),
        (cycle(0.0, 1.0, None), "1"),
        (cycle(True, True, False), "True"),
        (cycle("Yes", "Yes", "yes", "No"), "Yes"),
        (cycle("bad", "bad", "good"), "bad"),
        (cycle("stay", "stay", "leave"), "leave"),
        (cycle("a", "b", "b", "c"), "b"),
        (cycle(3, 4, 5), None),
    ],
)
def test_the_positive_class_is_the_event(cells, positive):
    assert guess_roles(table_of({"x": NOISE, "target": cells})).positive == positive


def test_exposure_is_guessed_beside_claims_but_not_beside_a_default():
    columns = {"Exposure": np.abs(NOISE), "sample_weight": WHOLE, "x": NOISE}
    claims = guess_roles(table_of({"ClaimNb": cycle(0, 0, 1, 2)} | columns))
    assert (claims.target, claims.exposure, claims.weight) == ("ClaimNb", "Exposure", "sample_weight")
    credit = guess_roles(table_of({"default": cycle(0, 1)} | columns))
    assert (credit.exposure, credit.positive) == (None, "1")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": NOISE}, "one column"),
        ({"who": NAMES, "a": cycle(1)}, "No column can be predicted"),
        ({"x": NOISE, "z": NOISE, "price": cycle(1)}, "'price' is constant"),
        ({"x": NOISE, "b": cycle(1)}, "'b' is constant"),
        ({"x": [1], "b": [2]}, "only 1 row"),
    ],
)
def test_a_table_with_nothing_to_predict_says_so(columns, message):
    table = table_of(columns)
    with pytest.raises(InputError, match=message):
        Dataset.build(table, guess_roles(table))


@pytest.mark.parametrize(
    ("order", "plain"),
    [
        (("Low", "medium", "HIGH", "very_high"), True),
        (("poor", "fair", "good", "excellent"), True),
        (("under 18", "18-25", "26 to 65", "65+"), True),
        (("< $900", "$900 - $1,500", "$1,500 - $10k", "> $10k"), True),
        (("< 1 year", "1 year", "2 years", "10+ years"), True),
        (("<0", "0<=X<200", ">=200"), True),
        (("<10k", "10-20k", "20-50k", "50k+"), True),
        (("0-500", "500-1k", "1k-2.5k", "2.5k-1 million"), True),
        (("< 6 months", "6-12 months", "1-2 years", "2+ years"), True),
        (("< 1 year", "1-5", "5-10"), True),
        (("0,5-1", "1-1,5", "1,5-2", "2-3"), True),
        (("0-50,000", "50,000-1,00,000", "1,00,000+"), True),
        (("2013-14", "2014-15", "2015-16"), True),
        (("1-2 km", "2-5 km", "< 500 yards"), False),
        (("1.000-2.000", "500-1.000"), False),
        (("retired", "0 - 1 yrs", "1 - 4 yrs", "> 4 yrs"), False),
        (("A2", "A10", "b1"), False),
        (("-5", "2", "10"), False),
        (("F", "M"), False),
    ],
)
def test_a_first_order_follows_the_wording(order, plain):
    assert first_order(order[::-1]) == first_order(sorted(order)) == order
    assert has_plain_order(order) == plain


@pytest.mark.parametrize(
    "names", [["Sale Price", "List Price", "Price per sqft"], ["loan_status", "default_on_file", "income"]]
)
def test_the_outcome_is_preferred_to_features_with_a_like_name(names):
    assert guess_roles(table_of({"x": NOISE} | dict.fromkeys(names, NOISE))).target == names[0]


def test_a_count_of_claims_that_never_passes_one_still_has_an_exposure():
    roles = guess_roles(table_of({"ClaimNb": cycle(0, 0, 1), "Exposure": cycle(0.5, 1), "x": NOISE}))
    assert (roles.exposure, roles.positive) == ("Exposure", None)


@pytest.mark.parametrize(
    ("name", "form", "count", "role"),
    [
        ("contact", "person{}@example.org", 120, "ignored"),
        ("agent", "Agent <a{}@example.org>", 4, "ignored"),
        ("contact", "+44 20 7946 {:04}", 60, "ignored"),
        ("contact", "(202) 555-{:04}", 60, "ignored"),
        ("paid to", "DE00 0000 0000 0000 {:04} 00", 60, "ignored"),
        ("Customer name", "Person {}", 60, "ignored"),
        ("HomeAddress", "Lane {}", 60, "ignored"),
        ("district name", "District {}", 60, "category"),
        ("email domain", "example{}.org", 60, "category"),
        ("phone", "kind {}", 3, "category"),
    ],
)
def test_what_points_to_a_person_is_no_feature_however_often_it_repeats(name, form, count, role):
    table = Table(pd.DataFrame({name: [form.format(row % count) for row in range(300)]}), "people")
    assert guess_column(table, name).role == role
