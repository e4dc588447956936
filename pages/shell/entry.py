"""What a viewer arrives at: their link's experiment, the served file, or the default preset.

The address bar always holds the experiment, the open tab, the feature, and What-if's row.
"""

from contextlib import suppress

import streamlit as st

from pages.controls.text import show_error, text
from pages.controls.widgets import action
from pages.server.sessions import went_back
from pages.server.shared import SERVED, SERVED_FILE, open_served
from pages.shell import lessons, open_row, state
from pages.shell.class_question import ask_for_class
from pages.shell.uploads import Offer, ask_for_lacking, ask_how_to_read, offer, read_privately, table_box
from pages.shell.viewer import viewer
from pages.shell.work import cached
from upslope.data.presets import KING_COUNTY
from upslope.data.reading import AmbiguousFile, ReadOptions
from upslope.data.table import Table
from upslope.errors import InputError
from upslope.experiment import opening
from upslope.experiment.link import MAX_LENGTH, Sealed, from_link, read_linked, to_link
from upslope.experiment.review.reviewing import Answers


def enter() -> bool:
    """Open the viewer's table. False if the screen is taken by a question that must be answered first."""
    me = viewer()
    if me.link is None or went_back():
        me.link = st.query_params.to_dict()
    try:
        if "e" in me.link and not _follow_link(me.link):
            return False
    except InputError as error:
        me.notice = f"The link could not be opened. {error}"
        me.link = {}
    if not me.workspace.tables and not _open_default():
        return False
    if not (ask_for_lacking() and ask_for_class()):
        me.link.pop("e", None)  # The experiment is open, and only the place on the page still waits.
        return False
    if me.link:
        _restore_place(me.link)
        me.link = {}
    return True


def _follow_link(query: dict[str, str]) -> bool:
    wanted, data = from_link(query["e"]), None
    if isinstance(wanted, Sealed):
        table = lessons.known_table(wanted) or _served_table(wanted)
        if table is None:
            table, data = _own_file(wanted) or _ask_for_file(wanted) or (None, None)
    elif wanted.source.kind == "upload":
        raise InputError("It names a file, but not in the way that Upslope's links do. Ask for a new link.")
    else:
        table = _load_linked(wanted.source.name)
    if table is None:
        return False
    experiment = wanted.open(table) if isinstance(wanted, Sealed) else wanted
    lesson = number if (number := query.get("from-lesson", "")).isdecimal() and len(number) < 3 else None
    state.take(state.workspace().opened(experiment, table, data, lesson))
    return True


def _own_file(sealed: Sealed) -> tuple[Table, bytes] | None:
    """The browser's Back can lead to another reading of the viewer's file."""
    own = state.workspace().own
    if own and own.data and own.experiment.source.name == sealed.name:
        with suppress(InputError):
            return read_privately(read_linked, sealed, own.data), own.data
    return None


def _load_linked(name: str) -> Table | None:
    """The link stays in the address bar for as long as its table cannot be had."""
    try:
        return cached(opening.open_named, name, label="Loading the table")[1]
    except InputError as error:
        with st.container(width=640):
            st.title("This experiment's table could not be loaded")
            show_error(error)
            st.markdown("The link is still good, so you can also come back to it later.")
            with st.container(horizontal=True):
                st.button("Try again", type="primary", icon=":material/refresh:")
                _drop_link_button()
        return None


def _served_table(sealed: Sealed) -> Table | None:
    if SERVED_FILE is None or (SERVED.experiment is None and SERVED_FILE.name != sealed.name):
        return None
    try:
        _, table = cached(open_served, sealed.options or ReadOptions(), label="Reading the file")
    except InputError:
        return None
    return table if sealed.fits(table) else None


def _ask_for_file(sealed: Sealed) -> tuple[Table, bytes] | None:
    screen = st.empty()
    with screen.container(width=640):
        st.title("This experiment needs its table")
        st.markdown(
            f"It was made on the file **{text(sealed.name)}**. A link never carries data, so give that file "
            "here. Upslope checks that it is the same table, and shows it to nobody else."
        )
        file = table_box("The experiment's table", key="linked-file")
        problem = st.container()
        _drop_link_button()
    if file is None:
        return None
    try:
        table = read_privately(read_linked, sealed, file.getvalue())
        sealed.open(table)
    except InputError as error:
        with problem:
            show_error(error)
        return None
    screen.empty()
    return table, file.getvalue()


def _drop_link_button() -> None:
    action("Start without it", _drop_link, key="drop-link", type="tertiary", icon=":material/arrow_forward:")


def _drop_link() -> None:
    viewer().link = {}


def _open_default() -> bool:
    if SERVED_FILE is not None:
        options = st.session_state.get("served-options", ReadOptions())
        try:
            experiment, table = cached(open_served, options, label="Reading the file")
            state.adopt(experiment, table)
            if table.model and not experiment.reference:
                offer(Offer(table.model, Answers()))
                state.go_to("data")
            return True
        except AmbiguousFile as question:
            st.title("One question about the file")
            st.markdown(text(question.cause))
            ask_how_to_read(question, options, "served-options")
            return False
        except InputError as error:
            viewer().notice = f"{SERVED_FILE.name} could not be opened, so this is an example. {error}"
    state.open_named(KING_COUNTY.name)
    return True


def link_query(page: str | None = None) -> dict[str, str]:
    """The query of a link to what the viewer sees, or would on another page. Empty if it is too long."""
    me, query = viewer(), {"feature": state.feature()}
    if tab := me.tabs.get(page or me.page):
        query["tab"] = tab
    if state.row() is not None:
        query["row"] = str(state.row())
    if edits := open_row.edits_for_link():
        query["edits"] = edits
    if lesson := state.work().lesson:
        query["from-lesson"] = lesson
    query |= lessons.choices_for_link()
    link = to_link(state.experiment())
    return query | {"e": link} if len(link) <= MAX_LENGTH else {}


def write_address() -> None:
    # Writing would add an entry to the browser's history, and so undo a press of Back.
    if not went_back() and (query := link_query()) != st.query_params.to_dict():
        st.query_params.from_dict(query)


def _restore_place(query: dict[str, str]) -> None:
    me, number = viewer(), query.get("row", "")
    state.place(feature=query.get("feature"))
    me.tabs[me.page] = query.get("tab", "")
    known = number.isdecimal() and len(number) < 10 and int(number) < len(state.parts().dataset.table.frame)
    state.select_row(int(number) if known else None)
    open_row.restore_edits(query.get("edits", ""))
    lessons.restore_choices(query)
