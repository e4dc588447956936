"""The kernels against the csv module and Python's `float`. Most other tests of reading run on them too."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from upslope import InputError, read_table
from upslope.data.reading import delimited
from upslope.data.reading.decoding import Dialect
from upslope.data.reading.large import LargeFile, levels


def rows_of(split):
    columns = [split.store.text(column).to_pylist() for column in split.table.columns]
    return columns, np.maximum(split.sizes, 1).tolist(), split.lines


def as_column(cells):
    file = LargeFile(memoryview("\n".join([*cells, ""]).encode()), lambda lines: None)
    return file, file.split(Dialect(";"), 1)[0].column(0)


@pytest.mark.parametrize("dialect", [Dialect(","), Dialect(",", '"', "\\"), Dialect("\t", "'"), Dialect(" ")])
def test_any_text_is_split_as_by_the_csv_module_or_left_to_it(as_large, dialect):
    as_large()
    rng = np.random.default_rng(0)
    parts = ["a", "é", "x" * 70, " ", "\0", ",", ",", "\n", "\n", "\r\n", "\r", '"', '""', "\\"]
    parts += [',"b,c",', ',"d\ne""f"\n', ', "g\\"h"', '\n"\r\n,\n\n"']
    marks = str.maketrans(',"', dialect.delimiter + dialect.quote)
    compared = 0
    for _ in range(500):
        text = "".join(parts[at] for at in rng.integers(len(parts), size=rng.integers(1, 16)))
        data = memoryview(text.translate(marks).encode())
        if split := delimited._split_large(data, dialect, 3):
            assert rows_of(split) == rows_of(delimited._split_small(data, dialect, 3)), text
            compared += 1
    assert compared > 100


def test_floats_are_rounded_correctly():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=4000) * 10.0 ** rng.integers(-70, 70, 4000)).tolist()
    usual = (rng.normal(size=len(values)) * 10.0 ** rng.integers(-4, 12, len(values))).tolist()
    halfway = [(Decimal(value) + Decimal(np.nextafter(value, 0))) / 2 for value in values]
    cells = [*map(repr, values + usual), "9007199254740993.0", "4.9e-324", "1.7976931348623157e308", "-0.0"]
    cells += [f"{value:.{rng.integers(15, 22)}e}" for value in halfway]
    cells += [f"{value:.{rng.integers(8)}f}" for value in usual]
    for mark in ".,":
        file, column = as_column([cell.replace(".", mark) for cell in cells])
        read = file.numbers(column, None).values.to_numpy()
        assert read.tobytes() == np.array([float(cell) for cell in cells]).tobytes()


def test_any_cell_among_numbers_reads_alike_in_small_and_large_files(as_large):
    rng = np.random.default_rng(0)
    cells = ["".join(rng.choice(list("00115599..,-+e: /"), rng.integers(1, 9))) for _ in range(40)]
    cells += ["5.", ".5", "-", "-.", "007", "00.5", "1e", "1e5", "1e1000", "1..5", "9" * 16, "9" * 20 + ".5"]
    rows = [";".join([cell] * 4) for cell in cells]

    def read(row):
        try:
            frame = read_table(f"a;b;c;d\n1;0.5;0,5;1.250\n2;3;4;5\n{row}\n".encode(), stray_text="missing")
        except InputError as error:
            return str(error)
        return frame.to_csv(), frame.dtypes.tolist(), set(frame.attrs["notes"])

    small = list(map(read, rows))
    as_large()
    assert list(map(read, rows)) == small


@pytest.mark.parametrize("count", [300, levels.MOST_LEVELS + 1])
@pytest.mark.parametrize("form", ["{}", "x" * 20 + "{:06}" + "y" * 99, "x" * 99 + "{}"])
def test_levels_stay_apart_however_many_or_alike(count, form):
    texts = [form.format(number) for number in range(count)] * 2 + [""]
    file, column = as_column(texts)
    cells = file.cells(column)
    assert cells.spread(cells.levels).equals(pa.array(texts, pa.large_string()))


def test_an_irregular_large_file_needs_no_csv_module(as_large, monkeypatch, clean):
    as_large()
    monkeypatch.delattr(delimited, "_split_small")
    clean["city"] = clean["city"].str.replace(" ", ' "\n\n')
    text = "Title\n" + clean[:9].to_csv(index=False, na_rep="NA") + "\n" + clean[9:].to_csv(index=False)
    assert_frame_equal(read_table(f"{text}\nSource: the registry".encode()), clean, check_exact=True)


def test_a_large_file_on_disk_is_read_whole(tmp_path):
    rows = np.arange(200_000)
    table = pd.DataFrame(
        {"n": rows, "text": np.where(rows % 3, 'one\n2,"two"\n' * 9 + "end", "x"), "m": rows / 4}
    )
    table.to_csv(path := tmp_path / "large.csv", index=False, encoding="utf-8-sig")
    assert path.stat().st_size > delimited.LARGE_BYTES
    assert_frame_equal(read_table(path), table)


def test_a_small_file_compiles_nothing():
    code = "import sys, upslope; upslope.read_table(b'a,b\\n1,x\\n'); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", f"import sys; sys.path = {sys.path!r}; {code}"], check=True)
