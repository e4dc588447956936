"""Getting a table: the viewer's own file, with the questions that it leaves open, or one from OpenML."""

from dataclasses import dataclass, replace
from functools import partial
from time import time
from typing import Any

import streamlit as st

from pages.controls.text import show_error, text
from pages.controls.widgets import action, bound, dropdown
from pages.shell import state
from pages.shell.uploads import read_privately, refuse_file, table_box
from pages.shell.viewer import viewer
from pages.shell.work import Cancelled, cached, forget
from upslope.data.limits import MAX_COLUMNS, MAX_ROWS
from upslope.data.loading import load_table, resolve
from upslope.data.openml_download import Unreachable
from upslope.data.presets import KING_COUNTY, Preset
from upslope.data.reading import AmbiguousFile, ReadOptions
from upslope.data.table import OwnModel, Table
from upslope.errors import InputError
from upslope.experiment import opening, uploads
from upslope.experiment.opening import first_experiment, open_named
from upslope.experiment.review.own_model import options_for
from upslope.experiment.settings import Experiment
from upslope.experiment.uploads import transferred
from upslope.serving import Full

_CHOICES: dict[str, tuple[str, dict[Any, str]]] = {
    "header_row": ("Column names", {0: "There are none"} | {row: f"In row {row}" for row in range(1, 51)}),
    "delimiter": ("Separator", {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", " ": "Space"}),
    "decimal": ("Numbers", {".": "1,234.5", ",": "1.234,5"}),
    "date_order": ("Dates", {"day-first": "Day first", "month-first": "Month first"}),
    "encoding": ("Encoding", {"utf-8": "UTF-8", "cp1252": "Windows, Western", "utf-16": "UTF-16"}),
}
_GAP_WORDS = ["NA", "N/A", "n/a", "null", "NULL", "NaN", "?"]


@dataclass(frozen=True)
class _Upload:
    """A file and a way to read it. One with a `problem` is kept apart from the viewer's work."""

    data: bytes
    name: str
    options: ReadOptions
    problem: InputError | None = None
    refused: Table | None = None  # read, but not usable under the guessed roles


def upload_box() -> None:
    file = table_box(
        "Upload your own table",
        key="upload",
        help="Delimited text, Excel, Parquet, Stata or ARFF, "
        f"of up to {MAX_ROWS:,} rows and {MAX_COLUMNS} columns.",
    )
    file_id = file.file_id if file else None
    if file_id == st.session_state.get("upload-seen"):
        return
    if file:
        data = file.getvalue()
        _read(_Upload(data, file.name, state.workspace().reading_of(data) or ReadOptions()))
    else:
        _dismiss()
    # Only now, so that a run stopped by a newer click leaves the file to the next run.
    st.session_state["upload-seen"] = file_id
    st.rerun()


def upload_problem() -> None:
    upload = st.session_state.get("upload-unread")
    if upload is None or (problem := upload.problem) is None:
        return
    if isinstance(problem, AmbiguousFile):
        st.info(text(problem.cause), title=f"A question about {text(upload.name)}", icon=":material/help:")
        with st.container(horizontal=True):
            for index, (value, label) in enumerate(problem.choices.items()):
                action(text(label), partial(_read_with, upload, problem.option, value), key=f"answer-{index}")
            _dismiss_button()
        return
    show_error(f"{problem} Your earlier table and experiment are unchanged.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if upload.refused is not None:
            bound(
                st.selectbox,
                "Predict another column",
                list(upload.refused.frame.columns),
                key="other-target",
                value=None,
                change=partial(_read, upload),
                width=280,
            )
        _options_menu(upload)
        _dismiss_button()


def settings_offer() -> None:
    if (earlier := state.work().suggested) is None:
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"This table has the columns of **{text(earlier.source.name)}**. "
            "Use the roles, signs and other settings that you had there?",
            width="stretch",
        )
        action("Use them", partial(_accept, earlier), key="apply-settings", type="primary")
        action("No, start afresh", partial(state.place, suggested=None), key="keep-guesses")


def reading_settings() -> None:
    if (upload := _open_file()) and "upload-unread" not in st.session_state:
        _options_menu(upload)


def read_for_model(own: OwnModel) -> None:
    """Read the file again if the model has levels that were taken for numbers or gaps."""
    upload = _open_file()
    if upload is None or (options := options_for(own, upload.options)) == upload.options:
        return
    if read_privately(uploads.read_upload, upload.data, upload.name, options).digest != state.table().digest:
        _read(replace(upload, options=options))
        st.session_state["read-for-model"] = state.experiment().source, own.digest, upload.options


def read_without_model(own: OwnModel) -> None:
    """Take back the reading that was made for a model, unless that model is under review."""
    source, digest, options = st.session_state.pop("read-for-model", (None, None, None))
    is_for_it = (source, digest) == (state.experiment().source, own.digest)
    if is_for_it and not state.experiment().reference and (upload := _open_file()):
        _read(replace(upload, options=options))


def _options_menu(upload: _Upload) -> None:
    menu = st.popover("Read it differently", key="reading-menu", on_change="rerun")
    if not menu.open:
        return
    with menu:
        bound(
            st.pills,
            "Keep as levels",
            list(dict.fromkeys([*_GAP_WORDS, *upload.options.kept_levels])),
            key="reading-kept_levels",
            value=list(upload.options.kept_levels),
            change=lambda words: _read_with(upload, "kept_levels", tuple(words)),
            selection_mode="multi",
            help="In columns of text, where a word such as NA means “none” rather than “not known”.",
        )
        for option, (label, choices) in _CHOICES.items():
            chosen = getattr(upload.options, option)
            labels = {"auto": "Work it out"} | ({} if chosen is None else {chosen: str(chosen)}) | choices
            dropdown(
                label,
                labels,
                key=f"reading-{option}",
                value="auto" if chosen is None else chosen,
                change=lambda new, option=option: _read_with(upload, option, None if new == "auto" else new),
            )
        if upload.options != ReadOptions():
            label = "Start again" if upload.options.sheet is None else "Choose another sheet"
            action(label, partial(_read, replace(upload, options=ReadOptions())), key="reading-again")


def _dismiss_button() -> None:
    action("Never mind", _dismiss, key="dismiss-upload", type="tertiary")


def _dismiss() -> None:
    st.session_state.pop("upload-unread", None)


def _open_file() -> _Upload | None:
    data, source = state.work().data, state.experiment().source
    return _Upload(data, source.name, source.options or ReadOptions()) if data else None


def _read_with(upload: _Upload, option: str, value: Any) -> None:
    earlier = state.workspace().reading_of(upload.data, value) if option == "sheet" else None
    _read(replace(upload, options=earlier or replace(upload.options, **{option: value})))


def _accept(earlier: Experiment) -> None:
    if (upload := _open_file()) and earlier.source.with_its_levels(ReadOptions()) != ReadOptions():
        _read(replace(upload, options=earlier.source.with_its_levels(upload.options)))
    state.adopt(transferred(earlier, state.table(), state.experiment().source), state.table())


def _read(upload: _Upload, target: str | None = None) -> None:
    """Open the file, or note why not."""
    table = None
    _dismiss()
    try:
        table = read_privately(uploads.read_upload, upload.data, upload.name, upload.options)
        state.reserve_table(table)
        first = cached(opening.first_of_upload, table, upload.options, target, label="Looking at the columns")
        state.take(state.workspace().uploaded(first, table, upload.data))
    except Full as error:
        refuse_file(error)
    except (InputError, Cancelled) as error:
        problem = error if isinstance(error, InputError) else InputError("Reading the file was cancelled.")
        st.session_state["upload-unread"] = replace(
            upload, problem=problem.with_traceback(None), refused=table
        )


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
    if source.kind == "openml" or (source.preset and source.preset.openml_id):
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
