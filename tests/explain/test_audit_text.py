"""The audit of whole experiments: its findings, sentences and figures."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from upslope.charts.audit import (
    contrast_figure,
    cost_figure,
    counterexample_figure,
    evidence_figure,
    sign_costs_figure,
)
from upslope.data.units import Quantity
from upslope.experiment.opening import open_file, open_named
from upslope.experiment.pair import fit_pair
from upslope.explain import advising, pricing, rules
from upslope.explain.cost import Difference
from upslope.explain.effects.views import contrast
from upslope.explain.pricing import Cost
from upslope.explain.violations.counterexamples import Counterexample
from upslope.explain.words import apart, change_text, interval_text, joined, percent

SMALL = {"forest": {"n_estimators": 10}, "boosting": {"n_estimators": 40}, "svm": {"C": 1}}


@pytest.fixture(scope="module")
def opened():
    """The target rises with `<b>` and the date, and falls with `down`, which has the wrong sign."""
    random = np.random.default_rng(0)
    up, down, day = (
        random.normal(size=700).round(2),
        random.normal(size=700).round(2),
        random.integers(400, size=700),
    )
    frame = pd.DataFrame(
        {
            "<b>": np.where(random.random(700) < 0.1, np.nan, up),
            "down": down,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "town": random.choice(["x", "y", "z"], 700),
            "target": np.exp((up - down + day / 150 + random.normal(size=700) / 2) / 3).round(3),
        }
    )
    experiment, table = open_file(frame.to_csv(index=False).encode(), "made.csv")
    roles = experiment.roles
    columns = tuple(replace(each, role="date") if each.name == "day" else each for each in roles.columns)
    experiment = experiment.with_roles(replace(roles, columns=columns))
    return experiment.edit(signs={"<b>": 1, "down": 1, "day": 1}, **SMALL), table


@pytest.mark.parametrize(
    "changes",
    [
        {"model": "forest", "log_target": True},
        {"model": "boosting", "boosting": {"n_estimators": 40, "loss": "gamma"}},
        {"model": "svm"},
    ],
)
def test_a_wrong_sign_is_proved_priced_and_warned_of(opened, changes):
    experiment = opened[0].edit(**changes)
    pair = fit_pair(experiment, opened[1])

    checked = pickle.loads(pickle.dumps(rules.check_rules(pair)))
    assert rules.rules_summary(pair, checked)[0].startswith("All 3 rules are proved")
    assert checked[1].reference.share > 0.9
    for rule in checked:
        for case in rule.reference.worst[:1]:
            row = pair.reference.encode(pair.test.X.loc[[case.row]])[0]
            np.testing.assert_array_equal(case.inputs[case.own], row)
            assert f"row {case.row + 1} " in rules.counterexample_text(pair, rule.feature, case)
            rings = counterexample_figure(pair, rule.feature, case).data[-1]
            assert sorted(rings.y) == sorted(pair.real(case.responses))

    cost = pricing.total_cost(pair)
    assert cost.finding == "cost" and (cost.boosted is not None) == (experiment.model != "svm")
    assert list(cost_figure(cost).data[0].x) == [each.cost for each in cost.differences.values()]
    costs = {name: pricing.sign_cost(pair, name) for name in pair.signs}
    assert "the sign of down (" in pricing.sign_costs_text(pair, costs)
    assert "&lt;b&gt; ↑" in sign_costs_figure(pair, costs).layout.yaxis.ticktext

    advice = advising.advice_for(experiment, pair.train)
    assert advice.n_rows == len(pair.train)
    assert list(advising.conflicts(experiment, pair.train, advice.trends)) == ["down"]
    assert advising.suggested_changes(experiment, advice) == {"down": -1}
    assert (
        advising.advice_summary(pair.train, advice) == "The data support ↑ for <b> and day; and ↓ for down."
    )
    assert evidence_figure(advice.evidence["down"]).data[0].x[0] == advice.evidence["down"].up.cost
    held = contrast_figure(pair.train, "day", contrast(advice.trends["day"].effect, pair.train)).data[-1]
    assert held.y[-1] > held.y[0]


def test_a_counterexample_is_told_in_real_units_from_the_row_as_it_stands():
    experiment, table = open_named("king_county")
    pair = fit_pair(experiment.edit(**SMALL), table)
    inputs = pair.reference.encode(pair.test.X.iloc[[0, 0]])
    inputs[:, pair.dataset.features.index("log_sqft_lot")] = np.log([5000, 5400])
    case = Counterexample(inputs, np.log([540_000, 509_000]), row=1233, own=0)
    assert rules.counterexample_text(pair, "log_sqft_lot", case).startswith(
        "Take row 1,234 and raise its lot size by 400 sq ft, from 5,000 sq ft to 5,400 sq ft, with nothing "
        "else changed. The unconstrained model lowers price by $31,000 (5.7%), from $540,000 to $509,000."
    )
    assert rules.move_of(pair, "log_sqft_lot", replace(case, own=1))[1:] == (
        ("5,400 sq ft", "5,000 sq ft"),
        ("$509,000", "$540,000"),
        "+$31,000 (+6.1%)",
    )


def test_the_first_counterexample_is_the_largest_move(opened):
    pair = fit_pair(opened[0].edit(model="forest", log_target=True), opened[1])
    for rule in rules.check_rules(pair):
        first = rules.worst_moves(pair, rule)[0]
        assert np.ptp(pair.real(pair.reference.response(first.inputs))) == pytest.approx(rule.severity.worst)
        row = pair.reference.encode(pair.test.X.loc[[first.row]])
        assert (~np.isclose(first.inputs, row, equal_nan=True)).any(axis=0).sum() == 1


def test_a_made_up_counterexample_shows_its_values(opened):
    pair = fit_pair(*opened)
    inputs = pair.reference.encode(pair.test.X.iloc[[0, 0]])
    inputs[:, 0], inputs[:, 1], inputs[:, 3] = [0, 1], 0.25, np.nan
    shown = rules.made_up_values(pair, "<b>", Counterexample(inputs, pair.reference.response(inputs)))
    assert list(shown) == ["down", "day", "town"] and (shown["down"], shown["town"]) == ("0.25", "missing")


@pytest.mark.parametrize("searched", [True, False])
@pytest.mark.parametrize("n_rows", [0, 10])
def test_only_a_search_that_ran_is_said_to_have_run_out(opened, searched, n_rows):
    pair = fit_pair(*opened)
    rule = rules.check_rules(pair)[0]
    undecided = replace(rule.constrained, status="unknown", searched=searched, n_rows=n_rows)
    summary = rules.rules_summary(pair, [rule._replace(reference=undecided)])[1]
    assert ("ran out" in summary) == ("ran out" in rules.verdict_text(undecided)) == searched


def test_no_sign_is_called_free_above_a_bar_that_shows_a_loss(opened):
    pair, lost, none = fit_pair(*opened), difference(0.05), difference(0)
    for cost in (Cost("Forest", lost, none), Cost("Forest", none, lost, kept_anyway=True)):
        said = pricing.sign_costs_text(pair, {"down": cost, "day": Cost("Forest", none, none)})
        assert said.startswith("A bar shows a loss for down,") and "No single" not in said
    assert pricing.sign_costs_text(pair, {"day": Cost("Forest", none, none)}).startswith("No single sign")


def difference(cost):
    return Difference("RMSE", 1, 1 + cost, cost, cost - 0.005, cost + 0.005, relative=True)


@pytest.mark.parametrize(
    ("own", "boosted", "finding"),
    [
        (0.05, 0.05, "cost"),
        (-0.05, 0.05, "cost"),
        (0.05, 0.009, "small cost"),
        (0.009, None, "small cost"),
        (0.05, 0.002, "method's cost"),
        (0.002, -0.002, "none"),
        (-0.05, 0.002, "none"),
        (0.002, -0.05, "gain"),
        (-0.05, None, "gain"),
        (0.002, None, "none"),
    ],
)
def test_tuned_boosting_gives_the_verdict_whatever_the_model_on_screen_shows(own, boosted, finding):
    assert Cost("", difference(own), boosted and difference(boosted)).finding == finding


def test_a_cost_in_auc_reads_as_lower():
    lost = Difference("AUC", 0.8, 0.78, 0.02, -0.004, 0.04, relative=False, higher_is_better=True)
    assert change_text(lost) == "0.020 lower"
    assert interval_text(lost) == "95% interval: 0.040 lower to 0.0040 higher"


def test_phrases_never_round_a_difference_away():
    shares = [0, 1e-6, 0.0004, 0.057, 0.5, 0.996, 0.9999, 1]
    assert " ".join(map(percent, shares)) == "0% under 0.01% 0.04% 5.7% 50% 99.6% over 99.9% 100%"
    assert apart(Quantity("lat"), np.array([47.5112, 47.5149])) == ("47.511", "47.515")
    assert [joined("abcd"[:size], most=3) for size in (1, 3, 4)] == ["a", "a, b and c", "a, b and 2 more"]
