"""Charts of how good both models are: what they rely on, calibration, cut-offs and classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts import panels, style
from upslope.charts.panels import value_axis
from upslope.data.units import Quantity
from upslope.experiment.labels import ModelLabel
from upslope.explain.importance import Importance
from upslope.explain.quality import Calibration, Rates

MOST_FEATURES = 25


def importance_figure(
    found: Mapping[ModelLabel, Importance], features: Mapping[str, Quantity], target: Quantity
) -> go.Figure:
    """Bars of each model's permutation importance. The features that matter most come first."""
    first = next(iter(found.values()))
    order = np.argsort(-np.max([each.mean for each in found.values()], axis=0), kind="stable")[:MOST_FEATURES]
    labels = [style.plain(features[first.names[index]].label) for index in order]
    unit, scale = "", 1.0
    if first.metric.in_target_units:
        unit, scale = ("in logs", 1.0) if target.logged else (target.unit or target.prefix, target.scale)
    hover = {"hovertext": labels, "hovertemplate": "%{hovertext}: %{x:,.3~r}"}
    traces = [style.model_bars(model, each.mean[order] * scale, **hover) for model, each in found.items()]
    verb = "Fall" if first.metric.higher_is_better else "Rise"
    title = f"{verb} in {first.metric.name} when the feature is shuffled" + (f" ({unit})" if unit else "")
    return style.figure(
        traces,
        100 + 28 * max(len(order), 3),
        xaxis=style.axis(title, zeroline=True, zerolinecolor=style.NEUTRAL, separatethousands=True),
        yaxis=style.rows_axis(labels, ticklabelstandoff=6),
        bargap=0.25,
    )


def calibration_figure(
    found: Mapping[ModelLabel, Calibration], target: Quantity, height: int = 380
) -> go.Figure:
    """Each model's outcomes against its predictions. A well-calibrated model follows the diagonal."""
    real = {model: target.real(np.array(each[:2])) for model, each in found.items()}
    ends = panels.padded(np.hstack(list(real.values())))
    diagonal = {"type": "scatter", "mode": "lines", "name": "Perfect", "x": ends, "y": ends}
    traces = [diagonal | {"line": style.GUIDE, "hoverinfo": "skip"}]
    for model in reversed(real):
        hover = "Predicted %{x}<br>Actual %{y}"
        traces.append(_line(model, *real[model], mode="lines+markers", hovertemplate=hover))
    return style.figure(
        traces,
        height,
        xaxis=value_axis(replace(target, label="Predicted"), ends),
        yaxis=value_axis(replace(target, label="Actual"), ends),
    )


def rates_figure(
    sweeps: Mapping[ModelLabel, Rates], chosen: Mapping[ModelLabel, Rates], height: int = 380
) -> go.Figure:
    """The bad rate against the approval rate over all cut-offs, and a marker at the chosen one, by model."""
    hover = "Approves %{x}<br>of which %{y} are bad"
    traces = [
        _line(model, sweeps[model].approval, sweeps[model].bad, hovertemplate=hover)
        for model in reversed(list(sweeps))
    ]
    for model in reversed(list(chosen)):
        options = {"mode": "markers", "marker": style.spot(model), "showlegend": False, "cliponaxis": False}
        traces.append(_line(model, chosen[model].approval, chosen[model].bad, hovertemplate=hover, **options))
    return style.figure(
        traces,
        height,
        xaxis=style.axis(Quantity("Approval rate", kind="share"), range=[0, 1.05]),
        yaxis=style.axis(
            Quantity("Bad rate among the approved", kind="share"), rangemode="tozero", ticklabelstandoff=12
        ),
    )


def classes_figure(chances: Mapping[ModelLabel, Floats], classes: Sequence[str], chosen: str) -> go.Figure:
    """Each model's chance of each ordered class. The bars below the chosen class are pale."""
    opacities = [1.0 if rank >= classes.index(chosen) else 0.45 for rank in range(len(classes))]
    traces = [
        style.legend(model)
        | {
            "type": "bar",
            "x": np.arange(len(classes)),
            "y": each,
            "marker": {"color": style.colour(model), "opacity": opacities, "cornerradius": 2},
            "texttemplate": "%{y:.0%}",
            "textposition": "outside",
            "cliponaxis": False,
            "showlegend": False,
            "hovertemplate": "%{x}: %{y}",
        }
        for model, each in chances.items()
    ]
    highest = float(np.max(list(chances.values())))
    return style.figure(
        traces,
        220,
        xaxis=style.axis(Quantity("", kind="ordered", levels=tuple(classes)), fixedrange=True),
        yaxis=style.axis(Quantity("Chance", kind="share"), range=[0, 1.15 * highest], fixedrange=True),
        margin={"t": 8},
    )


def _line(model: ModelLabel, x: Any, y: Any, **options: Any) -> dict[str, Any]:
    points = {"type": "scatter", "mode": "lines", "x": x, "y": y}
    return points | style.marks(model, 2, 7) | style.legend(model) | options
