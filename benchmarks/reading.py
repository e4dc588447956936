"""`read_table` against `pandas.read_csv` on 20 MB files. pandas is told how each is written."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import best_times, duration, heading, ratio, row
from upslope import read_table
from upslope.data.loading import SHIPPED

SIZE = 20_000_000
ROWS = 20_000
DIALECTS = {"commas": {"sep": ",", "decimal": "."}, "semicolons": {"sep": ";", "decimal": ","}}


def tables() -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    normal = pd.DataFrame(rng.normal(size=(ROWS, 20))).add_prefix("x")
    loans = pd.DataFrame(
        {
            "opened": pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 3000, ROWS), unit="D"),
            **{f"amount{n}": rng.lognormal(8, 1, ROWS).round(2) for n in range(5)},
            **{f"count{n}": rng.poisson(10**n, ROWS) for n in range(5)},
            **{f"kind{n}": rng.choice(["car", "education", "new business", "other"], ROWS) for n in range(4)},
        }
    )
    return {
        "numbers, 4 decimals": normal.round(4),
        "numbers, 17 digits": normal,
        "numbers with gaps": normal.round(4).mask(rng.random(normal.shape) < 0.05),
        "numbers, text and dates": loans,
        "400 columns": pd.DataFrame(rng.integers(0, 1000, (ROWS // 10, 400))).add_prefix("x"),
    }


def repeated(table: pd.DataFrame, **form: object) -> str:
    names, rows = table.to_csv(index=False, **form).split("\n", 1)
    return names + "\n" + rows * round(SIZE / len(rows))


def remarks() -> pd.DataFrame:
    """Text in which no cell repeats."""
    rng, rows = np.random.default_rng(0), 180_000
    words = np.array(["paid", "late,", "the", "customer", '"twice"', "moved", "house", "and", "lost", "job"])
    return pd.DataFrame(
        {
            "id": [f"C{number:09}" for number in rng.permutation(rows)],
            "remark": list(map(" ".join, words[rng.integers(len(words), size=(rows, 12))].tolist())),
            "score": rng.normal(size=rows).round(3),
            "amount": rng.integers(10**6, size=rows),
            "rate": rng.lognormal(size=rows),
        }
    )


def files() -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    """Each file's table, form and text, and what pandas is told."""
    simulated = tables()
    for name, table in simulated.items():
        for dialect, form in DIALECTS.items():
            yield name, dialect, repeated(table, **form), form
    name = "numbers, text and dates"
    loans = simulated[name]
    yield name, "all quoted, CRLF", repeated(loans, quoting=csv.QUOTE_ALL, lineterminator="\r\n"), {}
    yield name, "Windows-1252", repeated(loans.replace("other", "café")), {"encoding": "cp1252"}
    yield name, "one late N/A", repeated(loans) + "2020-01-01,N/A" + ",1" * 9 + ",car" * 4 + "\n", {}
    yield name, "a footnote", repeated(loans) + "\nSource: our own books\n", {}
    text = remarks().to_csv(index=False)
    yield "identifiers and free text", "commas", text, {}
    yield "identifiers and free text", "line ends in cells", text.replace("late, ", "late,\n"), {}
    moments = pd.Timestamp("2015-01-01") + pd.to_timedelta(np.arange(500_000) * 601, unit="s")
    log = pd.DataFrame({"at": moments, "amount": np.arange(500_000) / 8, "kind": "payment"})
    for form in ("%Y-%m-%d %H:%M:%S", "%m/%d/%Y %H:%M"):
        text = log.to_csv(index=False, date_format=form)
        yield "times that never repeat", f"{moments[1]:{form}}", text, {"parse_dates": ["at"]}
    houses = pd.read_parquet(SHIPPED)
    yield "King County, repeated", "commas", repeated(houses), {}


def run() -> None:
    heading("Reading a 20 MB CSV file", "Table", "Form", "Upslope", "pandas", "Speed")
    read_table(b"a,b\n1,2\n")  # The libraries load on first use.
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, form, text, told in files():
            path.write_bytes(text.encode(told.get("encoding", "utf-8")))
            readers = partial(read_table, path), partial(pd.read_csv, path, **told)
            ours, theirs = best_times(*readers, budget=1)
            row(name, form, duration(ours), duration(theirs), ratio(theirs, ours))
