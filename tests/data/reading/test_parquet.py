import io
from datetime import date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from upslope import InputError, read_table
from upslope.data.reading import read_file


def test_parquet_gives_the_clean_table(clean):
    assert_frame_equal(read_table(clean.to_parquet(row_group_size=7)), clean, check_exact=True)
    assert_frame_equal(read_table(clean.astype(str).to_parquet()), clean, check_exact=True)
    assert_frame_equal(read_table(clean.set_axis(np.arange(30) ** 2).to_parquet()), clean)


def test_categories_keep_their_order():
    frame = pd.DataFrame(
        {"size": pd.Categorical(["high", None, "low"], ["low", "mid", "high"], ordered=True)}
    )
    assert_frame_equal(read_table(frame.to_parquet(row_group_size=2)), frame)


@pytest.mark.parametrize("kind", [float, Decimal])
@pytest.mark.parametrize("by_pandas", [True, False])
def test_ordered_decimal_levels_stay_ordered(kind, by_pandas):
    levels = ["0.5", "2.5", "10.5"]
    rates = pd.Categorical.from_codes([2, 0, -1, 1], list(map(kind, levels)), ordered=True)
    table, file = pa.Table.from_pandas(pd.DataFrame({"rate": rates})), io.BytesIO()
    pq.write_table(table if by_pandas else table.replace_schema_metadata(), file)
    assert_frame_equal(read_table(file.getvalue()), pd.DataFrame({"rate": rates.rename_categories(levels)}))


def test_other_types_become_plain_ones_or_are_noted():
    table = pa.table(
        {
            "record": [{"a": 1, "b": [2]}, None],
            "small": pa.array([250, 3], pa.uint8()),
            "single": pa.array([0.1, np.inf], pa.float32()),
            "money": [Decimal("1.10"), Decimal("2.25")],
            "day": [date(2024, 1, 31), None],
            "zoned": pd.to_datetime(["2024-01-31T12:00+02:00"] * 2),
            "wait": [timedelta(hours=12), timedelta(days=2)],
            "key": [2**60 + 1, None],
            "bytes": [b"old", b"text"],
            "blob": [b"\xff", b"\xfe"],
            "none": [None, None],
        }
    )
    pq.write_table(table, file := io.BytesIO())
    frame = read_table(file.getvalue())
    first = [
        250,
        0.1,
        1.1,
        pd.Timestamp("2024-01-31"),
        pd.Timestamp("2024-01-31 10:00"),
        0.5,
        str(2**60 + 1),
        "old",
    ]
    assert frame.iloc[0].tolist()[:-1] == first
    assert frame["small"].dtype == np.int64
    assert frame[["single", "none"]].iloc[1].isna().all()
    assert "Skipped 'record', 'blob'" in " ".join(frame.attrs["notes"])


def test_cut_and_empty_files_get_a_message(clean):
    with pytest.raises(InputError, match="cut short"):
        read_table(clean.to_parquet()[:-50])
    with pytest.raises(InputError, match="no rows"):
        read_table(clean[:0].to_parquet())


def test_damage_never_gives_another_kind_of_error(clean):
    rng = np.random.default_rng(0)
    whole = clean.astype({"city": "category"}).to_parquet(compression=None)
    for _ in range(100):
        data = bytearray(whole)
        data[rng.integers(5, len(data))] = rng.integers(256)
        try:
            assert len(read_table(bytes(data), stray_text="missing"))
        except InputError as error:
            assert str(error).endswith(".")


def test_what_spark_and_pandas_save_keeps_its_meaning():
    keys = [UUID(int=n) for n in (1, 2, 3)]
    table = pa.table(
        {"end": [datetime(9999, 12, 31)] * 3, "key": pa.array([k.bytes for k in keys], pa.uuid())}
    )
    pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(file.getvalue()).iloc[0].tolist() == [pd.Timestamp("9999-12-31"), str(keys[0])]

    frame = pd.DataFrame(
        {
            "month": pd.PeriodIndex(["2020-01", None, "2020-03"], freq="M"),
            "grade": pd.Categorical([10, 2, 9], ordered=True),
            "zip": pd.Categorical([98001, None, 98002]),
            "loan": [5, 9, 7],
        }
    )
    read = read_file(frame.set_index("loan").to_parquet(), "t")
    assert read.frame["month"].tolist() == [pd.Timestamp("2020-01-01"), pd.NaT, pd.Timestamp("2020-03-01")]
    assert read.frame["grade"].dtype == pd.CategoricalDtype(["2", "9", "10"], ordered=True)
    assert read.frame["zip"].dtype == pd.CategoricalDtype(["98001", "98002"])
    assert read.row_labels == ("loan",)
