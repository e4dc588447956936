import io
from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.export.portable.engines import run_lightgbm, run_onnx, run_script
from tests.export.portable.models import BOOSTED, NAMES, assert_equal, expected, model_and_rows
from upslope.export.portable.exporting import exported
from upslope.export.portable.lightgbm_file import lightgbm_input


@cache
def export_of(name, suffix):
    return exported(model_and_rows(name)[0], suffix)


@pytest.mark.parametrize("name", NAMES)
def test_sql_and_onnx_predict_as_the_model_does(name, engine):
    (model, rows), (suffix, run) = model_and_rows(name), engine
    assert_equal(run(export_of(name, suffix).content, rows), expected(model, rows))


@pytest.mark.parametrize("name", BOOSTED)
def test_lightgbm_predicts_as_the_model_does(name):
    (model, rows), result = model_and_rows(name), export_of(name, ".txt")
    floor = model.respond(np.array([-1e9]))[0] if np.isfinite(model.raw_range[0]) else -np.inf
    assert_equal(run_lightgbm(result.content, lightgbm_input(model, rows)).clip(floor), expected(model, rows))
    given = pd.read_parquet(io.BytesIO(result.test_rows))
    assert_equal(run_lightgbm(result.content, given.drop(columns="expected").to_numpy()), given["expected"])


@pytest.mark.parametrize("name", ["boosting", "coded forest", "plain svm", "lightgbm", "dashboard logged"])
def test_the_test_rows_that_come_with_an_export_pass(name, database):
    found, wanted = run_script(database, export_of(name, ".sql").test_rows, export_of(name, ".sql").content)
    assert_equal(found, wanted)
    assert len(set(wanted)) > 20
    given = pd.read_parquet(io.BytesIO(export_of(name, ".onnx").test_rows))
    assert_equal(run_onnx(export_of(name, ".onnx").content, given), given["expected"])
