"""A counterexample on its row's curves, costs with their intervals, and the evidence behind the advice."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from upslope.charts import panels, style
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.panels import DODGE, Panel, Trace, frame
from upslope.charts.row import row_figure
from upslope.data.dataset import Dataset
from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.pair import Pair
from upslope.explain.cost import Difference
from upslope.explain.effects.views import Contrast
from upslope.explain.evidence.advice import Evidence
from upslope.explain.pricing import Cost
from upslope.explain.rules import counterexample_curves, move_of
from upslope.explain.violations.counterexamples import Counterexample
from upslope.explain.words import change_text, interval_text
from upslope.model.signs import ARROWS, Sign

ROW_HEIGHT = 34


def signed_label(dataset: Dataset, feature: str, sign: Sign) -> str:
    return f"{dataset.quantities[feature].label} {sign.mark}"


def counterexample_figure(pair: Pair, feature: str, case: Counterexample, height: int = 380) -> go.Figure:
    """Both models' curves for the row, with the two ends of the wrong-way move ringed."""
    index, quantity = pair.dataset.features.index(feature), pair.dataset.quantities[feature]
    inputs, responses = case.from_start
    ends = inputs[:, index]
    constrained, reference, spread = counterexample_curves(pair, feature, case)
    figure = row_figure(
        constrained,
        reference,
        spread,
        quantity,
        pair.response,
        pair.sign(feature),
        height=height,
        labels=pair.labels,
    )
    panel, y = Panel(FeatureAxis(quantity, spread)), pair.real(responses)
    rings = {"size": 20, "symbol": "circle-open", "color": style.WRONG_WAY, "line": {"width": 2}}
    look = {"name": "Counterexample", "marker": rings, "cliponaxis": False, "hoverinfo": "x+y"}
    ringed = [
        panel.point(end, DODGE["reference"], height, **look) for end, height in zip(ends, y, strict=True)
    ]
    both = ringed[0] | {axis: np.concatenate([each[axis] for each in ringed]) for axis in "xy"}
    figure.add_traces([both] if ringed[0]["xaxis"] == ringed[1]["xaxis"] else ringed)
    is_right = ends[1] in panel.apart or ends[1] > (spread.low + spread.high) / 2
    label = {
        "text": f"<b>{style.plain(move_of(pair, feature, case).change)}</b>",
        "x": panel.note_place(ends[1], DODGE["reference"]),
        "xref": ringed[1]["xaxis"],
        "y": y[1],
        "ax": -24 if is_right else 24,
        "xanchor": "right" if is_right else "left",
        "ay": -20 if y[1] < y[0] else 0,  # Above the higher end, it could cover the legend.
        "standoff": 11,
        "arrowcolor": style.WRONG_WAY,
        "arrowwidth": 1.5,
        "bgcolor": style.WRONG_WAY,
        "borderpad": 4,
        "font": {"color": "#fff", "size": 13},
    }
    return figure.update_layout(annotations=[*figure.layout.annotations, label])


def cost_figure(cost: Cost) -> go.Figure:
    """The model's own difference and, for a forest, the boosted one under it."""
    return interval_figure(list(cost.differences), {"": list(cost.differences.values())}, spacing=1.6)


def gap_figure(gap: Difference) -> go.Figure:
    return interval_figure([CONSTRAINED.name], {"": [gap]}, spacing=1.6, what="Gap")


def sign_costs_figure(pair: Pair, costs: Mapping[str, Cost]) -> go.Figure:
    """What each sign costs, given the others, dearest first."""
    features = sorted(costs, key=lambda name: -costs[name].of_rules.cost)
    labels = [signed_label(pair.dataset, name, pair.signs[name]) for name in features]
    models = costs[features[0]].differences
    return interval_figure(
        labels, {model: [costs[name].differences[model] for name in features] for model in models}
    )


def interval_figure(
    labels: Sequence[str],
    series: Mapping[str, Sequence[Difference]],
    spacing: float = 1.0,
    what: str = "Cost",
) -> go.Figure:
    """A row for each label, holding a point and a bar for each of one or two series."""
    every = [difference for differences in series.values() for difference in differences]
    traces = [
        _intervals(name, differences, (place - (len(series) - 1) / 2) * 0.3, second=place > 0)
        for place, (name, differences) in enumerate(series.items())
    ]
    reach = panels.padded(
        np.nan_to_num([0.0, *(end for each in every for end in (each.low, each.high))]), 0.08
    )
    room = 0.2 * (reach[1] - reach[0])
    across = style.axis(
        f"{what}: {every[0].metric} {'lost' if every[0].higher_is_better else 'added'}",
        range=[min(reach[0], -room), max(reach[1], room)],
        tickformat="+.3~%" if every[0].relative else "+.3~g",
        labelalias={"+0%": "no change", "+0": "no change", "0": "no change"},
        fixedrange=True,
    )
    down = style.rows_axis([style.plain(label) for label in labels], range=[len(labels) - 0.4, -0.6])
    zero = style.upright(0) | {"layer": "below", "line": {"color": style.REFERENCE, "width": 2}}
    height = 100 + round(ROW_HEIGHT * spacing * len(labels) * (1 + 0.35 * (len(series) - 1)))
    return style.figure(traces, height, xaxis=across, yaxis=down, shapes=[zero], showlegend=len(series) > 1)


def _intervals(name: str, differences: Sequence[Difference], offset: float, second: bool) -> Trace:
    costs, lows, highs = np.array([(each.cost, each.low, each.high) for each in differences]).T
    colour = style.NEUTRAL if second else style.CONSTRAINED
    return {
        "type": "scatter",
        "name": name,
        "x": costs,
        "y": np.arange(len(costs)) + offset,
        "mode": "markers",
        "marker": {"color": colour, "size": 11, "symbol": "diamond" if second else "circle"},
        "error_x": style.error_bars(costs, lows, highs, colour, 2.5),
        "hovertext": [f"{each.metric} {change_text(each)}<br>{interval_text(each)}" for each in differences],
        "hoverinfo": "text+name" if name else "text",
    }


def evidence_figure(evidence: Evidence) -> go.Figure:
    """The cross-validated error with a feature forced up and forced down, against leaving it free."""
    labels = [f"Forced {ARROWS[sign]}" for sign in (1, -1)]
    return interval_figure(labels, {"": [evidence.up, evidence.down]})


def contrast_figure(train: Dataset, feature: str, contrast: Contrast) -> go.Figure:
    """The feature's effect with the others held fixed, over the plain averages that a scatter plot shows."""
    axis = FeatureAxis(train.quantities[feature], contrast.spread)
    panel, values = Panel(axis, has_slots=False), axis.vertices(contrast.effect)
    held = panels.Path(values, train.target.real(contrast.effect.at(values)))
    alone = panels.Path(contrast.values, train.target.real(contrast.means))
    shown = {"showlegend": True, "hoverinfo": "x+y+name"}
    traces = [
        *panel.histogram(),
        panel.scatter(
            alone,
            name="Plain average of the rows",
            mode="lines+markers",
            line={"color": style.NEUTRAL, "width": 1.5, "dash": "dot"},
            legendrank=2,
            **shown,
        ),
        panel.scatter(
            held,
            name="Other features held fixed",
            mode="lines+markers" if axis.discrete else "lines",
            line={"color": style.REFERENCE, "width": 3},
            legendrank=1,
            **shown,
        ),
    ]
    y_axis = style.axis(train.target, range=panels.padded(np.append(held.y, alone.y), 0.08))
    return style.figure(traces, 320, **frame([panel], y_axis))
