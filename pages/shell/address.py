"""The address bar, which always holds the experiment, the open tab, the feature, and What-if's row."""

import streamlit as st

from pages.server.sessions import went_back
from pages.shell import lessons as learn
from pages.shell import open_row as what_if
from pages.shell import state
from pages.shell.viewer import viewer
from upslope.experiment.link import MAX_LENGTH, to_link


def parameters(page: str | None = None) -> dict[str, str]:
    """The query of a link to what the viewer sees, or would on another page. Empty if it is too long."""
    me, query = viewer(), {"feature": state.feature()}
    if tab := me.tabs.get(page or me.page):
        query["tab"] = tab
    if state.row() is not None:
        query["row"] = str(state.row())
    if edits := what_if.edits_for_link():
        query["edits"] = edits
    query |= learn.choices_for_link()
    link = to_link(state.experiment())
    return query | {"e": link} if len(link) <= MAX_LENGTH else {}


def write() -> None:
    # Writing would add an entry to the browser's history, and so undo a press of Back.
    if not went_back() and (query := parameters()) != st.query_params.to_dict():
        st.query_params.from_dict(query)


def restore_place(query: dict[str, str]) -> None:
    me, number = viewer(), query.get("row", "")
    state.work().feature, me.tabs[me.page] = query.get("feature"), query.get("tab", "")
    known = number.isdecimal() and len(number) < 10 and int(number) < len(state.parts().dataset.table.frame)
    state.select_row(int(number) if known else None)
    what_if.restore_edits(query.get("edits", ""))
    learn.restore_choices(query)
