"""The user's own words for each feature's reason code."""

from functools import partial

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import bound
from pages.shell import state
from upslope.experiment.settings import LONGEST_REASON
from upslope.explain.reasons import VALUE

_SHOWN_AT_ONCE = 30


def wording_view() -> None:
    experiment, quantities = state.experiment(), state.parts().dataset.quantities
    with st.expander("Word the reason codes yourself"):
        st.caption(
            "When a feature hurts a row, What-if and `upslope predict --reasons` name it with its value. "
            f"Give your own words instead, such as “Too few years in the job”. `{VALUE}` stands for the "
            "row's value. The words are saved with the experiment and the model."
        )
        names = list(quantities)
        if len(names) > _SHOWN_AT_ONCE:
            names = [st.selectbox("Feature", names, format_func=lambda name: quantities[name].label)]
        boxes = st.container(horizontal=True)
        for name in names:
            bound(
                boxes.text_input,
                text(quantities[name].label),
                key=f"wording-{experiment.roles.features.index(name)}",
                value=experiment.reason_wording.get(name, ""),
                change=partial(_word, name),
                live=True,  # So that a click on the download gets what the box shows.
                width=350,
                max_chars=LONGEST_REASON,
                placeholder=f"{quantities[name].label}: {VALUE}",
            )


def _word(name: str, wording: str) -> None:
    state.edit(reason_wording={**state.experiment().reason_wording, name: wording.strip()})
