"""What a viewer waits for in Chromium: a toggle's repaint, and the first chart after a start."""

import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.harness import duration, heading, ratio, row
from tests.browser.driver import PATIENCE, Dashboard, chromium, serving

TOGGLES = [("bedrooms", -1), ("floors", 1), ("year", 1), ("building_age", -1), ("lat", 1), ("long", -1)]

ONE_CHART = """import plotly.graph_objects as go
import streamlit as st
st.plotly_chart(go.Figure(go.Scatter(y=[1, 3, 2])), key="curves")
"""

# Milliseconds from a click until the frame after the main chart has new data, and until the run has ended.
TIMED_CLICK = """async button => {
    const drawn = () => document.querySelector('.st-key-curves .js-plotly-plot')?._fullData;
    const frame = () => new Promise(requestAnimationFrame);
    const until = async done => {
        while (!done()) await frame();
        await frame();
        return performance.now() - start;
    };
    const before = drawn(), start = performance.now();
    button.click();
    const chart = await until(() => drawn() && drawn() !== before);
    const app = document.querySelector('[data-testid=stApp]');
    return [chart, await until(() => app.dataset.testScriptState === 'notRunning')];
}"""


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
        _toggles(browser)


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


def _toggles(browser) -> None:
    with serving() as server:
        app = Dashboard(browser, server.url).open()
        server.wait_for_kernels()

        def clicks(toggles: list[tuple[str, int]]) -> tuple[float, ...]:
            times = []
            for feature, sign in toggles:
                times.append(app.sign_button(feature, sign).evaluate(TIMED_CLICK))
                app.settle()
            return tuple(median(column) / 1000 for column in zip(*times, strict=True))

        fresh = clicks(TOGGLES)
        clicks([(feature, 0) for feature, _ in reversed(TOGGLES)])
        again = clicks(TOGGLES)
        for what, new, old in zip(("the main chart", "the whole page"), fresh, again, strict=True):
            row(f"Toggle to repaint {what}", duration(new), "a cached redraw", duration(old), ratio(new, old))
