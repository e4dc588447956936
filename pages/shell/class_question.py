"""The screen that asks which of a target's several classes to predict, where they have no known order."""

from functools import partial

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound
from pages.shell import state
from pages.shell.work import cached
from upslope.data.assigning import class_question, possible_roles, with_order, with_positive

_MOST_BUTTONS = 8


def ask_for_class() -> bool:
    """False if the screen is taken by the question."""
    table, roles = state.table(), state.experiment().roles
    if not roles.positive_is_open:
        return True
    question = cached(class_question, table, roles)
    classes = [choice.value for choice in question.choices]
    key = f"class-{hash((table.digest, roles.target))}"
    with st.container(width=640):
        st.title("Which class should the models predict?")
        st.markdown(text(question.cause))
        if len(classes) <= _MOST_BUTTONS:
            with st.container(horizontal=True):
                for index, name in enumerate(classes):
                    action(text(name), partial(_choose, name), key=f"class-{index}")
        else:
            box = partial(st.selectbox, index=None, placeholder="Choose one")
            bound(box, "The chance of", classes, key=key, value=None, change=_choose)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            order = st.multiselect("Or put them all in order, lowest first", classes, key=f"{key}-order")
            action(
                "Use this order",
                lambda: state.set_roles(with_order(roles, roles.target, order)),
                key="class-order",
                disabled=len(order) < len(classes),
            )
        bound(
            st.selectbox,
            "Or predict another column",
            [name for name in table.frame.columns if "target" in possible_roles(table, name)],
            key="class-target",
            value=roles.target,
            change=lambda name: state.set_role(name, "target"),
        )
    return False


def _choose(positive: str) -> None:
    state.set_roles(with_positive(state.experiment().roles, positive))
