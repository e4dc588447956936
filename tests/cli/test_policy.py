"""`upslope verify` and `upslope report` take a policy."""

import json
from pathlib import Path

import lightgbm
import pytest

from tests.data.credit import NAMES, POLICY, credit
from upslope import ForestClassifier, save_model
from upslope.cli import main

RULES = "column,rule,turn,codes,lowest\n*,,,-9 -8\nmonths_since_late,down,,never late = -7,-7\nage,valley\n"


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (rows := credit(1500)).to_csv("credit.csv", index=False)
    Path("rules.csv").write_text(RULES)
    return rows


def verified(capsys, *words):
    try:
        main(["verify", *words, "--policy", "rules.csv"])
    except SystemExit as stop:
        return stop.code, capsys.readouterr().out
    return 0, capsys.readouterr().out


def test_a_model_that_keeps_the_policy_passes_until_a_rule_cannot_be_checked(rows, capsys):
    signs = {"months_since_late": {"sign": -1, "lowest": [-7]}, "age": "valley"}
    model = ForestClassifier(5, monotonic_cst=signs, codes=[-9, -8, -7]).fit(rows[NAMES], rows.default)
    save_model(model, "model")
    code, text = verified(capsys, "model")
    assert code == 0 and "it is lowest for code −7" in text and "suits every input" in text
    Path("rules.csv").write_text(RULES + "tradse_0,up\n")
    code, text = verified(capsys, "model", "--json")
    assert code == 4 and "'trades_0'" in json.loads(text)["unchecked"][0]


def test_another_librarys_model_is_held_to_the_policy(rows, capsys):
    signs = [-1] + [0] * 22
    source = lightgbm.LGBMClassifier(n_estimators=30, monotone_constraints=signs, verbose=-1, n_jobs=1)
    source.fit(rows[NAMES], rows.default).booster_.save_model("model.txt")
    code, text = verified(capsys, "model.txt", "credit.csv")
    assert code == 3 and "changing 'months_since_late' from code −7" in text and "No one turn" in text
    assert "Give it a table" in verified(capsys, "model.txt")[0]
    Path("rules.csv").write_text("column,rule,codes\nmonths_since_late,down,-7 -8 -9")
    code, text = verified(capsys, "model.txt", "credit.csv")
    assert code == 0 and "leaves out code −9, code −8 and code −7" in text


def test_a_table_and_a_policy_give_a_report_that_says_what_the_rules_leave_out(capsys):
    Path("policy.csv").write_text(POLICY + "income;down\n", "utf-8")
    main(["report", "credit.csv", "--policy", "policy.csv", "-o", "report.html"])
    html = Path("report.html").read_text("utf-8")
    assert "no column 'income'" in capsys.readouterr().out
    assert "All 10 rules are proved" in html and "except for the unranked codes of 10 features" in html
    assert "Time heals" in html and "never rises as age rises to 45 years" in html
