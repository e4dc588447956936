"""Special codes: those that the page has spotted, and one column's codes and their labels."""

from functools import partial

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound
from pages.data_parts.setup import set_roles
from pages.shell import state
from pages.shell.work import cached
from upslope.data.assigning import spotted_codes, with_code_label, with_codes, with_spotted
from upslope.data.profile import Profile
from upslope.data.roles import ColumnRole
from upslope.explain.words.phrases import counted, joined
from upslope.model.codes import LONGEST_LABEL, code_text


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
            lambda: set_roles(with_spotted(state.experiment().roles, spotted)),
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
        change=lambda codes: set_roles(with_codes(state.experiment().roles, {name: codes})),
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
    set_roles(with_code_label(state.experiment().roles, name, code, label))
