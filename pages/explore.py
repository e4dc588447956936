"""Explore: click a sign, and see what goes wrong without it and what it fixes."""

from collections.abc import Callable
from functools import partial
from time import sleep
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.audit_parts.common import link_warnings, open_audit
from pages.controls.decision import class_picker
from pages.controls.scores import gap_cautions, history, key_figures, record_trial, scores
from pages.controls.text import breakable, text
from pages.controls.widgets import action, chart, either, feature_picker, menu, tabs
from pages.explore_parts.views import views_of
from pages.shell import state
from pages.shell.viewer import viewer
from pages.shell.work import NotReady, cached, if_ready, labelled
from upslope.arrays import Ints
from upslope.charts.curves import Look, averaging_note, curves_figure
from upslope.charts.style import with_type_size
from upslope.experiment.kinds import KINDS
from upslope.experiment.pair import Call, Pair
from upslope.explain import advising
from upslope.explain.curves import band_of
from upslope.explain.links import open_links
from upslope.explain.pair.choice import better_model, has_choice
from upslope.explain.pair.comparison import (
    both_curves,
    both_effects,
    rule,
    spread_of,
)
from upslope.explain.pair.spotlight import key_rows, one_of, spotlight

_HEAD_START = 0.12  # Seconds: about what a browser needs to draw the chart.
# Room for the usual labels. Whenever Plotly has to widen a margin, it draws every line again.
_MARGINS = {"l": 84, "r": 8, "t": 36, "b": 58}


class Choices(NamedTuple):
    look: Look
    ale: bool
    colour_by: str | None


def page() -> None:
    pair = state.pair()
    feature = state.feature(pair.dataset.features)

    with st.container(key="first-screen", gap="xsmall"):
        title = f"# {breakable(rule(pair, feature))}"
        st.container(key="headline").markdown(title, unsafe_allow_html=True, anchors=False)
        # The old figures stay in their container until the new ones come, so the chart keeps its size.
        figures, caution = st.container(), st.empty()
        plot = st.container(key="canvas", height="stretch")
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="chart-controls"):
            choices = _chart_controls(pair)
            with plot:
                row = _main_chart(pair, feature, choices)
            with figures:
                key_figures(pair, feature)
            if viewer().sign_clicked:
                # The browser shows nothing until it has drawn all that it has received, so these go alone.
                sleep(_HEAD_START)
            _row_controls(row, choices.look.bold_row)
            _menus(pair)
        _caution(feature, caution)
        with st.container(key="qualifications", gap="xsmall"):
            gap_cautions(pair)
            link_warnings(pair, open_links(pair, labelled("Looking for linked columns"), feature))
            _better_model()

    tabs({"reading": ("How to read this", partial(_how_to_read, choices))} | views_of(pair), pair)


def _caution(feature: str, place: DeltaGenerator) -> None:
    """Warn of a sign that the data oppose. The first check runs after all else is drawn."""
    experiment, train = state.experiment(), state.parts().train

    def show(call: Call) -> None:
        trends = advising.trends_for(experiment, train, call)
        if warning := advising.caution_text(experiment, train, trends, feature):
            with place.container(horizontal=True, vertical_alignment="center", gap="small"):
                st.markdown(f":orange[:material/warning:] {text(warning)}", width="content")
                arrow = ":material/arrow_forward:"
                action(
                    "See why", partial(open_audit, "advice"), key="caution-why", type="tertiary", icon=arrow
                )

    if feature in experiment.active_signs:
        _when_ready(show, "Checking the sign")


def _better_model() -> None:
    """Which of Smooth and boosting suits a yes/no table, until the viewer has chosen a model."""
    experiment = state.experiment()
    if not has_choice(experiment) or any(each.model != experiment.model for each in state.work().past):
        return
    train, place = state.parts().train, st.empty()

    def show(call: Call) -> None:
        if choice := better_model(experiment, train, call):
            with place.container(
                horizontal=True, vertical_alignment="center", gap="small", key="better-model"
            ):
                st.caption(str(choice), width="content")
                if choice.model != experiment.model:
                    label, use = f"Use {KINDS[choice.model].title}", partial(state.edit, model=choice.model)
                    action(label, use, key="use-better", type="tertiary")

    _when_ready(show, "Comparing Smooth and boosting")


def _when_ready(show: Callable[[Call], None], label: str) -> None:
    try:
        show(if_ready)
    except NotReady:
        viewer().afterwards.append(partial(show, partial(cached, label=label, background=True)))


def _chart_controls(pair: Pair) -> Choices:
    row_name, chosen = one_of(pair.experiment.rows_called), st.session_state.get
    feature_picker("Feature", pair.dataset.quantities, key="feature", label_visibility="collapsed")
    class_picker(label_visibility="collapsed")
    average = either("Bold lines", f"One {text(row_name)}", "Average", key="bold")
    menu("Chart", partial(_chart_options, pair, average), key="chart-menu", type="tertiary")
    look = Look(
        side_by_side=chosen("layout") == "Side by side",
        centred=chosen("level") == "Centred",
        individual=chosen("individual", True),
        trimmed=not chosen("outliers"),
        bold_row="" if average else row_name,
    )
    return Choices(look, average and chosen("average") == "ALE", chosen("colour-by"))


def _chart_options(pair: Pair, average: bool) -> None:
    """Each choice stays in the session's state while the menu is closed."""
    labels = {name: quantity.label for name, quantity in pair.dataset.quantities.items()}
    either("Layout", "Overlaid", "Side by side", key="layout", labelled=True)
    either("Level", "Raw", "Centred", key="level", labelled=True)
    either(
        "Average",
        "PDP",
        "ALE",
        key="average",
        labelled=True,
        disabled=not average,
        help="The partial dependence (PDP) gives every row each value of the feature. Accumulated local "
        "effects (ALE) keep rows near their own values, which is fairer when features move together.",
    )
    individual = st.toggle("Faint lines (ICE)", True, key="individual", persist_state="session")
    st.toggle("Include outliers", key="outliers", persist_state="session")
    st.selectbox(
        "Colour the rows by",
        list(labels),
        None,
        lambda name: labels[name],
        key="colour-by",
        placeholder="Model",
        disabled=not individual,
        persist_state="session",
    )


def _main_chart(pair: Pair, feature: str, choices: Choices) -> int | None:
    """Returns the number of the row that is drawn boldly, if one is."""
    look, quantities, tracing = choices.look, pair.dataset.quantities, labelled("Tracing the curves")
    if look.bold_row:
        rows, *curves, spread = spotlight(pair, feature, state.row(), tracing)
        picking = {"on_select": partial(_pick_row, rows), "selection_mode": "points"}
    else:
        curves, spread = list(both_curves(pair, feature, tracing)), cached(spread_of, pair.train, feature)
        picking = {}
    figure = curves_figure(
        curves[0],
        curves[1],
        spread,
        quantities[feature],
        pair.response,
        pair.sign(feature),
        look,
        both_effects(pair, feature, tracing) if choices.ale else None,
        quantities.get(choices.colour_by or ""),
        pair.labels,
        band_of(pair.constrained, curves[0], first_row=bool(look.bold_row)),
    )
    with_type_size(figure, 15)
    figure.layout.margin = _MARGINS
    figure.layout.height = None  # style.css fits it to the window.
    alt, has_rows = f"Both models' curves. {rule(pair, feature)}.", look.individual or bool(look.bold_row)
    chart(figure, key="curves", height="stretch", alt=alt, has_rows=has_rows, **picking)
    return int(rows[0]) if look.bold_row else None


def _pick_row(rows: Ints) -> None:
    for point in st.session_state["curves"]["selection"]["points"]:
        if point.get("customdata") in range(len(rows)):
            state.select_row(int(rows[int(point["customdata"])]))


def _row_controls(row: int | None, row_name: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="bold-row"):
        if row is not None:
            label = f"Open {text(row_name)} {row + 1:,} in What-if"
            action(label, partial(state.go_to, "what_if", row=row), key="open-row", type="tertiary")
            if row == state.row():
                about = f"Go back to a {text(row_name)} whose fall is typical."
                action(
                    "Typical", partial(state.select_row, None), key="typical-row", type="tertiary", help=about
                )


def _menus(pair: Pair) -> None:
    trial = record_trial(pair)
    menu("Scores", partial(scores, pair), key="scores-menu", type="tertiary")
    menu("History", partial(history, trial), key="history-menu", type="tertiary")


def _how_to_read(choices: Choices, pair: Pair) -> None:
    feature, look = state.feature(pair.dataset.features), choices.look
    mark = "dot" if pair.dataset.quantities[feature].kind == "category" else "line"
    if look.bold_row:
        notes = [
            f"The bold {mark}s are one real {look.bold_row} under both models, as only this feature changes "
            f"(its ICE curves). Faint ones are other {pair.experiment.rows_called}: click one to follow it."
        ]
    else:
        curves = both_curves(pair, feature, labelled("Tracing the curves"))
        notes = [averaging_note(curves[0], pair.response, choices.ale, look.centred)]
        if look.individual:
            notes.append(f"Each faint {mark} is one row's prediction as only this feature changes (ICE).")
    if pair.sign(feature):
        notes.append("Red stretches go against the sign.")
    if pair.experiment.kind.takes_bends:
        notes.append(
            "A smooth curve's 95% band shows how sure its shape is. It is no range for one prediction."
        )
    st.markdown(
        text(" ".join([*notes, "Grey bars show where the data lie."]))
        + f"\n\nThe figures above the chart come from {text(key_rows(pair))}. One goes the wrong way if its "
        "prediction does so anywhere along this feature, however slightly. Its fall is its largest such "
        "move, and the typical fall is the median of those. Audit says whether a change in the error is more "
        "than chance.",
        width=760,
    )


page()
