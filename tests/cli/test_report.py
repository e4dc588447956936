import json
import re
import shlex
from html import unescape
from pathlib import Path

import pandas as pd
import pytest

from tests.experiment.own_models import homes, xgboost_of
from tests.export.loans import loans, pair_of
from upslope.cli import main
from upslope.experiment.file import experiment_to_text
from upslope.experiment.opening import open_file


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("saved.json").write_text(experiment_to_text(pair_of("logged").experiment), "utf-8")
    loans().to_csv("renamed.csv", index=False)
    loans(seed=1).to_csv("other.csv", index=False)


def test_a_saved_experiment_and_its_table_give_the_report():
    for options in ([], ["--rows"]):
        main(["report", "saved.json", "--data", "renamed.csv", "-o", "report.html", *options])
        html = Path("report.html").read_text("utf-8")
        assert "All 4 rules are proved" in html
        assert ("Take row" in html) == bool(options)


@pytest.mark.parametrize(("times", "version", "says"), [(3, 2, True), (1, 2, False), (3, 3, False)])
def test_an_older_experiment_says_so_if_copies_now_split_otherwise(capsys, times, version, says):
    pd.concat([homes(200)] * times).to_csv("twice.csv", index=False)
    experiment, _ = open_file(Path("twice.csv").read_bytes(), "twice.csv")
    saved = json.loads(experiment_to_text(experiment.edit(model="forest"))) | {"version": version}
    Path("saved.json").write_text(json.dumps(saved), "utf-8")
    main(["report", "saved.json", "--data", "twice.csv", "-o", "report.html"])
    assert ("its numbers differ" in capsys.readouterr().out) == says


def test_a_table_and_a_model_give_a_report_that_its_own_command_writes_again(capsys):
    homes().to_csv("homes.csv", index=False)
    homes(100, seed=1).to_csv("later.csv", index=False, sep=";", decimal=",")
    xgboost_of(homes(), logged=True).save_model("in use.json")
    xgboost_of(homes()).save_model("another.json")
    files = ["--model", "in use.json", "--test", "later.csv"]
    command = ["report", "homes.csv", *files, "--up", "floor area", "-o", "first.html"]
    with pytest.raises(SystemExit, match="Add --logged"):
        main(command)
    main([*command, "--logged"])
    first = Path("first.html").read_text("utf-8")
    assert "The model “in use” breaks the rule." in first
    assert "The rows of the file later.csv" in first

    saved = re.search(r'\{\n  "format".*?\n\}', unescape(first), re.DOTALL)[0]
    Path("experiment.upslope.json").write_text(saved, "utf-8")
    command = shlex.split(re.search(r"upslope (report .*? -o report.html)", unescape(first))[1])
    main(command)
    assert Path("report.html").read_text("utf-8") == first
    for wrong, message in (("in use.json", "not the model"), ("later.csv", "not the table")):
        with pytest.raises(SystemExit, match=message):
            other = "another.json" if wrong.endswith("json") else "homes.csv"
            main([other if word == wrong else word for word in command])
    with pytest.raises(SystemExit, match=r"'in use.json'.*--model"):
        main(["report", "experiment.upslope.json", "--data", "homes.csv", "-o", "report.html"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("saved.json -o report.html", "'loans.csv'.*--data"),
        ("saved.json --data other.csv -o report.html", "not the table"),
        ("saved.json --data absent.csv -o report.html", "No such file"),
        ("saved.json --data renamed.csv -o renamed.csv", "overwrite an input"),
        ("saved.json --data renamed.csv -o saved.json", "overwrite an input"),
        ("other.csv -o report.html", "is a table.*--target"),
        ("king_count -o report.html", "neither a file nor a preset"),
        ("simulated --data other.csv -o report.html", "Leave out --data"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(arguments, message):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    with pytest.raises(SystemExit, match=message):
        main(["report", *arguments.split()])
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
