"""Audit: prove each rule, price it, find weak groups and periods, and ask the data whether to impose it."""

import streamlit as st

from pages.audit_parts.advice import advice_view
from pages.audit_parts.common import ADVICE
from pages.audit_parts.cost import cost_view
from pages.audit_parts.rules import rules_view
from pages.audit_parts.stability import stability_view
from pages.controls.tabs import tabs

VIEWS = {
    "rules": ("Does the rule hold?", rules_view),
    "cost": ("What does it cost?", cost_view),
    "stability": ("Is it stable?", stability_view),
    "advice": (ADVICE, advice_view),
}

st.title("Audit", anchor=False)
tabs(VIEWS)
