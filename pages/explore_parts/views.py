"""The tabs under Explore's chart: every feature, two at once, importance, quality and the scorecard."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from pages.controls.decision import decision_controls
from pages.controls.downloads import download
from pages.controls.text import model_name, text, tinted
from pages.controls.widgets import chart, dropdown, feature_picker, paged
from pages.shell import state
from pages.shell.work import cached, labelled
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.multiples import chosen, heat_figures, multiples_figure
from upslope.charts.quality import MOST_FEATURES, calibration_figure, importance_figure, rates_figure
from upslope.charts.text import table_html
from upslope.experiment.pair import Pair
from upslope.explain.effects.bands import card_of
from upslope.explain.pair import diagnostics
from upslope.explain.pair.comparison import (
    both_dependences,
    spread_of,
)
from upslope.explain.pair.scorecard import bands_table, how_to_read, is_scorecard, summary_table, whole_table
from upslope.export.spreadsheet import to_csv

_CARDS_A_PAGE = 20
_CELLS_ACROSS, _CELLS_UP = 60, 24
# The number makes each script differ from the last, or the browser would not run it.
_SCROLL_UP = """<script data-click="{}">
document.querySelector(".st-key-headline")?.scrollIntoView({{behavior: "smooth", block: "end"}})
</script>"""
_LINES_SHOWN, _HEIGHT = 12, 440


def views_of(pair: Pair) -> dict[str, tuple[str, Callable[..., None]]]:
    """Each tab's name in links, its label, and the function that draws it from the pair."""
    views: dict[str, tuple[str, Callable[..., None]]] = {
        "features": ("All features", _multiples),
        "two": ("Two features", _two_features),
        "importance": ("Importance", _importance),
        "quality": ("Model quality", _quality),
    }
    if is_scorecard(pair.experiment):
        views["scorecard"] = "Scorecard", _scorecard
    return views


def _multiples(pair: Pair) -> None:
    models = " and ".join(tinted(model, text(model.word)) for model in pair.labels)
    st.caption(
        f"The average effect of each feature (its PDP), {models}, "
        "with :red[wrong-way] stretches. Each card has its own scale. Click one to open it above."
    )
    feature = state.feature(pair.dataset.features)
    names = paged(pair.dataset.features, _CARDS_A_PAGE, key="cards-page", current=feature)
    clicks = st.session_state.get("card-clicks", 0)
    constrained, reference = both_dependences(pair, labelled("Tracing every feature's curves"))
    figure = multiples_figure(
        {name: constrained[name] for name in names},
        reference,
        cached(diagnostics.spreads_of, pair.train, names, label="Measuring the features"),
        pair.dataset.quantities,
        pair.response,
        pair.signs,
        feature,
    )
    # A new key after each click forgets the selection, so that the same card can be clicked again.
    key = f"multiples-{clicks}"
    with st.container(key="multiples"):
        alt = "Both models' average curves for every feature."
        chart(figure, key=key, alt=alt, on_select=partial(_open_card, key, names), selection_mode="points")
    if st.session_state.pop("card-opened", False):
        st.html(_SCROLL_UP.format(clicks), unsafe_allow_javascript=True)


def _two_features(pair: Pair) -> None:
    quantities, first = pair.dataset.quantities, state.feature(pair.dataset.features)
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
    pair = pair.unpinned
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
