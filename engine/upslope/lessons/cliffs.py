"""Steps against curves: what one more square foot is worth to boosted trees and to a smooth model."""

from dataclasses import replace

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts import style
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.panels import Panel, Path, frame, padded, value_axis
from upslope.data.dataset import Dataset
from upslope.data.presets import KING_COUNTY
from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, Pair, directly, fit_pair
from upslope.explain.curves import trace
from upslope.explain.pair.comparison import spread_of
from upslope.explain.pricing import held_out_difference
from upslope.explain.words import change_text, interval_text, percent
from upslope.explain.worth import marginal_effects
from upslope.findings.worth import Cliffs
from upslope.lessons.scene import Fact, Guess, Lesson, Scene, pointed
from upslope.model.estimator import Model

STEPS_AGAINST_CURVES = Lesson(
    "Steps against curves",
    "What is one more square foot worth?",
    "Both of these models keep the rule that more living area never lowers the price. Smooth gives the "
    "living area one continuous curve, and boosting is made of trees.",
    Guess(
        "For how many houses does boosting add nothing for one more square foot?",
        ("Almost none", "About half", "Nearly all"),
        "Nearly all",
        {"lesson-model": "boosting"},
    ),
    "Trees move in steps, so a little more is usually worth nothing, and now and then a fortune. A sign "
    "forbids falls, not cliffs. A curve has neither.",
)
MODELS = {"smooth": "A curve: Smooth", "boosting": "Steps: boosting"}
_AREA = "sqft_living"
_REACH = 500  # The square feet that the chart shows on each side of the cliff.


def cliff_scene(model: str, call: Call = directly) -> Scene:
    """The held-out house at boosting's largest cliff in living area, under one of the `MODELS`."""
    opening, table = call(open_named, KING_COUNTY.name)
    smooth, boosted = (fit_pair(opening.edit(model=name), table, call) for name in MODELS)
    pair = smooth if model == "smooth" else boosted
    cliffs, area, price = Cliffs(boosted, call), pair.dataset.quantities[_AREA], pair.response
    case = next(cliff.case for cliff in cliffs.by_feature[CONSTRAINED] if cliff.feature == _AREA)
    sizes = case.inputs[:, pair.dataset.features.index(_AREA)]
    prices = pair.real(pair.constrained.response(case.inputs))
    jump, gap = price.format(round(np.ptp(prices))), area.show(np.ptp(sizes))
    unchanged = call(_unchanged, pair.constrained, cliffs.rows)
    facts = [
        Fact(percent(unchanged), "of held-out houses gain nothing from one more square foot", CONSTRAINED),
        Fact(jump, f"more for this house, from {area.show(sizes[0])} to {area.show(sizes[1])}", CONSTRAINED),
    ]
    if model == "smooth":
        finding = (
            "Every square foot adds a little, so two houses of nearly the same size get nearly the same "
            "price. Now ask boosting about the same house."
        )
    else:
        cost = held_out_difference(pair, smooth.constrained, boosted.constrained, call)
        finding = (
            f"This is boosting's largest cliff in living area. Smooth has none there, and its held-out "
            f"{cost.metric} is {change_text(cost)} ({interval_text(cost)})."
        )
    figure = _figure(pair, smooth.constrained, case.inputs, call)
    drawn = figure.data[-1]
    height = np.interp(sizes[1], drawn.x, drawn.y)
    pointed(figure, sizes[1], height, f"This house gains {jump}", f"for {gap} more", style.CONSTRAINED)
    caption = "One held-out house as only its living area changes. Its price is shifted to start at zero."
    return Scene(pair.experiment, table, _AREA, figure, caption, facts, finding, row=case.row)


def _unchanged(model: Model, rows: Dataset) -> float:
    return float(marginal_effects(model, rows.X, {_AREA: 1})["unchanged"][_AREA])


def _figure(pair: Pair, smooth: Model, inputs: Floats, call: Call) -> go.Figure:
    """The house's curve at every square foot, so that a step is drawn upright. Smooth's stays in view."""
    feature = pair.dataset.features.index(_AREA)
    spread, middle = call(spread_of, pair.train, _AREA), inputs[0, feature]
    near = replace(spread, low=middle - _REACH, high=middle + _REACH)
    axis = FeatureAxis(pair.dataset.quantities[_AREA], near)
    panel, x = Panel(axis, has_slots=False), np.arange(axis.values[0], axis.values[-1] + 1)
    traces, gains = panel.histogram(), []
    for name, model in {"Smooth": smooth, pair.experiment.kind.title: pair.constrained}.items():
        prices = pair.real(trace(model, inputs[:1], feature).at(x))
        gains.append(prices - prices[0])
        is_chosen = model is pair.constrained
        line = {"color": style.CONSTRAINED if is_chosen else style.NEUTRAL, "width": 5 if is_chosen else 3}
        traces.append(panel.scatter(Path(x, gains[-1]), line=line, name=name, showlegend=True))
    y_axis = value_axis(replace(pair.response, label="Gain in price"), padded(np.ravel(gains)))
    return style.figure(traces, **frame([panel], y_axis))
