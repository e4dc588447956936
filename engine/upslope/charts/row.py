"""One row's two curves, with the exact steps of the models and a marker at the row's own value."""

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts import lines, style
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.panels import CASING, DODGE, Panel, Trace, frame, value_axis
from upslope.data.describe.spread import Spread
from upslope.data.units import Quantity
from upslope.explain.curves import Curves
from upslope.model.signs import FREE, SignLike


def row_figure(
    constrained: Curves,
    unconstrained: Curves,
    spread: Spread,
    feature: Quantity,
    target: Quantity,
    sign: SignLike = FREE,
    cutoff: float | None = None,
    height: int = 380,
) -> go.Figure:
    """The first row of each `Curves`. The cut-off is in the units of the response."""
    own = float(constrained.values_of(constrained.column.name)[0])
    axis = FeatureAxis(feature, spread, including=own)
    panel = Panel(axis, spread.missing_share > 0 or bool(np.isnan(own)))
    traces, markers = panel.histogram(), []
    for name, curves in (("Unconstrained", unconstrained), ("Constrained", constrained)):
        traces += _curve(name, curves, panel, target, sign)
        markers.append(_marker(name, curves, panel, target, own))
    traces += markers

    heights = [np.asarray(trace["y"], np.float64) for trace in traces if "yaxis" not in trace]
    levels = [] if cutoff is None else [float(target.real(cutoff))]
    shown = np.concatenate([*heights, levels])
    layout = frame([panel], value_axis(target, lines.padded(shown[~np.isnan(shown)], 0.08)))
    layout["shapes"] = [
        {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level}
        | {"line": style.GUIDE}
        | {"label": {"text": "cut-off", "textposition": "end", "font": {"color": style.NEUTRAL}}}
        for level in levels
    ]
    return style.figure(traces, height, **layout)


def _curve(name: str, curves: Curves, panel: Panel, target: Quantity, sign: SignLike) -> list[Trace]:
    axis, colour = panel.axis, style.COLOURS[name]
    x, response = _steps(curves, axis)
    y = target.real(response)
    options: Trace = {"name": name, "legendgroup": name, "marker": {"color": colour, "size": 8}}
    options |= {"hoverinfo": "x+y+name", "legendrank": 1 + (name != "Constrained")}
    mode = "markers" if axis.unordered else "lines+markers" if axis.discrete else "lines"
    path = lines.Path(x + axis.unordered * DODGE[name], y)
    traces = [
        panel.scatter(path, mode=mode, line={"color": colour, "width": 2.5}, showlegend=True, **options)
    ]
    if panel.has_missing:
        traces.append(panel.missing([DODGE[name]], target.real(curves.missing[:1]), **options))
    return panel.wrong_way(x, y[None], curves.directions(sign, x), 2.5 + CASING, showlegend=True) + traces


def _steps(curves: Curves, axis: FeatureAxis) -> tuple[Floats, Floats]:
    """Corner points: a tree's curve is flat between thresholds, and jumps at them."""
    curve = curves.individual[0]
    if axis.discrete or curves.edges is None:
        values = axis.vertices(curves)
        return axis.along(values), curves.at(values, curve)
    low, high = axis.values[[0, -1]]
    jumps = curves.edges[(low <= curves.edges) & (curves.edges < high) & (curves.moves[0] != 0)]
    heights = curves.at(np.append(jumps, high), curve)
    return np.concatenate([[low], np.repeat(jumps, 2), [high]]), np.repeat(heights, 2)


def _marker(name: str, curves: Curves, panel: Panel, target: Quantity, own: float) -> Trace:
    marker = {"color": style.COLOURS[name], "size": 14, "line": {"color": "#fff", "width": 2}}
    options: Trace = {"mode": "markers", "marker": marker, "legendgroup": name, "cliponaxis": False}
    options |= {"hoverinfo": "all", "hovertemplate": f"This row: %{{y}}<extra>{name}</extra>"}
    if np.isnan(own):
        return panel.missing([DODGE[name]], target.real(curves.missing[:1]), **options)
    value = np.array([own])
    x = panel.axis.along(value) + panel.axis.unordered * DODGE[name]
    return panel.scatter(lines.Path(x, target.real(curves.at(value, curves.individual[0]))), **options)
