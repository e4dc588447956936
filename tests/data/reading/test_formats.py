import bz2
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from upslope import InputError, read_table
from upslope.data import limits
from upslope.data.reading import read_file


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sales/", "")
        archive.writestr("sales/table", content)
        archive.writestr("__MACOSX/sales/._table", "x")
    return file.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, zipped])
def test_a_packed_table_is_read_within_the_limits(clean, pack, monkeypatch):
    text = clean.to_csv(index=False).encode()
    assert_frame_equal(read_table(pack(text)), clean)
    assert_frame_equal(read_table(pack(clean.to_parquet())), clean)
    with pytest.raises(InputError, match="cut short"):
        read_table(pack(text)[:-30])
    monkeypatch.setattr(limits, "MAX_BYTES", limits.MEGABYTE)
    with pytest.raises(InputError, match=r"Once unpacked.* 1 MB"):
        read_table(pack(b"1,2\n" * 300_000))


@pytest.mark.parametrize("version", [114, 118])
def test_stata_gives_the_clean_table_with_labels_for_values(clean, version):
    clean = clean.drop(columns="garden")
    clean.astype({"city": "category"}).to_stata(file := io.BytesIO(), write_index=False, version=version)
    assert_frame_equal(read_table(file.getvalue()), clean)
    with pytest.raises(InputError, match="cut short"):
        read_table(file.getvalue()[:900])


ARFF = """% Sales, 100% made up
@RELATION sales
@ATTRIBUTE\t'sold on'\tDATE "MM/dd/yyyy HH:mm"  % when
@ATTRIBUTE city {Zürich,'Lyon, 5% tax',NA} % it's nominal
@ATTRIBUTE rooms STRING
@ATTRIBUTE price NUMERIC
@DATA
'01/03/2024 10:30',Zürich,'3',1.5 % a bargain
"02/01/2024 00:00",'Lyon, 5% tax','',?
?,NA,'4',2
"""


def test_arff_with_dates_comments_and_latin_text():
    expected = {
        "sold on": pd.to_datetime(["2024-01-03 10:30", "2024-02-01 00:00", None]),
        "city": pd.Categorical(["Zürich", "Lyon, 5% tax", "NA"], ["Zürich", "Lyon, 5% tax", "NA"]),
        "rooms": [3, np.nan, 4],
        "price": [1.5, np.nan, 2],
    }
    assert_frame_equal(read_table(ARFF.encode("latin-1")), pd.DataFrame(expected))
    with pytest.raises(InputError, match="ARFF file is damaged"):
        read_table((ARFF + "1,2\n").encode())


def test_the_options_that_were_worked_out_read_the_file_again(clean, workbook):
    text = "Title\n\n" + clean.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    first = read_file(data := text.encode("utf-16"), "t")
    found = first.options
    assert (found.delimiter, found.header_row, found.decimal, found.date_order) == (";", 3, ",", "day-first")
    assert found.encoding.lower() == "utf-16"
    assert_frame_equal(read_file(data, "t", found).frame, clean)
    assert read_file(workbook(Notes=[], Sales=[["a"], [1]]), "t").options.sheet == "Sales"
