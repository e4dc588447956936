"""Audit: prove each rule, price it, and ask the data whether to impose it."""

import streamlit as st

from pages._audit_advice import advice_view
from pages._audit_cost import cost_view
from pages._audit_rules import rules_view

VIEWS = {
    "Does the rule hold?": rules_view,
    "What does it cost?": cost_view,
    "Should I impose it?": advice_view,
}

st.title("Audit")
for tab, view in zip(
    st.tabs(list(VIEWS), key="audit-question", on_change="rerun"), VIEWS.values(), strict=True
):
    if tab.open:
        with tab:
            view()
