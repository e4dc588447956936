import io
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from upslope import InputError, read_table
from upslope.data import limits


def parquet(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def wide(columns):
    return (",".join(f"c{n}" for n in range(columns)) + "\n" + ",".join("7" * columns) + "\n").encode()


def test_a_file_past_200_mb_is_refused_unread(tmp_path):
    with (path := tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="200 MB"):
        read_table(path)


def test_the_row_limit_is_exact():
    assert len(read_table(b"Title\na,b\n" + b"1,2\n" * limits.MAX_ROWS + b"\n")) == limits.MAX_ROWS
    with pytest.raises(InputError, match="2,000,000 rows"):
        read_table(b"a,b\n" + b"1,2\n" * (limits.MAX_ROWS + 1))
    with pytest.raises(InputError, match="2,000,000 rows"):
        read_table(parquet(pa.table({"a": np.zeros(limits.MAX_ROWS + 1, bool)})))


def test_the_column_limit_is_exact():
    assert read_table(wide(500).replace(b"\n", b",,\n")).shape == (1, 500)
    for data in (wide(501), wide(300_000), parquet(pa.table({f"c{n}": [1] for n in range(501)}))):
        with pytest.raises(InputError, match="500 columns"):
            read_table(data)


@pytest.mark.parametrize("start", [b"", b"a,b\n" + b"x,1\n" * 100], ids=["first", "late"])
def test_one_giant_line_is_refused(start):
    with pytest.raises(InputError, match="too long"):
        read_table(start + b"x" * 5_000_000)


def test_parquet_that_unpacks_past_the_limit_is_refused():
    repeated = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000])
    data = parquet(pa.table({"text": repeated}), store_schema=False)
    assert len(data) < limits.MEGABYTE
    with pytest.raises(InputError, match="Once unpacked"):
        read_table(data)


def test_parquet_with_shared_prefixes_counts_in_full(monkeypatch):
    table = pa.table({"text": ["x" * 1000] * 2000})
    data = parquet(table, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    assert len(read_table(data)) == 2000
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", limits.MEGABYTE)
    with pytest.raises(InputError, match="Once unpacked"):
        read_table(data)


def test_a_workbook_that_unzips_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", limits.MEGABYTE)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/worksheets/sheet1.xml", bytes(2 * limits.MEGABYTE))
    with pytest.raises(InputError, match="Once unpacked"):
        read_table(file.getvalue())


@pytest.mark.parametrize(
    "far",
    [
        "XFD1048576",
        pytest.param("CA1000000", marks=pytest.mark.skipif(sys.platform != "linux", reason="no cap")),
    ],
)
def test_a_huge_sparse_sheet_is_refused(far):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[far] = 1
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match="farthest filled cell"):
        read_table(file.getvalue())
