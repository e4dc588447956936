"""Bring a table, and say what its columns are for."""

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, tabs
from pages.data_parts.columns import column_list, first_rows, spotted_offer
from pages.data_parts.own_model import own_model
from pages.data_parts.policy import label_list, policy_view
from pages.data_parts.setup import giveaways, holdout_settings
from pages.data_parts.target import target_settings
from pages.data_parts.upload import (
    openml_form,
    reading_settings,
    refresh_button,
    settings_offer,
    upload_box,
    upload_problem,
)
from pages.server.shared import is_shared
from pages.shell import state

st.title("Data", anchor=False)

own, public = st.columns([3, 2], gap="medium")
with own:
    upload_box()
with public:
    openml_form()
with st.container():
    upload_problem()
    settings_offer()

table, parts = state.table(), state.parts()
with st.container(border=True):
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None, width="stretch"):
            st.subheader(text(table.title), anchor=False)
            source = table.credit if is_shared(table.alone) else "Only you can see this table."
            st.caption(f"{len(table.frame):,} rows, {len(table.frame.columns):,} columns. {text(source)}")
        reading_settings()
        refresh_button()
        action(
            "Explore this table",
            lambda: state.go_to("explore"),
            key="to-explore",
            type="primary",
            icon=":material/arrow_forward:",
            icon_position="right",
        )
    if notes := (*parts.dataset.notes, *parts.dataset.table.notes):
        with st.container(height=170 if len(notes) > 6 else "content", border=False):
            st.caption("\n".join(f"- {text(note)}" for note in notes))

spotted_offer()
giveaways(parts.train)

predict, hold_out = st.columns(2, border=True)
with predict:
    st.subheader("What to predict", anchor=False)
    target_settings(parts.dataset)
with hold_out:
    st.subheader("Rows held out for testing", anchor=False)
    holdout_settings(parts)

with st.container(border=True, key="own-model"):
    own_model()

tabs(
    {
        "columns": ("Columns", column_list),
        "labels": ("Labels and units", label_list),
        "policy": ("Policy", policy_view),
        "rows": ("First rows", first_rows),
    }
)
