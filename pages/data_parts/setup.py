"""Which features look too good to be true, and which rows to test on."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from pages.controls.text import show_error, text
from pages.controls.widgets import action, bound, dropdown, number_box
from pages.shell import state
from pages.shell.uploads import ask_how_to_read, read_privately, table_box, take_test_file
from pages.shell.work import cached
from upslope.data.dataset import Dataset
from upslope.data.kinds import guess_date_column, guess_group_column, repeats
from upslope.data.leakage import find_giveaways
from upslope.data.named_tests import MOST_MARKS, marks_of
from upslope.data.reading import AmbiguousFile, ReadOptions
from upslope.data.split import LARGEST_SEED, LARGEST_SHARE, SMALLEST_SHARE, Holdout
from upslope.errors import InputError
from upslope.experiment import uploads
from upslope.experiment.pair import Parts
from upslope.experiment.uploads import with_marked_rows, with_test_file, without_test_file
from upslope.findings.cost import overlap_caution

_MOST_GIVEAWAYS = 3
_WAYS = {
    "random": "At random",
    "date": "The latest dates",
    "group": "Whole groups",
    "mark": "Marked rows",
    "file": "A second file",
}
_AWAITED = {
    "date": "Choose the column that holds the date.",
    "group": "Choose the column that holds the group.",
    "mark": "Choose the column that marks the test rows.",
    "file": "Give the file, with the table's columns.",
}


def giveaways(train: Dataset) -> None:
    found = cached(find_giveaways, train, label="Checking the features")
    for giveaway in found[:_MOST_GIVEAWAYS]:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.warning(text(giveaway.sentence), icon=":material/warning:")
            action(
                "Ignore it",
                partial(state.set_role, giveaway.feature, "ignored"),
                key=f"giveaway-{hash(giveaway.feature)}",
            )


def holdout_settings(parts: Parts) -> None:
    holdout = state.experiment().holdout
    # A way of holding out rows enters the experiment only once its column has been chosen.
    asked_for, way = st.session_state.get("holdout-asked", (None, None))
    way, column = (
        (way, None) if asked_for == (state.table().digest, holdout) else (holdout.by, holdout.column)
    )
    with st.container(horizontal=True):
        dropdown(
            "Hold out",
            _WAYS,
            key="holdout-by",
            value=way,
            change=_hold_out_by,
            help="Use dates if the model will predict the future, and groups if one customer or house can "
            "have several rows. To review your own model, name rows that it was not trained on.",
        )
        if way == "mark":
            mark_choice(column)
        elif way != "file":
            _drawn_rows(way, column)
    if way == "file":
        test_file_box()
    if way != holdout.by:
        st.caption(f"{_AWAITED[way]} Until then, the rows are held out as before.")
    else:
        st.caption(text(_holdout_sentence(parts, holdout)))
    if caution := overlap_caution(state.experiment()):
        st.warning(text(caution), icon=":material/warning:")


def _drawn_rows(way: str, column: str | None) -> None:
    holdout = state.experiment().holdout
    if way != "random":
        bound(
            partial(st.selectbox, index=None, placeholder="Choose one"),
            "Date column" if way == "date" else "Group column",
            list(state.table().frame.columns),
            key="holdout-column",
            value=column,
            change=lambda column: None if column is None else _edit_holdout(by=way, column=column),
        )
    number_box(
        "Share, %",
        round(100 * SMALLEST_SHARE),
        round(100 * LARGEST_SHARE),
        step=5,
        key="holdout-share",
        value=round(100 * holdout.share),
        change=lambda percent: _edit_holdout(share=percent / 100),
        width=80,
    )
    if holdout.by != "date":
        number_box(
            "Seed",
            0,
            LARGEST_SEED,
            key="holdout-seed",
            value=holdout.seed,
            change=lambda seed: _edit_holdout(seed=seed),
            width=80,
        )


def _holdout_sentence(parts: Parts, holdout: Holdout) -> str:
    sizes = f"The models train on {len(parts.train):,} rows and are scored on the other {len(parts.test):,}."
    if holdout.by == "file" and (file := state.experiment().test_file):
        return f"{sizes} Those are the rows of {file.name}."
    if holdout.by == "random" and parts.dataset.classes:
        return f"{sizes} Both parts have the same share of each class."
    if holdout.by == "date" and (undated := cached(Holdout.undated, holdout, parts.dataset)):
        return f"{sizes} The training rows include {undated:,} without a date."
    if holdout.by == "group" and not cached(repeats, state.table(), holdout.column):
        return f"{sizes} No value of this column repeats, so it keeps no rows together."
    return sizes


def _hold_out_by(way: Any) -> None:
    guess = {"date": guess_date_column, "group": guess_group_column}.get(way)
    column = guess(state.table(), state.experiment().roles) if guess else None
    if way != "random" and column is None:
        st.session_state["holdout-asked"] = (state.table().digest, state.experiment().holdout), way
    else:
        _edit_holdout(by=way, column=column)


def _edit_holdout(**changes: Any) -> None:
    state.edit(holdout=replace(state.experiment().holdout, mark=None, **changes), test_file=None)
    st.session_state.pop("holdout-asked", None)


def mark_choice(column: str | None) -> None:
    """Widgets for a horizontal container."""
    table, experiment = state.table(), state.experiment()
    bound(
        partial(st.selectbox, index=None, placeholder="Choose one"),
        "Column",
        [name for name in table.frame.columns if name != experiment.roles.target],
        key="holdout-column",
        value=column,
        change=lambda column: None if column is None else _mark_by(column),
    )
    if column is not None:
        mark = experiment.holdout.mark
        bound(
            st.selectbox,
            "Test rows have",
            list(dict.fromkeys([*cached(marks_of, table, column), mark])),
            key="holdout-mark",
            value=mark,
            change=partial(_mark_by, column),
        )


def test_file_box() -> None:
    label, box = "A second file, with the test rows", f"test-file-{state.table().digest}"
    file = table_box(label, box, emptied=_drop_test_file)
    if file is None or file.file_id == st.session_state.get("test-file-seen"):
        return
    key = f"test-answer-{file.file_id}"
    options = st.session_state.get(key, state.experiment().source.with_its_levels(ReadOptions()))
    try:
        table = read_privately(uploads.read_upload, file.getvalue(), file.name, options)
        take_test_file(table, with_test_file(state.experiment(), table, options))
    except AmbiguousFile as question:
        st.info(text(question.cause), icon=":material/help:")
        ask_how_to_read(question, options, key)
    except InputError as error:
        show_error(error)
    else:
        st.session_state["test-file-seen"] = file.file_id
        st.session_state.pop("holdout-asked", None)
        st.rerun()


def _drop_test_file() -> None:
    state.adopt(without_test_file(state.experiment()))
    _hold_out_by("file")


def _mark_by(column: str, mark: str | None = None) -> None:
    if not (marks := marks_of(state.table(), column)):
        raise InputError(
            f"{column!r} cannot mark the test rows: it must have from 2 to {MOST_MARKS} different values. "
            "Choose another column."
        )
    state.adopt(with_marked_rows(state.experiment(), column, mark or marks[0]))
    st.session_state.pop("holdout-asked", None)
