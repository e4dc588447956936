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
from upslope.data.presets import KING_COUNTY, PRESETS, Preset
from upslope.data.reading import AmbiguousFile, ReadOptions
from upslope.data.table import OwnModel, Table
from upslope.errors import InputError
from upslope.experiment import opening, uploads
from upslope.experiment.opening import first_experiment, open_named
from upslope.experiment.review.own_model import options_for
from upslope.experiment.settings import Experiment
from upslope.experiment.uploads import lacking_columns, transferred, with_text_as_levels
from upslope.serving import Full

_CHOICES: dict[str, tuple[str, dict[Any, str]]] = {
    "header_row": ("Column names", {0: "There are none"} | {row: f"In row {row}" for row in range(1, 51)}),
    "delimiter": ("Separator", {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", " ": "Space"}),
    "decimal": ("Numbers", {".": "1,234.5", ",": "1.234,5"}),
    "date_order": ("Dates", {"day-first": "Day first", "month-first": "Month first"}),
    "encoding": ("Encoding", {"utf-8": "UTF-8", "cp1252": "Windows, Western", "utf-16": "UTF-16"}),
}
_GAP_WORDS = ["NA", "N/A", "n/a", "null", "NULL", "NaN", "?"]


@dataclass
class _Upload:
    """The latest file. It is kept so that it can be read again in another way."""

    data: bytes
    name: str
    options: ReadOptions
    opened: str | None = None  # the digest of the table that it gave
    problem: InputError | None = None
    refused: Table | None = None  # read, but not usable under the guessed roles
    earlier: Experiment | None = None  # on another table with its columns, until the viewer has answered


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
        st.session_state["upload-kept"] = upload = _Upload(file.getvalue(), file.name, ReadOptions())
        _read(upload)
    elif kept := _kept():
        _dismiss(kept)
    # Only now, so that a run stopped by a newer click leaves the file to the next run.
    st.session_state["upload-seen"] = file_id
    st.rerun()


def upload_problem() -> None:
    upload = _kept()
    if upload is None or (problem := upload.problem) is None:
        return
    if isinstance(problem, AmbiguousFile):
        st.info(text(problem.cause), title=f"A question about {text(upload.name)}", icon=":material/help:")
        with st.container(horizontal=True):
            for index, (value, label) in enumerate(problem.choices.items()):
                action(text(label), partial(_read_with, upload, problem.option, value), key=f"answer-{index}")
            _dismiss_button(upload)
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
        _dismiss_button(upload)


def settings_offer() -> None:
    upload = _kept()
    if upload is None or upload.earlier is None or upload.opened != state.table().digest:
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"This table has the columns of **{text(upload.earlier.source.name)}**. "
            "Use the roles, signs and other settings that you had there?",
            width="stretch",
        )
        action("Use them", partial(_accept, upload, upload.earlier), key="apply-settings", type="primary")
        action("No, start afresh", partial(setattr, upload, "earlier", None), key="keep-guesses")


def reading_settings() -> None:
    upload = _kept()
    if upload and upload.problem is None:
        if upload.opened == state.table().digest:
            _options_menu(upload)
        else:
            del st.session_state["upload-kept"]


def read_for_model(own: OwnModel) -> None:
    """Read the file again if the model has levels that were taken for numbers or gaps."""
    upload = _kept()
    if upload is None or upload.opened != state.table().digest:
        return
    if (options := options_for(own, upload.options)) == upload.options:
        return
    if read_privately(uploads.read_upload, upload.data, upload.name, options).digest != upload.opened:
        _read_again(upload, options)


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
            change=partial(_keep_levels, upload),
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
            action(label, partial(_start_again, upload), key="reading-again")


def _dismiss_button(upload: _Upload) -> None:
    action("Never mind", partial(_dismiss, upload), key="dismiss-upload", type="tertiary")


def _dismiss(upload: _Upload) -> None:
    upload.problem = upload.refused = None
    upload.options = state.experiment().source.options or ReadOptions()


def _kept() -> _Upload | None:
    return st.session_state.get("upload-kept")


def _read_with(upload: _Upload, option: str, value: Any) -> None:
    upload.options = replace(upload.options, **{option: value})
    _read(upload)


def _keep_levels(upload: _Upload, words: list[str]) -> None:
    _read_again(upload, replace(upload.options, kept_levels=tuple(words)))


def _read_again(upload: _Upload, options: ReadOptions) -> None:
    """Read the file with other options that leave its columns the same, and keep the viewer's settings."""
    before, table = state.experiment(), state.table()
    was_open, upload.options = upload.opened == table.digest, options
    _read(upload)
    if was_open and upload.problem is None:
        before = with_text_as_levels(before, table, state.table())
        _apply(upload, before, "The file was read again, and your settings are kept.")


def _accept(upload: _Upload, earlier: Experiment) -> None:
    if earlier.source.with_its_levels(ReadOptions()) != ReadOptions():
        upload.options = earlier.source.with_its_levels(upload.options)
        _read(upload)
    _apply(upload, earlier)


def _apply(upload: _Upload, earlier: Experiment, note: str = "") -> None:
    state.adopt(transferred(earlier, state.table(), state.experiment().source, note), state.table())
    upload.earlier = None


def _start_again(upload: _Upload) -> None:
    upload.options = ReadOptions()
    _read(upload)


def _read(upload: _Upload, target: str | None = None) -> None:
    """Open the file, or note why not. The same table again keeps the experiment that the viewer has on it."""
    table = None
    try:
        table = read_privately(uploads.read_upload, upload.data, upload.name, upload.options)
        state.reserve_table(table)
        start = cached(_first_experiment, table, upload.options, target, label="Looking at the columns")
        if start.source != state.experiment().source:
            upload.earlier = _earlier_settings(start, table)
            state.open_table(start, table)
        upload.opened, upload.problem, upload.refused = table.digest, None, None
    except Full as error:
        del st.session_state["upload-kept"]
        refuse_file(error)
    except InputError as error:
        upload.problem, upload.refused = error.with_traceback(None), table
    except Cancelled:
        upload.problem, upload.refused = InputError("Reading the file was cancelled."), None


def _first_experiment(table: Table, options: ReadOptions, target: str | None) -> Experiment:
    return opening.first_experiment(replace(table, target=target), uploads.source_of(table, options))


def _earlier_settings(start: Experiment, table: Table) -> Experiment | None:
    """The latest work that would suit a table that is new to the viewer, unless it is just the guesses."""
    work = [state.experiment(), *(each.experiment for each in reversed(viewer().tables.values()))]
    if any(each.source.digest == table.digest for each in work):
        return None
    suited = (each for each in work if each.source.kind != "preset" and not lacking_columns(each, table))
    return next((each for each in suited if each.edit(source=start.source) != start), None)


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
