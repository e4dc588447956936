"""The smooth model as an experiment's kind: its settings, its words, its table of knots, and its offers."""

import io
from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.pages.tab import Tab
from upslope import InputError, review, save_model
from upslope.cli import main
from upslope.data.spread import ValueInput
from upslope.experiment.file import experiment_to_text
from upslope.experiment.kinds import KINDS
from upslope.experiment.link import from_link, to_link
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import directly, fit_pair
from upslope.experiment.policy import apply_policy
from upslope.experiment.policy_table import policy_table, read_policy
from upslope.explain import rules
from upslope.explain.changes import Goal, smallest_changes
from upslope.explain.curves import band_of
from upslope.explain.pair.choice import better_model, with_trend
from upslope.explain.pair.comparison import both_curves, rule, spread_of
from upslope.explain.pricing import total_cost
from upslope.explain.stability.finding import worst_finding
from upslope.export import tables
from upslope.export.spreadsheet import to_csv
from upslope.export.table_model import table_model
from upslope.findings.premises import Premises
from upslope.report import report_html

DIMINISHING = {"area": {"sign": 1, "shape": "concave"}}


def sales(n_rows=900):
    rng = np.random.default_rng(0)
    days, area = rng.integers(0, 1000, n_rows), rng.uniform(30, 200, n_rows).round(1)
    frame = pd.DataFrame({"area": area, "north": rng.random(n_rows), "east": rng.random(n_rows)})
    frame["town"] = rng.choice(["Ash", "Elm", "Oak"], n_rows)
    frame["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    effect = np.log(area) / 2 + np.sin(area / 12) / 20 + days / 1000 + (frame.town == "Elm") / 5
    frame["price"] = np.exp(9 + effect + rng.normal(0, 0.05, n_rows)).round()
    frame.loc[:30, "area"] = np.nan
    return frame


def opened(frame, **changes):
    experiment, table = open_file(frame.to_csv(index=False).encode(), "sales.csv")
    return experiment.edit(**{"model": "smooth", "log_target": True, "signs": DIMINISHING} | changes), table


@cache
def pair():
    return fit_pair(*opened(sales()))


def test_a_bend_is_proved_and_said_to_be_in_percentages():
    (checked,) = rules.check_rules(pair())
    assert (checked.constrained.status, checked.reference.status) == ("proved", "violated")
    assert rule(pair(), "area").endswith("with diminishing returns (in percentages)")
    assert "diminishing returns (in percentages)" in report_html(pair(), True)
    assert total_cost(pair()).boosted is None  # Trees would price the sign alone.


def test_a_bend_alone_gets_a_counterexample_in_words():
    bent = fit_pair(*opened(sales(), signs={"area": "concave"}))
    (checked,) = rules.check_rules(bent)
    assert rules.statuses(bent, checked) == ("Proved", "Broken (it bends the wrong way)")
    assert "bends the wrong way" in rules.verdict_text(checked.reference)
    assert "Its slope rises" in rules.counterexample_text(bent, "area", checked.reference.worst[0])
    assert "Its slope rises" in report_html(bent, True)


@pytest.mark.parametrize("model", ["boosting", "forest", "svm"])
def test_other_models_keep_the_direction_and_say_what_they_drop(model):
    experiment, table = opened(
        sales(200), model=model, boosting={"n_estimators": 5}, forest={"n_estimators": 5}
    )
    assert experiment.active_signs == {"area": 1} and experiment.signs == DIMINISHING
    cautions = Premises(fit_pair(experiment, table), directly).cautions
    (dropped,) = (each for each in cautions if each.kind == "unchecked")
    assert dropped.columns == ("area",) and "Smooth keeps it" in dropped.text


def test_a_link_keeps_every_choice():
    experiment, table = opened(sales(200), smooth={"choose": False, "trees": True, "trend": ["sold"]})
    assert from_link(to_link(experiment)).open(table) == experiment.edit(notes=())


def test_trees_are_chosen_once_for_both_models():
    frame = sales()
    frame["price"] *= 1 + (frame.north > 0.5) * (frame.east > 0.5)
    with_trees = fit_pair(*opened(frame))
    assert with_trees.constrained.trees_ and with_trees.reference.trees_
    assert not pair().constrained.trees_ and not pair().reference.trees_


def test_the_downloaded_knots_give_the_predictions_by_hand():
    knots = pd.read_csv(io.BytesIO(to_csv(tables.knots(pair()))))
    rows = pd.concat([pair().test.X[:20], pair().test.X[:2].assign(area=[1.0, 1e4]), pair().dataset.X[:1]])
    totals = []
    for _, row in rows.iterrows():
        total = knots.term[0]
        for name, lines in knots.groupby("feature"):
            if pd.isna(row[name]) or name == "town":
                total += lines.term[
                    lines.value.isna() if pd.isna(row[name]) else lines.value == row[name]
                ].item()
                continue
            lines, as_values = (
                lines.dropna(subset="value"),
                pd.to_datetime if name == "sold" else pd.to_numeric,
            )
            gaps = (row[name] - as_values(lines.value)) / (pd.Timedelta(days=1) if name == "sold" else 1)
            line = lines.index[(gaps >= 0) | (lines.line == "below")][-1]
            total += knots.term[line] + knots.slope[line] * gaps[line]
        totals.append(total)
    assert tables.knots_note(pair()).endswith("the prediction is EXP(s).")
    assert np.allclose(np.exp(totals), pair().real(pair().constrained.predict(rows)), rtol=1e-10)


def test_a_band_lies_around_the_average_and_trees_have_none():
    curves = both_curves(pair(), "area")[0]
    low, high = band_of(pair().constrained, curves)
    assert (low.average < curves.average).all() and (curves.average < high.average).all()
    stepped = fit_pair(*opened(sales(200), smooth={"choose": False, "trees": True}))
    assert band_of(stepped.constrained, both_curves(stepped, "north")[0]) is None


def test_drift_is_met_with_a_trend():
    experiment, table = opened(sales(), holdout={"by": "date", "column": "sold"}, signs={})
    level = fit_pair(experiment, table)
    offered, date = with_trend(level, experiment, worst_finding(level))
    trending = fit_pair(offered, table)
    before, after = (
        np.mean(each.constrained.predict(each.test.X) - each.test.y) for each in (level, trending)
    )
    assert date == "sold" and before < -0.08 and abs(after) < 0.02
    assert with_trend(trending, offered, worst_finding(trending)) is None
    assert with_trend(pair(), pair().experiment, worst_finding(pair())) is None


def outcomes(interacts):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 4)).round(2), columns=list("abcd"))
    odds = frame.a + frame.b / 2 + 3 * interacts * np.sign(frame.a * frame.c)
    frame["target"] = np.where(rng.logistic(odds) > 0, "yes", "no")
    return frame


@pytest.mark.parametrize(("interacts", "better"), [(False, "smooth"), (True, "boosting")])
def test_a_yes_no_table_is_told_which_model_is_better(interacts, better):
    experiment, table = opened(outcomes(interacts), signs={}, model="forest", forest={"n_estimators": 1})
    found = better_model(experiment, fit_pair(experiment, table).train)
    assert found.model == better and "predicts" in str(found)


@pytest.mark.parametrize(
    ("cell", "sign"),
    [
        ("Up, diminishing returns", {"sign": 1, "shape": "concave"}),
        ("down with growing returns", {"sign": -1, "shape": "convex"}),
        ("diminishing returns", "concave"),
        ("+ convex", {"sign": 1, "shape": "convex"}),
    ],
)
def test_a_policy_reads_and_writes_bends(cell, sign):
    experiment, table = opened(sales(200), signs={})
    applied = apply_policy(read_policy(pd.DataFrame({"column": ["area"], "rule": [cell]})), experiment, table)
    again = apply_policy(read_policy(policy_table(applied.experiment, table)), experiment, table)
    assert applied.experiment.signs == again.experiment.signs == {"area": sign}
    with pytest.raises(InputError, match="Only up or down"):
        read_policy(pd.DataFrame({"column": ["area"], "rule": ["peak, concave"]}))


@pytest.mark.parametrize("factor", [0.2, 0.9, 1.1])
def test_the_smallest_change_follows_the_curve_also_beyond_the_data(factor):
    model, response = pair().constrained, pair().response
    row = model.encode(pair().test.X[:1].assign(area=100.0))[0]
    goal = Goal.reach(response, now := response.real(model.response(row[None]))[0], factor * now)
    typed = {"area": ValueInput.of(pair().dataset.quantities["area"], spread_of(pair().train, "area"))}
    (change,) = smallest_changes(model, row, goal, typed, ["area"])
    assert goal.holds(change.prediction) and change.prediction == pytest.approx(factor * now, rel=0.01)


def test_the_command_line_proves_a_saved_bend_and_shows_a_broken_one(tmp_path, capsys):
    save_model(table_model(pair()), kept := tmp_path / "kept.upslope-model")
    save_model(table_model(pair(), constrained=False), free := tmp_path / "free.upslope-model")
    (policy := tmp_path / "policy.csv").write_text("column,rule\narea,diminishing returns\n")
    main(["verify", str(kept)])
    assert "with diminishing returns (in percentages)" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="3"):
        main(["verify", str(free), "--policy", str(policy)])
    assert "Its slope rises" in capsys.readouterr().out


@pytest.mark.parametrize("kind", KINDS)
def test_a_review_trains_the_kind_that_it_is_asked_for(kind):
    found = review(sales(150), "price", {"area": 1}, kind=kind)
    assert found.experiment.model == kind and found.verdicts.constrained.tolist() == ["proved"]


def test_a_review_keeps_a_bend_or_refuses_it():
    assert review(sales(150), "price", DIMINISHING).experiment.model == "smooth"
    with pytest.raises(InputError, match="Use a smooth model"):
        review(sales(150), "price", DIMINISHING, kind="forest")
    with pytest.raises(InputError, match="Give one of"):
        review(sales(150), "price", kind="gam")


def tab_with(frame):
    tab = Tab(e=to_link(open_named("simulated")[0])).go("data")
    return tab.use("Upload your own table", ("table.csv", frame.to_csv(index=False).encode()))


def test_explore_offers_the_better_model_until_one_is_chosen():
    tab = tab_with(outcomes(interacts=False)).go("explore")
    assert "On the training rows, Smooth predicts" in tab.text()
    assert tab.use("Use Smooth").experiment.model == "smooth"
    assert "Smooth predicts" not in tab.text()


def test_the_stability_tab_offers_a_trend_in_one_click():
    experiment, _ = opened(sales(), holdout={"by": "date", "column": "sold"}, model="boosting", signs={})
    tab = (
        tab_with(sales())
        .go("share")
        .use("Open a saved experiment", ("saved.json", experiment_to_text(experiment).encode()))
    )
    tab.go("audit").use("tabs-audit", "Is it stable?").use("use-trend")
    assert tab.experiment.active_trend == ("sold",) and not tab.find("use-trend")
    tab.use("settings-menu").use("smooth-trend", [])
    assert tab.experiment.active_trend == ()
