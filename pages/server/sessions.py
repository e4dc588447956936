"""Streamlit's sessions: whose each one is, and closing those whose tabs have gone."""

import asyncio
import gc
import secrets
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit import runtime
from streamlit.runtime.scriptrunner import ScriptRunContext, get_script_run_ctx

if TYPE_CHECKING:
    from upslope.serving.quotas import Quotas, TabUsage

_COOKIE = "upslope_browser"
_SWEEP = 1.0  # seconds

_states: dict[str, Any] = {}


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


def this_run() -> ScriptRunContext:
    context = get_script_run_ctx()
    assert context is not None, "Only a page's run has a session."
    return context


def register_tab(quotas: "Quotas") -> "TabUsage":
    """For a new tab. Its person is their account if they have signed in, or else their browser."""
    run = this_run()
    usage = quotas.enter(
        run.session_id, st.user.get("sub") or st.context.cookies.get(_COOKIE) or run.session_id
    )
    _states[run.session_id] = run.session_state
    return usage


async def close_abandoned(quotas: "Quotas") -> None:
    """Streamlit keeps a closed tab's session for a while, but frees it only when another tab closes."""
    server, patience = runtime.get_instance(), st.get_option("server.disconnectedSessionTTL") - 3 * _SWEEP
    while True:
        await asyncio.sleep(_SWEEP)
        gone = {}
        for session, usage in quotas.usages().items():
            usage.closed = None if server.is_active_session(session) else usage.closed or monotonic()
            if usage.closed is not None:
                gone[session] = monotonic() - usage.closed
        crowded = bool(gone) and quotas.is_crowded()
        if ended := [session for session, waited in gone.items() if crowded or waited > patience]:
            for session in ended:
                server.close_session(session)
                _empty(_states.pop(session))
                quotas.leave(session)
            gc.collect()  # A session's state is full of cycles, and may hold gigabytes.


def _empty(state: Any) -> None:
    """Streamlit's loop holds the session that it served last, whose widgets' callbacks hold its tables."""
    with suppress(AttributeError):  # It has no public way to do this. Without, the next viewer frees them.
        state._state.__init__()
