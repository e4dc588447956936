"""A million rows scored by 300 exported trees in DuckDB, ONNX Runtime and LightGBM, beside `predict`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import duckdb
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd

from benchmarks.harness import duration, heading, row
from upslope.experiment.opening import open_named
from upslope.experiment.pair import fit_pair
from upslope.export.model_file import model_bytes
from upslope.export.portable.exporting import exported
from upslope.export.table_model import table_model
from upslope.kernels.parallel import CORES

ROWS = 1_000_000


def run() -> None:
    experiment, table = open_named("king_county")
    pair = fit_pair(experiment.edit(model="boosting"), table)
    model = table_model(pair)
    rows = pair.dataset.X.sample(ROWS, replace=True, random_state=0, ignore_index=True)
    model.predict(rows[:1000])
    heading(
        f"{ROWS:,} King County rows, {model.structure().n_trees} boosted trees",
        *("Scored by", "File", "Export", "Scoring", "CPU time", "Largest relative difference"),
    )
    expected, *times = timed(partial(model.predict, rows))
    row("Upslope's `predict`", megabytes(model_bytes(model)), "", *times, "")
    for suffix, name, score in (
        (".sql", "DuckDB", in_duckdb),
        (".onnx", "ONNX Runtime", in_onnx_runtime),
        (".txt", "LightGBM", in_lightgbm),
    ):
        result, exporting, _ = timed(partial(exported, model, suffix))
        found, *times = timed(partial(score, result.content, rows))
        row(name, megabytes(result.content), exporting, *times, f"{np.abs(found / expected - 1).max():.0e}")


def in_duckdb(query: bytes, rows: pd.DataFrame) -> Any:
    with duckdb.connect(config={"threads": CORES}) as database:
        database.execute("SET enable_progress_bar = false")
        database.from_df(rows).create("input")
        return database.execute(f"SELECT prediction FROM ({query.decode()})").fetchnumpy()["prediction"]


def in_onnx_runtime(content: bytes, rows: pd.DataFrame) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return session.run(None, {name: rows[[name]].to_numpy() for name in rows})[0].ravel()


def in_lightgbm(content: bytes, rows: pd.DataFrame) -> Any:
    return lightgbm.Booster(model_str=content.decode()).predict(rows, num_threads=CORES)


def timed(job: Callable[[], Any]) -> tuple[Any, str, str]:
    """Once, loading included: each job takes seconds."""
    start, cpu = time.perf_counter(), time.process_time()
    return job(), duration(time.perf_counter() - start), duration(time.process_time() - cpu)


def megabytes(content: bytes) -> str:
    return f"{len(content) / 1e6:.2f} MB"
