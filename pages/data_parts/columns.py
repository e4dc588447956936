"""The list of columns: what each holds, what it is for, its missing-value codes and its order."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound, chart, paged
from pages.data_parts.codes import code_settings
from pages.data_parts.order import ask_for_order, is_being_ordered, make_ordered, order_panel, stop_ordering
from pages.data_parts.setup import set_role, set_roles
from pages.shell import state
from pages.shell.work import cached
from upslope.charts.columns import distribution_chart, distribution_strip
from upslope.data.assigning import possible_roles, with_missing
from upslope.data.profile import Profile, profile_column
from upslope.data.roles import ColumnRole, Role
from upslope.data.table import SAMPLE_ROWS

_A_PAGE, _FIRST_ROWS = 25, 200
_WIDTHS = (4.6, 2.4, 1.2, 3.2, 1.6)
_LONGEST_SUMMARY = 110
_ROLES = {
    "target": "Target",
    "number": "Number",
    "date": "Date",
    "ordered": "Ordered category",
    "category": "Unordered category",
    "weight": "Weight",
    "exposure": "Exposure",
    "ignored": "Ignored",
}
_ROLE_HELP = (
    "A **number**, a **date** or an **ordered category** can take a sign; an unordered one cannot."
    "  \nA **weight** says how much each row counts.  \nAn **exposure**, such as years insured, turns a "
    "count or an amount into a rate."
)


def column_list() -> None:
    columns = _listed(state.experiment().roles.columns)
    with st.container(key="column-titles"):
        for cell, title in zip(_row(), ("Column", "Distribution", "Missing", "Role"), strict=False):
            cell.caption(f"**{title}**", help=_ROLE_HELP if title == "Role" else None)
    with st.container(key="column-list"):
        for place, column in columns:
            _column(place, column)
    if len(state.table().frame) > SAMPLE_ROWS:
        st.caption(f"Medians, levels and distributions are from a sample of {SAMPLE_ROWS:,} rows.")


def first_rows() -> None:
    first = state.table().frame.head(_FIRST_ROWS)
    first.index += 1  # as Audit and What-if number them
    st.dataframe(first, placeholder="", alt=f"The first {len(first)} rows of the table")


def _listed(columns: tuple[ColumnRole, ...]) -> Sequence[tuple[int, ColumnRole]]:
    """All of a short list, or one page of what a search finds in a long one."""
    found = list(enumerate(columns))
    if len(found) <= _A_PAGE:
        return found
    with st.container(horizontal=True, vertical_alignment="center"):
        label = "Find a column or a role"
        sought = st.text_input(
            label,
            key="find-column",
            type="search",
            live=True,
            placeholder=label,
            label_visibility="collapsed",
        ).casefold()
        found = [(at, one) for at, one in found if sought in f"{one.name} {_ROLES[one.role]}".casefold()]
        shown = paged(found, _A_PAGE, key="columns-page")
    if not found:
        st.caption("No column matches.")
    return shown


def _row() -> Sequence[Any]:
    return st.columns(_WIDTHS, vertical_alignment="center")


def _column(place: int, column: ColumnRole) -> None:
    table, name = state.table(), column.name
    profile = cached(
        profile_column, table, column, state.experiment().labels.get(name), label="Looking at the columns"
    )
    about, bars, missing, role, more = _row()
    title = f":gray[{text(name)}]" if column.role == "ignored" else f"**{text(name)}**"
    summary = profile.summary[:_LONGEST_SUMMARY] + "…" * (len(profile.summary) > _LONGEST_SUMMARY)
    lines = [f":small[:gray[{text(summary)}]]", *(f":small[*{text(line)}*]" for line in profile.remarks)]
    about.markdown("  \n".join([title, *lines]))
    bars.html(distribution_strip(profile))
    missing.markdown(_percent(profile.missing))
    with role:
        bound(
            st.selectbox,
            f"Role of {text(name)}",
            list(dict.fromkeys((*possible_roles(table, name), column.role))),
            key=f"role-{place}",
            value="ordered" if is_being_ordered(name) else column.role,
            change=partial(_change_role, name),
            format_func=_ROLES.get,
            disabled=column.role == "target",
            label_visibility="collapsed",
        )
    menu = more.popover("Edit", key=f"column-{place}", on_change="rerun", type="tertiary")
    if menu.open:
        with menu, st.container(width=520):
            _details(place, column, profile)
    if is_being_ordered(name):
        order_panel(place, name)


def _change_role(name: str, role: Role) -> None:
    stop_ordering(name)
    if role == "ordered":
        make_ordered(name)
    else:
        set_role(name, role)


def _change_missing(name: str, codes: Sequence[str]) -> None:
    """A code that becomes a level again has no place in the order until the viewer gives it one."""
    before = state.experiment().roles
    roles = with_missing(state.table(), before, name, codes)
    unplaced = set(roles[name].order) - set(before[name].order)
    if not unplaced:
        set_roles(roles)
    if unplaced or is_being_ordered(name):
        ask_for_order(roles, name)


def _reorder(place: int, name: str) -> None:
    ask_for_order(state.experiment().roles, name)
    st.session_state[f"column-{place}"] = False  # closes the menu


def _percent(share: float) -> str:
    if share == 0:
        return ":gray[none]"
    return "< 0.1%" if share < 0.001 else f"{share:.1%}"


def _details(place: int, column: ColumnRole, profile: Profile) -> None:
    name = column.name
    if column.role == "ordered":
        action("Change the order", partial(_reorder, place, name), key=f"reorder-{place}")
    if column.role == "number":
        code_settings(place, column, profile)
    has_levels = column.role in ("ordered", "category")
    bound(
        st.multiselect,
        f"Values of {text(name)} that mean “not known”",
        list(dict.fromkeys((*column.missing, *(profile.labels if has_levels else profile.likely_codes)))),
        key=f"missing-{place}",
        value=list(column.missing),
        change=partial(_change_missing, name),
        accept_new_options=True,
        select_all=False,
        placeholder="Type values to read as empty cells",
    )
    chart(distribution_chart(profile), key=f"distribution-{place}", alt=f"{name}: {profile.summary}")
