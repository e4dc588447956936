"""Overviews of both models' partial dependence: a card for every feature, and heat maps over two.

All the cards lie on one pair of hidden axes, a unit square each, since a browser takes milliseconds for every
real subplot. A card is a bar, which makes the whole of it clickable.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats, Ints
from upslope.charts import panels, style
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.text import plain, rewrapped, shortened, width, wrapped
from upslope.data.spread import Spread
from upslope.data.units import Quantity
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.explain.curves import Dependence
from upslope.explain.effects.views import Surface
from upslope.explain.words import apart
from upslope.model.signs import FREE, Sign, SignLike

CARD_HEIGHT, LEAST_CARD_WIDTH = 165, 175
_TITLE_LETTERS, _SMALL_LETTERS = 21.5, 26
# Within a card's unit square.
LEFT, RIGHT, BOTTOM, TOP = 0.07, 0.93, 0.2, 0.62
# A card's y range is at least this share of the widest, so that a negligible effect looks flat.
LEAST_RANGE = 0.12
# Viridis without its darkest end, which would vanish on a dark page.
SCALE = [[0, "#482878"], [0.25, "#355f8d"], [0.5, "#21918c"], [0.75, "#5ec962"], [1, "#fde725"]]
_DOT = {"color": "rgba(255,255,255,0.75)", "size": 3.5, "line": {"color": "#0006", "width": 0.5}}
_INERT: dict[str, Any] = {"type": "scatter", "hoverinfo": "skip", "unselected": {"marker": {"opacity": 1}}}


class _Card(NamedTuple):
    axis: FeatureAxis
    x: Floats  # (k,) from 0 to 1
    heights: Floats  # (2, k) in real units, the reference first
    apart: Floats  # (2, slots) for special codes and a missing value
    sign: Sign
    directions: Ints  # (k - 1,) that the sign allows

    @property
    def ends(self) -> Floats:
        return np.quantile(np.hstack([self.heights, self.apart]), [0, 1])


def multiples_figure(
    constrained: Mapping[str, Dependence],
    reference: Mapping[str, Dependence],
    spreads: Mapping[str, Spread],
    features: Mapping[str, Quantity],
    target: Quantity,
    signs: Mapping[str, SignLike],
    selected: str | None = None,
    columns: int = 5,
) -> go.Figure:
    """One card for each feature of `constrained`, in its order. `chosen` reads a click on one."""
    names = list(constrained)
    cards = [
        _card(
            FeatureAxis(features[name], spreads[name]),
            (reference[name], constrained[name]),
            target,
            Sign.of(signs.get(name, FREE)),
        )
        for name in names
    ]
    line, column = np.divmod(np.arange(len(names)), columns)
    corners = np.column_stack([column, -line]).astype(np.float64)
    traces = [_backgrounds(cards, corners, [name == selected for name in names])]
    traces += _curves(cards, corners)
    traces += _labels(cards, corners, target)
    hidden = {"visible": False, "fixedrange": True}
    return style.figure(
        traces,
        CARD_HEIGHT * (int(line[-1]) + 1),
        LEAST_CARD_WIDTH * columns,
        xaxis=hidden | {"range": [0.01, columns - 0.01]},
        yaxis=hidden | {"range": [-int(line[-1]), 1]},
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        showlegend=False,
        dragmode=False,
    )


def chosen(points: Sequence[Mapping[str, Any]], names: Sequence[str]) -> str | None:
    """The feature whose card is among a plotly selection's points."""
    cards = [point.get("point_index") for point in points if point.get("curve_number") == 0]
    return next((name for index, name in enumerate(names) if index in cards), None)


def _card(axis: FeatureAxis, models: tuple[Dependence, Dependence], target: Quantity, sign: Sign) -> _Card:
    values = axis.vertices(*models)
    low, high = axis.limits
    x = (axis.along(values) - low) / (high - low)
    heights = target.real(np.array([model.at(values) for model in models]))
    apart = target.real(np.array([model.average_apart(list(axis.apart)) for model in models]))
    x = x * (1 - _slots_width(axis) - 0.04 * bool(axis.apart))
    return _Card(axis, x, heights, apart, sign, models[1].directions(sign, values))


def _slots_width(axis: FeatureAxis) -> float:
    return min(0.08 * len(axis.apart), 0.4)


def _backgrounds(cards: list[_Card], corners: Floats, selected: list[bool]) -> dict[str, Any]:
    edges = [style.CONSTRAINED if on else style.faded(style.NEUTRAL, 0.25) for on in selected]
    undimmed = {"marker": {"opacity": 1}}
    return {
        "type": "bar",
        "x": corners[:, 0] + 0.5,
        "base": (corners[:, 1] + 0.03).tolist(),
        "y": [0.94] * len(cards),
        "width": 0.96,
        "marker": {
            "color": style.faded(style.NEUTRAL, 0.05),
            "line": {"color": edges, "width": [2 if on else 1 for on in selected]},
            "cornerradius": 8,
        },
        "selected": undimmed,
        "unselected": undimmed,
        "hovertext": [f"Open {style.plain(card.axis.quantity.label)}" for card in cards],
        "hoverinfo": "text",
        "hoverlabel": {"bgcolor": style.CONSTRAINED, "font": {"color": "#fff"}},
    }


def _curves(cards: list[_Card], corners: Floats) -> list[dict[str, Any]]:
    ends = np.array([card.ends for card in cards])
    ranges = ends[:, 1] - ends[:, 0]
    ranges = np.maximum(ranges, LEAST_RANGE * ranges.max() or 1.0)
    strokes: tuple[list[panels.Path], ...] = ([], [])
    dots: tuple[list[panels.Path], ...] = ([], [])
    wrong = []
    for card, (left, bottom), middle, span in zip(cards, corners, ends.mean(axis=1), ranges, strict=True):
        slots = np.linspace(0.98, 0.98 - _slots_width(card.axis), card.apart.shape[1], endpoint=False)[::-1]
        x = left + LEFT + (RIGHT - LEFT) * np.append(card.x, slots)
        y = bottom + BOTTOM + (TOP - BOTTOM) * (0.5 + (np.hstack([card.heights, card.apart]) - middle) / span)
        joined = 0 if card.axis.unordered or len(card.x) == 1 else len(card.x)
        for model in range(2):
            dots[model].append(panels.Path(x[joined : y.shape[1]], y[model, joined:]))
            if joined:
                strokes[model].append(panels.whole(x[:joined], y[model, None, :joined]))
        if joined:
            wrong.append(panels.wrong_way(x[:joined], y[:, :joined], card.directions))
    return [
        _stroke(strokes[0], style.REFERENCE, 4.5),
        _stroke(wrong, style.WRONG_WAY, 4.5),
        _stroke(strokes[1], style.CONSTRAINED, 2),
        _stroke(dots[0], style.REFERENCE, 11, "markers"),
        _stroke(dots[1], style.CONSTRAINED, 6.5, "markers"),
    ]


def _stroke(paths: list[panels.Path], colour: str, size: float, mode: str = "lines") -> dict[str, Any]:
    x, y = (panels.light(part) for part in panels.joined(paths))
    look = {"line": {"color": colour, "width": size}, "marker": {"color": colour, "size": size}}
    return _INERT | look | {"mode": mode, "x": x, "y": y}


def _labels(cards: list[_Card], corners: Floats, target: Quantity) -> list[dict[str, Any]]:
    titles, heights, lows, highs = [], [], [], []
    for card in cards:
        quantity, values = card.axis.quantity, card.axis.values
        title = f"{quantity.label} {card.sign.mark}" if card.sign else quantity.label
        titles.append("<br>".join(map(style.plain, wrapped(title, _TITLE_LETTERS))))
        ends = dict.fromkeys(_rounded(end, card.ends, target) for end in card.ends)
        heights.append(" to ".join(_within(list(ends), target, _SMALL_LETTERS - 3)))
        room = _SMALL_LETTERS - (11 if card.apart.size else 1)
        low, high = _within(list(apart(quantity, values[[0, -1]])), quantity, room)
        if card.axis.unordered:
            low, high = f"{len(values)} levels", ""
        elif card.apart.size:
            low = f"{low} to {high}"
        lows.append(low)
        highs.append("codes" if card.axis.spread.code_shares else "missing" if card.apart.size else high)

    def text(words: list[str], x: float, y: float, side: str, font: dict[str, Any]) -> dict[str, Any]:
        place = {"x": corners[:, 0] + x, "y": corners[:, 1] + y, "textposition": f"middle {side}"}
        return _INERT | place | {"mode": "text", "text": words, "textfont": font}

    small = {"size": 11, "color": style.NEUTRAL}
    heights, lows, highs = ([*map(style.plain, words)] for words in (heights, lows, highs))
    return [
        text(titles, LEFT, 0.845, "right", {"size": 13, "weight": 600}),
        text(heights, LEFT, 0.695, "right", small),
        text(lows, LEFT, 0.11, "right", small),
        text(highs, RIGHT, 0.11, "left", small),
    ]


def _within(ends: list[str], quantity: Quantity, room: float) -> list[str]:
    """Fit the two ends of a range into `room` letters: drop their unit, and then shorten them."""
    bare = [end.removesuffix(f" {quantity.unit}") for end in ends]
    for fewer in (ends, [*bare[:-1], ends[-1]], bare):
        if width("".join(fewer)) <= room:
            return fewer
    return [shortened(end, room / len(ends)) for end in bare]


def _rounded(value: float, ends: Floats, target: Quantity) -> str:
    """To three digits, or as many more as it takes to tell the two ends apart."""
    digits = next((n for n in range(3, 12) if f"{ends[0]:.{n}g}" != f"{ends[1]:.{n}g}"), 3)
    return target.format(float(f"{value:.{digits}g}"), digits + (target.kind == "share"))


def heat_figures(
    surfaces: Mapping[ModelLabel, Surface],
    across: FeatureAxis,
    up: FeatureAxis,
    target: Quantity,
    rows: Floats,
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
        x_axis, y_axis = (axis.layout(showgrid=False, autotickangles=[0, -90]) for axis in (across, up))
        return style.figure([heat, dots], 460, coloraxis=colours, xaxis=x_axis, yaxis=y_axis)

    return {model: figure(model) for model in surfaces}


def _named(quantity: Quantity, encoded: Floats) -> list[str]:
    return [plain(f"{quantity.label}: {quantity.format(real)}") for real in quantity.real(encoded)]


def _colour_bar(target: Quantity, ends: list[float]) -> dict[str, Any]:
    ticks = style.axis(target, range=ends)
    bar = {key: value for key, value in ticks.items() if key.startswith(("tick", "separate"))}
    place = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "xpad": 14}
    title = {"text": rewrapped(ticks["title"]["text"], 24, 3), "side": "top"}
    return bar | place | {"title": title, "thickness": 10, "outlinewidth": 0, "nticks": 4}
