"""What each column is called on every page, in the report and in a downloaded model, and its unit."""

from dataclasses import replace
from functools import partial

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import bound, paged
from pages.shell import state
from upslope.data.columns.labels import LONGEST_LABEL, LONGEST_UNIT, ColumnLabel
from upslope.data.roles import ColumnRole
from upslope.data.values import is_text

_A_PAGE = 25


def label_list() -> None:
    st.caption(
        "Every page, the report and a downloaded model use these words. Nothing is trained again. A currency "
        "sign, such as \\$ or €, goes before the number, and any other unit after it."
    )
    columns = sorted(enumerate(state.experiment().roles.columns), key=lambda each: each[1].role != "target")
    for place, column in paged(columns, _A_PAGE, key="labels-page"):
        with st.container(horizontal=True, vertical_alignment="center", width=760, gap="xsmall"):
            _line(place, column)


def _line(place: int, column: ColumnRole) -> None:
    experiment, table, name = state.experiment(), state.table(), column.name
    own, label = table.quantity(name), experiment.labels.get(name, ColumnLabel())
    if column.role == "target":
        is_number = experiment.roles.positive is None
    else:
        cells = table.frame[name]
        is_number = column.role == "number" or not (
            column.role in ("date", "ordered", "category") or is_text(cells) or cells.dtype.kind == "M"
        )
    st.markdown(text(name), width=220)
    box = partial(bound, st.text_input, label_visibility="collapsed")
    box(
        f"Label of {text(name)}",
        key=f"label-{place}",
        value=label.text,
        change=partial(_change, name, "text"),
        max_chars=LONGEST_LABEL,
        placeholder=own.label if own.label != name else "Label",
    )
    box(
        f"Unit of {text(name)}",
        key=f"unit-{place}",
        value=label.unit,
        change=partial(_change, name, "unit"),
        max_chars=LONGEST_UNIT,
        placeholder=(own.prefix or own.unit or "Unit") if is_number else "",
        disabled=not is_number,
        width=130,
    )


def _change(name: str, part: str, words: str) -> None:
    labels = state.experiment().labels
    state.edit(labels={**labels, name: replace(labels.get(name, ColumnLabel()), **{part: words})})
