"""Streamlit's sessions: whose each one is, and closing those whose tabs have gone.

This is the only module that uses what Streamlit's public interface does not offer, so pyproject.toml allows
one minor release of it. Run tests/browser/test_serving.py, test_links.py and test_lost_work.py before
allowing another.
"""

import asyncio
import gc
import secrets
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING, Any

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

if TYPE_CHECKING:
    from upslope.serving import Jobs, Quotas, TabUsage

_COOKIE = "upslope_browser"
_SWEEP = 1.0  # seconds

_closers: dict[str, Callable[[], None]] = {}


def marking_browsers(app: ASGIApp) -> ASGIApp:
    """Middleware that gives a browser a random cookie, by which its tabs are known to be one person's."""

    async def marked(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("content-type", "").startswith("text/html"):
                    headers.append("set-cookie", f"{_COOKIE}={secrets.token_hex(8)}; Path=/; HttpOnly")
            await send(message)

        new = scope["type"] == "http" and _COOKIE not in HTTPConnection(scope).cookies
        await app(scope, receive, send_with_cookie if new else send)

    return marked


def register_tab(quotas: "Quotas") -> "TabUsage":
    """For a new tab. Its person is their account if they have signed in, or else their browser."""
    session = session_id()
    usage = quotas.enter(session, st.user.get("sub") or st.context.cookies.get(_COOKIE) or session)
    _closers[session] = _session_closer()
    return usage


async def close_abandoned(quotas: "Quotas", jobs: "Jobs") -> None:
    """Streamlit keeps a closed tab's session for a while, but frees it only when another tab closes."""
    patience = _session_lifetime() - 3 * _SWEEP
    while True:
        await asyncio.sleep(_SWEEP)
        gone = {}
        for session, usage in quotas.usages().items():
            connected = runtime.get_instance().is_active_session(session)
            usage.closed = None if connected else usage.closed or monotonic()
            if usage.closed is not None:
                gone[session] = monotonic() - usage.closed
        crowded = bool(gone) and quotas.is_crowded()
        if ended := [session for session, waited in gone.items() if crowded or waited > patience]:
            for session in ended:
                _closers.pop(session)()
                quotas.leave(session)
                jobs.forget(session)
            gc.collect()  # A session's state is full of cycles, and may hold gigabytes.


async def drop_old_downloads() -> None:
    """Streamlit drops generated files only as runs end, so an idle server would keep them for ever."""
    while True:
        await asyncio.sleep(_session_lifetime() / 3)
        runtime.get_instance().media_file_mgr.remove_orphaned_files()  # A file is gone after two calls.


def _session_lifetime() -> float:
    """Seconds for which a disconnected tab can come back."""
    return st.get_option("server.disconnectedSessionTTL")


def session_id() -> str:
    return _this_run().session_id


def went_back() -> bool:
    """Whether this run is for the browser's Back or Forward button."""
    return _this_run().is_history_navigation


def was_reported(key: str) -> bool:
    """Whether the browser sent this widget's value with the click that started the run."""
    state = _this_run().session_state._state
    return state.get_widget_id_from_key(key) in state._new_widget_state.states


def drop_upload(file_id: str) -> None:
    run = _this_run()
    run.uploaded_file_mgr.remove_file(run.session_id, file_id)


def _session_closer() -> Callable[[], None]:
    """A function that closes this run's session, for the server's own thread to call later."""
    session, state = session_id(), _this_run().session_state

    def close() -> None:
        runtime.get_instance().close_session(session)
        # Streamlit's loop holds the session that it served last, whose widgets' callbacks hold its tables.
        state._state.__init__()

    return close


def _this_run() -> Any:
    context = get_script_run_ctx()
    assert context is not None, "Only a page's run has a session."
    return context
