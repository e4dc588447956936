"""The dashboard's entry point: `streamlit run app.py`."""

import streamlit as st
from starlette.middleware import Middleware

from pages.server.sessions import marking_browsers
from pages.server.startup import lifespan

app = st.App("pages/_shell.py", lifespan=lifespan, middleware=[Middleware(marking_browsers)])
