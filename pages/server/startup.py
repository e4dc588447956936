"""What the server does as it starts. The engine loads in the background, so serving begins at once."""

import asyncio
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from threading import Event, Thread

import streamlit as st

from pages.server.sessions import close_abandoned, drop_old_downloads
from upslope.processes import uncollected

# The stages of a start. A page waits for its stage, as two threads that import the same large packages at
# once can see them half made. Without the lifespan, as under AppTest, there is nothing to wait for.
_STAGES = charts, engine, first_screen = Event(), Event(), Event()
for _stage in _STAGES:
    _stage.set()


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    for stage in _STAGES:
        stage.clear()
    Thread(target=_start, name="upslope-start", daemon=True).start()
    if not st.get_option("server.headless"):
        url = f"http://localhost:{st.get_option('server.port')}/{st.get_option('server.baseUrlPath')}"
        Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    sweeper = asyncio.create_task(_sweep())
    yield
    sweeper.cancel()


async def _sweep() -> None:
    await asyncio.to_thread(engine.wait)
    from pages.server.shared import JOBS, QUOTAS

    await asyncio.gather(close_abandoned(QUOTAS, JOBS), drop_old_downloads())


def _start() -> None:
    try:
        _import_engine()
        from pages.server import shared

        shared.compute_first_screen()
    finally:
        for stage in _STAGES:
            stage.set()
    shared.compile_other_kernels()


def _import_engine() -> None:
    with uncollected():
        import_module("pages.shell.welcome")
        charts.set()
        import_module("pages.shell.frame")
        import_module("upslope.trees.boosted.estimators")
    engine.set()
