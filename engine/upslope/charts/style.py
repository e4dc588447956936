"""What all charts share. Backgrounds are transparent, and every colour reads on light and on dark."""

import html
from collections.abc import Iterable, Mapping
from typing import Any

import plotly.graph_objects as go

from upslope.data.units import Quantity
from upslope.experiment.labels import ModelLabel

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


def plain(value: object) -> str:
    """Text that plotly shows as typed: no tag, and no `%{...}` field if it is put in a hover template."""
    return html.escape(str(value), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def colour(model: ModelLabel) -> str:
    return CONSTRAINED if model.is_constrained else REFERENCE


def legend(model: ModelLabel) -> dict[str, Any]:
    """A trace's options that put it under the model's entry in the legend, the constrained model's first."""
    return {"name": plain(model.name), "legendgroup": model.role, "legendrank": 2 - model.is_constrained}


def faded(hue: str, opacity: float) -> str:
    """One of the colours above, see-through."""
    red, green, blue = bytes.fromhex(hue[1:])
    return f"rgba({red},{green},{blue},{opacity:g})"


def figure(traces: Iterable[Mapping[str, Any]], height: int = 380, **layout: Any) -> go.Figure:
    """A figure from plain nested dicts, on the base layout.

    Plotly's validation is skipped, as it costs more than the drawing: write `{"line": {"width": 2}}`, since
    `line_width` is not expanded, and `{"title": {"text": ...}}`.
    """
    return go.Figure(list(traces), _merged(_LAYOUT | {"height": height}, layout), _validate=False)


def with_type_size(chart: go.Figure, size: int) -> go.Figure:
    """Set the size of a figure's text. A page's theme sizes each kind, so each must be named."""
    font = {"font": {"size": size}}
    layout = chart.layout.to_plotly_json()
    axes = {name: {"tickfont": font["font"], "title": font} for name in layout if name[1:5] == "axis"}
    chart.layout = go.Layout(
        _merged(layout, font | axes | {"legend": font, "hoverlabel": font}), _validate=False
    )
    return chart


def axis(title: Quantity | str | None = None, **options: Any) -> dict[str, Any]:
    """An axis with a plain title, or for a quantity, whose points are then given as `positions`."""
    base: dict[str, Any] = {"automargin": True, "showgrid": True, "gridcolor": GRID, "zeroline": False}
    if isinstance(title, Quantity):
        base |= _ticks(title)
        title = title.axis_title
    return _merged(base | {"title": {"text": plain(title or ""), "standoff": 14}}, options)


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


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = _merged(base[name], value) if nested else value
    return merged
