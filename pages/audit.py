"""Audit: prove each rule, price it, and ask the data whether to impose it."""

import streamlit as st

from pages._audit_advice import advice_view
from pages._audit_cost import cost_view
from pages._audit_parts import ADVICE, TABS
from pages._audit_rules import rules_view

VIEWS = {
    "Does the rule hold?": rules_view,
    "What does it cost?": cost_view,
    ADVICE: advice_view,
}

st.title("Audit")
for tab, view in zip(st.tabs(list(VIEWS), key=TABS, on_change="rerun"), VIEWS.values(), strict=True):
    if tab.open:
        with tab:
            view()
