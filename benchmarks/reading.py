"""`read_table` against `pandas.read_csv` on 100 MB files. pandas is told the separator and decimal mark."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import pandas as pd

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


def best_times(work: Callable[[], object]) -> np.ndarray:
    """The least wall and CPU seconds of four runs."""
    times = []
    for _ in range(4):
        wall, cpu = perf_counter(), process_time()
        work()
        times.append((perf_counter() - wall, process_time() - cpu))
    return np.min(times, axis=0)


def run() -> None:
    results = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables().items():
            for dialect, form in DIALECTS.items():
                names, rows = table.to_csv(index=False, **form).encode().split(b"\n", 1)
                path.write_bytes(names + b"\n" + rows * round(SIZE / len(rows)))
                ours = best_times(partial(read_table, path))
                theirs = best_times(partial(pd.read_csv, path, **form))
                results.append((name, dialect, ours[0], theirs[0], *(theirs / ours)))
    columns = ["table", "dialect", "Upslope s", "pandas s", "speed ratio", "CPU ratio"]
    print(pd.DataFrame(results, columns=columns).round(2).to_string(index=False))
    small = tables()["numbers, text and dates"][:1000].to_csv(index=False).encode()
    print(f"1,000 rows: {best_times(partial(read_table, small))[0] * 1000:.0f} ms")


if __name__ == "__main__":
    run()
