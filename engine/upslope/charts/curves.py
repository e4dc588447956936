"""The main chart: both models' ICE curves for one feature, under their averages or under one bold row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Flags, Floats, Ints
from upslope.charts import style
from upslope.charts.bold_row import BoldLine, marked_fall
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.panels import CASING, DODGE, Panel, Path, Trace, frame, padded, value_axis, whole
from upslope.charts.text import shortened
from upslope.data.spread import Spread
from upslope.data.units import Quantity
from upslope.experiment.labels import TWINS, ModelLabel
from upslope.explain.curves import Curves, Effect
from upslope.explain.effects.views import row_groups
from upslope.model.signs import FREE, Sign, SignLike

# From dark to light, so that the order survives colour blindness, and apart from the two models' colours.
RAMP = ("#9560e0", "#4a86a8", "#1fa88c", "#6cbf45", "#c2bd1c")
_TARGETS = 45  # points along a thin line at which it can be clicked


class Group(NamedTuple):
    name: str  # escaped for plotly
    colour: str
    members: Flags  # (rows,)


def colour_groups(values: Floats, quantity: Quantity) -> list[Group]:
    """Divide the rows into a few coloured groups by their values. Rows that are in none are grey."""
    members = row_groups(values, len(RAMP), quantity.kind == "category")
    shades = np.linspace(0, len(RAMP) - 1, len(members)).round().astype(int)
    groups = [
        (_span(values[rows], quantity), RAMP[shade], rows)
        for rows, shade in zip(members, shades, strict=True)
    ]
    rest = ~np.any([*members, np.zeros(len(values), bool)], axis=0)
    if rest.any():
        groups.append(("missing" if np.isnan(values[rest]).all() else "other", style.NEUTRAL, rest))
    label = shortened(quantity.label, 24)
    return [
        Group(style.plain(f"{label}: {name}" if index == 0 else name), colour, rows)
        for index, (name, colour, rows) in enumerate(groups)
    ]


def _span(values: Floats, quantity: Quantity) -> str:
    low, high = (shortened(quantity.show(end), 24) for end in (values.min(), values.max()))
    return low if low == high else f"{low.removesuffix(f' {quantity.unit}')} to {high}"


@dataclass(frozen=True)
class Look:
    side_by_side: bool = False
    centred: bool = False  # Every curve starts at zero.
    individual: bool = True  # Draw rows' own curves under the average.
    trimmed: bool = True  # Leave outliers out of view.
    rows: int = 30  # How many rows' curves to draw. The average is over all of them.
    height: int = 440
    # What a row is called, such as "house". The first row then takes the average's place, with its fall
    # written beside it, and a click on a thin line gives that row's position as `customdata`.
    bold_row: str = ""


class _Drawn(NamedTuple):
    """One model's curves in the units shown. The last columns are for the slots."""

    label: ModelLabel
    average: Floats  # (k + slots,) or the bold row
    individual: Floats  # (rows, k + slots)


def curves_figure(
    constrained: Curves,
    reference: Curves | None,
    spread: Spread,
    feature: Quantity,
    target: Quantity,
    sign: SignLike = FREE,
    look: Look | None = None,
    effects: tuple[Effect, Effect] | None = None,
    colour_by: Quantity | None = None,
    labels: tuple[ModelLabel, ModelLabel] = TWINS,
    band: tuple[Effect, Effect] | None = None,
) -> go.Figure:
    """`effects`, the constrained model's first, replace the PDPs. Without a `reference`, one model is drawn.

    A `band` is shaded around the constrained model's bold line, unless that is centred or replaced.
    Colouring rows by a second feature puts the models side by side, as colour no longer tells them apart.
    """
    look = look or Look()
    given = [constrained] if reference is None else [constrained, reference]
    averages = effects or given
    axis = FeatureAxis(feature, spread, look.trimmed)
    values = axis.vertices(*(given if look.individual or look.bold_row else averages))
    n_rows = min(look.rows, len(constrained.individual)) if look.individual else 0
    groups = colour_groups(constrained.values_of(colour_by.name), colour_by) if colour_by and n_rows else []
    count = 2 if look.side_by_side or groups else 1
    panels = [Panel(axis, index, count) for index in range(count)]

    # The constrained model comes last: on top, or on the right.
    models = [
        _drawn(label, curves, average, values, panels[0].apart, n_rows, target, look)
        for label, curves, average in zip(labels, given, averages, strict=False)
    ][::-1]
    placed = list(zip(models, (panels[0], panels[-1]), strict=False))
    x, directions = axis.along(values), constrained.directions(sign, values)
    traces = [trace for panel in panels for trace in panel.histogram()]
    limits = _around_bold(models) if look.bold_row else _y_range(models, look.trimmed)
    if band and not (effects or look.centred):
        low, high = (target.real(end.at(values)) for end in band)
        traces.append(_band(*placed[-1], x, low, high))
        limits = [min(limits[0], float(low.min())), max(limits[1], float(high.max()))]
    traces += [
        trace for model, panel in placed for trace in _individuals(model, panel, x, directions, groups, look)
    ]
    traces += [trace for model, panel in placed for trace in _average(model, panel, x, directions, look)]
    _name_once(traces)
    traces += [_swatch(group) for group in groups]

    y_axis = value_axis(target, limits)
    if look.centred:
        start = style.plain(feature.show(values[0]))
        y_axis["title"]["text"] = f"{y_axis['title']['text']}:<br>change from {start}"
        y_axis |= {"zeroline": True, "zerolinecolor": style.faded(style.NEUTRAL, 0.6), "zerolinewidth": 1}
    layout = frame(panels, y_axis)
    layout["shapes"] = [line for panel in panels for line in panel.turn(constrained.column, Sign.of(sign))]
    if count > 1:
        layout["annotations"] += [
            style.heading(model.label, panel.domain[0], xanchor="left", yanchor="top")
            for model, panel in placed
        ]
    if look.bold_row:
        traces += [_targets(model, panel, x, look.bold_row) for model, panel in placed if n_rows > 1]
        if sign and reference is not None:
            other, ours = (
                BoldLine(curves, panel, values, model.average)
                for curves, (model, panel) in zip(given[::-1], placed, strict=True)
            )
            shaded, notes = marked_fall(other, ours, Sign.of(sign), target, look.bold_row, y_axis["range"])
            traces, layout["annotations"] = shaded + traces, layout["annotations"] + notes
    return style.figure(traces, look.height, hovermode="closest" if look.bold_row else "x unified", **layout)


def averaging_note(curves: Curves, target: Quantity, ale: bool = False, centred: bool = False) -> str:
    """How the thick lines are made, in plain text."""
    marks = "Large dots" if curves.column.kind == "category" else "Thick lines"
    weighted = "" if curves.weights is None else "weighted "
    if ale:
        note = (
            f"{marks} add up the {weighted}average effect of a small change, among the rows that really "
            "have about that value (accumulated local effects, ALE)"
        )
        note += ", on the log scale." if target.logged else "."
    else:
        mean = "geometric mean" if target.logged else "mean"
        note = f"{marks} are the {weighted}{mean} of {len(curves.individual):,} sampled rows' curves (PDP)"
        note += ", as the model works in logs." if target.logged else "."
    return note + (" Every curve is shifted to start at zero." if centred else "")


def _drawn(
    label: ModelLabel,
    curves: Curves,
    effect: Effect,
    values: Floats,
    apart: list[float],
    n_rows: int,
    target: Quantity,
    look: Look,
) -> _Drawn:
    rows = slice(max(n_rows, 1))
    individual = np.column_stack([curves.at(values, curves.individual[rows]), curves.apart(apart)[rows]])
    bold = individual[0] if look.bold_row else np.append(effect.at(values), effect.average_apart(apart))
    real = target.real(np.vstack([bold, individual[:n_rows]]))
    if look.centred:
        real = real - real[:, :1]
    return _Drawn(label, real[0], real[1:])


def _individuals(
    model: _Drawn, panel: Panel, x: Floats, directions: Ints, groups: list[Group], look: Look
) -> Iterator[Trace]:
    n_rows = len(model.individual)
    if not n_rows:
        return
    everyone: Flags = np.ones(n_rows, bool)
    offsets = _offsets(model, panel)
    for group in groups or [Group("", style.colour(model.label), everyone)]:
        members = group.members[:n_rows]
        curves = model.individual[members]
        colour = style.faded(group.colour, 0.75 if groups else 0.3)
        marker = {"color": style.faded(group.colour, 0.75 if groups else 0.4), "size": 4}
        options: Trace = {"legendgroup": group.name or model.label.role, "marker": marker}
        if panel.axis.unordered:
            dots = Path((offsets[members, None] + x).ravel(), curves[:, : len(x)].ravel())
            yield panel.scatter(dots, mode="markers", **options)
        else:
            yield panel.scatter(whole(x, curves[:, : len(x)]), line={"color": colour, "width": 1}, **options)
        if panel.apart:
            yield panel.slots(offsets[members], curves[:, len(x) :], **options)
    if not look.bold_row:
        yield from panel.wrong_way(x, model.individual[:, : len(x)], directions, 1.2, opacity=0.75)


def _average(model: _Drawn, panel: Panel, x: Floats, directions: Ints, look: Look) -> Iterator[Trace]:
    colour, unordered = style.colour(model.label), panel.axis.unordered
    options: Trace = {
        **style.legend(model.label),
        "hoverinfo": "all",
        "hovertemplate": "%{x}: %{y}" if look.bold_row else "%{y}",
        "marker": {"color": colour, "size": 12} if unordered else style.marks(model.label, 0, 7)["marker"],
    }
    mode = "markers" if unordered else "lines+markers" if panel.axis.discrete else "lines"
    width = 3.5 if look.bold_row else 2.5
    line: Trace = (
        style.marks(model.label, width)["line"]
        if panel.count == 1
        else {"color": colour, "width": width + 0.5}
    )
    yield from panel.wrong_way(x, model.average[None, : len(x)], directions, line["width"] + CASING)
    path = Path(x + unordered * _dodge(model, panel), model.average[: len(x)])
    trace = panel.scatter(path, mode=mode, line=line, **options)
    yield trace | ({"text": _level_names(panel.axis), "hovertemplate": "%{text}: %{y}"} if unordered else {})
    if panel.apart:
        options["marker"] = {"color": colour, "size": 12}
        yield panel.slots([_dodge(model, panel)], model.average[None, len(x) :], **options)


def _targets(model: _Drawn, panel: Panel, x: Floats, row_name: str) -> Trace:
    """Unseen points along the thin lines, since plotly can only select markers. It need not draw them all."""
    along = x if panel.axis.unordered else np.linspace(x[0], x[-1], _TARGETS)
    heights = np.array([np.interp(along, x, curve[: len(x)]) for curve in model.individual[1:]])
    places = along + panel.axis.unordered * _offsets(model, panel)[1:, None]
    return panel.scatter(
        Path(places.ravel(), heights.ravel()),
        mode="markers",
        marker={"color": style.CLEAR, "maxdisplayed": 1},
        customdata=np.repeat(np.arange(1, len(model.individual), dtype=np.uint8), len(along)),
        hoverinfo="text",
        hovertext=style.plain(f"Click to follow this {row_name}"),
        hoverlabel={"bgcolor": style.NEUTRAL, "font": {"color": "#fff"}},
        meta="targets",
    )


def _offsets(model: _Drawn, panel: Panel) -> Floats:
    """Where each row's dot lies within a level or a slot."""
    return _dodge(model, panel) + np.linspace(-0.11, 0.11, len(model.individual))


def _band(model: _Drawn, panel: Panel, x: Floats, low: Floats, high: Floats) -> Trace:
    """An area, or an upright bar for each level of an unordered category."""
    shade = style.faded(style.colour(model.label), 0.25)
    entry: Trace = {"name": "95% band", "legendrank": 2000}
    if panel.axis.unordered:
        bars = Path((x + _dodge(model, panel)).repeat(3), np.column_stack([low, high, low * np.nan]).ravel())
        return panel.scatter(bars, line={"color": shade, "width": 12}, **entry)
    outline = Path(np.append(x, x[::-1]), np.append(low, high[::-1]))
    return panel.scatter(outline, line={"width": 0}, fill="toself", fillcolor=shade, **entry)


def _swatch(group: Group) -> Trace:
    """A legend entry in which the group's colour can be made out."""
    marker = {"color": group.colour, "size": 11, "symbol": "square"}
    entry = {"name": group.name, "legendgroup": group.name, "showlegend": True}
    return entry | {"type": "scatter", "mode": "markers", "marker": marker, "x": [None], "y": [None]}


def _level_names(axis: FeatureAxis) -> list[str]:
    return [style.plain(level) for level in axis.quantity.real(axis.values)]


def _dodge(model: _Drawn, panel: Panel) -> float:
    return DODGE[model.label.role] if panel.count == 1 else 0.0


def _name_once(traces: list[Trace]) -> None:
    """Give each name one entry in the legend: that of its last trace on the main plot, the boldest."""
    named = {trace["name"]: trace for trace in traces if trace.get("name") and "line" in trace}
    for trace in traces:
        if trace.get("name"):
            named.setdefault(trace["name"], trace)["showlegend"] = True


def _around_bold(models: list[_Drawn]) -> list[float]:
    """The bold row fills the plot. If it is nearly flat, the middles of its nearest neighbours show too."""
    middles = [np.median(model.individual[:5], axis=1) for model in models]
    return padded(np.concatenate([*(model.average for model in models), *middles]), 0.1)


def _y_range(models: list[_Drawn], trimmed: bool) -> list[float]:
    """Both averages whole, and the rows' curves but for a few that would squash the rest."""
    ends = [model.average for model in models]
    individual = np.concatenate([model.individual for model in models])
    if len(individual):
        tail = 0.1 if trimmed and len(individual) > 10 else 0.0
        lowest, highest = individual.min(axis=1), individual.max(axis=1)
        low, high = np.quantile(lowest, tail), np.quantile(highest, 1 - tail)
        slack = (high - low) / 4
        ends.append(np.array([lowest[lowest >= low - slack].min(), highest[highest <= high + slack].max()]))
    return padded(np.concatenate(ends))
