"""Putting a column's levels in order. The panel is part of the page, so a stray click loses nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound
from pages.data_parts.setup import set_roles
from pages.shell import state
from pages.shell.work import cached
from upslope.data.assigning import known_order, levels_to_order, orderable_alike, with_order
from upslope.data.roles import Roles
from upslope.explain.words.phrases import joined


@dataclass
class _Draft:
    """An order that is not saved yet, and the missing-value codes that leave these levels."""

    levels: tuple[str, ...]
    missing: tuple[str, ...]
    picked: list[str] = field(default_factory=list)
    for_others: bool = True

    @property
    def order(self) -> list[str]:
        """The last level needs no click."""
        left = [level for level in self.levels if level not in self.picked]
        return self.picked + left * (len(left) == 1)


def make_ordered(name: str) -> None:
    """Order the column at once if its order is known, and otherwise ask."""
    roles, earlier = state.experiment().roles, state.work().remembered.orders.get(name, ())
    if order := known_order(state.table(), roles, name, earlier):
        set_roles(with_order(roles, name, order))
    else:
        ask_for_order(roles, name)


def ask_for_order(roles: Roles, name: str) -> None:
    _drafts()[name] = _Draft(levels_to_order(state.table(), roles[name]), roles[name].missing)


def is_being_ordered(name: str) -> bool:
    return name in _drafts()


def stop_ordering(name: str) -> None:
    _drafts().pop(name, None)


def order_panel(place: int, name: str) -> None:
    draft = _drafts()[name]
    order, complete = draft.order, len(draft.order) == len(draft.levels)
    alike = cached(orderable_alike, state.table(), state.experiment().roles, name, draft.levels)
    with st.container(border=True, key=f"order-panel-{place}"):
        bound(
            st.pills,
            f"Click the levels of **{text(name)}** from lowest to highest. A second click takes one back.",
            range(len(draft.levels)),
            key=f"order-{place}-{hash(draft.levels)}",
            value=[draft.levels.index(level) for level in draft.picked],
            change=lambda places: setattr(draft, "picked", [draft.levels[each] for each in places]),
            format_func=lambda each: text(draft.levels[each]),
            selection_mode="multi",
        )
        st.markdown(" → ".join([f"**{text(level)}**" for level in order] + ["…"] * (not complete)))
        if alike:
            bound(
                st.checkbox,
                text(f"Use this order for {joined(list(alike))} too"),
                key=f"order-others-{place}",
                value=draft.for_others,
                change=partial(setattr, draft, "for_others"),
            )
        with st.container(horizontal=True):
            save, fill = partial(_save, name, draft), partial(setattr, draft, "picked")
            action("Save order", save, key=f"save-{place}", type="primary", disabled=not complete)
            listed = list(dict.fromkeys((*draft.picked, *draft.levels)))
            action("Take the rest as listed", partial(fill, listed), key=f"rest-{place}", disabled=complete)
            reverse = partial(fill, order[::-1])
            action("Reverse", reverse, key=f"reverse-{place}-{hash(tuple(order))}", disabled=not complete)
            action("Cancel", partial(stop_ordering, name), key=f"no-order-{place}", type="tertiary")


def _save(name: str, draft: _Draft) -> None:
    roles = state.experiment().roles
    others = orderable_alike(state.table(), roles, name, draft.order) if draft.for_others else {}
    roles = roles.replacing(replace(roles[name], missing=draft.missing))
    orders: dict[str, Sequence[str]] = {name: draft.order, **others}
    for column, order in orders.items():
        roles = with_order(roles, column, order)
    set_roles(roles)
    for column in orders:
        stop_ordering(column)


def _drafts() -> dict[str, _Draft]:
    return st.session_state.setdefault(f"order-drafts-{state.table().digest}", {})
