"""A counterexample on its row's curves, and costs with their intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from upslope.charts import panels, style
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.panels import DODGE, Panel, Trace
from upslope.charts.row import row_figure
from upslope.data.dataset import Dataset
from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.pair import Pair
from upslope.explain.cost import Difference
from upslope.explain.pricing import Cost
from upslope.explain.rules import counterexample_curves, move_of
from upslope.explain.violations.counterexamples import Counterexample
from upslope.explain.words import change_text, interval_text
from upslope.model.signs import Sign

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
    is_code = ends[1] in panel.apart
    x = np.asarray(ringed[1]["x"])
    # Plotly places annotations on a log axis by the logarithm.
    across = np.log10(x) if quantity.logged and not is_code else x.astype(str) if x.dtype.kind == "M" else x
    is_right = is_code or ends[1] > (spread.low + spread.high) / 2
    label = {
        "text": f"<b>{style.plain(move_of(pair, feature, case).change)}</b>",
        "x": across.item(),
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
    down = style.axis(
        tickvals=list(range(len(labels))),
        ticktext=[style.plain(label) for label in labels],
        range=[len(labels) - 0.4, -0.6],
        showgrid=False,
        fixedrange=True,
    )
    zero = {"type": "line", "x0": 0, "x1": 0, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    zero |= {"line": {"color": style.REFERENCE, "width": 2}}
    height = 100 + round(ROW_HEIGHT * spacing * len(labels) * (1 + 0.35 * (len(series) - 1)))
    return style.figure(traces, height, xaxis=across, yaxis=down, shapes=[zero], showlegend=len(series) > 1)


def _intervals(name: str, differences: Sequence[Difference], offset: float, second: bool) -> Trace:
    costs, lows, highs = np.array([(each.cost, each.low, each.high) for each in differences]).T
    bars = {"array": highs - costs, "arrayminus": costs - lows, "symmetric": False, "type": "data"}
    colour = style.NEUTRAL if second else style.CONSTRAINED
    return {
        "type": "scatter",
        "name": name,
        "x": costs,
        "y": np.arange(len(costs)) + offset,
        "mode": "markers",
        "marker": {"color": colour, "size": 11, "symbol": "diamond" if second else "circle"},
        "error_x": bars | {"color": colour, "thickness": 2.5, "width": 0},
        "hovertext": [f"{each.metric} {change_text(each)}<br>{interval_text(each)}" for each in differences],
        "hoverinfo": "text+name" if name else "text",
    }
