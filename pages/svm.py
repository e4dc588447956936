"""SVM: a linear model whose weights take signs, an order, or both."""

import streamlit as st

from pages.controls.scores import keep_svm_trial, scores
from pages.controls.tabs import tabs
from pages.controls.text import text
from pages.shell import state
from pages.shell.sidebar_model import svm_settings
from pages.shell.work import cached
from pages.svm_parts import views
from pages.svm_parts.order import order_controls
from upslope.explain.pair.comparison import held_out_responses
from upslope.explain.pair.svm import cautions

with st.container(key="headline", gap=None):
    st.title("One weight for each feature, under your rules", anchor=False)
    st.markdown(
        "A **sign** fixes a weight's direction, so the score can only move that way; an **order** only ranks "
        "the weights, and says nothing about direction."
    )

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    order_controls()
    svm_settings()

pair = state.pair(state.experiment().edit(model="svm", reference=None))

with st.container(key="stage", horizontal=True, gap="medium"):
    with st.container(key="plot", gap="xsmall"):
        views.weights(pair)
    with st.container(key="aside", width=290, gap="xsmall"):
        keep_svm_trial(pair, scores(pair)[0])
        views.question(pair)
        for caution in cautions(pair, held_out_responses(pair, cached)):
            st.warning(text(caution), icon=":material/info:")
        views.explore_button()

VIEWS = {
    "scores": ("Scores by class", views.scores),
    "paths": ("Weights over C", views.paths),
    "solver": ("Solver", views.solver),
}
tabs(VIEWS, pair)
