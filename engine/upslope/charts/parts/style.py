"""What all charts share. Backgrounds are transparent, and every colour reads on light and on dark."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import plotly.graph_objects as go

from upslope.charts.parts.responsive import fit
from upslope.charts.parts.text import plain as plain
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
    "legend": {
        "orientation": "h",
        "x": 0,
        "y": 1,
        "yanchor": "bottom",
        "bgcolor": CLEAR,
    },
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
    return f"{'−' * (real < 0)}{quantity.prefix}{abs(real) / size:.8g}{suffix}"


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = _merged(base[name], value) if nested else value
    return merged
