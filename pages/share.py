"""Share: the experiment as a link, a file, a report, a model, tables and code."""

import streamlit as st

from pages._share_downloads import code_view, model_view, report_view, tables_view
from pages._share_experiment import experiment_view

# Only the open tab runs, so nothing is trained or written until it is asked for.
VIEWS = {
    "Link and file": experiment_view,
    "Report": report_view,
    "Model": model_view,
    "Curves and scores": tables_view,
    "Code": code_view,
}

st.title("Share")
for tab, view in zip(st.tabs(list(VIEWS), key="share-what", on_change="rerun"), VIEWS.values(), strict=True):
    if tab.open:
        with tab:
            view()
