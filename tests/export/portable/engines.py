"""The programs that run exported models, each as a function from a file's content and rows to predictions."""

import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import duckdb
import lightgbm
import numpy as np
import onnx
import onnxruntime
import psycopg
import pytest
import requests

SQL_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


def run_sql(connection, query, rows):
    """Store the rows in the types that a database would have for them."""
    rows = rows.assign(row_key=np.arange(len(rows)))
    is_sqlite, is_postgres = (
        isinstance(connection, sqlite3.Connection),
        isinstance(connection, psycopg.Connection),
    )
    kinds = [SQL_TYPES.get(dtype.kind, "TEXT") for dtype in rows.dtypes]
    columns = ", ".join(
        f'"{name.replace(chr(34), chr(34) * 2)}" {kind}' for name, kind in zip(rows, kinds, strict=True)
    )
    connection.execute(f"CREATE TEMPORARY TABLE input ({columns})")
    if is_sqlite:
        rows = rows.astype({name: "str" for name in rows if rows[name].dtype.kind == "M"})
    cells = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    if is_postgres:
        with connection.cursor().copy("COPY input FROM STDIN") as copy:
            for row in cells:
                copy.write_row(row)
    elif is_sqlite:
        connection.executemany(f"INSERT INTO input VALUES ({', '.join('?' * len(kinds))})", cells)
    else:
        connection.from_df(rows.set_axis(range(len(kinds)), axis=1)).insert_into("input")
    try:
        found = connection.execute(f"SELECT prediction FROM ({query.decode()}) AS scored ORDER BY row_key")
        return np.array(found.fetchall(), np.float64).ravel()
    finally:
        connection.execute("DROP TABLE input")


def run_onnx(content, rows):
    onnx.checker.check_model(content)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    feed = {}
    for each in session.get_inputs():
        cells = rows[each.name]
        if each.type == "tensor(string)":
            feed[each.name] = cells.astype("str").fillna("").to_numpy(object)[:, None]
        else:
            feed[each.name] = cells.astype(np.float64).to_numpy()[:, None]
    found = session.run(None, feed)[0]
    assert found.shape == (len(rows), 1) and found.dtype == np.float64
    return found.ravel()


def run_lightgbm(content, rows):
    return lightgbm.Booster(model_str=content.decode()).predict(rows, num_threads=1)


@contextmanager
def databases():
    with closing(sqlite3.connect(":memory:")) as sqlite, duckdb.connect(config={"threads": 1}) as duck:
        yield {"sqlite": sqlite, "duckdb": duck}


@contextmanager
def postgresql():
    """A server of its own on a free loopback port. It refuses to run as root, so there it runs as nobody."""
    found = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None) or shutil.which("postgres")
    if found is None:
        pytest.skip("PostgreSQL is not installed.")
    programs, password = Path(found).resolve().parent, secrets.token_hex()
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        settings = "-D data -U tester --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run([programs / "initdb", *settings.split()], check=True, **options)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        settings = f"-D data -h 127.0.0.1 -p {port} -F -c unix_socket_directories= -c jit=off"
        with subprocess.Popen(
            [programs / "postgres", *settings.split()], stderr=subprocess.DEVNULL, **options
        ) as server:
            try:
                with _connection(server, port, password) as connection:
                    yield connection
            finally:
                server.terminate()


def _connection(server, port, password):
    deadline = time.monotonic() + 60
    while True:
        try:
            return psycopg.connect(
                hostaddr="127.0.0.1",
                port=port,
                user="tester",
                password=password,
                dbname="postgres",
                autocommit=True,
            )
        except psycopg.OperationalError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def run_bigquery(statement):
    """In ZetaSQL, which is BigQuery's own analyser and reference engine. Gives rows of Python values."""
    api, types = pytest.importorskip("zetasql.api"), pytest.importorskip("zetasql.types")
    language = types.LanguageOptions.maximum_features()
    language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
    functions = types.ZetaSQLBuiltinFunctionOptions(language_options=language)
    catalog = api.CatalogBuilder("tests").with_builtin_functions(functions).build()
    options = types.AnalyzerOptions(language_options=language)
    builder = api.PreparedQuery.builder().set_sql(statement).set_analyzer_options(options)
    with builder.set_catalog(catalog).prepare() as query:
        rows = query.execute().content.table_data.row
    return [[cell.int64_value or cell.double_value or 0 for cell in row.cell] for row in rows]


@contextmanager
def trino():
    """A server of its own on a free loopback port, as a function from a statement to its rows."""
    if (program := shutil.which("trino-server")) is None:
        pytest.skip("Trino is not installed. It is trino-server on conda-forge.")
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{(port := probe.getsockname()[1])}"
        probe.close()
        files = {
            "config.properties": f"http-server.http.port={port} discovery.uri={address} plugin.dir=../none",
            "node.properties": "node.environment=t node.bind-ip=127.0.0.1 node.internal-address=127.0.0.1",
            "jvm.config": "-Xmx2G -XX:TieredStopAtLevel=1 -Djdk.attach.allowAttachSelf=true",
        }
        Path(folder, "none").mkdir()
        for name, settings in files.items():
            Path(folder, name).write_text("\n".join(settings.split()))
        command = ["sh", program, "run", "--etc-dir", folder, "--data-dir", f"{folder}/data"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                _wait_for_trino(server, address)
                yield partial(_run_trino, address)
            finally:
                server.terminate()


def _wait_for_trino(server, address):
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(requests.RequestException):
            if not requests.get(f"{address}/v1/info", timeout=30).json()["starting"]:
                return
        time.sleep(0.5)
    pytest.fail("Trino did not start.")


def _run_trino(address, statement):
    user, rows = {"X-Trino-User": "tester"}, []
    reply = requests.post(f"{address}/v1/statement", statement.encode(), headers=user, timeout=60).json()
    while "nextUri" in reply:
        reply = requests.get(reply["nextUri"], headers=user, timeout=60).json()
        rows += reply.get("data", [])
    assert "error" not in reply, reply["error"]["message"]
    return rows
