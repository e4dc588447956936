"""What all charts share: their colours, and a layout that is legible from a phone to a projector.

Backgrounds are transparent, and every colour reads in both themes. The server cannot know the screen, so
names and titles are wrapped for the narrowest one, and a chart grows taller for the names beside it. A chart
that needs more than a phone's width gives that as `meta.least_width`, and scrolls sideways where it is less.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from upslope.charts.text import plain as plain
from upslope.charts.text import rewrapped
from upslope.data.units import Quantity
from upslope.experiment.labels import ModelLabel

PHONE = 358  # The width of a chart on a screen of 390 pixels.
LETTER = 7.0  # The pixels that an average letter of a title takes.
_LINE, _LEGEND_LETTERS = 17, 38
_MARGIN, _NAMES_MARGIN, _ABOVE_AND_BELOW, _TURNED_NAMES = 80, 160, 90, 90

CONSTRAINED = "#2b7de0"
REFERENCE = "#e08a1e"
WRONG_WAY = "#d92b5a"
NEUTRAL = "#8792a2"
GRID = "rgba(135,146,162,0.18)"
CLEAR = "rgba(0,0,0,0)"
GUIDE = {"color": NEUTRAL, "width": 1.5, "dash": "dash"}  # A line to read the data against.

CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["toImage", "resetScale2d"]],
    "toImageButtonOptions": {"filename": "upslope", "scale": 2},
}

_LAYOUT: dict[str, Any] = {
    "template": {},
    "paper_bgcolor": CLEAR,
    "plot_bgcolor": CLEAR,
    "margin": {"l": 8, "r": 8, "t": 32, "b": 8},
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "bgcolor": CLEAR},
    "hoverlabel": {"namelength": -1},
    "hovermode": "closest",
}


def colour(model: ModelLabel) -> str:
    return CONSTRAINED if model.is_constrained else REFERENCE


def legend(model: ModelLabel) -> dict[str, Any]:
    """A trace's options that put it under the model's entry in the legend, the constrained model's first."""
    return {"name": plain(model.name), "legendgroup": model.role, "legendrank": 2 - model.is_constrained}


def marks(model: ModelLabel, width: float, size: float = 8) -> dict[str, Any]:
    """A model's line and markers. The reference's are drawn first and larger, to show where the two agree."""
    more = 0 if model.is_constrained else 2
    hue = colour(model)
    return {
        "line": {"color": hue, "width": width + more},
        "marker": {"color": hue, "size": size + 2 * more},
    }


def spot(model: ModelLabel) -> dict[str, Any]:
    """A large marker for the one point that the viewer has chosen on a model's curve."""
    return marks(model, 0, 13)["marker"] | {"line": {"color": "#fff", "width": 2}}


def heading(model: ModelLabel, x: float, font: Mapping[str, Any] = {}, **place: Any) -> dict[str, Any]:
    """An annotation with the model's name, at the top of a panel whose left edge is at `x`."""
    words = {"text": f"<b>{plain(model.name)}</b>", "font": {"color": colour(model), **font}}
    return words | {"x": x, "y": 1, "xref": "paper", "yref": "paper", "showarrow": False} | place


def upright(at: Any, x: str = "x", y: str = "y") -> dict[str, Any]:
    """A dashed line through the whole height of the panel with these axes."""
    ends = {"x0": at, "x1": at, "y0": 0, "y1": 1}
    return ends | {"type": "line", "xref": x, "yref": f"{y} domain", "line": GUIDE}


def level(at: Any) -> dict[str, Any]:
    """A dashed line through the whole width of the figure."""
    return {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": at, "y1": at, "line": GUIDE}


def model_bars(model: ModelLabel, lengths: Any, **options: Any) -> dict[str, Any]:
    """A model's level bars, one in each row of a `rows_axis`."""
    bars = {"type": "bar", "orientation": "h", "x": lengths, "y": np.arange(len(lengths))}
    return bars | {"name": plain(model.name), "marker": {"color": colour(model), "cornerradius": 2}} | options


def error_bars(values: Any, lows: Any, highs: Any, hue: str, thickness: float) -> dict[str, Any]:
    reach = {"type": "data", "symmetric": False, "array": highs - values, "arrayminus": values - lows}
    return reach | {"color": hue, "thickness": thickness, "width": 0}


def faded(hue: str, opacity: float) -> str:
    """One of the colours above, see-through."""
    red, green, blue = bytes.fromhex(hue[1:])
    return f"rgba({red},{green},{blue},{opacity:g})"


def figure(
    traces: Iterable[Mapping[str, Any]], height: int = 380, least_width: int = 0, **layout: Any
) -> go.Figure:
    """A figure from plain nested dicts, on the base layout, with its text wrapped by `fit`.

    Plotly's validation is skipped, as it costs more than the drawing: write `{"line": {"width": 2}}`, since
    `line_width` is not expanded, and `{"title": {"text": ...}}`.
    """
    data = [dict(trace) for trace in traces]
    layout = {name: dict(value) if name[1:5] == "axis" else value for name, value in layout.items()}
    layout = _merged(_LAYOUT | {"height": height}, layout)
    fit(data, layout, least_width)
    return go.Figure(data, layout, _validate=False)


def least_width(chart: go.Figure) -> int:
    """The pixels below which a figure must scroll sideways, or 0 if it fits a phone."""
    return int((chart.layout.meta or {}).get("least_width", 0))


def with_type_size(chart: go.Figure, size: int) -> go.Figure:
    """Set the size of a figure's text. A page's theme sizes each kind, so each must be named."""
    font = {"font": {"size": size}}
    layout = chart.layout.to_plotly_json()
    axes = {name: {"tickfont": font["font"], "title": font} for name in layout if name[1:5] == "axis"}
    labels = [shape["label"] for shape in layout.get("shapes", ()) if "label" in shape]
    for note in (*layout.get("annotations", ()), *labels):
        own = note.get("font", {})
        note["font"] = own | {"size": max(size, own.get("size", 0))}
    chart.layout = _merged(layout, font | axes | {"legend": font, "hoverlabel": font})
    return chart


def axis(title: Quantity | str | None = None, **options: Any) -> dict[str, Any]:
    """An axis with a plain title, or for a quantity, whose points are then given as `positions`."""
    base: dict[str, Any] = {"automargin": True, "showgrid": True, "gridcolor": GRID, "zeroline": False}
    if isinstance(title, Quantity):
        base |= _ticks(title)
        if base.get("tickprefix") and options.get("type") != "log" and min(options.get("range", [-1])) < 0:
            base |= _signed_money(title, options)
        title = title.axis_title
    return _merged(base | {"title": {"text": plain(title or ""), "standoff": 14}}, options)


def rows_axis(names: list[str], **options: Any) -> dict[str, Any]:
    """An upright axis with a row for each name, which must be escaped. The first, at 0, is on top."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": names, "range": [len(names) - 0.5, -0.5]}
    return axis(None, showgrid=False, fixedrange=True, **ticks | options)


def positions(quantity: Quantity, encoded: Any) -> Any:
    """Where encoded values lie on the quantity's axis: real numbers or dates, and levels at 0, 1, 2..."""
    return encoded if quantity.has_levels else quantity.real(encoded)


def _ticks(quantity: Quantity) -> dict[str, Any]:
    if quantity.has_levels:
        names = [plain(level) for level in quantity.levels]
        return {"type": "linear", "tickvals": list(range(len(names))), "ticktext": names, "showgrid": False}
    if quantity.kind == "date":
        return {"type": "date"}
    if quantity.kind == "share":
        return {"tickformat": ".3~%", "hoverformat": ".1%"}
    if not quantity.grouped:
        return {"exponentformat": "none", "separatethousands": False, "tickformat": ".8~r"}
    return {"tickprefix": plain(quantity.prefix), "separatethousands": True, "hoverformat": ",.6~r"}


def _signed_money(quantity: Quantity, options: Mapping[str, Any]) -> dict[str, Any]:
    """Plotly puts a prefix before the minus sign, so an axis that may go below zero gets our labels."""
    if "range" not in options:
        return {"tickprefix": ""}
    low, high = sorted(options["range"])
    unit = 10.0 ** math.floor(math.log10((high - low or 1) / 5))
    step = next(unit * times for times in (1, 2, 5, 10) if (high - low) / (unit * times) <= 6)
    values = options.get("tickvals") or [
        step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)
    ]
    return {
        "tickprefix": "",
        "tickvals": values,
        "ticktext": [plain(_brief(quantity, each)) for each in values],
    }


def _brief(quantity: Quantity, real: float) -> str:
    size, suffix = next(
        (each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if abs(real) >= each[0]), (1, "")
    )
    if not suffix:
        return quantity.format(real, 8)
    minus = "−" if real < 0 else ""
    return f"{minus}{quantity.prefix}{abs(real) / size:.8g}{suffix}"


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = _merged(base[name], value) if nested else value
    return merged


def fit(traces: list[dict[str, Any]], layout: dict[str, Any], least_width: int = 0) -> None:
    """Wrap a figure's text and make room for it. This changes `traces`, `layout` and its axes in place."""
    across, up = (
        [axis for name, axis in layout.items() if name.startswith(stem)] for stem in ("xaxis", "yaxis")
    )
    margin = _NAMES_MARGIN if any(_longest(axis) > 8 for axis in up) else _MARGIN
    # Plotly turns crowded names along the bottom upright, and each then takes the width of one line.
    needed = max((len(axis.get("ticktext", ())) * _LINE / _share(axis) for axis in across), default=0)
    width = max(least_width, PHONE, round(margin + needed))
    if width > PHONE:
        layout["meta"] = {"least_width": width}

    titled = [axis for axis in across if axis.get("title", {}).get("text")]
    for axis in titled:
        # A lone title is centred on its axis, and can reach as far as the figure's right edge.
        middle = sum(axis.get("domain", (0, 1))) / 2
        _wrap_title(axis, (width - margin) * (_share(axis) if len(titled) > 1 else 2 * (1 - middle)))
    for axis in up:
        if names := axis.get("ticktext"):
            axis["ticktext"] = names = [rewrapped(name, 20 if width < 700 else 28, 3) for name in names]
            row = _LINE * (1 + max(name.count("<br>") for name in names))
            layout["height"] = max(
                layout["height"], round(_ABOVE_AND_BELOW + 30 + len(names) * row / _share(axis))
            )
    tall = layout["height"] - _ABOVE_AND_BELOW
    if any(sum(map(len, axis.get("ticktext", ()))) > 40 for axis in across):
        layout["height"] += _TURNED_NAMES
    for axis in up:
        _wrap_title(axis, tall * _share(axis) + 20)
    for trace in traces:
        if trace.get("name"):
            trace["name"] = rewrapped(trace["name"], _LEGEND_LETTERS)


def _share(axis: dict[str, Any]) -> float:
    start, end = axis.get("domain", (0, 1))
    return float(end - start)


def _longest(axis: dict[str, Any]) -> int:
    return max(map(len, axis.get("ticktext", ())), default=0)


def _wrap_title(axis: dict[str, Any], pixels: float) -> None:
    if text := axis.get("title", {}).get("text"):
        axis["title"] = axis["title"] | {"text": rewrapped(text, max(pixels / LETTER, 16), 3)}
