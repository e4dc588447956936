"""What a viewer waits for in Chromium: the first chart after a start."""

import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.harness import duration, heading, ratio, row
from tests.browser.driver import PATIENCE, Dashboard, chromium, serving

ONE_CHART = """import plotly.graph_objects as go
import streamlit as st
st.plotly_chart(go.Figure(go.Scatter(y=[1, 3, 2])), key="curves")
"""


def run() -> None:
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        kernels = {"NUMBA_CACHE_DIR": str(Path(folder, "kernels"))}
        script = Path(folder, "one_chart.py")
        script.write_text(ONE_CHART)
        text, first = _start(browser, environment=kernels)
        starts = [
            (_start(browser, environment=kernels)[1], _start(browser, script=script)[1]) for _ in range(3)
        ]
        warm, plain = map(min, zip(*starts, strict=True))
        heading("Waits in Chromium", "Measure", "Time", "Compared with", "Its time", "Ratio")
        row("First start ever, to the welcome", duration(text), "", "", "")
        row("First start ever, to the chart", duration(first), "", "", "")
        row(
            "Warm start, to the chart", duration(warm), "a one-chart app", duration(plain), ratio(warm, plain)
        )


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
