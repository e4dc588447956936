import re

import numpy as np
import pandas as pd
import pytest

import upslope
from tests.explain.shapley_reference import KINDS, fitted, houses
from upslope.data.spread import Spread, ValueInput, spreads
from upslope.data.units import Quantity
from upslope.explain.changes import Goal, smallest_changes
from upslope.svm.pipeline import StandardisedSVC

RESPONSE = Quantity("price")
EVERY_VALUE = {
    "area": np.arange(400.0, 4000),
    "age": np.arange(9001) / 1000,
    "grade": np.arange(3.0),
    "sold": np.arange(18262.0, 18962),
}


def inputs_for(model, X, **quantities):
    return {
        name: ValueInput.of(quantities.get(name, Quantity(name).describing(X[name])), spread)
        for name, spread in spreads(model, X).items()
    }


def staircase(x, y):
    X = pd.DataFrame({"x": np.tile(x, 30)})
    return upslope.ForestRegressor(1, bootstrap=False).fit(X, np.tile(y, 30)), X


@pytest.mark.parametrize("constrained", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_changes_equal_a_search_of_every_typeable_value(kind, constrained):
    model, X = fitted(kind, constrained), houses()[0]
    value_inputs, matrix = inputs_for(model, X), model.encode(X.dropna())
    responses, compared = model.response(matrix), 0
    for row, now in zip(matrix[:10], responses, strict=False):
        goal = Goal.flip(RESPONSE, now, np.median(responses) + 1e-9)
        found = {
            change.feature: change for change in smallest_changes(model, row, goal, value_inputs, EVERY_VALUE)
        }
        for name, values in EVERY_VALUE.items():
            feature, edited = model.schema_.index(name), np.tile(row, (len(values), 1))
            edited[:, feature] = values
            working = values[goal.met(model.response(edited))]
            if len(working):
                compared += 1
                nearest = np.abs(working - row[feature]).min()
                assert abs(found[name].after - row[feature]) == pytest.approx(nearest)
                assert found[name].after in working
                assert not (constrained and found[name].against(model.monotonic_cst.get(name, 0)))
            else:
                assert name not in found or found[name].outside
    assert compared >= 5


def test_the_number_in_the_sentence_works_when_typed_and_one_less_does_not():
    lots = np.array([1000, 4000, 9000, 250_000])
    model, X = staircase(np.log(lots).round(12), np.log([1e5, 2e5, 3e5, 4e5]))
    lot, price = Quantity("x", "Lot", unit="sq ft", logged=True), Quantity("y", prefix="$", logged=True)
    goal = Goal.reach(price, 1e5, 350_000)
    (change,) = smallest_changes(model, X.to_numpy()[0], goal, inputs_for(model, X, x=lot), ["x"])
    assert str(change) == "Lot: up from 1,000 sq ft to 47,435 sq ft"
    typed = float(re.findall(r"[\d,]+", str(change))[-1].replace(",", ""))
    less, enough = np.exp(model.predict(pd.DataFrame({"x": np.log([typed - 1, typed])})))
    assert less < 350_000 <= enough == change.prediction


def test_the_cutoff_itself_counts_as_high():
    model, X = staircase([1.0, 2.0, 3.0], [0.0, 1.0, 2.0])
    value_inputs, level = inputs_for(model, X), model.predict(X)[1]
    (up,) = smallest_changes(model, np.array([1.0]), Goal.flip(RESPONSE, 0, level), value_inputs, ["x"])
    (down,) = smallest_changes(model, np.array([3.0]), Goal.flip(RESPONSE, 2, level), value_inputs, ["x"])
    assert (up.after, down.after) == (2, 1)
    assert (
        smallest_changes(model, np.array([3.0]), Goal(RESPONSE, "at least", level), value_inputs, ["x"]) == []
    )
    assert smallest_changes(model, np.array([3.0]), Goal(RESPONSE, "at least", 5), value_inputs, ["x"]) == []


def test_a_move_against_the_sign_is_marked():
    model, X = staircase([1.0, 2.0, 3.0], [5.0, 1.0, 2.0])
    (change,) = smallest_changes(
        model, np.array([2.0]), Goal.reach(RESPONSE, 1, 4), inputs_for(model, X), ["x"]
    )
    assert change.after == 1
    assert change.against(1)
    assert not change.against(-1)


def test_a_missing_value_gets_the_least_that_would_do():
    model, X = staircase([1.0, 2.0, 3.0, 4.0, 5.0, np.nan], [1.0, 5.0, 6.0, 7.0, 8.0, -9.0])
    for target, expected in ((4, "x: from missing to 2"), (0, "x: from missing to 3")):
        goal = Goal.reach(RESPONSE, -9, target)
        assert (
            str(*smallest_changes(model, np.array([np.nan]), goal, inputs_for(model, X), ["x"])) == expected
        )


def test_an_interval_narrower_than_the_step_gets_more_digits():
    model, X = staircase([0.0, 5.00011, 5.00013, 5.00015, 9.0], [0.0, 0.0, 1.0, 0.0, 0.0])
    (change,) = smallest_changes(
        model, np.zeros(1), Goal.reach(RESPONSE, 0, 0.5), inputs_for(model, X), ["x"]
    )
    assert 5.00012 <= float(str(change).split()[-1]) == change.after <= 5.00014
    assert change.prediction == 1


@pytest.mark.parametrize(
    ("values", "step"),
    [
        ([1, 7, 4000], 1),
        ([0.75, 1, 2.5], 0.25),
        ([0.1, 0.3, 2.7], 0.1),
        ([47.15591, 47.51123, 47.77761], 1e-4),
        ([1e-12, 7e-12, 2e-10], 1e-12),
        ([1e9 + 0.5, 1e9 + 19], 0.5),
        ([0, 0], 1),
        ([np.nan], 1),
    ],
)
def test_a_value_input_steps_as_the_data_do(values, step):
    assert ValueInput.of(Quantity("x"), Spread.of(np.array(values, float))).step == step


def test_a_value_input_knows_what_the_data_lack():
    number = ValueInput.of(Quantity("x", unit="m"), Spread.of(np.array([1.0, 5.0])))
    assert [number.outside(value) for value in (0.9, 1, 3, 5, 5.1, np.nan)] == [1, 0, 0, 0, 1, 1]
    assert number.warning(9) == "Outside the training data: 1 m to 5 m"
    level = ValueInput.of(
        Quantity("x", kind="category", levels=tuple("abc")), Spread.of(np.array([0, 2, np.nan]))
    )
    assert [level.outside(value) for value in (0, 1, 2, np.nan)] == [0, 1, 0, 0]


def test_a_date_beyond_the_calendar_is_not_suggested():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=40), "x": np.arange(40.0)})
    model = StandardisedSVC().fit(X, X["x"] > 20)
    goal = Goal(RESPONSE, "at least", 1e7)
    found = smallest_changes(model, model.encode(X)[0], goal, inputs_for(model, X), ["day", "x"])
    assert [str(change)[:2] for change in found] == ["x:"]
