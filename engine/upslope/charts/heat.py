"""Both models' partial dependence on two features, as heat maps on one colour scale."""

from collections.abc import Mapping
from typing import Any

import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts import style
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.panels import Panel
from upslope.data.units import Quantity
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.explain.effects.surface import Surface

# Viridis without its darkest end, which would vanish on a dark page.
SCALE = [[0, "#482878"], [0.25, "#355f8d"], [0.5, "#21918c"], [0.75, "#5ec962"], [1, "#fde725"]]


def heat_figure(
    surfaces: Mapping[ModelLabel, Surface],
    across: FeatureAxis,
    up: FeatureAxis,
    target: Quantity,
    rows: Floats,
    height: int = 440,
) -> go.Figure:
    """`surfaces` by model. `rows` (n, 2), encoded, are drawn as dots to show where the data lie."""
    constrained = surfaces[CONSTRAINED]
    x, y = across.cells(constrained.across), up.cells(constrained.up)
    inside = across.shows(rows[:, 0]) & up.shows(rows[:, 1])
    dots = {"x": across.scattered(rows[inside, 0]), "y": up.scattered(rows[inside, 1])}
    dots |= {"type": "scatter", "mode": "markers", "hoverinfo": "skip", "showlegend": False}
    dots["marker"] = {
        "color": "rgba(255,255,255,0.75)",
        "size": 3.5,
        "line": {"color": "#0006", "width": 0.5},
    }
    places = [
        [f"{first}<br>{second}" for first in _named(across.quantity, constrained.across)]
        for second in _named(up.quantity, constrained.up)
    ]

    traces: list[dict[str, Any]] = []
    layout: dict[str, Any] = {"yaxis": up.layout(showgrid=False), "annotations": []}
    for index, (model, found) in enumerate(reversed(list(surfaces.items()))):
        panel, number = Panel(across, False, index, 2), "2" if index else ""
        heat = {"type": "heatmap", "x": x, "y": y, "z": target.real(found.average), "coloraxis": "coloraxis"}
        heat |= {"name": style.plain(model.name)}
        heat |= {"text": places, "hovertemplate": f"%{{text}}<br><b>{_amount(target)}</b>"}
        traces += [heat | {"xaxis": f"x{number}"}, dots | {"xaxis": f"x{number}"}]
        shared = {"matches": "x"} if index else {}
        layout[f"xaxis{number}"] = across.layout(domain=list(panel.domain), showgrid=False, **shared)
        layout["annotations"].append(panel.heading(model) | {"yanchor": "bottom"})

    ticks = style.axis(target)
    bar: dict[str, Any] = {
        key: ticks[key] for key in ("tickprefix", "tickformat", "separatethousands") if key in ticks
    }
    bar |= {"title": {"text": ticks["title"]["text"], "side": "right"}, "thickness": 12, "outlinewidth": 0}
    return style.figure(traces, height, coloraxis={"colorscale": SCALE, "colorbar": bar}, **layout)


def _named(quantity: Quantity, encoded: Floats) -> list[str]:
    return [style.plain(f"{quantity.label}: {quantity.format(real)}") for real in quantity.real(encoded)]


def _amount(target: Quantity) -> str:
    if target.kind == "share":
        return "%{z:.1%}"
    return f"{style.plain(target.prefix)}%{{z:,.5~r}} {style.plain(target.unit)}"
