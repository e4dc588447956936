"""The page, the report, `review` and the command line give the same verdicts, figures and cautions."""

import io
import json
import re
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from streamlit.testing.v1 import AppTest

from tests.findings.cases import CASES, Case
from tests.report.test_report import Report
from upslope import review, save_model
from upslope.cli import main
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.link import from_link, to_link
from upslope.explain.pair.scores import score_lines
from upslope.notebook.result import Review
from upslope.questions import Question

_OPTIONS = {1: "--up", -1: "--down"}


class Run(NamedTuple):
    case: Case
    folder: Path
    found: Review
    printed: str  # by `upslope report`
    reports: list[Report]  # from Python, and from the command line


def printed_by(*words):
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        main([*map(str, words)])
    return printed.getvalue()


def rule_options(case):
    return [word for name, sign in case.signs.items() for word in (_OPTIONS[sign], name)]


@pytest.fixture(scope="module", params=CASES)
def run(request, tmp_path_factory):
    case, folder, files = CASES[request.param], tmp_path_factory.mktemp("case"), {}
    case.table.to_csv(table := folder / "homes.csv", index=False)
    if case.model:
        case.model().save_model(files.setdefault("model", folder / "model.json"))
    if case.policy:
        files.setdefault("policy", folder / "policy.csv").write_text(case.policy, "utf-8")
    if case.test is not None:
        case.test.to_csv(files.setdefault("test", folder / "later.csv"), index=False)

    options = [*rule_options(case), *(f"--{name}={path}" for name, path in files.items())]
    if case.answers:
        with pytest.raises(Question, match=f"Pass {next(iter(case.answers))}="):
            review(table, "price", case.signs, **files)
        with pytest.raises(SystemExit, match=f"Add --{next(iter(case.answers))}"):
            main(["report", str(table), "--target=price", *options, "-o", str(folder / "second.html")])
    found = review(table, "price", case.signs, **files, **case.answers)
    if case.pinned:
        earlier = review(table, "price", **case.pinned)
        (pin := folder / "pinned.json").write_text(experiment_to_text(earlier.experiment), "utf-8")
        found, options = found.beside(earlier), [*options, f"--pin={pin}"]
    options += [
        f"--{name}" if given is True else f"--{name}={','.join(given)}"
        for name, given in case.answers.items()
    ]
    printed = printed_by("report", table, "--target=price", *options, "-o", folder / "second.html")
    written = found.report(folder / "first.html"), folder / "second.html"
    return Run(case, folder, found, printed, [Report(html=path.read_text("utf-8")) for path in written])


def audit_page(experiment, table, tab):
    import runpy

    import streamlit as st

    import pages
    from pages.shell import state
    from pages.shell.viewer import viewer

    me = viewer()
    me.page, me.tabs, me.progress = "audit", {"audit": tab}, st.empty()
    state.adopt(experiment, table)
    runpy.run_path(f"{pages.__path__[0]}/audit.py")


def on_audit(found, tab):
    """The words on one tab of the Audit page."""
    app = AppTest.from_function(audit_page, args=(found.experiment, found._table, tab), default_timeout=300)
    assert not app.run().exception
    shown = [each.value for each in (*app.markdown, *app.warning, *app.metric)]
    return re.sub(r"\\(.)|`", lambda match: match[1] or "", " ".join(shown))


def main_findings(found):
    return [each for each in found.findings.values() if each.is_main and each.verdict]


def test_the_cautions_are_those_that_are_due(run):
    cautions = run.found.cautions
    assert list(cautions.columns) == ["kind", "columns", "text"]
    assert [(kind, set(columns)) for kind, columns, _ in cautions.to_numpy()] == [
        (kind, set(columns)) for kind, columns, _ in run.case.cautions
    ]
    assert all(words in text for (*_, words), text in zip(run.case.cautions, cautions.text, strict=True))


def test_a_saved_experiment_and_its_link_keep_the_cautions(run):
    experiment = run.found.experiment
    assert experiment_from_text(experiment_to_text(experiment)).cautions == experiment.cautions
    assert from_link(to_link(experiment)).open(run.found._table).cautions == experiment.cautions


def test_every_summary_has_every_verdict_and_caution(run):
    findings = main_findings(run.found)
    assert {"rules", "accuracy", "stability"} < {finding.name for finding in findings}
    first_pages = [report.sections["summary"] for report in run.reports]
    for summary in (repr(run.found), run.printed, Report(html=run.found._repr_html_()).text, *first_pages):
        for said in (*(finding.verdict for finding in findings), *run.found.cautions.text):
            assert summary.count(said) == 1


def test_the_figures_are_the_same(run):
    first, second = run.reports
    assert first.sections == second.sections
    for finding in main_findings(run.found):
        assert all(sentence in first.text for sentence in finding.sentences)
        for line in finding.figures.lines if finding.figures else ():
            for shown in (repr(run.found), run.printed, first.sections[finding.name]):
                assert all(cell.text in shown for cell in line[1:])


def test_the_page_says_the_same(run):
    findings = [each for each in run.found.findings.values() if each.tab and each.verdict]
    tabs = {finding.name: on_audit(run.found, finding.tab[0]) for finding in findings}
    for finding in findings:
        premises = run.found.findings["premises"].cautions
        said = finding.verdict, *finding.sentences, *(each.text for each in (*finding.cautions, *premises))
        assert [words for words in said if words not in tabs[finding.name]] == []
    assert all(text in " ".join(tabs.values()) for text in run.found.cautions.text)


def test_the_largest_wrong_move_is_one_figure(run):
    explore = {line.name: line.reference for line in score_lines(run.found.pair)}["Worst wrong move"]
    assert f"the largest {explore}." in repr(run.found)
    assert f"(worst {explore})" in run.reports[0].sections["rules"]
    assert explore in run.reports[0].sections["counterexamples"]


def test_verify_agrees_on_the_held_out_rows(run):
    found, rows, model = run.found, run.folder / "held out.csv", run.folder / "reference"
    found.pair.dataset.table.frame.loc[found.pair.test.X.index].to_csv(rows, index=False)
    save_model(found.reference, model)
    options = [word for name, sign in found.pair.signs.items() for word in (f"--{sign.shape}", name)]
    checked = json.loads(printed_by("verify", model, rows, *options, "--json"))["rules"]
    assert [rule["status"] for rule in checked] == found.verdicts.iloc[:, 1].tolist()
    for key, column in (("typical", "typical move"), ("worst", "worst move")):
        sizes = [rule["severity"][key] if rule["severity"] else 0 for rule in checked]
        assert sizes == pytest.approx(found.verdicts[column].tolist())
