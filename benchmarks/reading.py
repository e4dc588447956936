"""`read_table` against `pandas.read_csv` on 100 MB files. pandas is told the separator and decimal mark."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import best_times, duration, heading, ratio, row
from upslope import read_table

SIZE = 100_000_000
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


def run() -> None:
    heading("Reading a 100 MB CSV file", "Table", "Separated by", "Upslope", "pandas", "Speed")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables().items():
            for dialect, form in DIALECTS.items():
                names, rows = table.to_csv(index=False, **form).encode().split(b"\n", 1)
                path.write_bytes(names + b"\n" + rows * round(SIZE / len(rows)))
                jobs = partial(read_table, path), partial(pd.read_csv, path, **form)
                ours, theirs = best_times(*jobs, repeats=3)
                row(name, dialect, duration(ours), duration(theirs), ratio(theirs, ours))
