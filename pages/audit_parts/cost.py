"""What does it cost? The held-out difference with its interval and, on request, each sign's share."""

import streamlit as st

from pages.audit_parts.common import no_signs, plain_view
from pages.controls.text import text
from pages.controls.widgets import chart
from pages.shell.work import labelled
from upslope.charts.audit import sign_costs_figure
from upslope.experiment.pair import Pair
from upslope.explain import pricing
from upslope.findings.cost import Cost


def cost_view(finding: Cost) -> None:
    pair = finding.pair
    if not finding.verdict:
        no_signs("price")
        return
    plain_view(finding)
    if len(pair.signs) > (0 if pair.experiment.active_order else 1):
        st.markdown("##### Which sign costs what?", anchors=False)
        if st.toggle("Retrain with each sign lifted in turn", key="audit-shares"):
            _shares(pair)


def _shares(pair: Pair) -> None:
    costs = {
        name: pricing.sign_cost(pair, name, labelled(f"Lifting sign {number} of {len(pair.signs)}"))
        for number, name in enumerate(pair.signs, 1)
    }
    st.markdown(text(pricing.sign_costs_text(pair, costs)))
    chart(
        sign_costs_figure(pair, costs), key="audit-sign-costs", alt="Each sign's cost and its 95% interval."
    )
    st.caption(
        "Each row compares the constrained model with one that keeps every other sign. Features can stand in "
        "for each other, so the rows need not add up to the total."
    )
