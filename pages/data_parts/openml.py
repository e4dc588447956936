"""Tables from OpenML: any id, and a fresh copy of the one that is open."""

from time import time

import streamlit as st

from pages.controls.text import show_error
from pages.controls.widgets import action
from pages.shell import state
from pages.shell.viewer import viewer
from pages.shell.work import cached, forget
from upslope.data.loading import load_table, resolve
from upslope.data.openml_download import Unreachable
from upslope.data.presets import KING_COUNTY, PRESETS, Preset
from upslope.data.table import Table
from upslope.experiment.opening import first_experiment, open_named


def openml_form() -> None:
    with (
        st.form("openml", border=False),
        st.container(horizontal=True, vertical_alignment="bottom", wrap=False),
    ):
        st.text_input("Or give an OpenML id", key="openml-id", placeholder="Such as 31", max_chars=40)
        st.form_submit_button("Load", on_click=lambda: viewer().actions.append(_load))
    if error := st.session_state.pop("openml-unreachable", None):
        show_error(error)
        if state.experiment().source.name != KING_COUNTY.name:
            action(
                "Use the shipped King County table", lambda: state.open_named(KING_COUNTY.name), key="shipped"
            )
    else:
        st.caption("It is downloaded once, and then works offline.")


def refresh_button() -> None:
    source = state.experiment().source
    if source.kind == "openml" or (source.kind == "preset" and PRESETS[source.name].openml_id):
        action("Refresh from OpenML", _refresh, key="refresh", icon=":material/refresh:")


def _load() -> None:
    known = resolve(st.session_state["openml-id"])
    try:
        state.open_named(known.name if isinstance(known, Preset) else known)
    except Unreachable as error:
        st.session_state["openml-unreachable"] = str(error)


def _refresh() -> None:
    experiment = state.experiment()
    # Clicks within ten seconds of each other share one download.
    table = cached(_download_again, experiment.source.name, time() // 10, label="Refreshing the table")
    forget(open_named)
    source = experiment.source.edit(digest=table.digest)
    if source == experiment.source:
        st.toast("OpenML has the same table. Nothing has changed.", icon=":material/check:")
        return
    same_columns = table.frame.columns.equals(state.table().frame.columns)
    state.adopt(experiment.edit(source=source) if same_columns else first_experiment(table, source), table)
    st.toast("The table was refreshed from OpenML.", icon=":material/check:")


def _download_again(name: str, moment: float) -> Table:
    """`moment` keeps the cache from answering with an earlier download."""
    return load_table(name, refresh=True)
