"""What a viewer reads while the first models are on their way. It needs nothing of the engine."""

import plotly.graph_objects as go
import streamlit as st

from upslope.charts.style import CONSTRAINED, REFERENCE, axis, figure

_FREE = [1.0, 1.9, 2.6, 2.1, 1.8, 3.0, 4.1, 4.6, 4.0, 4.9, 5.6]
_SIGNED = [1.0, 1.8, 2.2, 2.2, 2.2, 3.0, 4.1, 4.3, 4.3, 4.9, 5.6]


def welcome() -> None:
    st.title("Tell a model which way is up", anchor=False)
    st.markdown(
        "Say that *more living area must never lower the price*, and Upslope retrains at once and draws the "
        ":blue[**constrained**] model over the :orange[**unconstrained**] one. Here is the idea, as a sketch."
    )
    # Drawing a chart also has the browser load plotly while the server is busy.
    alt = "A sketch: one curve dips on its way up, and the other never does."
    st.plotly_chart(_sketch(), key="sketch", width=560, config={"staticPlot": True}, alt=alt)


def _sketch() -> go.Figure:
    curves = ((_FREE, REFERENCE, 5), (_SIGNED, CONSTRAINED, 3))
    traces = [
        {"y": y, "mode": "lines", "line": {"color": colour, "width": width}} for y, colour, width in curves
    ]
    across, up = (axis(title, showticklabels=False) for title in ("Living area", "Price"))
    return figure(traces, 300, xaxis=across, yaxis=up, showlegend=False)
