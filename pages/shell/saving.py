"""The link, the reason for each sign, and the experiment's file."""

from functools import partial
from urllib.parse import urlencode, urljoin, urlsplit

import streamlit as st

from pages.controls.downloads import copy_button, download_after_run
from pages.controls.text import show_error, text
from pages.controls.widgets import bound
from pages.shell import entry, state
from pages.shell.uploads import read_privately, table_box
from pages.shell.work import cached
from upslope.charts.audit import signed_label
from upslope.data.reading import AmbiguousFile
from upslope.data.table import Table
from upslope.errors import InputError
from upslope.experiment import opening, uploads
from upslope.experiment.file import MAX_BYTES, SUFFIX, experiment_from_text, experiment_to_text
from upslope.experiment.setting_groups import Source
from upslope.experiment.settings import LONGEST_REASON, Experiment
from upslope.experiment.uploads import lacking_columns, transferred
from upslope.explain.words import why_question
from upslope.findings.rules import reason_for

_PAGES = {"Explore": "explore", "Audit": "audit", "What-if": "what_if", "SVM": "svm"}


def experiment_view() -> None:
    left, right = st.columns(2, gap="medium")
    with left.container(border=True):
        _reasons()
    with right:
        with st.container(border=True, key="copyable-link"):
            _link()
        with st.container(border=True):
            _save()
            _open()


def _reasons() -> None:
    st.subheader("Why each sign?", anchor=False)
    experiment, dataset = state.experiment(), state.parts().dataset
    if not experiment.active_signs:
        st.caption("No feature has a sign yet. Click ↑ or ↓ beside one in the sidebar, and say why here.")
        return
    standing = any(
        reason_for(experiment, name) for name in experiment.signs.keys() - experiment.reasons.keys()
    )
    about = "Your reasons go into the link, the file and the first screen of the report."
    st.caption(f"{about} Until you type one, the report gives this example's own." if standing else about)
    for name, sign in experiment.active_signs.items():
        bound(
            st.text_input,
            text(signed_label(dataset, name, sign)),
            key=f"reason-{experiment.roles.features.index(name)}",
            value=experiment.reasons.get(name, ""),
            change=partial(_give_reason, name),
            max_chars=LONGEST_REASON,
            placeholder=reason_for(experiment, name) or why_question(sign),
        )


def _give_reason(name: str, reason: str) -> None:
    state.edit(reasons={**state.experiment().reasons, name: reason.strip()})


def _link() -> None:
    st.subheader("Link", anchor=False)
    if not entry.link_query():
        st.caption("This experiment is too large for a link. Save it as a file instead.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        page = st.segmented_control(
            "It opens at", list(_PAGES), default="Explore", required=True, key="link-page"
        )
        here, name = st.context.url or "", _PAGES[page]
        link = f"{urljoin(here, './' if name == 'explore' else name)}?{urlencode(entry.link_query(name))}"
        copy_button("Copy", link, "link")
    with st.container(key="link"):
        st.code(link, language=None)
    notes = ["The address bar always holds such a link too."]
    if state.table().private:
        notes.append("It carries no data: it asks for your file, and checks that it is the same one.")
    if urlsplit(here).hostname in ("localhost", "127.0.0.1", "::1"):
        notes.append(
            "This server is on your own computer, so others need their own Upslope running to open it."
        )
    st.caption(" ".join(notes))


def _save() -> None:
    st.subheader("Experiment file", anchor=False)
    st.caption(
        "Every setting, sign and reason, and the table's digest, in a small readable file. It has no rows."
    )
    download_after_run(
        "Save the experiment", experiment_to_text(state.experiment()), SUFFIX, "save-experiment"
    )


def _open() -> None:
    # New keys empty the uploaders, so that a file is opened once and later edits stay.
    opened = st.session_state.get("experiments-opened", 0)
    if name := st.session_state.pop("experiment-opened", None):
        st.success(f"Opened {text(name)}.", icon=":material/check:")
    file = st.file_uploader(
        "Open a saved experiment",
        ["json"],
        key=f"open-experiment-{opened}",
        max_upload_size=MAX_BYTES // 2**20,
    )
    if file is None:
        return
    try:
        found = _with_table(experiment_from_text(file.getvalue()), key=f"open-table-{opened}")
        if found is None:
            return
        state.adopt(*found)
    except InputError as error:
        show_error(error)
        return
    st.session_state.update({"experiments-opened": opened + 1, "experiment-opened": file.name})
    st.rerun()


def _with_table(experiment: Experiment, key: str) -> tuple[Experiment, Table] | None:
    """None while the viewer has yet to give its table, or to agree to another."""
    source, current, table = experiment.source, state.experiment().source, state.table()
    if source.kind == current.kind and source.holds(table):
        return experiment, table
    if source.kind != "upload":
        return experiment, cached(opening.open_named, source.name, label="Loading the table")[1]
    file = table_box(f"It was made on **{text(source.name)}**. Give that file too, or a newer one.", key=key)
    if file is None:
        return None if lacking_columns(experiment, table) else _offer(experiment, table, current)
    if own := read_privately(_own_table, source, file.getvalue()):
        return experiment, own
    try:
        source, table = read_privately(uploads.read_like, source, file.getvalue(), file.name)
    except AmbiguousFile as question:
        remedy = "Upload the file on the Data page, which asks, and then open the experiment again."
        raise InputError(f"{question.cause} {remedy}") from question
    return _offer(experiment, table, source)


def _own_table(source: Source, data: bytes) -> Table | None:
    """A refusal is a result too, so that it is cached while the offer is on the screen."""
    try:
        return uploads.table_of(source, data)
    except InputError:
        return None


def _offer(experiment: Experiment, table: Table, source: Source) -> tuple[Experiment, Table] | None:
    moved = cached(transferred, experiment, table, source, private=True)
    st.info(f"{text(table.title)} is not the table that the experiment was made on, but it has its columns.")
    return (moved, table) if st.button("Apply the settings to it", key="apply-settings") else None
