"""Explore's main chart and the controls above it."""

from time import sleep
from typing import NamedTuple

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import bound, chart, either
from pages.shell import state
from pages.shell.viewer import viewer
from pages.shell.work import cached, labelled
from upslope.charts.curves import Look, averaging_note, curves_figure
from upslope.charts.style import with_type_size
from upslope.experiment.pair import Pair
from upslope.explain.curves import Curves
from upslope.explain.pair.comparison import both_effects, rule, spread_of

_HEAD_START = 0.12  # Seconds: about what a browser needs to draw the chart.
# Room for the usual labels. Whenever Plotly has to widen a margin, it draws every line again.
_MARGINS = {"l": 84, "r": 8, "t": 42, "b": 62}


class Choices(NamedTuple):
    look: Look
    ale: bool
    colour_by: str | None


def chart_controls(pair: Pair, feature: str) -> Choices:
    labels = {name: quantity.label for name, quantity in pair.dataset.quantities.items()}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="chart-controls"):
        bound(
            st.selectbox,
            "Feature",
            list(labels),
            key="feature",
            value=feature,
            change=state.select_feature,
            format_func=labels.get,
            label_visibility="collapsed",
        )
        side_by_side = either("Layout", "Overlaid", "Side by side", key="layout")
        centred = either("Level", "Raw", "Centred", key="level")
        with st.popover("More", type="tertiary", icon=":material/tune:"):
            ale = either(
                "Average",
                "PDP",
                "ALE",
                key="average",
                labelled=True,
                help="The partial dependence (PDP) gives every row each value of the feature. "
                "Accumulated local effects (ALE) keep rows near their own values, which is fairer when "
                "features move together.",
            )
            individual = st.toggle("Rows' own curves (ICE)", True, key="individual", persist_state="session")
            outliers = st.toggle("Include outliers", key="outliers", persist_state="session")
            colour_by = st.selectbox(
                "Colour the rows by",
                list(labels),
                None,
                lambda name: labels[name],
                key="colour-by",
                placeholder="Model",
                disabled=not individual,
            )
    return Choices(Look(side_by_side, centred, individual, not outliers), ale, colour_by)


def main_chart(pair: Pair, feature: str, curves: tuple[Curves, Curves], choices: Choices) -> None:
    look, quantities, sign = choices.look, pair.dataset.quantities, pair.sign(feature)
    figure = curves_figure(
        *curves,
        cached(spread_of, pair.train, feature),
        quantities[feature],
        pair.response,
        sign,
        look,
        both_effects(pair, feature, labelled("Tracing the curves")) if choices.ale else None,
        quantities.get(choices.colour_by or ""),
        pair.labels,
    )
    with_type_size(figure, 14)
    figure.layout.margin = _MARGINS
    figure.layout.height = None  # style.css fits it to the window.
    chart(figure, key="curves", height="stretch", alt=f"Both models' curves. {rule(pair, feature)}.")
    notes = [averaging_note(curves[0], pair.response, choices.ale, look.centred)]
    if look.individual:
        mark = "small dot" if quantities[feature].kind == "category" else "thin line"
        notes.insert(0, f"Each {mark} is one row's prediction as only this feature changes (ICE).")
    if sign:
        notes.append("Red stretches go against the sign.")
    st.caption(text(" ".join([*notes, "Grey bars show where the data lie."])))
    if viewer().sign_clicked:
        # The browser draws all that it has received before it shows any of it, and this is what is awaited.
        sleep(_HEAD_START)
