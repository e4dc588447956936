"""Audit: prove each rule, price it, and ask the data whether to impose it."""

import streamlit as st

from pages._audit_advice import advice_view
from pages._audit_cost import cost_view
from pages._audit_parts import ADVICE
from pages._audit_rules import rules_view
from pages._tabs import tabs

VIEWS = {
    "rules": ("Does the rule hold?", rules_view),
    "cost": ("What does it cost?", cost_view),
    "advice": (ADVICE, advice_view),
}

st.title("Audit", anchor=False)
tabs(VIEWS)
