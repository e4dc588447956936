"""`upslope verify` and `upslope report` take a policy."""

import json
from pathlib import Path

import lightgbm
import pandas as pd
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


def small_model(rows):
    X = pd.DataFrame({"income": rows.index % 7, "debt": rows.index % 5, "region": rows.index % 3, "idle": 0})
    source = lightgbm.LGBMRegressor(n_estimators=3, monotone_constraints=[-1, 0, 0, 0], verbose=-1, n_jobs=1)
    source.fit(X, X.region - X.income - X.debt).booster_.save_model("model.txt")


@pytest.mark.parametrize("below", ["debt,up", "debt,up,,,,,,", "debt,up\nSource: the board", "debt,1"])
def test_no_line_below_an_empty_row_is_skipped(rows, below, capsys):
    small_model(rows)
    Path("rules.csv").write_text(f"column,rule,turn,reason,codes,order,label,unit\nincome,down\n\n{below}\n")
    code, text = verified(capsys, "model.txt")
    assert code == 3 and "2 rules" in text


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("region,leave out", 3, "VIOLATED The model leaves out 'region'"),
        ("idle,leave out", 0, "2 proved"),
        ("religion of the applicant,leave out", 0, "2 proved"),
        ("regoin,leave out", 4, "Did you mean 'region'?"),
        ("debt up", "upslope: The policy's line 'debt up' has its column and its rule in one cell", ""),
    ],
)
def test_the_gate_never_passes_what_it_did_not_check(rows, line, code, words, capsys):
    small_model(rows)
    Path("rules.csv").write_text(f"column,rule\nincome,down\n{line}\n")
    found, text = verified(capsys, "model.txt")
    assert str(found).startswith(str(code)) and words in text


def test_a_misspelt_heading_does_not_pass_and_a_foreign_one_does(rows, capsys):
    small_model(rows)
    for heading, code in (("lowset", 4), ("owner", 0)):
        Path("rules.csv").write_text(f"column,rule,{heading}\nincome,down,-7\n")
        assert verified(capsys, "model.txt")[0] == code


def test_a_table_and_a_policy_give_a_report_that_says_what_the_rules_leave_out(capsys):
    Path("policy.csv").write_text(POLICY + "income;down\n", "utf-8")
    main(["report", "credit.csv", "--policy", "policy.csv", "-o", "report.html"])
    html = Path("report.html").read_text("utf-8")
    assert "no column 'income'" in capsys.readouterr().out
    assert "All 10 rules are proved" in html and "except for the unranked codes of 10 features" in html
    assert "Time heals" in html and "never rises as age rises to 45 years" in html
