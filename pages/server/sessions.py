"""Streamlit's sessions: whose each one is, and closing those whose tabs have gone."""

import asyncio
import gc
import secrets
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pages.server import internals

if TYPE_CHECKING:
    from upslope.serving.quotas import Quotas, TabUsage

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
    session = internals.session_id()
    usage = quotas.enter(session, st.user.get("sub") or st.context.cookies.get(_COOKIE) or session)
    _closers[session] = internals.session_closer()
    return usage


async def close_abandoned(quotas: "Quotas") -> None:
    """Streamlit keeps a closed tab's session for a while, but frees it only when another tab closes."""
    patience = _session_lifetime() - 3 * _SWEEP
    while True:
        await asyncio.sleep(_SWEEP)
        gone = {}
        for session, usage in quotas.usages().items():
            usage.closed = None if internals.is_connected(session) else usage.closed or monotonic()
            if usage.closed is not None:
                gone[session] = monotonic() - usage.closed
        crowded = bool(gone) and quotas.is_crowded()
        if ended := [session for session, waited in gone.items() if crowded or waited > patience]:
            for session in ended:
                _closers.pop(session)()
                quotas.leave(session)
            gc.collect()  # A session's state is full of cycles, and may hold gigabytes.


async def drop_old_downloads() -> None:
    """Streamlit drops generated files only as runs end, so an idle server would keep them for ever."""
    while True:
        await asyncio.sleep(_session_lifetime() / 3)
        internals.expire_downloads()


def _session_lifetime() -> float:
    """Seconds for which a disconnected tab can come back."""
    return st.get_option("server.disconnectedSessionTTL")
