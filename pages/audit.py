"""Audit: a tab for each question, under the cautions that qualify all the answers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from pages.audit_parts.advice import advice_view
from pages.audit_parts.change import change_view
from pages.audit_parts.common import cautions, plain_view
from pages.audit_parts.cost import cost_view
from pages.audit_parts.rules import cliffs_view, rules_view
from pages.audit_parts.stability import stability_view
from pages.controls.decision import decision_controls
from pages.controls.widgets import tabs
from pages.shell import state
from pages.shell.work import labelled
from upslope.findings import QUESTIONS
from upslope.findings.premises import Premises

# The findings that have controls. Any other is drawn from its evidence.
VIEWS: dict[str, Callable[[Any], None]] = {
    "change": change_view,
    "rules": rules_view,
    "cost": cost_view,
    "stability": stability_view,
    "fairness": lambda finding: plain_view(finding, partial(decision_controls, finding.pair)),
    "advice": advice_view,
    "cliffs": cliffs_view,
}
asked = [each for each in QUESTIONS if each.suits(state.experiment())]


def draw(tab: str) -> None:
    pair = state.pair()
    with st.container(key="premises"):
        cautions(Premises(pair, labelled("Checking the features")).cautions, "premises")
    for each in asked:
        if each.tab and each.tab[0] == tab:
            VIEWS.get(each.name, plain_view)(each(pair, labelled(each.working)))


st.title("Audit", anchor=False)
labels: dict[str, str] = {}
for tab, label in (each.tab for each in asked if each.tab):
    labels.setdefault(tab, label)  # The first finding on a tab names it.
tabs({tab: (label, partial(draw, tab)) for tab, label in labels.items()})
