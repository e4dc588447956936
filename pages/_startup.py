"""What the server does as it starts. The engine loads in the background, so serving begins at once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from threading import Event, Thread

import streamlit as st
from streamlit import cli_util

# Pages wait for this: two threads that import the same large packages at once can see them half made.
engine_loaded = Event()
engine_loaded.set()


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    engine_loaded.clear()
    Thread(target=_load_engine, name="upslope-start", daemon=True).start()
    if not st.get_option("server.headless"):
        url = f"http://localhost:{st.get_option('server.port')}/{st.get_option('server.baseUrlPath')}"
        Thread(target=cli_util.open_browser, args=(url,), daemon=True).start()
    yield


def _load_engine() -> None:
    try:
        import_module("pages._frame")
        from pages._warm_up import warm_up
    finally:
        engine_loaded.set()
    warm_up()
