"""One run of the dashboard: act on the viewer's changes, then draw the sidebar and the page."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from pages.controls.text import show_error, text
from pages.controls.widgets import action, apply_changes
from pages.shell import entry, state
from pages.shell.sidebar import sidebar
from pages.shell.uploads import drop_unseen_files
from pages.shell.viewer import viewer
from pages.shell.work import Cancelled, begin_run, end_run
from upslope.data.openml_download import Unreachable
from upslope.data.presets import KING_COUNTY
from upslope.errors import InputError
from upslope.serving import Full


def run_page(name: str, pages: Mapping[str, Any]) -> None:
    try:
        me = viewer()
    except Full as error:
        show_error(error)
        return
    me.page, me.sign_clicked, me.afterwards = name, False, []
    begin_run(me)
    # Fixed places, so that a bar or a message never moves the page's elements and makes them mount again.
    with st.container(key="floating"):
        me.progress = st.empty()
    with st.container(key="notices"):
        notice, me.banner = st.empty(), st.empty()
    state.label_preview()
    try:
        apply_changes()
        _switch(name, pages)
        entered = entry.enter()
        if me.notice:
            with notice.container():
                _show_notice(me.notice)
        elif me.workspace.notes:
            notice.info(text(" ".join(me.workspace.notes)), icon=":material/info:")
        if entered:
            entry.write_address()
            _draw(name, pages[name])
            _switch(name, pages)
            entry.write_address()
            drop_unseen_files(me)
            state.await_full_fit()
            while me.afterwards:
                me.afterwards.pop()()
    except InputError as error:
        me.preview_note = ""
        me.banner.empty()
        show_error(error)
    except Cancelled:
        with me.progress.container(horizontal=True, vertical_alignment="center"):
            st.markdown("Stopped. Change a setting, or go on.")
            action("Resume", _resume, key="resume", type="primary")
    me.notice = None
    end_run(me)


def _draw(name: str, page: Any) -> None:
    """The browser already shows a sign that was just clicked, so the page need not wait for the sidebar."""
    if viewer().sign_clicked:
        try:
            page.run()
        except (InputError, Cancelled):
            sidebar(name)
            raise
        sidebar(name)
    else:
        sidebar(name)
        page.run()


def _show_notice(error: InputError | str) -> None:
    show_error(error)
    if isinstance(error, Unreachable) and state.experiment().source.name != KING_COUNTY.name:
        offer = "Open King County, which needs no network"
        action(offer, lambda: state.open_named(KING_COUNTY.name), key="open-shipped")


def _switch(name: str, pages: Mapping[str, Any]) -> None:
    me = viewer()
    destination, me.destination = me.destination, None
    if destination == name:
        st.rerun()
    if destination is not None and destination in pages:
        me.page = destination
        st.switch_page(pages[destination], query_params=entry.link_query())


def _resume() -> None:
    viewer().cancelled = None
