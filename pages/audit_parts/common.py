"""What the Audit page's three views share."""

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import bound
from pages.shell import state
from pages.shell.viewer import viewer

ADVICE = "Should I impose it?"
_LONG_LIST = 8


def open_advice() -> None:
    viewer().tabs["audit"] = "advice"
    state.go_to("audit")


def no_signs(verb: str) -> None:
    st.info(
        f"No feature has a sign, so there is no rule to {verb}. Click ↑ or ↓ beside a feature in the "
        f"sidebar, or open **{ADVICE}** to see which signs the data support.",
        icon=":material/swap_vert:",
    )


def feature_list(title: str, labels: dict[str, str], captions: list[str], key: str) -> str:
    """A list to pick a feature from, with a line of Markdown under each plain label."""
    with st.container(border=True, height="content" if len(labels) <= _LONG_LIST else 620):
        return bound(
            st.radio,
            title,
            list(labels),
            key=key,
            value=state.feature() if state.feature() in labels else next(iter(labels)),
            change=state.select_feature,
            format_func=lambda name: f"**{text(labels[name])}**",
            captions=captions,
            label_visibility="collapsed",
        )
