import numpy as np
import pandas as pd
import pytest

from upslope import read_table
from upslope.data.reading import AmbiguousFile


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "1.000", "0,5"], [1234.5, 1000, 0.5]),
        (["1\xa0234,5", "12\u202f000"], [1234.5, 12000]),
        (["1’234.50", "1'000"], [1234.5, 1000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["0.125", "1.250"], [0.125, 1.25]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["$1,200.50", "($3.00)", "-$4", "$ -", "7"], [1200.5, -3, -4, 0, 7]),
        (["12,50 €", "-3 €"], [12.5, -3]),
        (["12.3%", "7 %", "(1%)"], [0.123, 0.07, -0.01]),
        (["1 month", "36 months", "60 months"], [1, 36, 60]),
        (["85 m²", "120 m²"], [85, 120]),
        (["−1.5", "2.5-", "+3", "１２", ".5", "1e-3", "2E+2"], [-1.5, -2.5, 3, 12, 0.5, 0.001, 200]),
        (["1,5E+03", "2,5"], [1500, 2.5]),
        (["1", "?", "N/A", "", "-", "#DIV/0!", "inf", "unknown"], [1] + [None] * 7),
        (["TRUE", "false", ""], [True, False, None]),
    ],
)
def test_values_as_people_write_them(read_column, cells, values):
    assert read_column(cells)[0] == values


@pytest.mark.parametrize(
    "cells",
    [
        ["02134", "98178"],
        ["12345678901234567", "12345678901234568"],
        ["123456789012345678901234", "1"],
        ["3A", "4A", "5A"],
        ["1st", "2nd", "3rd"],
        ["1 - 4 yrs", "unknown", "None", "-"],
        ["$1", "$2", "€3", "€4"],
        ["5 kg", "6 kg", "7 lb", "8 lb"],
        ["1.2.3", "1.2.10"],
        ["10:30", "11:45"],
        ["NA", "ZA", "DE"],
        ["AA", "Aa", "aa", "AA"],
        ["Aaa", "AAA", "AAA"],
        ["true", "false", "maybe"],
    ],
)
def test_codes_and_levels_stay_as_typed(read_column, cells):
    assert read_column(cells)[0] == cells


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_random_amounts_come_back_exactly(read_column, marks):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=500) * 10.0 ** rng.integers(0, 9, 500)).round(3).tolist()
    assert read_column([f"{value:,}".translate(str.maketrans(",.", marks)) for value in values])[0] == values


@pytest.mark.parametrize("usual", [["1", "2"], ["0.5", "2"], ["0,5", "2"]])
@pytest.mark.parametrize(
    "late", ["0x1F", "007", "about 3", "1.5", "1,5", "1.234,5", " 4 ", "?", "nan", "1e999"]
)
def test_a_late_cell_counts_as_much_as_an_early_one(read_column, usual, late):
    cells = usual * 200
    early, last = (read_column(all, stray_text="missing")[0] for all in ([late, *cells], [*cells, late]))
    assert early[1:] + early[:1] == last


def test_an_unclear_separator_asks(read_column):
    with pytest.raises(AmbiguousFile, match=r"'x', '1\.234' could have decimals") as asked:
        read_column(["1.234", "987"])
    assert list(asked.value.choices) == [".", ","]
    assert read_column(["1.234", "987"], decimal=",")[0] == [1234, 987]
    assert read_column(["1.234", "987"], decimal=".")[0] == [1.234, 987]


def test_other_columns_or_the_delimiter_settle_a_separator():
    assert read_table(b"a;b\n1.234;0,5\n")["a"][0] == 1234
    assert read_table(b"a;b\n1.234;0.5\n")["a"][0] == 1.234
    assert read_table(b'a,b\n1.234,"5,678"\n').iloc[0].tolist() == [1.234, 5678]
    with pytest.raises(AmbiguousFile):
        read_table(b"a;b;c\n1.234;0.5;0,5\n")


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        *[
            (cell, "2024-01-31")
            for cell in (
                *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "1/31/24", "31.01.2024", "31.01.24"),
                *("31 Jan 2024", "31-JAN-24", "31JAN2024", "January 31st, 2024", "20240131T000000"),
            )
        ],
        ("01.02.2024", "2024-02-01"),
        ("2024-03", "2024-03-01"),
        ("1/31/55", "1955-01-31"),
        ("2024-01-31T13:05:09.25", "2024-01-31 13:05:09.25"),
        ("1/31/2024 1:05 PM", "2024-01-31 13:05"),
        ("1/31/2024 12:05:30 AM", "2024-01-31 00:05:30"),
        ("31/01/2024 13:05", "2024-01-31 13:05"),
        ("2024-01-31T13:05:00-03:30", "2024-01-31 16:35"),
        ("2024-01-31T13:05:00Z", "2024-01-31 13:05"),
    ],
)
def test_dates_as_people_write_them(read_column, cell, moment):
    assert read_column([cell, "n/a"])[0] == [pd.Timestamp(moment), None]


def test_an_unclear_date_order_asks_unless_another_column_shows_it(read_column):
    with pytest.raises(AmbiguousFile, match="'01/02/2024'") as asked:
        read_column(["03/03/2024", "01/02/2024"])
    assert asked.value.choices == {
        "day-first": "it is 1 February 2024",
        "month-first": "it is 2 January 2024",
    }
    assert read_column(["01/02/2024"], date_order="month-first")[0] == [pd.Timestamp("2024-01-02")]
    assert read_table(b"a,b\n01/02/2024,12/31/2024\n")["a"][0] == pd.Timestamp("2024-01-02")


def test_a_day_that_does_not_exist_is_not_rolled_over(read_column):
    with pytest.raises(AmbiguousFile, match="holds dates, but also '2023-02-30' in row 4"):
        read_column(["2023-02-27", "2023-02-28", "2023-02-30"])


@pytest.mark.parametrize("stray", ["about 3", "5²", "3%", "1)"])
def test_a_stray_among_numbers_asks(read_column, stray):
    cells = ["1", "2", stray, "4"]
    with pytest.raises(AmbiguousFile, match="in row 4") as asked:
        read_column(cells)
    assert asked.value.option == "stray_text"
    values, notes = read_column(cells, stray_text="missing")
    assert values == [1, 2, None, 4]
    assert stray in notes
    assert read_column(cells, stray_text="keep")[0] == cells


def test_a_column_can_be_kept_as_text(read_column):
    assert read_column(["1", "2.50", "?"], text_columns=["x"])[0] == ["1", "2.50", None]


def test_spellings_of_one_level_are_joined_and_noted(read_column):
    values, notes = read_column(["own", "own", "Own", "own.", "café", "cafe\u0301", "NA"])
    assert values == ["own"] * 4 + ["café"] * 2 + [None]
    assert "'Own' as 'own'" in notes


def test_the_frame_can_be_edited(clean):
    frame = read_table(clean.to_csv(index=False).encode())
    frame.iloc[0] = clean.iloc[1]
    assert frame.iloc[0].tolist() == clean.iloc[1].tolist()


def test_a_spreadsheets_guards_are_removed():
    frame = read_table(b'zip,change,note\n="00501",\'-2.00,\'80s\n"=""10001""",3.5,it\'s\n')
    assert frame.to_dict("list") == {"zip": ["00501", "10001"], "change": [-2, 3.5], "note": ["'80s", "it's"]}
    assert read_table(b"a,b\n'-2.00,'-1\n'-3.5,'+4\n").to_numpy().tolist() == [[-2, -1], [-3.5, 4]]
    assert read_table(b'a,b\n="01",1\n', kept_levels=['="01"'])["a"][0] == '="01"'


def test_na_can_be_kept_as_a_level_but_stays_missing_among_numbers():
    frame = read_table(b"alley,front\nNA,60\nPaved,NA\n,80\nnull,70\n", kept_levels=["NA"])
    assert frame["alley"].fillna("-").tolist() == ["NA", "Paved", "-", "-"]
    assert frame["front"].fillna(0).tolist() == [60, 0, 80, 70]


@pytest.mark.parametrize(
    "cells", [["Marker 2020", "Decade 2010"], ["2019-20", "2020-21"], ["Dec-15", "Jan-16"]]
)
def test_what_only_resembles_a_date_stays_text(read_column, cells):
    assert read_column(cells)[0] == cells


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["13/1/24", "2/3/24"], "2024-01-13"),
        (["2024-01-02 13:05 PM", "2024-01-02 00:30 AM"], "2024-01-02 13:05"),
    ],
)
def test_loosely_typed_dates_raise_no_question(read_column, cells, first):
    assert read_column(cells)[0][0] == pd.Timestamp(first)
