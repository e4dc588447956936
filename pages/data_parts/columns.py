"""The list of columns: what each holds and is for, its special and missing-value codes, and its order."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound, chart, paged, search_box
from pages.shell import state
from pages.shell.work import cached
from upslope.charts.columns import distribution_chart, distribution_strip
from upslope.data.assigning import (
    known_order,
    levels_to_order,
    orderable_alike,
    possible_roles,
    spotted_codes,
    with_code_label,
    with_codes,
    with_missing,
    with_order,
    with_spotted,
)
from upslope.data.profile import Profile, profile_column
from upslope.data.roles import ColumnRole, Role, Roles
from upslope.data.table import SAMPLE_ROWS
from upslope.experiment.protected import can_be_banded, read_bands, with_protected, write_bands
from upslope.experiment.remembered import earlier_order
from upslope.explain.words import counted, joined
from upslope.model.codes import LONGEST_LABEL, code_text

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
        sought = search_box("Find a column or a role", "find-column")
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
    is_asking = is_being_ordered(name) and column.role != "target"  # The target's panel stands higher up.
    about, bars, missing, role, more = _row()
    title = f":gray[{text(name)}]" if column.role == "ignored" else f"**{text(name)}**"
    if name in state.experiment().protected:
        title += " :violet-badge[Protected]"
    summary = profile.summary
    if len(summary) > _LONGEST_SUMMARY:
        summary = f"{summary[:_LONGEST_SUMMARY]}…"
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
            value="ordered" if is_asking else column.role,
            change=partial(_change_role, name),
            format_func=_ROLES.get,
            disabled=column.role == "target",
            label_visibility="collapsed",
        )
    menu = more.popover("Edit", key=f"column-{place}", on_change="rerun", type="tertiary")
    if menu.open:
        with menu, st.container(width=520):
            _details(place, column, profile)
    if is_asking:
        order_panel(place, name)


def _change_role(name: str, role: Role) -> None:
    stop_ordering(name)
    if role == "ordered":
        make_ordered(name)
    else:
        state.set_role(name, role)


def _change_missing(name: str, codes: Sequence[str]) -> None:
    """A code that becomes a level again has no place in the order until the viewer gives it one."""
    before = state.experiment().roles
    roles = with_missing(state.table(), before, name, codes)
    unplaced = set(roles[name].order) - set(before[name].order)
    if not unplaced:
        state.set_roles(roles)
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
    _protection(place, column)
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


def _protection(place: int, column: ColumnRole) -> None:
    name, bands = column.name, state.experiment().protected.get(column.name)
    if column.role == "target" and bands is None:
        return
    bound(
        st.checkbox,
        "Protected: never learn from it, and compare its groups on Audit",
        key=f"protected-{place}",
        value=bands is not None,
        change=lambda is_on: _protect(name, "") if is_on else _unprotect(name),
    )
    if bands is not None and can_be_banded(state.table(), name):
        bound(
            st.text_input,
            "Bands start at",
            key=f"bands-{place}",
            value=write_bands(bands),
            change=partial(_protect, name),
            placeholder="Such as 62, for “under 62” and “62 or more”",
        )


def _protect(name: str, bands: str) -> None:
    state.adopt(with_protected(state.experiment(), state.table(), {name: read_bands(bands)}))


def _unprotect(name: str) -> None:
    state.edit(
        protected={each: bands for each, bands in state.experiment().protected.items() if each != name}
    )


def spotted_offer() -> None:
    spotted = cached(spotted_codes, state.table(), state.experiment().roles, label="Looking for codes")
    if not spotted:
        return
    codes = [code_text(code) for code in sorted({code for found in spotted.values() for code in found})]
    where = next(iter(spotted)) if len(spotted) == 1 else counted(len(spotted), "column")
    look = "looks like a special code" if len(codes) == 1 else "look like special codes"
    offer = (
        f"In {where}, {joined(codes)} {look}, such as “no record”. A declared code has an effect of its own, "
        "and is not taken as an amount."
    )
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.info(text(offer), icon=":material/tag:")
        action(
            "Declare it" if len(codes) == 1 else "Declare them",
            lambda: state.set_roles(with_spotted(state.experiment().roles, spotted)),
            key="declare-codes",
        )


def code_settings(place: int, column: ColumnRole, profile: Profile) -> None:
    name, declared = column.name, [code_text(code.value) for code in column.codes]
    bound(
        st.multiselect,
        f"Special codes of {text(name)}",
        list(dict.fromkeys((*declared, *profile.likely_codes))),
        key=f"codes-{place}",
        value=declared,
        change=lambda codes: state.set_roles(with_codes(state.experiment().roles, {name: codes})),
        accept_new_options=True,
        select_all=False,
        placeholder="Type codes, such as -7, -8, -9",
        help="Each code keeps an effect of its own. To rank one as best or worst, open More beside Signs.",
    )
    for code in column.codes:
        bound(
            st.text_input,
            f"What {text(code_text(code.value))} means",
            key=f"code-label-{place}-{code_text(code.value)}",
            value=code.label,
            change=partial(_set_label, name, code.value),
            max_chars=LONGEST_LABEL,
            placeholder="Such as: no record",
        )
    if column.codes:
        st.caption("A meaning also goes to the other columns with this code, unless they have their own.")


def _set_label(name: str, code: float, label: str) -> None:
    state.set_roles(with_code_label(state.experiment().roles, name, code, label))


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
        return [*self.picked, *left] if len(left) == 1 else self.picked


def make_ordered(name: str) -> None:
    """Order the column at once if its order is known, and otherwise ask."""
    roles, earlier = state.experiment().roles, earlier_order(name, state.work().past)
    if order := known_order(state.table(), roles, name, earlier):
        state.set_roles(with_order(roles, name, order))
    else:
        ask_for_order(roles, name)


def ask_for_order(roles: Roles, name: str) -> None:
    _drafts()[name] = _Draft(levels_to_order(state.table(), roles[name]), roles[name].missing)


def is_being_ordered(name: str) -> bool:
    return name in _drafts()


def stop_ordering(name: str) -> None:
    _drafts().pop(name, None)


def order_panel(place: int, name: str) -> None:
    """Part of the page and not a menu, so that a stray click loses nothing."""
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
        chain = [f"**{text(level)}**" for level in order]
        st.markdown(" → ".join(chain if complete else [*chain, "…"]))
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
    state.set_roles(roles)
    for column in orders:
        stop_ordering(column)


def _drafts() -> dict[str, _Draft]:
    return st.session_state.setdefault(f"order-drafts-{state.table().digest}", {})
