"""`upslope predict` says what the model and the screen say."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.export.loans import loans, pair_of
from upslope import ForestRegressor, save_model
from upslope.cli import main
from upslope.experiment.case import Case
from upslope.explain.pair import what_if
from upslope.explain.shapley import explain_rows
from upslope.export.table_model import table_model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict(model, table, *options):
    save_model(model, "model")
    table.to_csv("new.csv", index=False)
    main(["predict", "model", "new.csv", "-o", "out.csv", *options])
    return pd.read_csv("out.csv")


def test_the_training_file_itself_gets_no_note_on_units(capsys):
    X = pd.DataFrame({"score": [600.0] * 60 + [620.0] * 40, "x": np.arange(100.0) % 5})
    predict(ForestRegressor(2).fit(X, X["x"]).set_background(X[60:]), X)
    assert "unit" not in capsys.readouterr().err


def test_reasons_are_those_of_the_screen_in_the_users_wording():
    pair = pair_of("yes/no boosting")
    wording = {"=1+1": "Only {value} in savings", "a:b": "Where you live"}
    pair = replace(pair, experiment=pair.experiment.edit(reason_wording=wording))
    written = predict(table_model(pair), loans(), "--reasons").filter(like="reason_").fillna("")
    for row in range(25):
        case = Case(pair, row)
        shown = [
            words
            for words, _ in what_if.reasons(case, pair.labels[0], explain_rows(pair.constrained, case.matrix))
        ]
        assert [words for words in written.loc[row] if words] == shown
    assert written["reason_1"].str.fullmatch(r"Only [\d.]+ in savings").any()
    assert (written == "Where you live").any(axis=None)
