"""The commands on another library's file."""

import sqlite3
from contextlib import closing
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest

from upslope import BoostedClassifier, review, save_model
from upslope.cli import main

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"income": RANDOM.normal(size=500).round(2), "debt": RANDOM.normal(size=500).round(2)})
TABLE = X.assign(status=np.where(X.debt - X.income + RANDOM.normal(size=500) > 0, "late", "good"))


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("loans.csv", index=False)
    fitted = lightgbm.LGBMClassifier(n_estimators=8, monotone_constraints=[-1, 1], verbose=-1, n_jobs=1)
    fitted.fit(X, TABLE.status).booster_.save_model("model.txt")
    return fitted


def verify_for(positive, *words):
    Path("rules.csv").write_text(f"column,rule\nStatus,target = {positive}\nincome,down\n")
    main(["verify", *words, "--policy", "rules.csv"])


def test_a_policy_about_the_other_class_never_passes(capsys):
    save_model(BoostedClassifier(5, monotonic_cst={"income": -1}).fit(X, TABLE.status), "estimator")
    save_model(review(TABLE, "status", {"income": -1}, positive="late").constrained, "reviewed")
    for words in (["model.txt", "loans.csv"], ["estimator"], ["reviewed"]):
        verify_for("Late", *words)
        assert not capsys.readouterr().err
        with pytest.raises(SystemExit, match="could mean the opposite"):
            verify_for("good", *words)
    with pytest.raises(SystemExit, match="4"):
        verify_for("good", "model.txt")
    assert "The model does not name that class" in capsys.readouterr().out


def test_reasons_compare_with_the_table(source):
    main(["predict", "model.txt", "loans.csv", "-o", "scored.csv", "--reasons", "--high-is", "bad"])
    scored = pd.read_csv("scored.csv")
    np.testing.assert_allclose(scored.probability, source.predict_proba(X)[:, 1])
    assert scored.reason_1[(X.debt > 1.5) & (X.income > 0)].str.startswith("debt").all()
    TABLE[:1].to_csv("one.csv", index=False)
    with pytest.raises(SystemExit, match="among other rows"):
        main(["predict", "model.txt", "one.csv", "-o", "scored.csv", "--reasons", "--high-is", "bad"])


def test_the_file_is_exported(source):
    main(["export", "model.txt", "-o", "model.sql"])
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("input", database)
        found = pd.read_sql(Path("model.sql").read_text("utf-8"), database).prediction
    np.testing.assert_allclose(found, source.predict_proba(X)[:, 1])
