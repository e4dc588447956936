"""Explore: click a sign, and see both models' curves and scores follow."""

import streamlit as st

from pages.audit_parts.links import link_warnings
from pages.controls.scores import history, scores
from pages.controls.tabs import tabs
from pages.controls.text import text
from pages.explore_parts import views
from pages.explore_parts.caution import caution
from pages.explore_parts.chart import chart_controls, main_chart
from pages.explore_parts.scorecard import scorecard
from pages.shell import state
from pages.shell.work import labelled
from upslope.explain.links.moving import open_links
from upslope.explain.pair.comparison import both_curves, finding, rule
from upslope.explain.pair.scorecard import is_scorecard

feature = state.feature()
pair = state.pair()
curves = both_curves(pair, feature, labelled("Tracing the curves"))

with st.container(key="headline", gap=None):
    st.title(text(rule(pair, feature)), anchor=False)
    st.markdown(text(finding(pair, feature, *curves)))
    caution(feature)

with st.container(key="stage", horizontal=True, gap="medium"):
    with st.container(key="plot", gap="xsmall"):
        main_chart(pair, feature, curves, chart_controls(pair, feature))
        link_warnings(pair, open_links(pair, labelled("Looking for linked columns"), feature))
    with st.container(key="aside", width=290, gap="xsmall"):
        history(scores(pair)[0])

VIEWS = {
    "features": ("All features", views.multiples),
    "two": ("Two features", views.two_features),
    "importance": ("Importance", views.importance),
    "quality": ("Model quality", views.quality),
}
if is_scorecard(pair.experiment):
    VIEWS["scorecard"] = "Scorecard", scorecard
tabs(VIEWS, pair)
