"""The page that a board reads: its words, and the figures in them."""

import re

import numpy as np
import pytest

from tests.export.loans import KINDS, pair_of
from tests.report.test_report import Report
from upslope.data.units import ColumnLabel
from upslope.errors import InputError
from upslope.experiment.cache_keys import remembering
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.pair import fit_pair
from upslope.findings.accuracy import Accuracy

JARGON = r"\b(RMSE|MAE|AUC|R²|PSI|COD|PRD|ICE|PDP|deviance|log|interval|monoton\w+|boost\w+|forest)\b"


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("svm", "threshold")])
def test_the_first_page_has_no_jargon(kind):
    sections = Report(pair_of(kind)).sections
    first_page = " ".join(sections[name] for name in ("", "summary", "rules")).rpartition("Model review")[2]
    assert all(question in first_page for question in ("How accurate is it?", "Is it stable?"))
    assert re.findall(JARGON, first_page, re.IGNORECASE) == []
    assert "calibration plot" in sections["accuracy"]
    assert "permutation importance" in sections["importance"]


def test_half_are_predicted_within_what_it_says():
    pair = pair_of("logged")
    half, most = (
        float(each) / 100 for each in re.findall(r"within ([\d.]+)%", Accuracy(pair, remembering()).verdict)
    )
    misses = np.abs(np.exp(pair.constrained.predict(pair.test.X) - pair.test.y) - 1)
    assert np.mean(misses <= half) >= 0.5 > np.mean(misses <= 0.9 * half)
    assert np.mean(misses <= most) >= 0.9 > np.mean(misses <= 0.9 * most)


def test_the_highest_and_lowest_fifths_are_what_it_says():
    pair = pair_of("yes/no forest")
    ranked = pair.test.y.to_numpy()[np.argsort(pair.constrained.predict_proba(pair.test.X)[:, 1])]
    stated = [float(each) / 100 for each in re.findall(r"([\d.]+)%", Accuracy(pair, remembering()).verdict)]
    assert stated == pytest.approx([ranked[-16:].mean(), ranked[:16].mean()], abs=0.0051)


def test_a_title_labels_and_units_are_saved_and_shown_and_refit_nothing():
    plain, call = pair_of("logged"), remembering()
    labels = {"=1+1": ColumnLabel("Income", "kEUR"), "amount": ColumnLabel("Loan", "€")}
    worded = plain.experiment.edit(labels=labels, title="Loans <2024>", row_name="applicants")
    assert experiment_from_text(experiment_to_text(worded)) == worded
    before, after = (fit_pair(each, plain.dataset.table, call) for each in (plain.experiment, worded))
    assert after.constrained is before.constrained

    report = Report(after, rows=True)
    assert "Loans <2024>" in report.sections[""]
    assert "Half of the applicants are valued within" in report.sections["summary"]
    assert re.search(r"Loan never falls as income rises.*typically by €", report.sections["rules"], re.DOTALL)
    assert "Income (kEUR)" in str(report.figures)
    assert "=1+1" not in str(report.figures)
    assert [name for name, text in report.sections.items() if "=1+1" in text] == ["data", "reproduce"]


def test_two_columns_cannot_share_a_label():
    with pytest.raises(InputError, match="Give each its own label"):
        pair_of("forest").experiment.edit(labels={"âge": ColumnLabel("years")})
