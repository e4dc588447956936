"""Explore: click a sign, and see both models' curves and scores follow."""

from functools import partial
from time import sleep
from typing import NamedTuple

import streamlit as st

from pages.audit_parts.common import link_warnings, open_advice
from pages.controls.decision import decision_controls
from pages.controls.downloads import download
from pages.controls.scores import history, scores
from pages.controls.text import model_name, text, tinted
from pages.controls.widgets import action, chart, dropdown, either, feature_picker, paged, tabs
from pages.shell import state
from pages.shell.viewer import viewer
from pages.shell.work import NotReady, cached, if_ready, labelled
from upslope.charts.curves import Look, averaging_note, curves_figure
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.multiples import chosen, heat_figures, multiples_figure
from upslope.charts.quality import MOST_FEATURES, calibration_figure, importance_figure, rates_figure
from upslope.charts.style import with_type_size
from upslope.charts.text import table_html
from upslope.experiment.pair import Call, Pair
from upslope.explain import advising
from upslope.explain.curves import Curves
from upslope.explain.effects.bands import card_of
from upslope.explain.links import open_links
from upslope.explain.pair import diagnostics
from upslope.explain.pair.comparison import (
    both_curves,
    both_dependences,
    both_effects,
    finding,
    rule,
    spread_of,
)
from upslope.explain.pair.scorecard import bands_table, how_to_read, is_scorecard, summary_table, whole_table
from upslope.export.spreadsheet import to_csv

_HEAD_START = 0.12  # Seconds: about what a browser needs to draw the chart.
# Room for the usual labels. Whenever Plotly has to widen a margin, it draws every line again.
_MARGINS = {"l": 84, "r": 8, "t": 42, "b": 62}
_CARDS_A_PAGE = 20
_CELLS_ACROSS, _CELLS_UP = 60, 24
# The number makes each script differ from the last, or the browser would not run it.
_SCROLL_UP = """<script data-click="{}">
document.querySelector(".st-key-headline")?.scrollIntoView({{behavior: "smooth", block: "end"}})
</script>"""
_LINES_SHOWN, _HEIGHT = 12, 440


def page() -> None:
    feature = state.feature()
    pair = state.pair()
    curves = both_curves(pair, feature, labelled("Tracing the curves"))

    with st.container(key="headline", gap=None):
        st.title(text(rule(pair, feature)), anchor=False)
        st.markdown(text(finding(pair, feature, *curves)))
        _caution(feature)

    with st.container(key="stage", horizontal=True, gap="medium"):
        with st.container(key="plot", gap="xsmall"):
            _main_chart(pair, feature, curves, _chart_controls(pair))
            link_warnings(pair, open_links(pair, labelled("Looking for linked columns"), feature))
        with st.container(key="aside", width=290, gap="xsmall"):
            history(scores(pair)[0])

    views = {
        "features": ("All features", _multiples),
        "two": ("Two features", _two_features),
        "importance": ("Importance", _importance),
        "quality": ("Model quality", _quality),
    }
    if is_scorecard(pair.experiment):
        views["scorecard"] = "Scorecard", _scorecard
    tabs(views, pair)


def _caution(feature: str) -> None:
    """Warn of a sign that the data oppose. The first check runs after all else is drawn."""
    experiment, train, place = state.experiment(), state.parts().train, st.empty()

    def show(call: Call) -> None:
        trends = advising.trends_for(experiment, train, call)
        if warning := advising.caution_text(experiment, train, trends, feature):
            with place.container(horizontal=True, vertical_alignment="center", gap="small"):
                st.markdown(f":orange[:material/warning:] {text(warning)}", width="content")
                arrow = ":material/arrow_forward:"
                action("See why", open_advice, key="caution-why", type="tertiary", icon=arrow)

    if feature in experiment.active_signs:
        try:
            show(if_ready)
        except NotReady:
            viewer().afterwards.append(
                partial(show, partial(cached, label="Checking the sign", background=True))
            )


class Choices(NamedTuple):
    look: Look
    ale: bool
    colour_by: str | None


def _chart_controls(pair: Pair) -> Choices:
    labels = {name: quantity.label for name, quantity in pair.dataset.quantities.items()}
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="chart-controls"):
        feature_picker("Feature", pair.dataset.quantities, key="feature", label_visibility="collapsed")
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


def _main_chart(pair: Pair, feature: str, curves: tuple[Curves, Curves], choices: Choices) -> None:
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
        # The browser shows nothing until it has drawn all that it has received, so the chart goes alone.
        sleep(_HEAD_START)


def _multiples(pair: Pair) -> None:
    models = " and ".join(tinted(model, text(model.word)) for model in pair.labels)
    st.caption(
        f"The average effect of each feature (its PDP), {models}, "
        "with :red[wrong-way] stretches. Each card has its own scale. Click one to open it above."
    )
    names = paged(pair.dataset.features, _CARDS_A_PAGE, key="cards-page", current=state.feature())
    clicks = st.session_state.get("card-clicks", 0)
    constrained, reference = both_dependences(pair, labelled("Tracing every feature's curves"))
    figure = multiples_figure(
        {name: constrained[name] for name in names},
        reference,
        cached(diagnostics.spreads_of, pair.train, names, label="Measuring the features"),
        pair.dataset.quantities,
        pair.response,
        pair.signs,
        state.feature(),
    )
    # A new key after each click forgets the selection, so that the same card can be clicked again.
    key = f"multiples-{clicks}"
    with st.container(key="multiples"):
        alt = "Both models' average curves for every feature."
        chart(figure, key=key, alt=alt, on_select=partial(_open_card, key, names), selection_mode="points")
    if st.session_state.pop("card-opened", False):
        st.html(_SCROLL_UP.format(clicks), unsafe_allow_javascript=True)


def _two_features(pair: Pair) -> None:
    quantities, first = pair.dataset.quantities, state.feature()
    others = [name for name in quantities if name != first]
    if not others:
        st.info("This view needs two features. Turn on another in the sidebar.")
        return
    wanted = st.session_state.get("second-feature")
    with st.container(horizontal=True):
        feature_picker("Across", quantities, key="across", width=240)
        second = dropdown(
            "Up",
            {name: quantities[name].label for name in others},
            width=240,
            key="up",
            value=wanted if wanted in others else next((n for n in others if n in pair.signs), others[0]),
            change=partial(st.session_state.__setitem__, "second-feature"),
        )

    features = first, second
    across, up = (FeatureAxis(quantities[name], cached(spread_of, pair.train, name)) for name in features)
    grid = across.sampled(_CELLS_ACROSS), up.sampled(_CELLS_UP)
    found = diagnostics.surfaces(pair, features, *grid, labelled("Mapping both features"))
    figures = heat_figures(found, across, up, pair.response, diagnostics.sampled_values(pair, features))
    for (model, figure), column in zip(reversed(figures.items()), st.columns(2, gap="medium"), strict=True):
        with column:
            st.markdown(model_name(model))
            chart(figure, key=f"heat-{model.role}", alt=f"A heat map of {model.phrase} over two features.")
    st.caption(
        "The average prediction when every sampled row is given both values (the two-feature PDP). "
        "Dots are the rows themselves: where there are none, the models are guessing."
    )


def _importance(pair: Pair) -> None:
    found = diagnostics.importances(pair, labelled("Shuffling each feature"))
    figure = importance_figure(found, pair.dataset.quantities, pair.dataset.target)
    chart(figure, key="importance", alt="How much each model relies on each feature.")
    st.caption(diagnostics.importance_note(pair, MOST_FEATURES))


def _quality(pair: Pair) -> None:
    if pair.dataset.classes is None:
        with st.container(width=640):
            _calibration(pair)
        return
    left, right = st.columns(2, gap="large")
    with left:
        _decisions(pair, *pair.dataset.classes)
    with right:
        _calibration(pair)


def _calibration(pair: Pair) -> None:
    st.subheader("Can the predictions be taken at face value?", anchor=False)
    if pair.experiment.kind.gives_score:
        st.markdown("The SVM gives a score, not a chance, so it has no calibration. Use it to rank rows.")
        return
    figure = calibration_figure(diagnostics.calibrations(pair, cached), pair.response)
    chart(figure, key="calibration", alt="Both models' predictions against what really happened.")
    st.caption(diagnostics.calibration_note(pair))


def _decisions(pair: Pair, no: str, yes: str) -> None:
    st.subheader("What does the cut-off decide?", anchor=False)
    at_cutoff = diagnostics.rates_at_cutoff(pair, cached)
    figure = rates_figure(diagnostics.rate_sweeps(pair, cached), at_cutoff)
    chart(figure, key="rates", alt="Both models' bad rate against their approval rate.")
    with st.container(horizontal=True):
        decision_controls(pair)
    st.markdown(text(" ".join(diagnostics.rates_in_words(*model) for model in at_cutoff.items())))
    st.caption(text(diagnostics.rates_note(pair, no, yes)))


def _open_card(key: str, names: tuple[str, ...]) -> None:
    if name := chosen(st.session_state[key]["selection"]["points"], names):
        state.select_feature(name)
        st.session_state["card-opened"] = True
        st.session_state["card-clicks"] = st.session_state.get("card-clicks", 0) + 1


def _scorecard(pair: Pair) -> None:
    card, quantities = cached(card_of, pair.constrained, label="Listing the bands"), pair.dataset.quantities
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(text(how_to_read(pair, card)), width="stretch")
        table = to_csv(whole_table(pair, labelled("Listing the bands")))
        options = {"key": "get-scorecard", "disabled": pair.preview}
        download("Download the scorecard", lambda: table, "-scorecard.csv", "text/csv", **options)
    left, right = st.columns(2, gap="large")
    left.html(table_html(summary_table(pair, card)))
    with right:
        feature = feature_picker("The bands of", quantities, key="bands-of")
        bands = bands_table(pair, card, feature)
        with st.container(key="bands", height=_HEIGHT if len(bands.lines) > _LINES_SHOWN else "content"):
            st.html(table_html(bands))
    st.caption("The download has every digit. Fewer trees, or fewer leaves in each, give fewer bands.")


page()
