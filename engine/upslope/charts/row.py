"""One row's two curves, with the exact steps of the models and a marker at the row's own value."""

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts.parts import lines, style
from upslope.charts.parts.feature_axis import FeatureAxis
from upslope.charts.parts.panels import CASING, DODGE, Panel, Trace, frame, value_axis
from upslope.data.describe.spread import Spread
from upslope.data.units import Quantity
from upslope.experiment.labels import TWINS, ModelLabel
from upslope.explain.curves import Curves
from upslope.model.signs import FREE, Sign, SignLike


def row_figure(
    constrained: Curves,
    reference: Curves | None,
    spread: Spread,
    feature: Quantity,
    target: Quantity,
    sign: SignLike = FREE,
    cutoff: float | None = None,
    height: int = 380,
    labels: tuple[ModelLabel, ModelLabel] = TWINS,
) -> go.Figure:
    """The first row of each `Curves`. The cut-off is in the units of the response."""
    own = float(constrained.values_of(constrained.column.name)[0])
    panel = Panel(FeatureAxis(feature, spread, including=own, with_missing=bool(np.isnan(own))))
    traces, markers = panel.histogram(), []
    for model, curves in ((labels[1], reference), (labels[0], constrained)):
        if curves is not None:
            traces += _curve(model, curves, panel, target, sign)
            markers.append(_marker(model, curves, panel, target, own))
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
    ] + panel.turn(constrained.column, Sign.of(sign))
    return style.figure(traces, height, **layout)


def _curve(model: ModelLabel, curves: Curves, panel: Panel, target: Quantity, sign: SignLike) -> list[Trace]:
    axis, marks = panel.axis, style.marks(model, 2.5, 7)
    x, response = _steps(curves, axis)
    y = target.real(response)
    options: Trace = style.legend(model) | marks | {"hoverinfo": "x+y+name"}
    mode = "markers" if axis.unordered else "lines+markers" if axis.discrete else "lines"
    path = lines.Path(x + axis.unordered * DODGE[model.role], y)
    traces = [panel.scatter(path, mode=mode, showlegend=True, **options)]
    if panel.apart:
        traces.append(panel.slots([DODGE[model.role]], target.real(curves.apart(panel.apart)[:1]), **options))
    return (
        panel.wrong_way(
            x, y[None], curves.directions(sign, x), marks["line"]["width"] + CASING, showlegend=True
        )
        + traces
    )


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


def _marker(model: ModelLabel, curves: Curves, panel: Panel, target: Quantity, own: float) -> Trace:
    marker = style.marks(model, 0, 13)["marker"] | {"line": {"color": "#fff", "width": 2}}
    options: Trace = {"mode": "markers", "marker": marker, "legendgroup": model.role, "cliponaxis": False}
    options |= {
        "hoverinfo": "all",
        "hovertemplate": f"This row: %{{y}}<extra>{style.plain(model.name)}</extra>",
    }
    is_apart = np.isnan(own) or own in curves.column.codes
    heights = curves.apart([own]) if is_apart else curves.at(np.array([own]), curves.individual)
    return panel.point(own, DODGE[model.role], target.real(heights[0, 0]), **options)
