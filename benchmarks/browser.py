"""What a newcomer meets: the waits of a first start and a first `review`, and the first screen."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.harness import duration, heading, ratio, row
from tests.browser.driver import PATIENCE, Dashboard, chromium, serving
from tests.browser.legibility import first_screen

ONE_CHART = """import plotly.graph_objects as go
import streamlit as st
st.plotly_chart(go.Figure(go.Scatter(y=[1, 3, 2])), key="curves")
"""
REVIEW = """import upslope
sales = upslope.load_dataset("king_county")
houses = sales.X[["sqft_living", "grade", "lat"]].assign(price=sales.target.real(sales.y))[:3000]
upslope.review(houses, "price", {"sqft_living": 1}).verdicts
"""


def run() -> None:
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        kernels = {"NUMBA_CACHE_DIR": str(Path(folder, "kernels"))}
        script = Path(folder, "one_chart.py")
        script.write_text(ONE_CHART)
        text, first = _start(browser, environment=kernels)
        starts = [
            (_start(browser, environment=kernels)[1], _start(browser, script=script)[1]) for _ in range(2)
        ]
        warm, plain = map(min, zip(*starts, strict=True))
        heading("Starts", "Measure", "Time", "Times the bare app's start")
        waits = {
            "A bare app of one chart, to the chart": plain,
            "First start ever, to the welcome": text,
            "First start ever, to the chart": first,
            "Warm start, to the chart": warm,
        }
        for what, wait in waits.items():
            row(what, duration(wait), ratio(wait, plain))
        for what in ("First `review` ever", "A later one, in a new process"):
            wait, lines = _review({"NUMBA_CACHE_DIR": str(Path(folder, "other kernels"))})
            row(f"{what} (lines printed: {lines})", duration(wait), ratio(wait, plain))

        with serving(environment=kernels) as server:
            words, smallest, share = first_screen(Dashboard(browser, server.url, 1280, 720).open().page)
        heading("Beside the sidebar, at 1280×720", "Words and figures", "Smallest type", "The chart's share")
        row(len(words), f"{smallest:g} px", f"{share:.0%}")


def _review(environment: dict[str, str]) -> tuple[float, int]:
    """Seconds from launching Python until the verdicts are there, and the lines that it printed."""
    start, command = perf_counter(), [sys.executable, "-c", REVIEW]
    ended = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    return perf_counter() - start, len((ended.stdout + ended.stderr).splitlines())


def _start(browser, **options) -> tuple[float, float]:
    """Seconds from launching the server until anything is on the page, and until the chart is."""
    start = perf_counter()
    with serving(**options) as server:
        app = Dashboard(browser, server.url)
        app.page.goto(server.url, wait_until="commit")

        def until(selector: str) -> float:
            # This looks at every frame. `wait_for_selector` looks as seldom as twice a second.
            app.page.wait_for_function(f"document.querySelector('{selector}')", timeout=PATIENCE)
            return perf_counter() - start

        times = until("h1, .st-key-curves"), until(".st-key-curves .scatterlayer .trace")
        app.close()
    return times
