"""One row's charts: its two curves, and the waterfall from the typical prediction to its own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats, Ints
from upslope.charts import panels, style
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.panels import CASING, DODGE, Panel, Trace, frame, value_axis
from upslope.charts.text import plain
from upslope.data.spread import Spread, power_of_ten
from upslope.data.units import Quantity, Scale
from upslope.experiment.labels import TWINS, ModelLabel
from upslope.explain.curves import Curves
from upslope.explain.reasons import NOISE, most_hurtful
from upslope.explain.shapley import Contributions
from upslope.explain.words import LIMIT
from upslope.model.signs import FREE, Sign, SignLike

MOST_BARS = 13
LABEL_ROOM = 0.9  # Space for the labels, to the right of the bars, as a share of the bars' range.
LEAST_WIDTH = 880
PANEL_GAP = 0.03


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
    layout = frame([panel], value_axis(target, panels.padded(shown[~np.isnan(shown)], 0.08)))
    label = {"label": {"text": "cut-off", "textposition": "end", "font": {"color": style.NEUTRAL}}}
    cutoffs = [style.level(level) | label for level in levels]
    layout["shapes"] = cutoffs + panel.turn(constrained.column, Sign.of(sign))
    return style.figure(traces, height, **layout)


def _curve(model: ModelLabel, curves: Curves, panel: Panel, target: Quantity, sign: SignLike) -> list[Trace]:
    axis, marks = panel.axis, style.marks(model, 2.5, 7)
    x, response = _steps(curves, axis)
    y = target.real(response)
    options: Trace = style.legend(model) | marks | {"hoverinfo": "x+y+name"}
    mode = "markers" if axis.unordered else "lines+markers" if axis.discrete else "lines"
    path = panels.Path(x + axis.unordered * DODGE[model.role], y)
    traces = [panel.scatter(path, mode=mode, showlegend=True, **options)]
    if panel.apart:
        traces.append(panel.slots([DODGE[model.role]], target.real(curves.apart(panel.apart)[:1]), **options))
    casing = marks["line"]["width"] + CASING
    return panel.wrong_way(x, y[None], curves.directions(sign, x), casing, showlegend=True) + traces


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
    marker = style.spot(model)
    options: Trace = {"mode": "markers", "marker": marker, "legendgroup": model.role, "cliponaxis": False}
    options |= {
        "hoverinfo": "all",
        "hovertemplate": f"This row: %{{y}}<extra>{plain(model.name)}</extra>",
    }
    return panel.point(own, DODGE[model.role], target.real(curves.first_at(np.array([own]))[0]), **options)


def waterfall_figure(
    found: Mapping[ModelLabel, Contributions],
    labels: Sequence[str],
    scales: Mapping[ModelLabel, Scale],
    high_is_good: bool,
    start: str = "Typical prediction",
) -> go.Figure:
    """One panel a model, for the first row of each. `labels` name the row's values, in plain text.

    Bars are drawn on the raw scale, so their lengths are the exact contributions, and labelled in real units.
    Panels on one scale share their range. Where a model limits its output, that is a last step of its own.
    """
    shown, rest = _choose(list(found.values()), high_is_good)
    names = [labels[feature] for feature in shown]
    if len(rest):
        names.append(f"{len(rest)} other features")
    totals = {}
    for model, each in found.items():
        bars = [*each.values[0, shown], *([each.values[0, rest].sum()] if len(rest) else [])]
        totals[model] = np.cumsum([each.base, *bars])
    ends = {model: np.clip(running[-1], *scales[model].raw_range) for model, running in totals.items()}
    if any(abs(end - totals[model][-1]) > NOISE * np.abs(totals[model]).max() for model, end in ends.items()):
        names.append(LIMIT)
        totals = {model: np.append(running, ends[model]) for model, running in totals.items()}

    traces, layout, titles = [], {}, []
    for panel, (model, running) in enumerate(totals.items()):
        scale = scales[model]
        alike = [other for name, other in totals.items() if scales[name].kind == scale.kind]
        suffix, width = str(panel + 1) if panel else "", (1 + PANEL_GAP) / len(totals)
        place = {"xaxis": f"x{suffix}", "name": plain(model.name), "showlegend": False}
        traces += [
            trace | place for trace in _panel(running, names, scale, style.colour(model), high_is_good)
        ]
        domain = [panel * width, min(1, (panel + 1) * width - PANEL_GAP)]
        layout[f"xaxis{suffix}"] = style.axis(
            scale.quantity.axis_title, domain=domain, anchor="y", **_extent(scale, alike)
        )
        titles.append(style.heading(model, domain[0], {"size": 14}, xanchor="left", yanchor="bottom"))

    layout["margin"] = {"r": 24}
    rows = [f"<b>{plain(start)}</b>", *(plain(name) for name in names), "<b>This row</b>"]
    layout["yaxis"] = style.rows_axis(rows, tickfont={"size": 13})
    options: Trace = {"annotations": titles, "barmode": "overlay", "dragmode": False}
    return style.figure(traces, 100 + 27 * len(rows), LEAST_WIDTH, **options, **layout)


def _choose(found: list[Contributions], high_is_good: bool) -> tuple[Ints, Ints]:
    """The features with a bar of their own, largest first and every reason among them; and the others."""
    sizes = [np.abs(each.values[0]) for each in found]
    shares = [each / (each.sum() or 1) for each in sizes]  # The models' effects can be in different units.
    order = np.argsort(-np.max(shares, axis=0), kind="stable")
    cited = np.isin(order, [most_hurtful(each, high_is_good)[0] for each in found])
    room = MOST_BARS - (len(order) > MOST_BARS) - cited.sum()
    kept = cited | ((~cited).cumsum() <= room)
    return order[kept], order[~kept]


def _panel(
    totals: Floats, names: list[str], scale: Scale, hue: str, high_is_good: bool
) -> list[dict[str, Any]]:
    bars, rows = np.diff(totals), np.arange(1, len(totals))
    shown = [plain(scale.show(total)) for total in totals]
    connectors = {
        "type": "scatter",
        "mode": "lines",
        "x": [x for total in totals for x in (total, total, None)],
        "y": [y for row in range(len(totals)) for y in (row, row + 1, None)],
        "line": {"color": style.NEUTRAL, "width": 1},
        "hoverinfo": "skip",
    }
    steps = {
        "type": "bar",
        "orientation": "h",
        "meta": "contributions",
        "base": totals[:-1].tolist(),
        "x": bars.tolist(),
        "y": rows.tolist(),
        "width": 0.66,
        "marker": {
            "color": [style.faded(hue, 0.3) if (bar > 0) == high_is_good else hue for bar in bars],
            "line": {"color": hue, "width": 1},
        },
        "hovertext": [
            f"{plain(name)}<br>{plain(scale.phrase(bar))}<br>from {before} to {after}"
            for name, bar, before, after in zip(names, bars, shown[:-1], shown[1:], strict=True)
        ],
        "hoverinfo": "text",
    }
    visible = np.abs(bars) > max(np.ptp(totals) / 500, NOISE * abs(totals[0]))
    words = [
        f"  {plain(scale.label(bar))} → {after}" if seen or before != after else "  next to nothing"
        for bar, seen, before, after in zip(bars, visible, shown[:-1], shown[1:], strict=True)
    ]
    text = {"type": "scatter", "textposition": "middle right", "cliponaxis": False, "hoverinfo": "skip"}
    text["textfont"] = {"size": 13}
    effects = {"mode": "text", "x": np.maximum(totals[:-1], totals[1:]).tolist(), "y": rows.tolist()}
    ends = {
        "mode": "markers+text",
        "x": [totals[0], totals[-1]],
        "y": [0, len(totals)],
        "text": [f" <b>{shown[0]}</b>", f" <b>{shown[-1]}</b>"],
        "marker": {"color": [style.NEUTRAL, hue], "size": 11},
    }
    return [connectors, steps, text | effects | {"text": words}, text | ends]


def _extent(scale: Scale, totals: list[Floats]) -> dict[str, Any]:
    """The range and ticks of an axis that holds these panels' running totals."""
    low, high = float(np.min(totals)), float(np.max(totals))
    span = high - low if high - low > NOISE * abs(high) else 1.0
    ticks = _ticks(scale, low - 0.05 * span, low + 1.2 * span)
    return ticks | {"range": [low - 0.05 * span, high + LABEL_ROOM * span]}


def _ticks(scale: Scale, low: float, high: float) -> dict[str, Any]:
    """The roundest real values that keep their distance on the raw scale."""
    least, most = scale.real([low, high])
    unit = power_of_ten(most - least or 1)
    multiples = [(np.ceil(least / step) + np.arange(10)) * step for step in unit * np.array([5, 1, 0.5])]
    values: list[float] = []
    # The powers of ten serve a logarithmic axis whose low end is stretched.
    for value in np.concatenate([*multiples, unit / np.array([10, 100, 1000])]):
        raw = scale.raw(value)
        if low <= raw <= high and all(abs(raw - scale.raw(values)) > (high - low) / 3.5):
            values.append(value)
    labels = [plain(scale.quantity.format(value, 12)) for value in values]
    return {"tickvals": scale.raw(values).tolist(), "ticktext": labels, "fixedrange": True}
