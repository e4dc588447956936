from pathlib import Path

import pytest

from tests.export.loans import loans, pair_of
from upslope.cli import main
from upslope.experiment.file import experiment_to_text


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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("saved.json -o report.html", "'loans.csv'.*--data"),
        ("saved.json --data other.csv -o report.html", "not the table"),
        ("saved.json --data absent.csv -o report.html", "No such file"),
        ("saved.json --data renamed.csv -o renamed.csv", "overwrite an input"),
        ("saved.json --data renamed.csv -o saved.json", "overwrite an input"),
        ("other.csv -o report.html", "damaged"),
        ("king_count -o report.html", "neither a file nor a preset"),
        ("simulated --data other.csv -o report.html", "Leave out --data"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(arguments, message):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    with pytest.raises(SystemExit, match=message):
        main(["report", *arguments.split()])
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
