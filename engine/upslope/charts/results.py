"""Charts that only a notebook shows: all the advice at once, and contributions over many rows."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from upslope.arrays import Floats
from upslope.charts import style
from upslope.charts.audit import ROW_HEIGHT, interval_figure
from upslope.explain.advice import Advice
from upslope.model.estimator import Link
from upslope.model.signs import ARROWS

_MOST_BARS = 20
_SCALES = {"identity": "the prediction", "log": "the prediction's logarithm", "logit": "the log-odds"}


def titled(figure: go.Figure, title: str) -> go.Figure:
    text = {"text": style.plain(title), "x": 0.01, "y": 0.98, "yanchor": "top", "font": {"size": 15}}
    return figure.update_layout(title=text, margin={"t": 64})


def advice_figure(advice: Advice) -> go.Figure:
    """What forcing each feature up, and down, does to the cross-validated error."""
    labels = [f"{name} ({evidence.in_a_word})" for name, evidence in advice.evidence.items()]
    forced = {
        f"Forced {ARROWS[sign]}": [each.under(sign) for each in advice.evidence.values()] for sign in (1, -1)
    }
    return interval_figure(labels, forced)


def mean_contributions_figure(features: Sequence[str], sizes: Floats, link: Link) -> go.Figure:
    shown = np.argsort(-sizes, kind="stable")[:_MOST_BARS]
    names, places = [style.plain(features[index]) for index in shown], list(range(len(shown)))
    bars = {"type": "bar", "orientation": "h", "x": sizes[shown], "y": places, "hoverinfo": "x"}
    return style.figure(
        [bars | {"marker": {"color": style.CONSTRAINED}}],
        100 + ROW_HEIGHT * len(shown),
        xaxis=style.axis(f"Mean size of its contribution to {_SCALES[link]}"),
        yaxis=style.axis(tickvals=places, ticktext=names, autorange="reversed", showgrid=False),
    )
