"""One measure of both models in each group or period, with its intervals."""

from dataclasses import replace
from typing import Any

import numpy as np
import plotly.graph_objects as go

from upslope.charts import panels, style
from upslope.experiment.labels import CONSTRAINED
from upslope.explain.stability.measures import Measure
from upslope.explain.stability.study import Study
from upslope.explain.stability.tables import group_names

_ROW_HEIGHT, _DODGE, _MOST_ACROSS = 34, 0.16, 14
_IDEAL = {"gap": 0.0, "median": 1.0, "prd": 1.0, "ratio": 1.0}


def stability_figure(study: Study, measure: Measure) -> go.Figure:
    """Periods run across, and other groups down. A dashed line marks the ideal or the overall figure."""
    names, measures, unit = group_names(study), study.measures, study.measures.unit(measure)
    in_time = (
        study.grouping is not None and study.grouping.kind == "periods" and 2 < len(names) <= _MOST_ACROSS + 1
    )
    places = np.arange(len(names))[in_time:]
    group_axis, measure_axis = "xy" if in_time else "yx"
    guide = unit.real(_IDEAL.get(measure, study.figures[CONSTRAINED][0].estimates[measure].value))

    traces, reach = [], [np.array([guide])]
    for model, figures in reversed(study.figures.items()):
        found = [figures[place].estimates[measure] for place in places]
        small = np.array([figures[place].small for place in places])
        values, lows, highs = unit.real(np.array(found)).T
        # A small group's wide interval must not squash the others.
        reach += [values, *(ends[~small | small.all()] for ends in (lows, highs))]
        hover = [
            f"{style.plain(names[place])}: {style.plain(measures.show(measure, each.value))}"
            f"<br>{style.plain(measures.interval(measure, each))}"
            for place, each in zip(places, found, strict=True)
        ]
        colour = style.colour(model)
        trace: dict[str, Any] = {
            "type": "scatter",
            "mode": "lines+markers" if in_time else "markers",
            group_axis: places + (-_DODGE if model.is_constrained else _DODGE) / (1 + in_time),
            measure_axis: values,
            f"error_{measure_axis}": style.error_bars(values, lows, highs, colour, 2),
            "marker": {
                "color": colour,
                "size": 9,
                "symbol": ["circle-open" if few else "circle" for few in small],
            },
            "line": {"color": colour, "width": 1.5},
            "hovertext": hover,
            "hoverinfo": "text+name",
        }
        traces.append(trace | style.legend(model))

    title = measures.gap_title if measure == "gap" else measures.titles[measure]
    ends = np.concatenate(reach)
    groups: dict[str, Any] = {
        "tickvals": places.tolist(),
        "ticktext": [style.plain(names[place]) for place in places],
        "range": [places[0] - 0.5, places[-1] + 0.5][:: 1 if in_time else -1],
    }
    layout: dict[str, Any] = {
        f"{group_axis}axis": style.axis(showgrid=False, fixedrange=True, **groups),
        f"{measure_axis}axis": style.axis(
            replace(unit, label=title), range=panels.padded(ends[np.isfinite(ends)], 0.08), fixedrange=True
        ),
    }
    line = (style.level(guide) if in_time else style.upright(guide)) | {"layer": "below"}
    return style.figure(traces, 320 if in_time else 110 + _ROW_HEIGHT * len(places), shapes=[line], **layout)
