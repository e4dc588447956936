"""Streamlit's login, which is on where secrets.toml has an [auth] section."""

import streamlit as st

# The provider sends everyone back to the home page, so the tab itself remembers which link it was opening.
_REMEMBER = "<script>sessionStorage.upslopeLink = location.href</script>"
_RETURN = """<script>{
const link = sessionStorage.upslopeLink;
delete sessionStorage.upslopeLink;
if (link && link !== location.href) location.replace(link);
}</script>"""


def require_sign_in() -> None:
    signed_in = st.user.get("is_logged_in")
    if signed_in is None:
        return
    with st.container(key="unseen-link"):
        st.html(_RETURN if signed_in else _REMEMBER, unsafe_allow_javascript=True)
    if not signed_in:
        st.title("Sign in to Upslope", anchor=False)
        st.button("Sign in", on_click=st.login, type="primary")
        st.stop()


def sign_out_button() -> None:
    if st.user.get("is_logged_in"):
        st.sidebar.button("Sign out", on_click=st.logout, type="tertiary", icon=":material/logout:")
