"""Runs around every page: navigation first, so that something is on screen while the engine loads."""

from pathlib import Path

import streamlit as st

from pages.server import startup
from upslope.charts import STYLESHEET

ASSETS = Path(__file__).parent / "shell"
PAGES = {
    "explore": ("Explore", "Set signs and compare the curves of both models."),
    "audit": ("Audit", "Does each rule hold, what does it cost, and should you impose it?"),
    "what_if": ("What-if", "Edit one row and see why both models predict what they do."),
    "svm": ("SVM", "A linear model whose weights take signs or an order."),
    "data": ("Data", "Bring your own table, and say what its columns are for."),
    "learn": ("Learn", "Short lessons with live models."),
    "share": ("Share", "Links, reports, saved experiments and models to take away."),
}

# The login provider sends everyone back to the home page, so the tab remembers which link it was opening.
_REMEMBER = "<script>sessionStorage.upslopeLink = location.href</script>"
_RETURN = """<script>{
const link = sessionStorage.upslopeLink;
delete sessionStorage.upslopeLink;
if (link && link !== location.href) location.replace(link);
}</script>"""

# No page has an icon: Streamlit would fetch it from Google as the tab's icon.
pages = {name: st.Page(f"{name}.py", title=title, help=summary) for name, (title, summary) in PAGES.items()}
page = st.navigation(list(pages.values()), position="top")
st.set_page_config(
    f"{page.title} · Upslope", str(ASSETS / "icon.svg"), layout="wide", initial_sidebar_state=336
)
st.logo(str(ASSETS / "logo.svg"), icon_image=str(ASSETS / "icon.svg"), size="large")
st.html(ASSETS / "style.css")
st.html(STYLESHEET)
with st.container(key="unseen-listeners"):
    st.html(f"<script>{(ASSETS / 'listeners.js').read_text()}</script>", unsafe_allow_javascript=True)

signed_in = st.user.get("is_logged_in")  # None unless secrets.toml has an [auth] section.
if signed_in is not None:
    with st.container(key="unseen-link"):
        st.html(_RETURN if signed_in else _REMEMBER, unsafe_allow_javascript=True)
    if not signed_in:
        st.title("Sign in to Upslope", anchor=False)
        st.button("Sign in", on_click=st.login, type="primary")
        st.stop()

introduction = st.empty()
if not startup.first_screen.is_set():
    startup.charts.wait()
    from pages.shell.welcome import welcome

    with introduction.container(key="welcome"):
        welcome()
        with st.spinner("Starting the engine…"):
            startup.engine.wait()

from pages.shell.frame import run_page  # noqa: E402

run_page(page.url_path or "explore", pages)
introduction.empty()
if signed_in:
    st.sidebar.button("Sign out", on_click=st.logout, type="tertiary", icon=":material/logout:")
