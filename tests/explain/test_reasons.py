import numpy as np
import pandas as pd
import pytest

import upslope
from tests.explain.shapley_reference import KINDS, fitted, houses
from upslope.charts.row import LIMIT, MOST_BARS, waterfall_figure
from upslope.data.units import Quantity, Scale
from upslope.experiment.labels import CONSTRAINED, UNCONSTRAINED
from upslope.explain import reasons
from upslope.explain.reasons import reason_codes
from upslope.explain.shapley import Contributions


@pytest.fixture(scope="module")
def additive():
    X = pd.MultiIndex.from_product([[1.0, 2, 3], ["new", "old", "old"], [0.0, 1]]).to_frame(index=False)
    X.columns = ["size", "roof", "unused"]
    y = 10 * X["size"] - 3 * (X["roof"] == "old")
    return upslope.ForestRegressor(1, bootstrap=False).fit(X, y)


def test_reasons_follow_whether_high_is_good(additive):
    rows = pd.DataFrame({"size": [1.0, 3.0], "roof": ["old", "new"], "unused": 1.0}, index=[7, 9])
    quantities = {"size": Quantity("size", "Floor", unit="sq ft", scale=1000)}
    good, bad = (reason_codes(additive, rows, high, quantities) for high in (True, False))
    assert good.loc[7].tolist() == [
        "Floor: 1,000 sq ft (average: 2,000 sq ft)",
        "roof: old",
        "",
    ]
    assert bad.loc[9].tolist() == [
        "Floor: 3,000 sq ft (average: 2,000 sq ft)",
        "roof: new",
        "",
    ]
    assert good.loc[9].tolist() == bad.loc[7].tolist() == ["", "", ""]
    assert reason_codes(additive, rows[:0]).shape == (0, 3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_in_chunks_names_the_most_negative_contributions_in_order(kind, monkeypatch):
    monkeypatch.setattr(reasons, "CELLS_AT_ONCE", 200)
    model, X = fitted(kind), houses()[0][:150]
    codes = reason_codes(model, X, most=2).to_numpy()
    for row, values in zip(codes, upslope.contributions(model, X).values, strict=True):
        expected = [X.columns[feature] if values[feature] < 0 else "" for feature in values.argsort()[:2]]
        assert [code.split(":")[0] for code in row] == expected
    assert any("missing" in code for code in codes.ravel())


@pytest.mark.parametrize(
    ("kind", "response", "label", "phrase"),
    [
        (
            "squared_error",
            Quantity("y", prefix="$", scale=1e5),
            "−$50,000",
            "lowers the prediction by $50,000",
        ),
        ("squared_error", Quantity("y", logged=True), "−39%", "lowers the prediction by 39%"),
        ("poisson", Quantity("y"), "−39%", "lowers the prediction by 39%"),
        ("forest classifier", Quantity("y", kind="share"), "odds ÷1.65", "divides the odds by 1.65"),
        ("boosted classifier", Quantity("y", kind="share"), "odds ÷1.65", "divides the odds by 1.65"),
        ("svm", Quantity("score"), "−0.5", "lowers the prediction by 0.5"),
    ],
)
def test_effects_are_worded_for_the_scale_that_the_model_works_in(kind, response, label, phrase):
    model, raw = fitted(kind), np.linspace(-2, 2, 9)
    scale = Scale.of(model, response)
    assert (scale.label(-0.5), scale.phrase(-0.5)) == (label, phrase)
    np.testing.assert_allclose(scale.real(raw.clip(*scale.raw_range)), response.real(model.respond(raw)))


def test_the_waterfall_of_many_features_ends_at_the_prediction_and_keeps_text_as_text():
    values = np.random.default_rng(0).normal(0, 0.05, (1, 300))
    values[0, 5] = -1
    scale, labels = Scale(Quantity("y", logged=True), "log"), [f"<b>{number}" for number in range(300)]
    figure = waterfall_figure(
        {CONSTRAINED: Contributions(12.0, values, ())}, labels, {CONSTRAINED: scale}, True
    ).to_dict()
    bars, ends = figure["data"][1], figure["data"][3]
    assert len(bars["x"]) == MOST_BARS
    assert bars["base"][-1] + bars["x"][-1] == pytest.approx(12 + values.sum())
    assert scale.show(12 + values.sum()) in ends["text"][1]
    assert figure["layout"]["yaxis"]["ticktext"][1] == "&lt;b&gt;5"
    assert figure["layout"]["yaxis"]["ticktext"][-2] == f"{301 - MOST_BARS} other features"
    axis = figure["layout"]["xaxis"]
    assert len(axis["tickvals"]) >= 2
    assert [float(text.replace(",", "")) for text in axis["ticktext"]] == pytest.approx(
        np.exp(axis["tickvals"])
    )


def test_a_chance_that_adds_up_is_worded_in_points():
    scale = Scale(Quantity("y", kind="share"), "identity")
    assert (scale.label(-0.5), scale.phrase(-0.5)) == ("−50 points", "lowers the chance by 50 points")


@pytest.mark.parametrize(("effect", "end"), [(-30.0, 5.0), (-3.0, 7.0)])
def test_a_limit_that_binds_is_a_step_of_the_waterfall(effect, end):
    found = {CONSTRAINED: Contributions(10.0, np.array([[effect]]), ())}
    scales = {CONSTRAINED: Scale(Quantity("y"), "identity", (5.0, 50.0))}
    figure = waterfall_figure(found, ["x"], scales, True).to_dict()
    assert 10 + sum(figure["data"][1]["x"]) == figure["data"][3]["x"][1] == end
    assert (LIMIT in " ".join(figure["layout"]["yaxis"]["ticktext"]).replace("<br>", " ")) == (effect == -30)


def test_log_odds_and_chances_have_an_axis_each():
    found = dict.fromkeys((CONSTRAINED, UNCONSTRAINED), Contributions(0.3, np.array([[0.5]]), ()))
    chance = Quantity("y", kind="share")
    scales = {CONSTRAINED: Scale(chance, "logit"), UNCONSTRAINED: Scale(chance, "identity", (0.0, 1.0))}
    layout = waterfall_figure(found, ["x"], scales, True).to_dict()["layout"]
    for axis, scale in zip(("xaxis", "xaxis2"), scales.values(), strict=True):
        assert [scale.show(tick) for tick in layout[axis]["tickvals"]] == list(layout[axis]["ticktext"])


def test_bars_are_ranked_fairly_between_models_in_different_units():
    effects = {CONSTRAINED: [0.01, 0.02, 0.5], UNCONSTRAINED: [300.0, 200.0, 100.0]}
    found = {model: Contributions(1.0, np.array([each]), ()) for model, each in effects.items()}
    scales = {
        CONSTRAINED: Scale(Quantity("y", logged=True), "log"),
        UNCONSTRAINED: Scale(Quantity("y"), "identity"),
    }
    layout = waterfall_figure(found, ["a", "b", "c"], scales, True).to_dict()["layout"]
    assert list(layout["yaxis"]["ticktext"][1:4]) == ["c", "a", "b"]
