"""Columns that move with a signed one, and the two ways to close the gap."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action
from pages.shell import state
from upslope.experiment.pair import Pair
from upslope.explain.links import words
from upslope.explain.links.finding import OpenLink


def link_warnings(pair: Pair, found: Sequence[OpenLink]) -> None:
    for each in found:
        key = f"link-{each.link.kind}"
        with st.container(key=key, gap="xsmall"):
            st.warning(text(words.link_text(pair, each)), icon=":material/link:")
            with st.container(horizontal=True, gap="xsmall"):
                if signs := each.signable(pair.experiment):
                    action(
                        text(words.signing_text(pair, signs)),
                        partial(state.set_signs, signs),
                        key=f"{key}-sign",
                    )
                if each.removable(pair.experiment):
                    leave = partial(_leave_out, tuple(each.needed))
                    action(text(words.leaving_text(pair, each)), leave, key=f"{key}-leave")


def _leave_out(names: tuple[str, ...]) -> None:
    state.edit(left_out=(*state.experiment().left_out, *names))
