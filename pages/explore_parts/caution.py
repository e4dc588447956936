"""A caution against a sign that the data oppose. No click waits for it."""

from functools import partial

import streamlit as st

from pages.audit_parts.common import open_advice
from pages.controls.text import text
from pages.controls.widgets import action
from pages.shell import state
from pages.shell.viewer import viewer
from pages.shell.work import NotReady, cached, if_ready
from upslope.experiment.pair import Call
from upslope.explain import advising


def caution(feature: str) -> None:
    experiment, train, place = state.experiment(), state.parts().train, st.empty()

    def show(call: Call) -> None:
        trends = advising.trends_for(experiment, train, call)
        if warning := advising.caution_text(experiment, train, trends, feature):
            with place.container(horizontal=True, vertical_alignment="center", gap="small"):
                st.markdown(f":orange[:material/warning:] {text(warning)}", width="content")
                action(
                    "See why",
                    open_advice,
                    key="caution-why",
                    type="tertiary",
                    icon=":material/arrow_forward:",
                )

    if feature in experiment.active_signs:
        try:
            show(if_ready)
        except NotReady:
            viewer().afterwards.append(
                partial(show, partial(cached, label="Checking the sign", background=True))
            )
