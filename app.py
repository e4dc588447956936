"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st

from pages._startup import lifespan

app = st.App("pages/_shell.py", lifespan=lifespan)
