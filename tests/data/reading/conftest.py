import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from upslope import read_table


@pytest.fixture
def clean():
    """A table with a column of each type, as reading should give it."""
    rng = np.random.default_rng(0)
    rows = 30
    return pd.DataFrame(
        {
            "price": rng.integers(900, 2_000_000, rows),
            "city": rng.choice(["Zürich", "São Paulo", "Lyon, Rhône"], rows),
            "change": rng.normal(0, 2000, rows).round(2),
            "rate": np.where(np.arange(rows) % 7 == 3, np.nan, rng.integers(1, 99, rows) / 8),
            "sold": pd.date_range("2023-01-05", periods=rows, freq="11D", unit="us"),
            "garden": rng.random(rows) < 0.5,
        }
    )


@pytest.fixture
def workbook():
    def build(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            if isinstance(rows, dict):
                for place, value in rows.items():
                    sheet[place] = value
            else:
                for row in rows:
                    sheet.append(row)
        file = io.BytesIO()
        book.save(file)
        return file.getvalue()

    return build


@pytest.fixture
def read_column():
    """Read cells as the column x of a tab-separated file, and give its values and the notes."""

    def read(cells, **options):
        text = "key\tx\n" + "".join(f"{row}\t{cell}\n" for row, cell in enumerate(cells))
        frame = read_table(text.encode(), **options)
        return [None if pd.isna(value) else value for value in frame["x"]], " ".join(frame.attrs["notes"])

    return read
