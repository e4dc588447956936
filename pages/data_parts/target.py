"""What to predict: a number, one class against the rest, or ordered classes."""

from functools import partial

import streamlit as st

from pages.controls.decision import class_picker
from pages.controls.text import text
from pages.controls.widgets import action, bound
from pages.data_parts.columns import ask_for_order, is_being_ordered, make_ordered, order_panel, stop_ordering
from pages.shell import state
from pages.shell.work import cached
from upslope.data.assigning import classes_of, possible_roles, with_positive
from upslope.data.dataset import Dataset
from upslope.data.roles import Roles
from upslope.data.values import is_text
from upslope.experiment.remembered import for_other_outcome, outcome_name, with_rules_of


def target_settings(dataset: Dataset) -> None:
    table, roles = state.table(), state.experiment().roles
    classes = cached(classes_of, table, roles[roles.target]) if roles.exposure is None else ()
    with st.container(horizontal=True):
        bound(
            st.selectbox,
            "Target",
            [name for name in table.frame.columns if "target" in possible_roles(table, name)],
            key="target",
            value=roles.target,
            change=_set_target,
        )
        if roles.order:
            class_picker()
        elif classes:
            # No class has an empty name, so the empty option can stand for predicting the number.
            as_number = roles.positive is None or not is_text(table.frame[roles.target])
            bound(
                st.selectbox,
                "Positive class",
                ["", *classes] if as_number else list(classes),
                key="positive",
                value=roles.positive or "",
                change=lambda name: state.set_roles(with_positive(roles, name or None)),
                format_func=lambda name: name or "None: predict the number",
                help="The outcome whose chance is predicted. A sign of ↑ makes it more likely.",
            )
    if len(classes) > 2 or roles.order:
        _order_settings(roles)
    st.caption(text(_target_sentence(dataset, roles, len(classes))))
    other = for_other_outcome(state.experiment(), state.work().past)
    if other and not state.experiment().signs:
        action(
            text(f"Use the signs that you set for {outcome_name(other.roles)}"),
            lambda: state.adopt(with_rules_of(state.experiment(), other)),
            key="same-signs",
        )


def _set_target(name: str) -> None:
    stop_ordering(state.experiment().roles.target)
    state.set_role(name, "target")


def _order_settings(roles: Roles) -> None:
    is_asking = is_being_ordered(roles.target)
    with st.container(horizontal=True, vertical_alignment="center"):
        bound(
            st.checkbox,
            "Ordered classes",
            key="ordered-classes",
            value=bool(roles.order) or is_asking,
            change=_set_ordered,
            help="Such as grades or ratings. A sign of ↑ then holds for the chance of every class or higher.",
        )
        if roles.order and not is_asking:
            reorder = partial(ask_for_order, roles, roles.target)
            action("Change the order", reorder, key="reorder-target", type="tertiary")
    if is_asking:
        order_panel(roles.columns.index(roles[roles.target]), roles.target)


def _set_ordered(is_ordered: bool) -> None:
    roles = state.experiment().roles
    stop_ordering(roles.target)
    if is_ordered:
        make_ordered(roles.target)
    elif roles.order:
        is_number = not is_text(state.table().frame[roles.target])
        state.set_roles(with_positive(roles, None if is_number else roles.order[-1]))


def _target_sentence(dataset: Dataset, roles: Roles, n_classes: int) -> str:
    weighted = f" Each row counts by its {roles.weight}." if roles.weight else ""
    if roles.positive is None or dataset.classes is None:
        rate = f" per unit of {roles.exposure}" if roles.exposure else ""
        return f"The models predict a number: {roles.target}{rate}.{weighted}"
    rest = f" There are {n_classes} classes, so it is this one against the rest." if n_classes > 2 else ""
    if roles.order:
        rest = f" From lowest to highest, the classes are {' < '.join(roles.order)}."
    return (
        f"The models predict the chance that {roles.target} is {dataset.classes[1]}, as it is in "
        f"{dataset.y.mean():.1%} of the rows.{rest}{weighted}"
    )
