"""The columns' labels and units, and the policy table, which holds those and every rule, code and order."""

from dataclasses import replace
from functools import partial

import streamlit as st

from pages.controls.downloads import download_after_run
from pages.controls.text import show_error, text
from pages.controls.widgets import action, bound, paged
from pages.shell import state
from pages.shell.uploads import table_box
from upslope.data.roles import ColumnRole
from upslope.data.units import LONGEST_LABEL, LONGEST_UNIT, ColumnLabel
from upslope.data.values import is_text
from upslope.errors import InputError
from upslope.experiment.policy import apply_policy, without_unchecked
from upslope.experiment.policy_table import MAX_BYTES, policy_table, read_policy
from upslope.export.spreadsheet import to_csv

_A_PAGE = 25
_EXAMPLE = """column, rule, turn, codes, reason
income, down, , , More income must never raise the risk
age, valley, 45
*, , , no record = -9 | never late = -7"""
_MOST_LISTED = 50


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


def policy_view() -> None:
    st.caption(
        "A policy is a small table with a line for each column: its rule and the reason for it, its special "
        "codes, the order of its levels, its label and its unit. It applies to any table with those columns."
    )
    outcome = st.container(key="policy-outcome-box")
    # New keys empty the boxes, so that a policy is applied once and later edits stay.
    count = st.session_state.get("policies-applied", 0)
    pasting, files = st.columns([3, 2], gap="medium")
    with files:
        file = table_box("Or load one", key=f"policy-file-{count}", max_upload_size=MAX_BYTES // 2**20)
        saved = to_csv(policy_table(state.experiment(), state.table())).decode()
        download_after_run("Save this table's policy", saved, "-policy.csv", "save-policy")
        st.caption("The saved file has a line for every feature, ready to fill in with a spreadsheet.")
    with pasting, st.form(f"policy-{count}", border=False):
        pasted = st.text_area("Paste a policy", placeholder=_EXAMPLE, height=150)
        submitted = st.form_submit_button("Apply")
    if submitted and pasted.strip():
        _apply(pasted.encode(), "the pasted policy", count)
    elif file is not None:
        _apply(file.getvalue(), file.name, count)
    with outcome:
        _outcome()


def _apply(content: bytes, name: str, count: int) -> None:
    try:
        policy = read_policy(content, name)
        applied = apply_policy(policy, state.experiment(), state.table(), state.work().past)
        state.adopt(applied.experiment)
    except InputError as error:
        st.session_state.pop("policy-outcome", None)
        show_error(error)
        return
    outcome = state.experiment(), applied.summary, applied.unmatched
    st.session_state.update({"policies-applied": count + 1, "policy-outcome": outcome})
    st.rerun()


def _outcome() -> None:
    """Say what the last policy did. What it could not apply stays, since that qualifies every verdict."""
    now = state.experiment()
    experiment, summary, unmatched = st.session_state.get("policy-outcome", (None, "", ()))
    unchecked = [each.text for each in now.cautions if each.kind == "unchecked"]
    if experiment == now:
        st.success(text(summary), icon=":material/check:")
    if unmatched := unmatched if experiment == now else unchecked:
        listing = "\n".join(f"- {text(each)}" for each in unmatched[:_MOST_LISTED])
        if len(unmatched) > _MOST_LISTED:
            listing += f"\n- And {len(unmatched) - _MOST_LISTED:,} more."
        st.warning(listing, title="What did not match", icon=":material/warning:")
    if unchecked:
        action(
            "Withdraw these lines",
            lambda: state.adopt(without_unchecked(state.experiment())),
            key="policy-withdraw",
            help="Until then, the Audit page and the report list them as not checked.",
        )
