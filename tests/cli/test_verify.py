import json
import subprocess
import sys
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from tests.export.loans import loans, pair_of
from tests.interchange.sources import as_codes, table
from upslope import import_model, save_model
from upslope.cli import main
from upslope.export.table_model import table_model

X, y = table()


@cache
def fitted_source():
    options = {"monotone_constraints": [1, 0, 0, -1], "monotone_constraints_method": "intermediate"}
    return lightgbm.LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1, **options).fit(X, y)


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(price=y).to_csv("rows.csv", index=False)
    fitted_source().booster_.save_model("model.txt")
    return fitted_source()


@pytest.fixture
def run(capsys):
    def run(*words):
        code = 0
        try:
            main(["verify", *words])
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr().out
        return code, json.loads(printed) if "--json" in words else printed

    return run


def test_each_verdict_has_its_exit_code(run):
    code, text = run("model.txt")
    assert (code, text.count("PROVED"), text.count("float64")) == (0, 2, 2)
    assert run("model.txt", "--up", "floor area", "rows.csv")[0] == 0
    code, text = run("model.txt", "--up", "floor_area", "--up", "age")
    assert code == 3 and "In a made-up row, raising 'age'" in text and "2 rules, 1 proved, 1 violated" in text
    code, text = run("model.txt", "--budget", "0")
    assert code == 4 and "UNKNOWN" in text


def test_a_table_measures_the_violation_and_the_source_confirms_the_example(run, source):
    code, text = run("model.txt", "rows.csv", "--up", "age")
    assert code == 3 and "The typical fall is" in text and "In row" in text
    code, found = run("model.txt", "rows.csv", "--up", "age", "--json", "--tolerance", "0.2", "--cutoff", "1")
    (rule,) = found["rules"]
    assert (code, found["status"], rule["rows"], rule["severity"]["tolerance"]) == (
        3,
        "violated",
        len(X),
        0.2,
    )
    assert rule["severity"]["flips"] > 0
    rows = pd.DataFrame(rule["example"]["inputs"]).astype(X.dtypes)
    np.testing.assert_allclose(source.predict(rows), rule["example"]["predictions"])
    assert rule["example"]["predictions"][0] > rule["example"]["predictions"][1]


def test_columns_without_names_are_asked_for(run):
    rows = as_codes(X)
    rows.to_csv("rows.csv", index=False)
    options = {
        "monotone_constraints": (1, 0, 0, 0),
        "feature_types": list("qcqq"),
        "enable_categorical": True,
    }
    model = xgboost.XGBClassifier(n_estimators=9, n_jobs=1, **options).fit(rows.to_numpy(), y > 1)
    model.save_model("model.ubj")
    assert "records no signs" in run("model.ubj")[0]
    assert "Add --columns" in run("model.ubj", "rows.csv", "--up", "age")[0]
    assert run("model.ubj", "--up", "x0")[0] == 0
    code, text = run(
        "model.ubj", "rows.csv", "--columns", ",".join(rows), "--up", "floor area", "--up", "age"
    )
    assert code == 3 and "1 proved" in text and "At the cut-off of 50%" in text
    main(["predict", "model.ubj", "rows.csv", "-o", "out.csv"])
    np.testing.assert_allclose(
        pd.read_csv("out.csv")["probability"], model.predict_proba(rows.to_numpy())[:, 1], atol=1e-6
    )


def test_saved_models_of_either_origin(run, source):
    save_model(import_model(source), "imported")
    assert run("imported", "rows.csv")[0] == 0
    main(["predict", "imported", "rows.csv", "-o", "out.csv"])
    np.testing.assert_allclose(pd.read_csv("out.csv")["prediction"], source.predict(X))
    model = table_model(pair_of("logged"))
    save_model(model, "own")
    loans().to_csv("loans.csv", index=False)
    assert run("own", "loans.csv")[0] == 0
    name, sign = next(iter(model.signs_.items()))
    code, found = run("own", "loans.csv", f"--{sign.flipped().shape}", name, "--json")
    assert code == 3 and found["rules"][0]["severity"]["worst"] > 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent"], "Cannot open"),
        (["rows.csv"], "not a model file"),
        (["model.txt", "--up", "agee"], "Did you mean 'age'"),
        (["model.txt", "--up", "town"], "unordered category"),
        (["model.txt", "--columns", "a,b"], "takes 4 columns"),
        (["model.txt", "--cutoff", "1"], "Give a TABLE"),
    ],
)
def test_bad_input_is_no_verdict(run, words, message):
    assert message in run(*words)[0]


def test_files_are_read_without_their_libraries():
    xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(as_codes(X), y).save_model("model.json")
    script = (
        "import sys; sys.modules.update(xgboost=None, lightgbm=None); from upslope.cli import main;"
        "main(['verify', 'model.txt']); main(['verify', 'model.json', '--down', 'floor area'])"
    )
    path = f"import sys; sys.path[:0] = {sys.path!r};"
    assert subprocess.run([sys.executable, "-c", path + script], capture_output=True).returncode == 3
