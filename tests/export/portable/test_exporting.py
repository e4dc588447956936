import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from tests.export.portable.engines import run_lightgbm, run_onnx, run_sql
from tests.export.portable.models import assert_equal, king_county, model_and_rows
from upslope import BoostedRegressor, InputError, export_model, import_model, save_model, verify
from upslope.cli import main
from upslope.data.loading import SHIPPED
from upslope.export.portable import exporting, lightgbm_file


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_command_writes_the_model_and_its_check(capsys):
    model, rows = model_and_rows("dashboard logged")
    save_model(model, "model")
    main(["export", "model", "-o", "out.ONNX"])
    assert_equal(run_onnx(Path("out.ONNX").read_bytes(), rows), model.predict(rows))
    assert "out.ONNX.test.parquet" in capsys.readouterr().out
    main(["export", "model", "-o", "out.sql", "--dialect", "PostgreSQL"])
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(Path("out.sql.test.sql").read_text("utf-8")).fetchall() == [(200, 0)]


def test_the_command_does_not_overwrite_its_input():
    save_model(model_and_rows("gamma")[0], "model.txt")
    with pytest.raises(SystemExit, match="would overwrite an input"):
        main(["export", "model.txt", "-o", "model.txt"])


@pytest.mark.parametrize(
    ("name", "path", "options", "message"),
    [
        ("gamma", "out.pmml", {}, r"End the name in \.sql"),
        ("gamma", "no/out.sql", {}, "folder is missing"),
        ("gamma", "out.sql", {"dialect": "sprk"}, "Did you mean 'spark'"),
        ("gamma", "out.onnx", {"dialect": "spark"}, "Only SQL has a dialect"),
        ("gamma", "out.sql", {"source_columns": True}, "Only the King County and California"),
        ("gamma", "out.sql", {"test_rows": "out.sql"}, "one path"),
        ("svm", "out.txt", {}, "holds only trees"),
        ("forest", "out.txt", {}, "Choose boosting"),
    ],
)
def test_a_refusal_names_its_remedy_and_writes_nothing(name, path, options, message):
    with pytest.raises(InputError, match=message):
        export_model(model_and_rows(name)[0], path, **options)
    assert not list(Path().iterdir())


def test_what_is_no_fitted_model_is_refused():
    with pytest.raises(NotFittedError):
        export_model(BoostedRegressor(), "out.sql")
    with pytest.raises(InputError, match="A str cannot be exported"):
        export_model("model", "out.sql")


def test_a_forest_that_is_too_large_is_offered_boosting(monkeypatch):
    monkeypatch.setitem(exporting.MOST_SPLITS, ".sql", 50)
    with pytest.raises(InputError, match=r"forest is too large for SQL.*choose boosting.*ONNX"):
        export_model(model_and_rows("forest")[0], "out.sql")


def test_names_that_a_database_would_confuse_or_rewrite_are_refused():
    X = pd.DataFrame({"age": np.arange(50.0), "Age": 1.0, "${x}": 2.0})
    with pytest.raises(InputError, match="'age' and 'Age'"):
        export_model(BoostedRegressor(1).fit(X, X["age"]), "out.sql")
    with pytest.raises(InputError, match="even inside quotes"):
        export_model(BoostedRegressor(1).fit(X.iloc[:, 1:], X["age"]), "out.sql", dialect="spark")


def test_a_lightgbm_file_comes_back_with_its_signs_proved():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    model = BoostedRegressor(10, monotonic_cst={"b": -1}).fit(X, np.sin(3 * X["b"]) + X["a"])
    export_model(model, "out.txt", test_rows="rows.parquet")
    again = import_model("out.txt")
    assert_equal(again.predict(X), model.predict(X))
    assert again.recorded_signs == {"b": -1}
    assert verify(again, "b", -1).status == "proved"
    assert list(pd.read_parquet("rows.parquet")) == ["a", "b", "expected"]


def test_a_floor_that_lightgbm_cannot_keep_is_refused_and_the_remedies_work():
    model, rows = model_and_rows("floored")
    with pytest.raises(InputError, match="train it with log_link=True, or with the Poisson or Tweedie loss"):
        export_model(model, "out.txt")
    assert not list(Path().iterdir())
    for remedy in ({"log_link": True}, {"loss": "poisson"}, {"loss": "tweedie"}):
        export_model(clone(model).set_params(**remedy).fit(rows, model.predict(rows)), "out.txt")
    assert king_county().raw_range[0] == 0  # Its trees cannot reach that.
    export_model(king_county(), "out.txt")


def test_a_floor_is_refused_even_if_no_test_row_reaches_it():
    X = np.random.default_rng(0).integers(2, size=(2000, 16))
    model = BoostedRegressor(300, max_leaf_nodes=2, learning_rate=0.5).fit(
        X, X.sum(axis=1) - X.sum(axis=1).min()
    )
    with pytest.raises(InputError, match="raises negative predictions to zero"):
        export_model(model, "out.txt")
    assert model.structure().raw(np.zeros((1, 16)))[0] < model.predict(np.zeros((1, 16)))[0] == 0


def test_a_presets_query_takes_its_sources_columns_unless_told_otherwise():
    source = pd.read_parquet(SHIPPED)[:20]
    save_model(king_county(), "model")
    for options, rows in (([], source), (["--no-source-columns"], king_county().form_.inputs.typed(source))):
        main(["export", "model", "-o", "out.sql", *options])
        with closing(sqlite3.connect(":memory:")) as database:
            assert_equal(run_sql(database, Path("out.sql").read_bytes(), rows), king_county().predict(source))


def test_codes_get_columns_of_their_own_where_branches_would_be_too_many(monkeypatch):
    monkeypatch.setattr(lightgbm_file, "MOST_PLAIN_SPLITS", 10)
    model, rows = model_and_rows("coded boosting")
    given = lightgbm_file.lightgbm_input(model, rows)
    assert given.shape[1] > model.n_features_in_
    assert_equal(run_lightgbm(exporting.exported(model, ".txt").content, given), model.predict(rows))
