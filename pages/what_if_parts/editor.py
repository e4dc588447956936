"""A row's values as boxes to type in, in real units."""

import math
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound
from pages.shell import state
from pages.shell.open_row import move, set_value, undo_edits
from pages.shell.work import cached
from upslope.data.spread import ValueInput, as_typed, decimals_of, typed_moment
from upslope.experiment.case import Case, ValueInputs
from upslope.experiment.labels import CONSTRAINED
from upslope.explain.pair.what_if import influential, shares

_MOST_BOXES, _BOXES_WHEN_WIDE, _BOXES_IN_VIEW = 24, 10, 14


def editor(case: Case, value_inputs: ValueInputs) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Edit its values", anchor=False)
        action("Undo edits", undo_edits, key="undo-edits", type="tertiary", disabled=not case.edits)
    names = list(value_inputs) if len(value_inputs) <= _MOST_BOXES else _short_list(case, value_inputs)
    places = {name: place for place, name in enumerate(case.pair.experiment.roles.features)}
    # A long list scrolls by itself, so that the predictions stay in view. A row cut in half shows that.
    with st.container(key="values", gap="xsmall", height=555 if len(names) > _BOXES_IN_VIEW else "content"):
        for first in range(0, len(names), 2):
            for name, column in zip(names[first : first + 2], st.columns(2, gap="xsmall"), strict=False):
                with column.container(gap=None):
                    _box(case, value_inputs[name], f"value-{places[name]}")
                    _mark(case, value_inputs[name])


def audits_move(case: Case, value_inputs: ValueInputs) -> None:
    """A switch between the two values of the counterexample that the viewer came from."""
    if (sent := move()) is None or sent[0] not in value_inputs:
        return
    name, values = sent
    value_input = value_inputs[name]
    bound(
        st.segmented_control,
        f"The counterexample from Audit: {text(value_input.quantity.label)}",
        [0, 1],
        key="audits-move",
        value=next((end for end in (0, 1) if values[end] == case.values[name]), None),
        change=lambda end: None if end is None else set_value(case, name, values[end]),
        format_func=lambda end: text(value_input.show(values[end], exact=True)),
    )


def feature_picker(label: str, value_inputs: ValueInputs, key: str) -> None:
    bound(
        st.selectbox,
        label,
        list(value_inputs),
        key=key,
        value=state.feature(),
        change=state.select_feature,
        format_func=lambda name: value_inputs[name].quantity.label,
    )


def _short_list(case: Case, value_inputs: ValueInputs) -> list[str]:
    """Ranked on the unedited row, so that boxes stay where they are while the viewer types."""
    found = cached(shares, case.unedited(), label="Explaining the prediction")[CONSTRAINED]
    leading = influential(found, _BOXES_WHEN_WIDE)
    st.caption(f"These {len(leading)} of the {len(value_inputs)} features matter most for this row.")
    feature_picker("Find another to edit", value_inputs, key="find-value")
    return list(dict.fromkeys([*leading, *case.edits, state.feature()]))


def _box(case: Case, value_input: ValueInput, key: str) -> None:
    quantity, name = value_input.quantity, value_input.quantity.name
    value, sign = case.values[name], case.pair.sign(name)
    shown = None if math.isnan(value) else quantity.real(value)
    # An empty box means missing, which is offered where the table has missing values.
    optional = shown is None or value_input.spread.missing_share > 0 or math.isnan(case.original[name])
    options: dict[str, Any]
    if quantity.has_levels:
        widget: Callable[..., Any] = st.selectbox
        options = {"options": quantity.levels, "placeholder": "missing"}
    elif quantity.kind == "date" and (value % 1 > 0 or (value_input.spread.values % 1).any()):
        # Streamlit's own box for a time has no seconds.
        widget, shown = st.text_input, None if shown is None else quantity.format(shown)
        options = {"placeholder": "missing"}
    elif quantity.kind == "date":
        widget, shown = st.date_input, None if shown is None else pd.Timestamp(shown).date()
        options = {"min_value": date.min, "max_value": date.max, "format": "YYYY-MM-DD"}
    else:
        widget, shown = st.number_input, None if shown is None else as_typed(shown)
        decimals = max(value_input.decimals, decimals_of(shown or 0) if name in case.edits else 0)
        options = {"step": value_input.step, "format": f"%.{decimals}f", "placeholder": "missing"}
    # Emptied, a widget goes to its default.
    empty: dict[str, Any] = {"value": None if optional else shown}
    if quantity.has_levels:
        empty = {"index": None} if optional else {}
    label = text(quantity.axis_title) + (f" {sign.mark}" if sign else "")
    bound(
        partial(widget, **empty),
        label,
        key=f"{key}-{quantity.kind}-{optional}",
        value=shown,
        change=partial(_edit, case, value_input),
        **options,
    )


def _edit(case: Case, value_input: ValueInput, typed: Any) -> None:
    quantity = value_input.quantity
    if quantity.kind == "date" and isinstance(typed, str):
        typed = typed_moment(typed)
    set_value(case, quantity.name, None if typed is None else float(quantity.encoded(typed)))


def _mark(case: Case, value_input: ValueInput) -> None:
    name = value_input.quantity.name
    if name in case.edits:
        st.caption(f"was {text(value_input.show(case.original[name]))}")
    if code := value_input.quantity.code(case.values[name]):
        st.caption(text(code.label or "a special code"))
    if value_input.outside(case.values[name]):
        st.markdown(f":small[:red[:material/warning: {text(value_input.warning(case.values[name]))}]]")
