import base64
import json
from dataclasses import replace
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest

from tests.export.loans import KINDS, REASON, loans, pair_of
from upslope.experiment.file import experiment_from_text
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import fit_pair
from upslope.explain import pricing, rules
from upslope.explain.words import change_text
from upslope.findings.rules import reason_for
from upslope.report import report_html


class Report(HTMLParser):
    """The visible text by section, the figures, and every tag."""

    def __init__(self, pair=None, rows=False, html=""):
        super().__init__()
        self.sections, self.section, self.figures, self.tags, self.links = {}, "", [], [], []
        self.feed((html or report_html(pair, rows)).partition("</main>")[0])
        self.text = " ".join(self.sections.values())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append(tag)
        self.section = attributes["id"] if tag == "section" else self.section
        self.links += [attributes[name] for name in ("href", "src") if name in attributes]
        if "data-figure" in attributes:
            self.figures.append(json.loads(attributes["data-figure"]))

    def handle_data(self, data):
        self.sections[self.section] = self.sections.get(self.section, "") + data

    def drawn_at(self):
        traces = [trace["x"] for figure in self.figures for trace in figure["data"]]
        packed = [x for x in traces if isinstance(x, dict)]
        return np.concatenate([np.frombuffer(base64.b64decode(x["bdata"]), x["dtype"]) for x in packed])


@pytest.mark.parametrize("kind", KINDS)
def test_the_summary_gives_each_rule_its_reason_proof_and_cost(kind):
    pair = pair_of(kind)
    report, cost = Report(pair, rows=True), pricing.total_cost(pair)
    summary = report.sections["summary"] + report.sections["rules"]
    assert all(rules.rule_text(pair, name, sign) in summary for name, sign in pair.signs.items())
    assert "All 4 rules are proved" in summary
    assert REASON in summary
    assert cost.headline in summary
    assert cost.own.low == cost.own.high or change_text(cost.own, cost.own.high) in summary
    assert ("keep this order" in summary) == (pair.experiment.model == "svm")
    assert all(name in report.sections["data"] for name in pair.dataset.features)
    assert not {"img", "script"} & set(report.tags)
    assert all(link.startswith("data:") for link in report.links)
    assert experiment_from_text(unquote(report.links[-1].partition(",")[2])) == pair.experiment


def test_a_private_tables_rows_appear_only_on_request():
    pair = pair_of("forest")
    hidden, shown = Report(pair), Report(pair, rows=True)
    case = rules.worst_moves(pair, rules.check_rules(pair)[0])[0]
    sentence = rules.counterexample_text(pair, "=1+1", case)
    assert sentence in shown.text
    assert f"ow {case.row + 1}" not in hidden.text
    assert "Typical move" in hidden.sections["counterexamples"]

    def values_drawn(report):
        return np.isin(loans()["=1+1"].to_numpy(np.float32), report.drawn_at().astype(np.float32)).sum()

    assert values_drawn(shown) > 50
    assert values_drawn(hidden) <= 1  # An even grid can meet a value by chance.

    def has_row_curves(report):
        return any(
            trace.get("line", {}).get("width") == 1 for each in report.figures for trace in each["data"]
        )

    assert has_row_curves(shown) and not has_row_curves(hidden)


@pytest.mark.parametrize("model", ["forest", "svm"])
def test_rare_levels_and_quoted_cells_stay_private(model):
    frame = pd.DataFrame(
        {"x": np.arange(60) % 7, "who": ["A", "B"] * 28 + ["Rare person"] * 4, "empty": np.nan}
    )
    frame = frame.assign(
        few=np.where(frame.index < 4, frame.index + 0.5, np.nan), y=frame["x"] + frame.index % 3
    )
    experiment, table = open_file(frame.to_csv(index=False).encode(), "people.csv")
    table = replace(table, notes=("Read 'Rare person' in row 57.",))
    forest = experiment.forest.edit(n_estimators=3)
    pair = fit_pair(experiment.edit(model=model, forest=forest, signs={"x": 1, "few": -1}), table)
    assert "who" in pair.dataset.features
    assert "Rare person" not in report_html(pair)
    assert "Rare person" in report_html(pair, rows=True)


def test_an_experiment_without_signs_still_has_a_report():
    pair = pair_of("logged")
    report = Report(fit_pair(pair.experiment.edit(signs={}), pair.dataset.table))
    assert "No rule was imposed" in report.sections["summary"]
    assert "RMSE" in report.sections["accuracy"]
    assert report.figures


def test_a_presets_reason_lapses_with_its_sign():
    experiment, _ = open_named("king_county")
    assert all(reason_for(experiment, name) for name in experiment.signs)
    assert reason_for(experiment.with_signs({"grade": -1}), "grade") == ""
    assert reason_for(experiment.edit(reasons={"grade": "Mine"}), "grade") == "Mine"
