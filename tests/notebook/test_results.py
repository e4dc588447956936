import numpy as np
import pytest
import shap

from tests.experiment.own_models import FEATURES, homes, lightgbm_of
from upslope import (
    BoostedRegressor,
    InputError,
    contributions,
    ice,
    verify,
)
from upslope.charts.style import WRONG_WAY
from upslope.explain.advice import advise

HOMES = homes()
X, Y = HOMES[FEATURES], HOMES.price


@pytest.fixture(scope="module")
def model():
    return BoostedRegressor(n_estimators=40, monotonic_cst={"floor area": 1}).fit(X, Y)


def red(figure):
    return [trace for trace in figure.data if trace.line.color == WRONG_WAY]


def test_curves_draw_their_average_and_what_goes_against_a_sign(model):
    curves = ice(model, X, "age")
    assert len(repr(curves)) < 150
    (average,) = (trace for trace in curves.plot().data if trace.name == "Average of the rows")
    np.testing.assert_allclose(average.y, curves.at(np.asarray(average.x)))
    assert red(curves.plot(-1))
    assert not red(curves.plot())
    assert ice(model, X, "town").plot().data


@pytest.mark.parametrize("rows", [X, None])
def test_a_verdict_draws_its_counterexample_or_else_some_rows(model, rows):
    broken, kept = verify(model, "age", -1, rows), verify(model, "floor area", 1, rows)
    assert red(broken.plot())
    assert not red(kept.plot())
    assert kept.plot().layout.title.text == "floor area ↑: proved"
    assert max(len(repr(broken)), len(repr(broken.worst[0]))) < 150


def test_a_proof_without_any_rows_has_nothing_to_draw():
    with pytest.raises(InputError, match="some rows as X"):
        verify(lightgbm_of(HOMES), "age", -1).plot()


def test_advice_lists_and_draws_each_suggestion():
    advice = advise(X, Y)
    assert repr(advice) == "Advice({'floor area': 'up', 'age': 'down'})"
    up, down = advice.plot().data
    assert up.x[1] > 0.01 < down.x[0]


def test_contributions_draw_one_row_or_all_and_convert_to_shap(model):
    found = contributions(model, X[:20])
    assert len(repr(found)) < 150
    np.testing.assert_allclose(found.plot().data[0].x, np.sort(np.abs(found.values).mean(axis=0))[::-1])
    (bars,) = (trace for trace in found.plot(3).data if trace.meta == "contributions")
    assert sorted(bars.x) == pytest.approx(sorted(found.values[3]))
    with pytest.raises(InputError, match="no row 20"):
        found.plot(20)

    explanation = found.to_shap()
    assert isinstance(explanation, shap.Explanation)
    np.testing.assert_allclose(
        explanation.base_values + explanation.values.sum(axis=1), model.predict(X[:20])
    )
    assert explanation[:, "age"].data.tolist() == X.age[:20].tolist()
    assert explanation[3].display_data.tolist() == X.iloc[3].tolist()
