"""Share: the experiment as a link, a file, a report, a model, tables and code."""

import streamlit as st

from pages.controls.widgets import tabs
from pages.share_parts.downloads import code_view, model_view, report_view, tables_view
from pages.share_parts.experiment import experiment_view

VIEWS = {
    "link": ("Link and file", experiment_view),
    "report": ("Report", report_view),
    "model": ("Model", model_view),
    "tables": ("Curves and scores", tables_view),
    "code": ("Code", code_view),
}

st.title("Share", anchor=False)
tabs(VIEWS)
