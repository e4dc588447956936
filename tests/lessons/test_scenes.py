"""Each lesson says what its models do, and hands Explore the experiment that it shows."""

import numpy as np
import pandas as pd
import pytest

from upslope.data.presets import CALIFORNIA
from upslope.experiment.cache_keys import identify
from upslope.experiment.link import from_link, to_link
from upslope.experiment.opening import first_experiment, open_named
from upslope.experiment.pair import fit_pair
from upslope.experiment.settings import Source
from upslope.explain.pair.comparison import both_curves
from upslope.lessons import constraints, houses, noise
from upslope.lessons.scene import dollars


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
    assert fixed.experiment.features == ("sqft_living", "bedrooms")


def test_rejecting_is_broken_and_bounds_cost_a_forest_most(call):
    scenes = {rule: constraints.tree_scene(rule, call) for rule in constraints.RULES}
    assert [scene.facts[0].value == "0%" for scene in scenes.values()] == [False, True, True]
    rejecting, bounds, steps = scenes["steps"].aside.figure.data[0].x
    assert bounds > 0.2 and max(rejecting, steps) < 0.03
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
    reopened = fit_pair(from_link(to_link(scene.experiment)), scene.table)
    assert reopened.constrained.coef_[0] == pytest.approx(weights)
