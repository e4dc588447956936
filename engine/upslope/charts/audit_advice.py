"""The evidence behind the advice: what each sign does to the error, and one feature's effect."""

import numpy as np
import plotly.graph_objects as go

from upslope.charts import panels, style
from upslope.charts.audit import interval_figure
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.panels import Panel, frame
from upslope.data.dataset import Dataset
from upslope.explain.effects.views import Contrast
from upslope.explain.evidence.advice import Evidence
from upslope.model.signs import ARROWS


def evidence_figure(evidence: Evidence) -> go.Figure:
    """The cross-validated error with a feature forced up and forced down, against leaving it free."""
    labels = [f"Forced {ARROWS[sign]}" for sign in (1, -1)]
    return interval_figure(labels, {"": [evidence.up, evidence.down]})


def contrast_figure(train: Dataset, feature: str, contrast: Contrast) -> go.Figure:
    """The feature's effect with the others held fixed, over the plain averages that a scatter plot shows."""
    axis = FeatureAxis(train.quantities[feature], contrast.spread)
    panel, values = Panel(axis, has_slots=False), axis.vertices(contrast.effect)
    held = panels.Path(values, train.target.real(contrast.effect.at(values)))
    alone = panels.Path(contrast.values, train.target.real(contrast.means))
    shown = {"showlegend": True, "hoverinfo": "x+y+name"}
    traces = [
        *panel.histogram(),
        panel.scatter(
            alone,
            name="Plain average of the rows",
            mode="lines+markers",
            line={"color": style.NEUTRAL, "width": 1.5, "dash": "dot"},
            legendrank=2,
            **shown,
        ),
        panel.scatter(
            held,
            name="Other features held fixed",
            mode="lines+markers" if axis.discrete else "lines",
            line={"color": style.REFERENCE, "width": 3},
            legendrank=1,
            **shown,
        ),
    ]
    y_axis = style.axis(train.target, range=panels.padded(np.append(held.y, alone.y), 0.08))
    return style.figure(traces, 320, **frame([panel], y_axis))
