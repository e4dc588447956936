"""The bands and points of a model without interactions."""

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import bound
from pages.share_parts.common import download
from pages.shell import state
from pages.shell.work import cached, labelled
from upslope.charts.text import table_html
from upslope.experiment.pair import Pair
from upslope.explain.effects.bands import card_of
from upslope.explain.pair.scorecard import bands_table, how_to_read, summary_table, whole_table
from upslope.export.spreadsheet import to_csv

_LINES_SHOWN, _HEIGHT = 12, 440


def scorecard(pair: Pair) -> None:
    card, quantities = cached(card_of, pair.constrained, label="Listing the bands"), pair.dataset.quantities
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(text(how_to_read(pair, card)), width="stretch")
        table = to_csv(whole_table(pair, labelled("Listing the bands")))
        options = {"key": "get-scorecard", "disabled": pair.preview}
        download("Download the scorecard", lambda: table, "-scorecard.csv", "text/csv", **options)
    left, right = st.columns(2, gap="large")
    left.html(table_html(summary_table(pair, card)))
    with right:
        feature = bound(
            st.selectbox,
            "The bands of",
            list(quantities),
            key="bands-of",
            value=state.feature(),
            change=state.select_feature,
            format_func=lambda name: quantities[name].label,
        )
        bands = bands_table(pair, card, feature)
        with st.container(key="bands", height=_HEIGHT if len(bands.lines) > _LINES_SHOWN else "content"):
            st.html(table_html(bands))
    st.caption("The download has every digit. Fewer trees, or fewer leaves in each, give fewer bands.")
