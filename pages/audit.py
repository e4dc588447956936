"""Audit: prove each rule, price it, find weak groups and periods, and ask the data whether to impose it."""

import streamlit as st

from pages.audit_parts.advice import advice_view
from pages.audit_parts.common import ADVICE
from pages.audit_parts.cost import cost_view
from pages.audit_parts.gap import gap_view
from pages.audit_parts.rules import rules_view
from pages.audit_parts.stability import stability_view
from pages.controls.widgets import tabs
from pages.shell import state

GAP = "Would a monotone model do as well?", gap_view
VIEWS = {
    "rules": ("Does the rule hold?", rules_view),
    "cost": GAP if state.experiment().reference else ("What does it cost?", cost_view),
    "stability": ("Is it stable?", stability_view),
    "advice": (ADVICE, advice_view),
}

st.title("Audit", anchor=False)
tabs(VIEWS)
