"""A model file against a scikit-learn pickle, scoring a file against pandas' I/O alone, and the report."""

import contextlib
import io
import pickle
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from benchmarks.harness import best_times, duration, heading, row
from upslope import load_model, save_model
from upslope.cli import main
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Pair, fit_pair
from upslope.export.table_model import table_model
from upslope.report import report_html


def run() -> None:
    experiment, table = open_named("king_county")
    forest, boosted = (fit_pair(experiment.edit(model=model), table) for model in ("forest", "boosting"))
    with TemporaryDirectory() as folder:
        files(forest, Path(folder))
        scoring(boosted, Path(folder))
    heading("The King County report, from a fitted pair", "Time", "Size")
    size = len(report_html(forest).encode())
    row(duration(*best_times(partial(report_html, forest), repeats=2)), f"{size / 1e6:.1f} MB")


def files(pair: Pair, folder: Path) -> None:
    ours, theirs, settings = folder / "model", folder / "pickle", dict(pair.experiment.forest)
    del settings["monotone_rule"]
    peer = RandomForestRegressor(**settings, n_jobs=-1, random_state=0).fit(pair.train.X, pair.train.y)
    heading("The unconstrained King County forest as a file", "", "Save", "Load", "Size")
    times = best_times(partial(save_model, pair.reference, ours), partial(load_model, ours))
    row("Upslope, validated", *map(duration, times), f"{ours.stat().st_size / 1e6:.0f} MB")
    times = best_times(
        lambda: theirs.write_bytes(pickle.dumps(peer)), lambda: pickle.loads(theirs.read_bytes())
    )
    row("scikit-learn, pickled", *map(duration, times), f"{theirs.stat().st_size / 1e6:.0f} MB")


def scoring(pair: Pair, folder: Path) -> None:
    model, rows, scored = folder / "model", folder / "rows.csv", folder / "scored.csv"
    save_model(table_model(pair), model)
    header, _, body = pair.dataset.X[:10_000].to_csv(index=False).partition("\n")

    def predict(*options: str) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            main(["predict", str(model), str(rows), "-o", str(scored), *options])

    heading("`upslope predict`, 300 boosted trees", "Rows", "CSV to CSV", "pandas, reading and writing only")
    for count in (1, 10, 100):
        rows.write_text(f"{header}\n{body * count}")
        times = best_times(
            predict, lambda: pd.read_csv(rows).to_csv(scored, index=False), repeats=2, budget=5
        )
        row(f"{count * 10_000:,}", *map(duration, times))
    rows.write_text(f"{header}\n{body}")
    row("10,000 with reasons", duration(*best_times(partial(predict, "--reasons"), repeats=2)), "")
