import json

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from upslope import BoostedRegressor, ice
from upslope.charts import panels
from upslope.charts.curves import Look, averaging_note, curves_figure
from upslope.charts.feature_axis import MOST_LEVELS, FeatureAxis
from upslope.charts.multiples import chosen, heat_figures, multiples_figure
from upslope.charts.quality import calibration_figure, importance_figure, rates_figure
from upslope.charts.row import row_figure
from upslope.data.spread import spreads
from upslope.data.units import Quantity
from upslope.experiment.labels import CONSTRAINED, UNCONSTRAINED
from upslope.explain.curves import dependences
from upslope.explain.effects.views import ale, surface
from upslope.explain.importance import importance
from upslope.explain.quality import calibration, rates

WRONG = "Goes the wrong way"
PRICE = Quantity("<i>price", prefix="$", logged=True)


class Fitted:
    """Two models of a log price that dips with size, on columns of every kind and with markup for names."""

    def __init__(self):
        rng, n = np.random.default_rng(0), 1500
        size = rng.uniform(0, 10, n)
        self.X = pd.DataFrame(
            {
                "<i>size": np.append(size[:-1], 1e6),
                "gaps": np.where(rng.random(n) < 0.2, np.nan, rng.integers(3, size=n)),
                "grade": pd.Categorical.from_codes(rng.integers(2, size=n), ["<i>low", "high"], ordered=True),
                "town": pd.Categorical([f"<i>{code}" for code in rng.geometric(0.05, n)]),
                "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(400, size=n), unit="D"),
                "constant": 1.0,
                "empty": np.nan,
            }
        )
        self.y = 12 + size / 10 + np.sin(size) / 4 + self.X["gaps"].isna()
        self.models = {
            CONSTRAINED: BoostedRegressor(30, monotonic_cst={"<i>size": 1}).fit(self.X, self.y),
            UNCONSTRAINED: BoostedRegressor(30).fit(self.X, self.y),
        }
        self.spreads = spreads(self.models[CONSTRAINED], self.X)
        self.quantities = {name: Quantity(name).describing(self.X[name]) for name in self.X}

    def both(self, function, *arguments):
        return {name: function(model, *arguments) for name, model in self.models.items()}

    def draw(self, chart, name, rows=None, **options):
        curves = self.both(ice, self.X[:40] if rows is None else rows, name).values()
        return checked(chart(*curves, self.spreads[name], self.quantities[name], PRICE, **options))


@pytest.fixture(scope="module")
def fitted():
    return Fitted()


def checked(figure):
    """Figures skip plotly's validation, so run it here. Users' markup must not reach one."""
    go.Figure(figure.to_dict())
    assert "<i>" not in json.dumps(json.loads(figure.to_json()))
    return figure


def average(figure, model):
    return next(trace for trace in figure.data if trace.name == model and trace.showlegend)


def test_the_average_is_the_geometric_mean_of_real_prices(fitted):
    line = average(fitted.draw(curves_figure, "<i>size"), "Unconstrained")
    for x, y in zip(line.x[::40], line.y[::40], strict=True):
        predicted = fitted.models[UNCONSTRAINED].predict(fitted.X[:40].assign(**{"<i>size": x}))
        assert y == pytest.approx(np.exp(predicted.mean()), rel=1e-6)
    assert "geometric mean of 40" in averaging_note(fitted.both(ice, fitted.X[:40], 0)[CONSTRAINED], PRICE)


def test_only_the_unconstrained_model_is_marked_and_only_where_it_falls(fitted):
    figure = fitted.draw(curves_figure, "<i>size", sign=1, look=Look(side_by_side=True))
    marks = [trace for trace in figure.data if trace.name == WRONG]
    assert {trace.xaxis for trace in marks} == {average(figure, "Unconstrained").xaxis}
    assert all(np.nanmax(np.diff(trace.y)) <= 0 for trace in marks)
    assert WRONG not in [trace.name for trace in fitted.draw(curves_figure, "<i>size").data]


def test_an_outlier_is_out_of_view_until_asked_for(fitted):
    assert fitted.draw(curves_figure, "<i>size").layout.xaxis.range[1] < 11
    assert fitted.draw(curves_figure, "<i>size", look=Look(trimmed=False)).layout.xaxis.range[1] > 1e6


def test_centred_curves_start_at_zero_and_the_axis_says_so(fitted):
    figure = fitted.draw(curves_figure, "<i>size", look=Look(centred=True))
    assert average(figure, "Constrained").y[0] == average(figure, "Unconstrained").y[0] == 0
    assert "change from" in figure.layout.yaxis.title.text


def test_missing_has_a_slot_only_where_values_are_missing(fitted):
    figure = fitted.draw(curves_figure, "gaps")
    point = next(trace for trace in figure.data if trace.name == "Constrained" and trace.xaxis == "x2")
    assert figure.layout.xaxis2.ticktext == ("<br>missing",)
    assert point.y[0] > 2 * max(average(figure, "Constrained").y)
    assert "xaxis2" not in fitted.draw(curves_figure, "grade").to_dict()["layout"]


def test_a_category_shows_its_most_common_levels(fitted):
    assert len(fitted.draw(curves_figure, "town").layout.xaxis.ticktext) == MOST_LEVELS


@pytest.mark.parametrize("name", ["<i>size", "gaps", "grade", "town", "sold", "constant", "empty"])
def test_every_kind_of_feature_draws_in_every_chart(fitted, name):
    effects = tuple(fitted.both(ale, fitted.X, name).values())
    figures = [
        fitted.draw(curves_figure, name, colour_by=fitted.quantities[name], effects=effects),
        fitted.draw(row_figure, name, cutoff=12.0),
    ]
    for figure in figures:
        low, high = figure.layout.yaxis.range
        assert low < min(average(figure, "Constrained").y) <= max(average(figure, "Constrained").y) < high

    features = name, "grade" if name == "town" else "town"
    axes = [FeatureAxis(fitted.quantities[each], fitted.spreads[each]) for each in features]
    found = fitted.both(surface, fitted.X[:5], features, [axis.sampled(5) for axis in axes])
    heat = checked(heat_figures(found, *axes, PRICE, np.zeros((3, 2)))[CONSTRAINED]).data[0]
    assert heat.z.shape == (len(heat.y) - 1, len(heat.x) - 1)


@pytest.mark.parametrize("size", [4.321, -50.0, np.nan])
def test_a_row_is_marked_at_its_prediction_wherever_it_lies(fitted, size):
    row = fitted.X[:1].assign(**{"<i>size": size})
    figure = fitted.draw(row_figure, "<i>size", row, sign=1)
    marker = figure.data[-1]
    assert marker.y == pytest.approx(np.exp(fitted.models[CONSTRAINED].predict(row)))
    low, high = figure.layout[marker.xaxis.replace("x", "xaxis")].range
    assert low < marker.x[0] < high


def test_cards_are_few_traces_and_a_click_names_its_feature(fitted):
    found = fitted.both(dependences, fitted.X[:40]).values()
    figure = checked(multiples_figure(*found, fitted.spreads, fitted.quantities, PRICE, {"<i>size": 1}))
    assert len(figure.data) <= 10
    assert figure.data[0].hovertext[3] == "Open town"
    assert chosen([{"curve_number": 0, "point_index": 3}], list(fitted.X)) == "town"
    assert chosen([], list(fitted.X)) is None


def test_quality_charts_show_both_models_in_real_units(fitted):
    y, X = fitted.y.to_numpy(), fitted.X
    bars = checked(importance_figure(fitted.both(importance, X, y), fitted.quantities, PRICE))
    assert bars.layout.yaxis.ticktext[:2] == ("gaps", "&lt;i&gt;size")
    found = fitted.both(lambda model: calibration(y, model.predict(X)))
    assert min(checked(calibration_figure(found, PRICE)).data[1].y) > 100_000
    swept = fitted.both(lambda model: rates(1.0 * (y > 13), model.predict(X), np.array([12.5, 13]), True))
    assert {trace.name for trace in checked(rates_figure(swept, swept)).data} == {
        model.name for model in fitted.models
    }


def test_wrong_way_stretches_are_lifted_apart():
    path = panels.wrong_way(np.arange(6.0), np.array([[0.0, 3, 2, 1, 5, 4], [1, 1, 1, 2, 2, 2]]), 1)
    np.testing.assert_array_equal(path.y, [3, 2, 1, np.nan, 5, 4, np.nan])
    np.testing.assert_array_equal(path.x[~np.isnan(path.y)], [1, 2, 3, 4, 5])


def test_small_changes_on_a_large_level_keep_their_precision():
    values = 1e9 + np.arange(20.0)
    np.testing.assert_array_equal(panels.light(values), values)
