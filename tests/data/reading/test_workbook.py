import io
import zipfile

import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from upslope import InputError, read_table
from upslope.data.reading import AmbiguousFile


def rows_of(table):
    return [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]


def test_a_sheet_gives_the_clean_table(clean, workbook):
    framed = [[], [None, "Sales"], [], *([None, *row] for row in rows_of(clean)), [], [None, "Source: us"]]
    data = workbook(Notes=[["Read me"], ["first"]], Sales=framed, Spare=[])
    frame = read_table(data)
    assert_frame_equal(frame, clean, check_exact=True)
    assert "Read the sheet 'Sales', and not 'Notes', 'Spare'." in frame.attrs["notes"]
    assert_frame_equal(read_table(data, header_row=4), clean)


def test_several_sheets_ask(workbook):
    data = workbook(First=[["a", "b"], [1, 2]], Second=[["c", "d"], [3, 4]])
    with pytest.raises(AmbiguousFile) as asked:
        read_table(data)
    assert (asked.value.option, list(asked.value.choices)) == ("sheet", ["First", "Second"])
    assert list(read_table(data, sheet="Second")) == ["c", "d"]
    with pytest.raises(InputError, match="Did you mean 'Second'"):
        read_table(data, sheet="second")


def test_stored_numbers_are_never_in_doubt(workbook):
    frame = read_table(workbook(S=[["a", "b", "c"], [1.234, "2,5", "#DIV/0!"], [5.678, 1.125, 1e-7]]))
    assert frame[["a", "b"]].to_dict("list") == {"a": [1.234, 5.678], "b": [2.5, 1.125]}
    assert frame["c"][1] == 1e-7
    assert "'#DIV/0!' as missing" in " ".join(frame.attrs["notes"])


def test_names_merged_over_two_rows_are_kept(workbook):
    rows = [
        ["id", "Size", None, "Age", None],
        [None, "low", "high", "min", "max"],
        [1, 2, 3, 4, 5],
        [6, 7, 8, 9, 1],
    ]
    assert list(read_table(workbook(S=rows))) == ["id", "low", "high", "min", "max"]


def test_a_hidden_sheet_is_read_only_when_named(workbook):
    book = openpyxl.load_workbook(io.BytesIO(workbook(Shown=[["a", "b"], [1, 2]], Old=[["c", "d"], [3, 4]])))
    book["Old"].sheet_state = "hidden"
    book.save(file := io.BytesIO())
    assert list(read_table(file.getvalue())) == ["a", "b"]
    assert_frame_equal(read_table(file.getvalue(), sheet="Old"), pd.DataFrame({"c": [3], "d": [4]}))


def test_empty_cut_and_foreign_archives_get_a_message(workbook):
    with pytest.raises(InputError, match="is empty"):
        read_table(workbook(S=[]))
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("table.csv", "a,b\n1,2\n")
        zipped.writestr("other.csv", "a,b\n1,2\n")
    for data in (workbook(S=[["a"], [1]])[:-200], archive.getvalue(), b"\xd0\xcf\x11\xe0" + bytes(600)):
        with pytest.raises(InputError, match="damaged"):
            read_table(data)
