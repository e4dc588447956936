"""What does it cost? The held-out difference with its interval and, on request, each sign's share."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from pages.audit_parts.common import no_signs
from pages.controls.text import text
from pages.controls.widgets import chart
from pages.shell import state
from pages.shell.work import cached, labelled
from upslope.charts.audit import cost_figure, sign_costs_figure
from upslope.experiment.pair import Pair, fit_model
from upslope.experiment.tuning import search
from upslope.explain import pricing

_LABELS: dict[Callable[..., Any], str] = {
    search: "Tuning boosting on the training rows",
    fit_model: "Training a boosted model to compare",
}


def cost_view() -> None:
    if not state.experiment().active_signs and not state.experiment().active_order:
        no_signs("price")
        return
    pair = state.pair()
    cost = pricing.total_cost(pair, _pricing_step)
    st.markdown(f"### {text(cost.headline)}", anchors=False)
    st.markdown("  \n".join(map(text, pricing.cost_text(pair, cost))))
    chart(cost_figure(cost), key="audit-cost", alt=f"{cost.headline}: the difference and its 95% interval.")
    st.caption(pricing.how_to_read(pair))

    if len(pair.signs) > (0 if pair.experiment.active_order else 1):
        st.markdown("##### Which sign costs what?", anchors=False)
        if st.toggle("Retrain with each sign lifted in turn", key="audit-shares"):
            _shares(pair)


def _pricing_step(function: Callable[..., Any], *arguments: Any) -> Any:
    label = _LABELS.get(function, "Measuring the cost")
    return cached(function, *arguments, label=label)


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
