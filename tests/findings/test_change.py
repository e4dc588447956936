"""One experiment beside a pinned one: the finding, the other answers, and what a pin outlasts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.experiment.own_models import homes
from tests.report.test_report import Report
from upslope import review
from upslope.errors import InputError
from upslope.experiment.cache_keys import remembering
from upslope.experiment.case import Case
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.link import from_link, to_link
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair, prepare
from upslope.experiment.pin import pinned_of, set_aside_note, with_pin
from upslope.experiment.workspace import Workspace
from upslope.explain.pair import what_if
from upslope.explain.proof import verify
from upslope.explain.rules import check_rules
from upslope.explain.words import percent
from upslope.findings import cautions_of, findings_of
from upslope.findings.change import Change
from upslope.report import report_html

HOMES = homes(300)
CALL = remembering()


def opened(frame):
    first, table = open_file(frame.to_csv(index=False).encode(), "homes.csv")
    quick = {"boosting": {"n_estimators": 30}, "forest": {"n_estimators": 10}, "smooth": {"choose": False}}
    return first.edit(**quick, signs={"floor area": 1, "age": -1}), table


NOW, TABLE = opened(HOMES)
OTHERS = {
    "signs": {"signs": {"age": 1}},
    "fewer features": {"left_out": ["age", "town"]},
    "forest": {"model": "forest", "signs": {}, "left_out": ["floor area"]},
    "smooth": {"model": "smooth", "signs": {"floor area": "concave"}, "left_out": ["town"]},
    "logged": {"log_target": True, "signs": {"age": "peak"}},
    "gamma": {"boosting": {"n_estimators": 30, "loss": "gamma"}},
}


def predicted(experiment, table=TABLE):
    pair = fit_pair(experiment, table, CALL)
    return pair.real(pair.constrained.response(pair.constrained.encode(pair.test.X)))


def beside(present, pinned, table=TABLE):
    return fit_pair(with_pin(present, pinned), table, CALL)


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("name", OTHERS)
def test_each_model_is_what_it_is_alone(name, way):
    present, pinned = (NOW, NOW.edit(**OTHERS[name]))[::way]
    pair = beside(present, pinned)
    rows = Change(pair, CALL).rows.loc[pair.test.X.index]
    np.testing.assert_allclose(rows.constrained, predicted(present))
    np.testing.assert_allclose(rows.pinned, predicted(pinned))
    case = Case(pair, int(rows.index[0]))
    for side, (label, model) in zip(pair.sides, pair.models.items(), strict=True):
        shares = what_if.shares(case)[label].values[0]
        for feature, share in zip(pair.dataset.features, shares, strict=True):
            is_used = feature in side.dataset.features
            assert is_used or share == 0
            for sign in (1, -1) if feature != "town" else ():
                alone = verify(side.constrained, feature, sign).status if is_used else "proved"
                assert verify(model, feature, sign).status == alone


@pytest.mark.parametrize("name", ["forest", "smooth", "logged"])
def test_the_report_is_about_the_change_and_prices_the_rules_as_ever(name):
    present = NOW.edit(**OTHERS[name]) if name == "smooth" else NOW
    pair = beside(present, NOW if name == "smooth" else NOW.edit(**OTHERS[name]))
    report, found = Report(html=report_html(pair, call=CALL)), findings_of(pair, CALL)
    assert "a review of a change" in report.text
    summary = " ".join(report.sections["summary"].split())
    assert summary.startswith(f"{Change.question} {found['change'].verdict}")
    assert "nconstrained" not in report.text.split("How to reproduce it")[0]
    assert found["cost"].sentences == findings_of(fit_pair(present, TABLE, CALL), CALL)["cost"].sentences
    assert not [each for each in cautions_of(found.values()) if each.kind == "overlap"]
    row = found["change"].line(int(found["change"].rows.index[0]))[0]
    assert row not in report.sections["change"]
    assert row in Report(html=report_html(pair, rows=True, call=CALL)).sections["change"]


def test_what_differs_is_named():
    pinned = NOW.edit(signs={"age": 1}, left_out=["town"], boosting={"n_estimators": 20})
    lines = Change(beside(NOW, pinned), CALL).figures.lines
    assert {line[0].text: (line[1].text, line[2].text) for line in lines} == {
        "floor area": ("↑ never falls as floor area rises", "No rule"),
        "age": ("↓ never rises as age rises", "↑ never falls as age rises"),
        "town": ("No rule", "Not used"),
        "Trees": ("30", "20"),
    }
    assert Change(beside(NOW, pinned), CALL).sentences[0] == (
        "The change adds a rule for floor area, alters the rule for age, takes in town, and sets up the "
        "model differently."
    )
    assert Change(beside(NOW, NOW), CALL).verdict.startswith("Nothing has changed")
    assert "change" not in findings_of(fit_pair(NOW, TABLE, CALL), CALL)


def test_a_dropped_rule_is_checked_on_the_present_model():
    pair = beside(NOW.edit(signs={"floor area": 1}), NOW)
    share = verify(pair.constrained, "age", -1, pair.test.X).share
    assert share > 0
    assert Change(pair, CALL).in_brief[:2] == [
        "The change drops the rule for age.",
        f"The old rule is now broken for age by {percent(share)} of the rows checked.",
    ]
    assert "broken" not in repr(Change(beside(NOW.edit(left_out=["age"]), NOW), CALL))


def test_returns_in_percentages_prove_nothing_about_returns_in_amounts():
    curved = NOW.edit(model="smooth", signs={"floor area": {"sign": 1, "shape": "concave"}})
    others = {
        "proved": curved.edit(left_out=["town"]),
        "unknown": curved.edit(log_target=True),
        "violated": curved.edit(log_target=True, model="forest", signs={}),
    }
    for status, pinned in others.items():
        (rule,) = check_rules(beside(curved, pinned), CALL)
        assert (rule.constrained.status, rule.reference.status) == ("proved", status)


@pytest.mark.parametrize("high_is_good", [True, False])
def test_an_amount_flips_only_with_a_cut_off(high_is_good):
    pinned, level = NOW.edit(left_out=["floor area"]), float(HOMES.price.median())
    assert "flip" not in Change(beside(NOW, pinned), CALL).rows
    found = Change(beside(NOW.edit(decision={"cutoff": level, "high_is_good": high_is_good}), pinned), CALL)
    now, then = ((predicted(each) >= level) == high_is_good for each in (NOW, pinned))
    worse, better = (then & ~now).sum(), (now & ~then).sum()
    assert worse != better
    assert f"{worse} from good to bad and {better} from bad to good" in found.sentences[-1]
    assert (found.rows.flip[found.leading["The largest moves from good to bad"]] == -1).all()


@pytest.mark.parametrize(
    "models", [("boosting", "forest"), ("forest", "smooth"), ("smooth", "boosting"), ("svm", "svm")]
)
def test_ordered_classes_and_two_svms(models):
    now, table = opened(HOMES.assign(price=pd.qcut(HOMES.price, 3, labels=["low", "medium", "high"])))
    now = now.edit(svm={"order": ["age", "floor area"]})
    pair = beside(now.edit(model=models[0]), now.edit(model=models[1], left_out=["floor area"]), table)
    assert now.roles.order
    assert "the decision flips" in Report(html=report_html(pair, call=CALL)).sections["summary"]


def test_what_cannot_be_compared_is_refused():
    with pytest.raises(InputError, match=r"score has no units.*Choose Linear SVM"):
        with_pin(NOW, NOW.edit(model="svm"))
    with pytest.raises(InputError, match="different thresholds"):
        with_pin(NOW.edit(model="svm"), NOW.edit(model="svm", svm={"threshold": 5}))
    with pytest.raises(InputError, match="hold out the same rows"):
        with_pin(NOW, NOW.edit(holdout=replace(NOW.holdout, seed=5)))


def test_a_pin_follows_the_hold_out_and_waits_for_its_roles():
    pinned = with_pin(NOW, NOW.edit(signs={}))
    start = Workspace().opened(pinned, TABLE)
    moved = start.edited(pinned.edit(holdout=replace(NOW.holdout, seed=5)))
    assert "retrained" in moved.notes[0]
    assert pinned_of(moved.now.experiment).holdout.seed == 5
    ignoring = pinned.with_roles(NOW.roles.replacing(replace(NOW.roles["town"], role="ignored")))
    for edit in (ignoring, pinned.edit(model="svm"), pinned.edit(protected={"town": ()})):
        aside = start.edited(edit)
        pair = fit_pair(aside.now.experiment, TABLE, CALL)
        assert pair.twins
        assert aside.notes == (set_aside_note(edit),) != ("",)
        assert aside.notes[0] in [each.text for each in findings_of(pair, CALL)["premises"].cautions]
        assert aside.undone().notes == ("The pinned model is the reference again.",)


def test_rows_that_only_the_pinned_model_cannot_take_are_refused_in_its_name():
    now, table = opened(HOMES.assign(price=HOMES.price - HOMES.price.min()))
    with pytest.raises(InputError, match=r"^The pinned model does not suit.*no logarithm.*To drop the pin"):
        prepare(with_pin(now, now.edit(log_target=True)), table)


def test_a_pin_survives_files_and_links():
    pinned = with_pin(NOW, NOW.edit(**OTHERS["smooth"]))
    assert experiment_from_text(experiment_to_text(pinned)) == pinned
    assert from_link(to_link(pinned)).open(TABLE) == pinned


def test_in_python():
    old = review(HOMES, "price", {"age": 1}, features=["age", "town"], kind="forest")
    new = review(HOMES, "price", {"floor area": 1}, kind="smooth")
    both = new.beside(old)
    assert repr(both).startswith("The change makes the model more accurate.")
    assert both.scores.pinned.tolist() == pytest.approx(old.scores.constrained.tolist())
    np.testing.assert_array_equal(both.reference.predict(HOMES), old.constrained.predict(HOMES))
    np.testing.assert_array_equal(both.constrained.predict(HOMES), new.constrained.predict(HOMES))
    assert old.beside(new).verdicts.columns[1] == "pinned"
