"""Each lesson says what its models do, and hands Explore the experiment that it shows."""

import html
import re

import numpy as np
import pandas as pd
import pytest

from upslope.data.presets import CALIFORNIA
from upslope.experiment.cache_keys import identify
from upslope.experiment.link import from_link, to_link
from upslope.experiment.opening import first_experiment, open_named
from upslope.experiment.pair import fit_pair
from upslope.experiment.setting_groups import Source
from upslope.explain.curves import ice
from upslope.explain.pair.comparison import both_curves
from upslope.lessons import cliffs, constraints, houses, noise
from upslope.lessons.scene import difference, dollars


@pytest.fixture(scope="module")
def call():
    """Caches as the dashboard does, with smaller forests."""
    results = {}

    def cached(function, *arguments):
        key = function, identify(arguments)
        if key not in results:
            results[key] = function(*arguments)
            if function is open_named:
                experiment, table = results[key]
                results[key] = experiment.edit(forest={"n_estimators": 12}), table
        return results[key]

    return cached


def drawn(scene, name):
    return [trace for trace in scene.figure.data if trace.name == name]


def notes(scene):
    return html.unescape(" ".join(note.text for note in scene.figure.layout.annotations))


def amounts(text):
    return [float(each.replace(",", "")) for each in re.findall(r"\$([\d,]*\d)", text)]


def test_the_average_is_of_the_houses_drawn(call):
    for count in houses.COUNTS[1:]:
        scene = houses.averaging_scene(count, call)
        pair = fit_pair(scene.experiment, scene.table, call)
        sampled = pd.DataFrame(
            both_curves(pair, scene.feature, call)[1].rows[:count], columns=pair.train.features
        )
        (average,), (dots,) = drawn(scene, "Their average (PDP)"), drawn(scene, "At its real size")
        assert dots.y == pytest.approx(np.exp(pair.reference.predict(sampled)), rel=1e-6)
        smallest = pair.reference.predict(sampled.assign(sqft_living=float(average.x[0])))
        assert average.y[0] == pytest.approx(np.exp(smallest.mean()), rel=1e-6)


def test_one_house_has_no_average_and_its_own_price_is_stated(call):
    scene = houses.averaging_scene(1, call)
    assert not drawn(scene, "Their average (PDP)")
    assert dollars(float(drawn(scene, "At its real size")[0].y[0])) in scene.finding


def test_the_first_house_stays_marked_and_most_houses_dip(call):
    one, many = (houses.averaging_scene(count, call) for count in (1, houses.COUNTS[-1]))
    assert drawn(one, "This house (ICE)")[0].y == pytest.approx(drawn(many, "This house (ICE)")[0].y)
    assert f"really has {many.table.frame.sqft_living[many.row]:,.0f} sq ft" in notes(many)
    pair = fit_pair(many.experiment, many.table, call)
    assert both_curves(pair, many.feature, call)[1].falls.mean() > 0.9
    assert houses.AVERAGING.guess.answer == "Most or all"


def test_the_marked_house_is_the_one_whose_fall_is_told(call):
    free, signed = houses.lot_size_scene(False, call), houses.lot_size_scene(True, call)
    before, after = amounts(free.finding)
    assert amounts(notes(free)) == pytest.approx([before - after], rel=0.01)
    pair = fit_pair(signed.experiment, signed.table, call)
    curve = pair.real(ice(pair.reference, pair.test.X.loc[[free.row]], free.feature).individual[0])
    assert (np.maximum.accumulate(curve) - curve).max() == pytest.approx(before - after, rel=0.01)
    assert ["Never" in notes(scene) for scene in (free, signed)] == [False, True]
    assert signed.experiment.model == "forest" and signed.row == free.row
    assert abs(difference(pair, call).cost) < 0.03 and houses.LOT_SIZE.guess.answer == "It barely moves"


def test_boosting_has_a_cliff_where_smooth_has_a_slope(call):
    smooth, boosted = (cliffs.cliff_scene(model, call) for model in cliffs.MODELS)
    assert [scene.experiment.model for scene in (smooth, boosted)] == list(cliffs.MODELS)
    assert smooth.facts[0].value == "0%" and float(boosted.facts[0].value.strip(">%")) > 90
    assert cliffs.STEPS_AGAINST_CURVES.guess.answer == "Nearly all" and not drawn(smooth, "Boosting")
    (slope,), (cliff,) = amounts(notes(smooth)), amounts(notes(boosted))
    assert 0 < slope < cliff / 10
    assert np.diff(drawn(boosted, "Boosting")[0].y)[490:510].sum() == pytest.approx(cliff, abs=1)
    assert smooth.row == boosted.row in fit_pair(boosted.experiment, boosted.table, call).test.X.index


def test_the_sign_on_the_lot_removes_every_drop(call):
    free, signed = houses.lot_size_scene(False, call), houses.lot_size_scene(True, call)
    assert (free.experiment.signs, signed.experiment.signs) == ({}, {"log_sqft_lot": 1})
    assert "drops to" in free.finding and drawn(free, "Goes the wrong way") and not drawn(free, "Constrained")
    assert [fact.value == "0%" for fact in signed.facts] == [False, True]
    assert "is proved" in signed.finding


@pytest.mark.parametrize(("valley", "said"), [(0, "nothing shows"), (2, "has a measurable cost")])
def test_dips_are_called_noise_only_if_the_sign_costs_nothing(call, valley, said):
    random = np.random.default_rng(0)
    earned = random.uniform(1, 10, 3000)
    value = earned / 2 - valley * (abs(earned - 6) < 1) + random.normal(size=len(earned))
    others = ["housing_median_age", "total_rooms", "total_bedrooms", "population", "households"]
    blocks = pd.DataFrame({"median_income": earned, "median_house_value": 1e5 * value})
    table = CALIFORNIA.table(blocks.assign(**dict.fromkeys([*others, "latitude", "longitude"], 1)))
    opened = first_experiment(table, Source(kind="preset", name=CALIFORNIA.name, digest=table.digest)), table
    scene = noise.income_scene(
        lambda function, *given: opened if function is open_named else call(function, *given)
    )
    assert said in scene.finding and "no dip" in scene.finding
    assert ("nothing shows" in scene.finding) == (not valley)
    assert scene.experiment.features == ("MedInc",) and scene.experiment.boosting.cross_validate


def test_bedrooms_turn_round_once_the_living_area_is_fixed(call):
    alone, fixed = houses.bedrooms_scene("alone", call), houses.bedrooms_scene("area", call)
    assert alone.facts[0].value.startswith("+") and "rises with" in alone.finding
    assert fixed.facts[0].value.startswith("−") and "falls as" in fixed.finding
    assert "has a measurable cost" in fixed.finding and "has a measurable cost" not in alone.finding
    assert houses.WRONG_SIGN.guess.answer == "Lower it"
    assert fixed.experiment.features == ("sqft_living", "bedrooms")


def test_rejecting_is_broken_and_bounds_cost_a_forest_most(call):
    scenes = {rule: constraints.tree_scene(rule, call) for rule in constraints.RULES}
    assert [scene.facts[0].value == "0%" for scene in scenes.values()] == [False, True, True]
    rejecting, bounds, steps = scenes["steps"].aside.figure.data[0].x
    assert bounds > 0.2 and max(rejecting, steps) < 0.03
    assert constraints.MONOTONE_TREE.guess.answer == "Steps"
    assert [scene.experiment.forest.monotone_rule for scene in scenes.values()] == [
        "steps",
        "bounds",
        "steps",
    ]
    assert [bool(scene.opens) for scene in scenes.values()] == [True, False, False]


@pytest.mark.parametrize("constraint", constraints.CONSTRAINTS)
def test_only_signs_keep_the_score_from_falling(call, constraint):
    scene = constraints.svm_scene(constraint, call)
    weights = drawn(scene, "Constrained")[0].x
    assert (weights < 0).any() == ("still falls" in scene.finding) == (constraint == "order")
    assert (np.diff(weights) <= 0).all() == (constraint != "signs")
    assert len(scene.figure.layout.shapes) == (weights < 0).sum()  # Their rows are shaded.
    reopened = fit_pair(from_link(to_link(scene.experiment)), scene.table)
    assert reopened.constrained.coef_[0] == pytest.approx(weights)
