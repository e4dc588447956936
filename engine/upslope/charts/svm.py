"""Charts of two SVMs: their weights, how those follow C, and their scores by class."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts import style
from upslope.charts.text import rewrapped, shortened
from upslope.experiment.labels import CONSTRAINED, UNCONSTRAINED, ModelLabel
from upslope.explain.effects.svm_weights import Weight
from upslope.explain.pair.svm import ScoreHistograms
from upslope.model.signs import ARROWS

Scale = tuple[Callable[[Floats], Floats], dict[str, Any]]  # Where values lie, and the axis's ticks.

MOST_BARS, MOST_PATHS = 40, 20
_PATHS_ACROSS = 5
_MOST_DECADES = 6
_ZERO_LINE: dict[str, Any] = {"zeroline": True, "zerolinecolor": style.NEUTRAL}


def weights_figure(
    weights: Mapping[ModelLabel, list[Weight]], real: bool = False, log: bool = False
) -> go.Figure:
    """Weights by model, standardised or per `real` unit, on a linear or symmetric `log` axis."""
    constrained = weights[CONSTRAINED]
    values = {
        model: np.array([each.real if real else each.standardised for each in found])
        for model, found in weights.items()
    }
    everything = np.concatenate([[0.0], *values.values()])
    scale: Scale = _symmetric_log(everything) if log else (np.asarray, {})
    place, ticks = scale
    labels = [_label(each, real) for each in constrained]
    traces = []
    for model, found in values.items():
        hover = [f"{label}: {value:.4g}" for label, value in zip(labels, found, strict=True)]
        traces.append(style.model_bars(model, place(found), hovertext=hover, hovertemplate="%{hovertext}"))
    if rows := [row for row, each in enumerate(constrained) if each.binding]:
        traces.append(_binding_marks(rows, place(values[CONSTRAINED][rows]), constrained))
    low, high = place(np.array([everything.min(), everything.max()]))
    room = 0.1 * (high - low) or 1
    title = "Change in the score per " + ("real unit" if real else "standard deviation")
    title += "" if all(each.unit for each in constrained) else ", or for having a level"
    title += " (symmetric log)" if log else ""
    return style.figure(
        traces,
        max(320, 90 + 25 * len(labels)),
        xaxis=style.axis(title, range=[low - room, high + room], **_ZERO_LINE, **ticks),
        yaxis=style.rows_axis(labels, ticklabelstandoff=6),
        bargap=0.25,
    )


def paths_figure(
    Cs: Sequence[float], paths: Mapping[ModelLabel, Floats], shown: list[Weight], C: float
) -> go.Figure:
    """One panel for each weight in `shown`. `paths` is (Cs, columns) by model; a line marks `C`."""
    across = max(1, min(len(shown), _PATHS_ACROSS))
    down = max(1, math.ceil(len(shown) / across))
    traces, layout = [], {}
    headings, marks = [], []
    for index, weight in enumerate(shown):
        suffix, (row, column) = str(index + 1) if index else "", divmod(index, across)
        x, y = f"x{suffix}", f"y{suffix}"
        left, top = column / across, 1 - (row + 0.22) / down
        layout[f"xaxis{suffix}"] = style.axis(
            "C" if index >= len(shown) - across else None,
            type="log",
            domain=[left, left + 0.8 / across],
            anchor=y,
            tickvals=[1e-3, 1, 1e3],
            ticktext=["0.001", "1", "1000"],
            tickangle=0,
            fixedrange=True,
        )
        layout[f"yaxis{suffix}"] = style.axis(
            domain=[top - 0.6 / down, top],
            anchor=x,
            rangemode="tozero",
            nticks=4,
            fixedrange=True,
            **_ZERO_LINE,
        )
        heading = {"x": 0, "y": 1, "xref": f"{x} domain", "yref": f"{y} domain", "yanchor": "bottom"}
        headings.append(
            heading | {"text": rewrapped(_label(weight, False), 22), "xanchor": "left", "showarrow": False}
        )
        marks.append(style.upright(C, x, y))
        for model in (UNCONSTRAINED, CONSTRAINED):
            legend = style.legend(model) | {"showlegend": not index}
            line = {"mode": "lines"} | style.marks(model, 2)
            points = {"x": list(Cs), "y": paths[model][:, weight.column], "xaxis": x, "yaxis": y}
            hover = {"hovertemplate": "C = %{x:.1~g}<br>Weight %{y:.4~g}"}
            traces.append({"type": "scatter"} | points | line | legend | hover)
    return style.figure(traces, 90 + 180 * down, 175 * across, annotations=headings, shapes=marks, **layout)


def scores_figure(found: ScoreHistograms, classes: tuple[str, str]) -> go.Figure:
    """For each model, a histogram of its scores in each class."""
    edges = found.edges
    traces, headings, marks = [], [], []
    layout: dict[str, Any] = {}
    for index, (model, shares) in enumerate(found.shares.items()):
        suffix, colour = "2" if index else "", style.colour(model)
        for label, shade in ((0, style.NEUTRAL), (1, colour)):
            bars = {"x": (edges[:-1] + edges[1:]) / 2, "y": shares[label], "yaxis": f"y{suffix}"}
            look = {"marker": {"color": style.faded(shade, 0.65)}, "showlegend": bool(label or not index)}
            title = style.plain(classes[label]) + (f" ({model.word})" if label else "")
            hover = {"name": title, "meta": model.name, "hovertemplate": "%{y:.1%} score about %{x:.2f}"}
            traces.append({"type": "bar"} | bars | look | hover)
        bottom = 0.54 * (1 - index)
        layout[f"yaxis{suffix}"] = style.axis(
            "Share of class", domain=[bottom, bottom + 0.46], tickformat=".1~%"
        )
        headings.append(style.heading(model, 0, yref=f"y{suffix} domain"))
        marks.append(style.upright(0, "x", f"y{suffix}"))
    layout["yaxis2"]["matches"] = "y"
    layout["xaxis"] = style.axis("Score", anchor="y2", range=edges[[0, -1]].tolist())
    return style.figure(
        traces, 420, barmode="overlay", bargap=0.05, annotations=headings, shapes=marks, **layout
    )


def _label(weight: Weight, real: bool) -> str:
    arrow = f" {ARROWS[weight.sign]}" if weight.sign else ""
    unit = f", {weight.unit}" if real and weight.unit else ""
    return style.plain(shortened(weight.label, 44) + unit + arrow)


def _binding_marks(rows: list[int], x: Floats, constrained: list[Weight]) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers+text",
        "name": "A constraint binds",
        "x": x,
        "y": np.array(rows) - 0.19,  # The middle of the constrained model's bar.
        "text": [constrained[row].binding for row in rows],
        "textposition": ["middle left" if value < 0 else "middle right" for value in x],
        "textfont": {"size": 12},
        "marker": {
            "symbol": "diamond",
            "size": 10,
            "color": style.CONSTRAINED,
            "line": {"color": "#fff", "width": 1},
        },
        "hoverinfo": "skip",
        "cliponaxis": False,
    }


def _symmetric_log(values: Floats) -> Scale:
    """A scale that is linear near zero and logarithmic beyond, and its ticks at powers of ten."""
    sizes = np.abs(values[values != 0]) if values.any() else np.ones(1)
    top = math.ceil(math.log10(sizes.max()))
    bottom = min(max(math.floor(math.log10(sizes.min())), top - _MOST_DECADES), top - 1)

    def place(found: Floats) -> Floats:
        return np.arcsinh(found * 2 / 10.0**bottom)

    powers = 10.0 ** np.arange(bottom, top + 1)
    ticks = np.concatenate([-powers[::-1], [0], powers])
    text = [f"{tick:g}".replace("e-0", "e-").replace("-", "−") for tick in ticks]
    return place, {"tickvals": place(ticks).tolist(), "ticktext": text}
