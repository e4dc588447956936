"""What it takes to add a question, and what a summary may cost."""

import pickle
from dataclasses import replace

import plotly.graph_objects as go

from tests.findings.cases import HOMES
from tests.findings.test_surfaces import on_audit
from tests.report.test_report import Report
from upslope import findings, review
from upslope.experiment.cache_keys import remembering
from upslope.experiment.cautions import Caution
from upslope.experiment.pair import fit_model, fit_pair
from upslope.explain.advising import advise_on
from upslope.explain.words import TextTable
from upslope.findings.finding import Chart, Finding, Part, Text


class Size(Finding):
    name = "size"
    question = "Are there enough rows?"
    tab = "cost", "What does it cost?"
    verdict = "There are few."
    cautions = (Caution("fit", (), "Add more."),)

    @property
    def evidence(self):
        chart = Chart(go.Figure(layout={"height": 200}), "Nothing")
        return [Part("Counted", "", [chart, TextTable.of(["Rows"], [["600"]])]), Text("By hand.")]


def test_one_line_takes_a_new_question_everywhere(monkeypatch):
    monkeypatch.setattr(findings, "QUESTIONS", (*findings.QUESTIONS, Size))
    found = review(HOMES, "price", {"age": -1})
    report, page = Report(found.pair), on_audit(found, "cost")
    assert found.cautions.text.tolist() == ["Add more."]
    for shown in (repr(found), report.sections["summary"], page):
        assert "There are few." in shown and "Add more." in shown
    for shown in (report.sections["size"], page):
        assert "Counted" in shown and "By hand." in shown
    assert "No measurable cost" in page


def test_cautions_take_no_fit_and_no_advice():
    pair, steps, call = review(HOMES, "price", {"age": -1}).pair, [], remembering()
    forest = fit_pair(pair.experiment.edit(model="forest"), pair.dataset.table)

    def counting(function, *arguments):
        steps.append(function)
        return call(function, *arguments)

    every = findings.findings_of(forest, counting)
    assert not steps
    findings.cautions_of(every.values())
    assert steps and not {fit_model, advise_on} & set(steps)


def test_a_review_can_be_pickled():
    found = review(HOMES, "price", {"age": -1})
    assert repr(found) == repr(pickle.loads(pickle.dumps(found)))


def test_a_private_report_withholds_only_the_cautions_that_quote_rare_cells():
    pair = review(HOMES, "price").pair
    common, rare = "The model's codes for 'town' begin with 'Birch'.", "Skipped row 9: 'Jo, 12'."
    table = replace(pair.dataset.table, notes=(common, rare))
    hidden, shown = (Report(fit_pair(pair.experiment, table), rows) for rows in (False, True))
    assert common in hidden.sections["summary"] and "1 caution" in hidden.sections["summary"]
    assert "Jo, 12" not in hidden.text
    assert rare in shown.sections["summary"]
