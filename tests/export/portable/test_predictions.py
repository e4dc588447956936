import io
import re
import sqlite3
from functools import cache

import duckdb
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp
from threadpoolctl import threadpool_limits

from tests.export.portable.engines import run_lightgbm, run_onnx, run_sql
from tests.export.portable.models import BOOSTED, NAMES, assert_equal, expected, king_county, model_and_rows
from upslope import BoostedRegressor
from upslope.data.loading import SHIPPED
from upslope.data.values import SPACES
from upslope.export.portable import DIALECTS, onnx_model
from upslope.export.portable.exporting import exported
from upslope.export.portable.inputs import N_ROWS, encoded
from upslope.export.portable.lightgbm_file import lightgbm_input


@cache
def export_of(name, suffix):
    return exported(model_and_rows(name)[0], suffix)


@pytest.mark.parametrize("name", NAMES)
def test_sql_and_onnx_predict_as_the_model_does(name, engine):
    (model, rows), (suffix, run) = model_and_rows(name), engine
    assert_equal(run(export_of(name, suffix).content, rows), expected(model, rows))


@pytest.mark.parametrize("name", [name for name in BOOSTED if name != "floored"])
def test_lightgbm_predicts_as_the_model_does(name):
    (model, rows), result = model_and_rows(name), export_of(name, ".txt")
    assert_equal(run_lightgbm(result.content, lightgbm_input(model, rows)), expected(model, rows))
    given = pd.read_parquet(io.BytesIO(result.test_rows))
    assert len(given) == N_ROWS
    assert_equal(run_lightgbm(result.content, given.drop(columns="expected").to_numpy()), given["expected"])


SOME = ["boosting", "coded forest", "plain svm", "lightgbm", "dashboard logged"]


@pytest.mark.parametrize("name", SOME)
def test_the_check_that_comes_with_a_query_passes_and_can_fail(name, database):
    check = export_of(name, ".sql").test_rows.decode()
    assert database.execute(check).fetchall() == [(N_ROWS, 0)]
    spoiled = check.replace(" AS prediction", " + 1e-8 AS prediction")
    assert database.execute(spoiled).fetchall() == [(N_ROWS, N_ROWS)]


@pytest.mark.parametrize("name", SOME)
def test_the_rows_that_come_with_an_onnx_file_pass_and_are_made_up(name):
    (model, rows), result = model_and_rows(name), export_of(name, ".onnx")
    given = pd.read_parquet(io.BytesIO(result.test_rows))
    assert_equal(run_onnx(result.content, given), given["expected"])
    assert given["expected"].nunique() > 20
    if name != "plain svm":  # Its three columns have so few values that rows can meet by chance.
        real = {row.tobytes() for row in model.encode(rows)}
        assert sum(row.tobytes() in real for row in encoded(model.form_, given)) == 0


@pytest.mark.parametrize("dialect", [name for name in DIALECTS if name])
def test_another_dialect_means_the_same_when_translated_back(dialect):
    check = exported(model_and_rows("dashboard yes/no boosting")[0], ".sql", dialect).test_rows.decode()
    (query,) = sqlglot.transpile(check, dialect, "duckdb")
    database = duckdb.connect().execute("CREATE TYPE SUPER AS VARCHAR")
    assert database.execute(query).fetchall() == [(N_ROWS, 0)]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_names_and_levels_stay_text_in_every_dialect(dialect):
    X = pd.DataFrame({"x": range(120), "it's; --": [None, "a'); DROP TABLE t; --", 'b"`\\', "*/ c\n"] * 30})
    model = BoostedRegressor(2).fit(X, X["x"] % 4)
    (query,) = sqlglot.parse(exported(model, ".sql", dialect).content.decode(), dialect or "postgres")
    assert {each.this for each in query.find_all(exp.Literal)} > set(X["it's; --"].dropna())
    assert "it's; --" in {each.name for each in query.find_all(exp.Column)}


def test_dates_are_read_in_any_iso_form_and_other_text_gives_no_prediction(engine):
    suffix, run = engine
    moments = pd.Timestamp("2024-02-28 20:00") + pd.to_timedelta(np.arange(200) * 30, "min")
    X = pd.DataFrame({"seen": moments})
    model = BoostedRegressor(20, min_samples_leaf=1).fit(X, np.arange(200.0))
    cells = ["2024-02-29", "20240301", "20240301T000000", "2024-02-29T10:30", "2024-02-29 10:30:01.5Z"]
    cells += ["2024-03-01 01:00:00+05:30", "2024-02-29T23:00:00-08", None]
    wanted = model.predict(pd.DataFrame({"seen": pd.to_datetime(cells, format="ISO8601", utc=True)}))
    found = run(exported(model, suffix).content, pd.DataFrame({"seen": [*cells, "03/01/2024", "03-01-2024"]}))
    assert_equal(found, [*wanted, np.nan, np.nan])


def test_a_column_of_zeros_and_ones_is_read_as_truths_or_to_the_last_bit(engine):
    suffix, run = engine
    X = pd.DataFrame({"flag": [False, True] * 50})
    model = BoostedRegressor(3).fit(X, X["flag"] * 1.0)
    content = exported(model, suffix).content
    for rows in (X[:2], pd.DataFrame({"flag": [0, np.nextafter(0.5, 0), 0.5, np.nextafter(0.5, 1), np.nan]})):
        assert_equal(run(content, rows), model.predict(rows))


def test_a_presets_model_can_take_its_sources_columns(engine):
    (suffix, run), source = engine, pd.read_parquet(SHIPPED)[::100]
    source.loc[0, "sqft_lot"] = 0
    assert_equal(
        run(exported(king_county(), suffix, None, True).content, source), king_county().predict(source)
    )


@pytest.mark.parametrize("second", ["gamma", "boosting"])
def test_a_query_on_the_result_of_another_reads_none_of_its_working_columns(second, database):
    rows = model_and_rows("boosting")[1][:50]
    first = export_of("boosting", ".sql").content.decode().replace(" AS prediction", " AS earlier")
    model, changed = model_and_rows(second)[0], rows.assign(late=rows["late"] + 5)
    if second == "boosting" and not isinstance(database, sqlite3.Connection | duckdb.DuckDBPyConnection):
        pytest.skip(
            "PostgreSQL refuses a query on its own result, whose working columns have the same names."
        )
    working = dict.fromkeys(re.findall(r"AS (u\w{6}_\d+)", first), 3.0)
    found = run_sql(database, export_of(second, ".sql").content, changed.assign(**working))
    assert working
    assert_equal(found, model.predict(changed))


def test_levels_match_in_any_white_space(engine):
    (suffix, run), (model, rows) = engine, model_and_rows("dashboard logged")
    rows = rows[: len(SPACES)].assign(
        **{
            "a:b": [f"No{space}rth{space}" for space in SPACES],
            "rate, %": [f"{space}high" for space in SPACES],
            **({"![](u)": [f"10{space}" for space in SPACES]} if suffix == ".sql" else {}),
        }
    )
    assert not np.isnan(model.encode(rows)[:, [2, 5]]).any()
    assert_equal(run(export_of("dashboard logged", suffix).content, rows), model.predict(rows))


def test_a_feature_called_prediction_keeps_its_name(database):
    X = pd.DataFrame({"Prediction": np.arange(50.0), "expected": 1.0, "upslope_1": 2.0})
    result = exported(BoostedRegressor(2).fit(X, X["Prediction"]), ".sql")
    assert b"AS upslope_prediction," in result.content
    assert database.execute(result.test_rows.decode()).fetchall() == [(N_ROWS, 0)]


def test_onnx_predicts_the_same_with_its_trees_in_several_operators(monkeypatch):
    monkeypatch.setattr(onnx_model, "_NODES_AT_ONCE", 100)
    model, rows = model_and_rows("scikit-learn")
    content = exported(model, ".onnx").content
    assert content.count(b"TreeEnsemble") > 1
    assert_equal(run_onnx(content, rows), expected(model, rows))


@pytest.mark.parametrize("name", ["gamma", "coded boosting"])
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::DeprecationWarning")
def test_shap_explains_a_lightgbm_file(name):
    import shap

    model, rows = model_and_rows(name)
    explainer = shap.TreeExplainer(lightgbm.Booster(model_str=export_of(name, ".txt").content.decode()))
    with threadpool_limits(1):
        parts = explainer.shap_values(lightgbm_input(model, rows[:50]))
    assert_equal(explainer.expected_value + parts.sum(axis=1), model.structure().raw(model.encode(rows[:50])))
