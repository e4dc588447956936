import csv
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from upslope import InputError, read_table
from upslope.data.reading import AmbiguousFile, ReadOptions, delimited, read_file

NAMES = "price,city,change,rate,sold,garden\n"

SAME_TABLE = {
    "plain": lambda table: table.to_csv(index=False),
    "semicolons and decimal commas": lambda table: table.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda table: table.to_csv(index=False, decimal=","),
    "tabs": lambda table: table.to_csv(index=False, sep="\t"),
    "bars": lambda table: table.to_csv(index=False, sep="|"),
    "spaces": lambda table: table.to_csv(index=False, sep=" ", na_rep="NA"),
    "all quoted": lambda table: table.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "Windows line ends": lambda table: table.to_csv(index=False, lineterminator="\r\n"),
    "doubled line ends": lambda table: table.to_csv(index=False).replace("\n", "\r\r\n"),
    "Mac line ends": lambda table: "Title\r\r" + table.to_csv(index=False, lineterminator="\r"),
    "no last line end": lambda table: table.to_csv(index=False).rstrip(),
    "question marks": lambda table: table.to_csv(index=False, na_rep="?"),
    "day-first dates": lambda table: table.to_csv(index=False, date_format="%d/%m/%Y"),
    "separator line": lambda table: "sep=;\n" + table.to_csv(index=False, sep=";"),
    "trailing separators": lambda table: table.to_csv(index=False, lineterminator="\n").replace("\n", ",\n"),
    "trailing separators on data": lambda table: (
        NAMES + table.to_csv(index=False, header=False, lineterminator="\n").replace("\n", ",\n")
    ),
    "trailing separator on names": lambda table: table.to_csv(index=False).replace("\n", ",\n", 1),
    "space after separators": lambda table: table.to_csv(index=False, sep=";", quoting=csv.QUOTE_ALL).replace(
        ";", ", "
    ),
    "padded cells": lambda table: table.to_csv(index=False, sep=";").replace(";", " ;\xa0"),
    "title": lambda table: '"Sales,\nby city"\nExported, 2024-01-31\n\n' + table.to_csv(index=False),
    "group names": lambda table: "Sale,,Market,,,\n" + table.to_csv(index=False),
    "codes above names": lambda table: "X1,X2,X3,X4,X5,Y\n" + table.to_csv(index=False),
    "units": lambda table: table.to_csv(index=False).replace("\n", "\nUSD,-,(EUR),%,date,y/n\n", 1),
    "empty rows": lambda table: "\n\n" + table.to_csv(index=False).replace("\n", "\n\n ,,,,,\n  \n", 4),
    "empty columns": lambda table: "".join(f",,{line}\n" for line in table.to_csv(index=False).splitlines()),
    "repeated names": lambda table: table[:9].to_csv(index=False) + table[9:].to_csv(index=False),
    "labelled totals": lambda table: table.to_csv(index=False) + "Total,,17.5,,,\n",
    "bare totals": lambda table: table.to_csv(index=False) + f"{table.price.sum()},,,{table.rate.sum()},,\n",
    "footnotes": lambda table: table.to_csv(index=False) + "\nSource: the registry\nAll prices are net\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_as_people_save_it_gives_the_clean_table(clean, form):
    assert_frame_equal(read_table(SAME_TABLE[form](clean).encode()), clean, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encodings_give_the_same_table(clean, encoding):
    assert_frame_equal(read_table(clean.to_csv(index=False).encode(encoding)), clean)


def test_an_accent_far_down_a_windows_file_is_read():
    frame = read_table(("a,b\n" + "plain,1\n" * 60_000 + "café,2\n").encode("cp1252"))
    assert frame["a"].iloc[-1] == "café"
    assert "Windows-1252" in frame.attrs["notes"][0]


def test_utf8_is_never_taken_for_a_code_page():
    frame = read_table(("a,b\n" + "skilled employee,1\n" * 50 + "\x1b[31mcafé\x1b[0m,2\n").encode())
    assert "café" in frame["a"].iloc[-1]
    assert not frame.attrs["notes"]


def test_a_given_encoding_is_used_or_refused():
    data = "miasto;x\nŁódź;1\n".encode("cp1250")
    assert read_table(data, encoding="cp1250")["miasto"][0] == "Łódź"
    with pytest.raises(InputError, match="not valid utf-8"):
        read_table(data, encoding="utf-8")


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("title", "above the table"),
        ("units", "describes the columns"),
        ("empty rows", "12 empty row"),
        ("empty columns", "2 empty column"),
        ("repeated names", "repeat the column names"),
        ("labelled totals", "row 32, below the data"),
        ("bare totals", "totals"),
        ("question marks", "'?' as missing in 'rate'"),
    ],
)
def test_whatever_is_skipped_is_noted(clean, form, words):
    assert words in " ".join(read_file(SAME_TABLE[form](clean).encode(), "t.csv").notes)


def test_names_stay_as_typed_and_become_distinct():
    names = ["a:b", "rate, %", "âge", "$x$", "![](u)", "<b>", "=1+1", "{columns}", "x", "x", "x (2)", ""]
    text = io.StringIO()
    csv.writer(text).writerows([names, range(1, 13), range(3, 15)])
    assert list(read_table(text.getvalue().encode())) == [*names[:9], "x (3)", "x (2)", "column 12"]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("name\nAnn Lee\nBo\n", {"name": ["Ann Lee", "Bo"]}),
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("a, EUR;b, m\n1,5;2,5\n3,5;4,5\n", {"a, EUR": [1.5, 3.5], "b, m": [2.5, 4.5]}),
        ("n,m,a;b\n1,2,x;y\n4,5,y;z\n", {"n": [1, 4], "m": [2, 5], "a;b": ["x;y", "y;z"]}),
        ("land,n\nDE ,1\nNA,2\nFR,3\n", {"land": ["DE", "NA", "FR"], "n": [1, 2, 3]}),
        ("Title\nx,y\n1,2\n", {"x": [1], "y": [2]}),
        ("Title\nkind,size,hue\na,big,red\n", {"kind": ["a"], "size": ["big"], "hue": ["red"]}),
        ("Exported,2024-01-31\n\nx,y\n1,2\n3,4\n5,6\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ("land,2019,2020\nA,5,6\nB,7,8\n", {"land": ["A", "B"], "2019": [5, 7], "2020": [6, 8]}),
        (",x\n0,5\n1,6\n", {"column 1": [0, 1], "x": [5, 6]}),
        ('"x" "y"\n"a" 1 2\n"b" 3 4\n', {"column 1": ["a", "b"], "x": [1, 3], "y": [2, 4]}),
        ("  x   y\n  1  22\n333   4\n", {"x": [1, 333], "y": [22, 4]}),
        ('x,y\n"two\nlines, here",1\n12" pipe,2\n', {"x": ["two\nlines, here", '12" pipe'], "y": [1, 2]}),
        ("x,y\n'a, b',1\n'c',2\n", {"x": ["a, b", "c"], "y": [1, 2]}),
        ('x,y\n"a \\"b\\", c",1\n"d",2\n', {"x": ['a "b", c', "d"], "y": [1, 2]}),
        ("kind,n\nTotal,1\nPart,2\nTotal,5\n", {"kind": ["Total", "Part", "Total"], "n": [1, 2, 5]}),
        (
            "area,n\nN,1\nN,2\nN Total,3\nS,4\nS,5\nS Total,9\nGrand Total,12\n",
            {"area": ["N", "N", "S", "S"], "n": [1, 2, 4, 5]},
        ),
        (
            "loss,n\nPart,1\nTotal loss,1\nPart,2\nTotal loss,9\n",
            {"loss": ["Part", "Total loss"] * 2, "n": [1, 1, 2, 9]},
        ),
        (
            "firm,sales,staff\nA,9,4\nB,7,3\nTotal,8,5\n",
            {"firm": ["A", "B", "Total"], "sales": [9, 7, 8], "staff": [4, 3, 5]},
        ),
        (
            "firm,sales,age\nA,900,4\nB,700,2\nSumme:,1601,3\n",
            {"firm": ["A", "B"], "sales": [900, 700], "age": [4, 2]},
        ),
        ("n,size\n1,low\n2,high\n3,average\n", {"n": [1, 2, 3], "size": ["low", "high", "average"]}),
        ("size,n\nlow,1\nhigh,7\naverage,3\n", {"size": ["low", "high", "average"], "n": [1, 7, 3]}),
        ("x,y\n1,2\n2,4\n3,6\n4,8\n10,20\n", {"x": [1, 2, 3, 4, 10], "y": [2, 4, 6, 8, 20]}),
        ("who,n\nAl,\nBo,2\nCy,\n", {"who": ["Al", "Bo", "Cy"], "n": [np.nan, 2, np.nan]}),
    ],
)
def test_small_and_odd_tables(text, columns):
    assert_frame_equal(read_table(text.encode()), pd.DataFrame(columns))


def test_a_file_without_names_asks():
    with pytest.raises(AmbiguousFile, match="looks like data") as asked:
        read_table(b"5,1.5\n7,2.5\n")
    assert asked.value.option == "header_row"
    assert {0, 1} <= set(asked.value.choices)
    assert read_table(b"5,1.5\n7,2.5\n", header_row=0).to_dict("list") == {
        "column 1": [5, 7],
        "column 2": [1.5, 2.5],
    }
    assert list(read_table(b"5,1.5\n7,2.5\n", header_row=1)) == ["5", "1.5"]


def test_two_tables_in_one_file_ask():
    data = b"a,b\n1,2\n3,4\n\nc,d\n5,6\n7,8\n"
    with pytest.raises(AmbiguousFile) as asked:
        read_table(data)
    assert list(asked.value.choices) == [1, 5]
    assert read_table(data, header_row=5).to_dict("list") == {"c": [5, 7], "d": [6, 8]}
    assert read_table(data, header_row=1).to_dict("list") == {"a": [1, 3], "b": [2, 4]}


def test_uneven_rows_ask_and_follow_the_answer():
    data = b"a,b,c\n1,2,3\n4,5\n6,7,8\n9,1,2,3\n4,5,6\n"
    with pytest.raises(AmbiguousFile, match="Row 3 has 2 cell") as asked:
        read_table(data)
    assert pickle.loads(pickle.dumps(asked.value)).choices == asked.value.choices
    assert read_table(data, uneven_rows="skip")["a"].tolist() == [1, 6, 4]
    padded = read_table(data, uneven_rows="pad")
    assert padded["a"].tolist() == [1, 4, 6, 4]
    assert padded["c"].isna().tolist() == [False, True, False, False]
    assert len(padded.attrs["notes"]) == 2


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b" \n,,\n", "is empty"),
        (b"\xef\xbb\xbf", "is empty"),
        (b"a,b\n", "no rows"),
        (b"a,b,c\n1,2,3\n4,5,6\n7,8", "cut short"),
        (b'a,b\n1,"x"\n2,"y', "Line 3 opens a quote"),
        (b"a,b\n" + b"1,x\n" * 99 + b'2,"y\n3,z\n4,"w"\n', "Line 101 opens a quote"),
        (b"a,b\n" + b"1,x\n" * 99 + b'2,"y\n', "Line 101 opens a quote"),
        (b"a,b\n1,5,2,5\n3,5,4,5\n", "4 cell"),
        ("a,b\n1,é\n".encode("utf-16")[:-1], "cut short"),
        (np.random.default_rng(0).bytes(5000), "binary file"),
        (b"%PDF-1.7\n1 0 obj", "binary file"),
        (b"<!DOCTYPE html><html>a,b", "web page"),
        (b'[{"a": 1, "b": 2}]', "JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files_get_a_message(data, words):
    with pytest.raises(InputError, match=words):
        read_table(data)


def test_damage_never_gives_another_kind_of_error(clean):
    rng = np.random.default_rng(1)
    whole = clean[:6].to_csv(index=False).encode()
    for _ in range(150):
        data = bytearray(whole[: rng.integers(1, len(whole) + 1)])
        for place in rng.integers(len(data), size=3):
            data[place] = rng.choice(list(b',;"\n\r\0 -.9e\xff'))
        try:
            assert len(read_table(bytes(data), uneven_rows="pad", stray_text="missing"))
        except InputError as error:
            assert str(error).endswith(".")


def test_a_path_is_only_ever_a_local_file(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n1,2\n")
    assert read_table(path).shape == (1, 2)
    for source in (path.as_uri(), tmp_path / "*.csv", tmp_path, "~$draft.xlsx", "a\0b"):
        with pytest.raises(InputError, match="Cannot open"):
            read_table(source)
    with pytest.raises(InputError, match="content as bytes"):
        read_table(io.BytesIO(b"a,b\n1,2\n"))
    assert list(read_file(b"x,y\n3,4\n", str(path)).frame) == ["x", "y"]
    assert read_file(f"link\n{path}\n".encode(), "t.xlsx").frame["link"][0] == str(path)


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": ";"},
        {"encoding": "nonsense"},
        {"encoding": "zlib"},
        {"encoding": "punycode"},
        {"delimiter": '"'},
        {"header_row": -1},
        {"header_row": 99},
        {"text_columns": "a"},
        {"shete": "a"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=r"option|Row 99"):
        read_table(b"a,b\n1,2\n", **options)


def test_options_from_json_equal_the_originals():
    assert hash(ReadOptions(text_columns=["a"])) == hash(ReadOptions(text_columns=("a",)))


def test_two_full_rows_of_words_ask_if_the_lower_may_be_units():
    data = b"age,height,rank\nyears,tallness,place\n30,1.8,1\n40,1.7,2\n"
    with pytest.raises(AmbiguousFile) as asked:
        read_table(data)
    assert list(asked.value.choices) == [1, 2]
    assert read_table(data, header_row=1)["age"].tolist() == [30, 40]


def test_only_some_rows_may_have_trailing_separators():
    assert read_table(b"a,b\n1,2,\n3,4,\n5,6\n").to_dict("list") == {"a": [1, 3, 5], "b": [2, 4, 6]}


@pytest.mark.parametrize("row", [0, 99])
@pytest.mark.parametrize("piece", ["word ", "line\n"])
def test_a_cell_may_fill_most_of_a_row(row, piece):
    table = pd.DataFrame({"key": range(100), "remark": [f"remark {key}" for key in range(100)]})
    table.loc[row, "remark"] = piece * 40_000 + "end"
    frame = read_table(table.to_csv(index=False).encode())
    assert list(map(str.split, frame["remark"])) == list(map(str.split, table["remark"]))


def test_a_very_ragged_file_asks_before_any_row_is_padded(monkeypatch):
    wide = ",".join(f"c{n}" for n in range(400)) + "\n" + (",".join("7" * 400) + "\n") * 70
    data = (wide + "1\n" * 20_000).encode()
    assert read_table(data, uneven_rows="skip").shape == (70, 400)
    monkeypatch.delattr(delimited, "_insert")
    with pytest.raises(AmbiguousFile, match="20,000 rows do not fit"):
        read_table(data)


def test_rows_keep_their_order_and_numbers_across_arrows_blocks():
    rows = np.arange(60_000)
    table = pd.DataFrame({"n": rows, "text": np.where(rows % 3, 'one\n2,"two"\n' * 9 + "end", "x")})
    text = "Title\n" + table[:50_000].to_csv(index=False) + "7\n" + table[50_000:].to_csv(index=False)
    with pytest.raises(AmbiguousFile, match="Row 50,003 has 1 cell"):
        read_table(text.encode())
    assert_frame_equal(
        read_table(text.encode(), uneven_rows="pad").drop(50_000).reset_index(drop=True), table
    )


def test_spaces_before_a_quote_are_skipped_in_any_column():
    assert read_table(b'a,b\n "x, y",1\n "z",2\n')["a"].tolist() == ["x, y", "z"]
