"""Both models' partial dependence on two features, as heat maps on one colour scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts import style
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.text import plain, rewrapped
from upslope.data.units import Quantity
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.explain.surface import Surface

# Viridis without its darkest end, which would vanish on a dark page.
SCALE = [[0, "#482878"], [0.25, "#355f8d"], [0.5, "#21918c"], [0.75, "#5ec962"], [1, "#fde725"]]
_DOT = {"color": "rgba(255,255,255,0.75)", "size": 3.5, "line": {"color": "#0006", "width": 0.5}}


def heat_figures(
    surfaces: Mapping[ModelLabel, Surface],
    across: FeatureAxis,
    up: FeatureAxis,
    target: Quantity,
    rows: Floats,
    height: int = 460,
) -> dict[ModelLabel, go.Figure]:
    """A figure for each model, so that a narrow page can stack them.

    `rows` (n, 2), encoded, are drawn as dots to show where the data lie.
    """
    grid = surfaces[CONSTRAINED]
    inside = across.shows(rows[:, 0]) & up.shows(rows[:, 1])
    dots = {"x": across.scattered(rows[inside, 0]), "y": up.scattered(rows[inside, 1]), "marker": _DOT}
    dots |= {"type": "scatter", "mode": "markers", "hoverinfo": "skip", "showlegend": False}
    firsts, seconds = _named(across.quantity, grid.across), _named(up.quantity, grid.up)
    heights = {model: target.real(found.average) for model, found in surfaces.items()}
    ends = [float(end(list(heights.values()))) for end in (np.min, np.max)]
    colours = {"colorscale": SCALE, "cmin": ends[0], "cmax": ends[1], "colorbar": _colour_bar(target, ends)}

    def figure(model: ModelLabel) -> go.Figure:
        hover = [
            [
                f"{first}<br>{second}<br><b>{plain(target.format(z))}</b>"
                for first, z in zip(firsts, line, strict=True)
            ]
            for second, line in zip(seconds, heights[model].tolist(), strict=True)
        ]
        heat = {
            "type": "heatmap",
            "x": across.cells(grid.across),
            "y": up.cells(grid.up),
            "z": heights[model],
        }
        heat |= {"name": plain(model.name), "coloraxis": "coloraxis", "text": hover, "hoverinfo": "text"}
        x_axis, y_axis = (axis.layout(showgrid=False) for axis in (across, up))
        return style.figure([heat, dots], height, coloraxis=colours, xaxis=x_axis, yaxis=y_axis)

    return {model: figure(model) for model in surfaces}


def _named(quantity: Quantity, encoded: Floats) -> list[str]:
    return [plain(f"{quantity.label}: {quantity.format(real)}") for real in quantity.real(encoded)]


def _colour_bar(target: Quantity, ends: list[float]) -> dict[str, Any]:
    ticks = style.axis(target, range=ends)
    bar = {key: value for key, value in ticks.items() if key.startswith(("tick", "separate"))}
    place = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "xpad": 14}
    title = {"text": rewrapped(ticks["title"]["text"], 24, 3), "side": "top"}
    return bar | place | {"title": title, "thickness": 10, "outlinewidth": 0, "nticks": 4}
