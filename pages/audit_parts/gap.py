"""Would a monotone model do as well as the viewer's own?"""

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, chart
from pages.shell import state
from pages.shell.work import labelled
from upslope.charts.audit import gap_figure
from upslope.explain.pair import gap


def gap_view() -> None:
    pair = state.pair()
    found = gap.gap(pair, labelled("Measuring the gap"))
    st.markdown(f"### {text(found.headline)}", anchors=False)
    st.markdown("  \n".join(map(text, found.sentences)))
    for index, caution in enumerate(gap.cautions(pair, labelled("Measuring the gap"))):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.warning(text(caution), icon=":material/warning:")
            action("Go to Data", lambda: state.go_to("data"), key=f"gap-to-data-{index}")
    chart(gap_figure(found.difference), key="audit-gap", alt=f"{gap.TITLE}, and its 95% interval.")
    st.caption(gap.HOW_TO_READ)
