"""Test rows that the viewer names: by a mark in a column, or by a second file."""

from dataclasses import replace
from functools import partial

import streamlit as st

from pages.controls.text import show_error, text
from pages.controls.widgets import bound
from pages.shell import state
from pages.shell import uploads as given_files
from pages.shell.uploads import table_box
from pages.shell.viewer import viewer
from pages.shell.work import cached
from upslope.data.named_tests import MOST_MARKS, marks_of
from upslope.data.reading import AmbiguousFile, ReadOptions
from upslope.errors import InputError
from upslope.experiment import uploads
from upslope.experiment.uploads import with_marked_rows, with_test_file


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
    file = table_box("A second file, with the test rows", key="test-file")
    if file is None or file.file_id == st.session_state.get("test-file-seen"):
        return
    answers = st.session_state.setdefault("test-file-options", {})
    options = answers.get(file.file_id, state.experiment().source.with_its_levels(ReadOptions()))
    me, earlier = viewer(), viewer().test_file
    try:
        reading = file.getvalue(), file.name, options
        given_files.hold_test_file(
            table := cached(uploads.read_upload, *reading, label="Reading the file", private=True)
        )
        state.adopt(with_test_file(state.experiment(), table, options))
    except AmbiguousFile as question:
        st.info(text(question.cause), icon=":material/help:")
        for index, (value, label) in enumerate(question.choices.items()):
            answer = {file.file_id: replace(options, **{question.option: value})}
            st.button(text(label), key=f"test-answer-{index}", on_click=answers.update, args=(answer,))
    except InputError as error:
        me.test_file = earlier
        show_error(error)
    else:
        st.session_state["test-file-seen"] = file.file_id
        st.session_state.pop("holdout-asked", None)
        st.rerun()


def _mark_by(column: str, mark: str | None = None) -> None:
    if not (marks := marks_of(state.table(), column)):
        raise InputError(
            f"{column!r} cannot mark the test rows: it must have from 2 to {MOST_MARKS} different values. "
            "Choose another column."
        )
    state.adopt(with_marked_rows(state.experiment(), column, mark or marks[0]))
    st.session_state.pop("holdout-asked", None)
