from functools import partial

import pytest

from tests.export.portable.engines import databases, postgresql, run_onnx, run_sql


@pytest.fixture(scope="session")
def postgres():
    with postgresql() as connection:
        yield connection


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    with databases() as opened:
        yield opened.get(request.param) or request.getfixturevalue("postgres")


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "onnx"])
def engine(request):
    """A suffix, and the function that runs such a file on a table's own columns."""
    if request.param == "onnx":
        yield ".onnx", run_onnx
        return
    with databases() as opened:
        yield ".sql", partial(run_sql, opened.get(request.param) or request.getfixturevalue("postgres"))
