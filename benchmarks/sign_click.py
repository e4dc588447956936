"""From a click on a sign to the main chart in Chromium, beside a bare Streamlit app with the same figures.

The bare app is one control and one chart, with its figures ready in memory. Like the dashboard's, its chart
takes its width from the page, so Streamlit hides it until it has measured the room. A second bare tab is told
the width in advance. The apps take turns. A new sign's fit and curves are timed apart, in this process, and
taken off the dashboard's wait.
"""

import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.harness import duration, heading, row
from tests.browser.driver import Dashboard, chromium, serving
from upslope.experiment.cache_keys import identify
from upslope.experiment.opening import open_named
from upslope.experiment.pair import fit_pair
from upslope.explain.pair.comparison import both_curves

CLICKS = [("bedrooms", -1), ("floors", 1), ("year", 1), ("building_age", -1), ("lat", 1)]

BARE_APP = """import json, pathlib
import plotly.graph_objects as go
import streamlit as st

@st.cache_resource
def figure(number, told):
    spec = json.loads(pathlib.Path(__file__).with_name(f"{number}.json").read_text())
    width = spec["layout"]["width"] if told else spec["layout"].pop("width")
    return go.Figure(spec["data"], spec["layout"], _validate=False), int(width)

st.set_page_config(layout="wide")
number = st.segmented_control("Figure", range(COUNT), default=0, required=True)
chosen, width = figure(number, "told" in st.query_params)
st.plotly_chart(chosen, key="curves", width=width)
"""

_FIGURE = """chart => JSON.stringify(
    {data: chart.data, layout: {...chart.layout, template: {}}},
    (name, value) => name.startsWith('_') ? undefined : value)"""

# Milliseconds from a click until the frame after a new main chart shows, and until the run has ended.
_TIMED_CLICK = """async button => {
    const chart = () => document.querySelector('.st-key-curves .js-plotly-plot');
    const shown = () => chart() !== before && chart()?.querySelector('.trace')?.checkVisibility();
    const frame = () => new Promise(requestAnimationFrame);
    const until = async done => {
        while (!done()) await frame();
        await frame();
        return performance.now() - start;
    };
    const app = document.querySelector('[data-testid=stApp]'), before = chart(), start = performance.now();
    button.click();
    return [await until(shown), await until(() => app.dataset.testScriptState === 'notRunning')];
}"""


def run() -> None:
    with chromium() as browser, serving() as server, tempfile.TemporaryDirectory() as name:
        folder, app = Path(name), Dashboard(browser, server.url).open()
        server.wait_for_kernels()
        (folder / "bare.py").write_text(BARE_APP.replace("COUNT", str(len(CLICKS) + 1)))

        def keep_figure(number: int) -> None:
            figure = app.keyed("curves").locator(".js-plotly-plot").evaluate(_FIGURE)
            (folder / f"{number}.json").write_text(figure)

        keep_figure(0)
        with serving(script=folder / "bare.py") as bare_server:
            bare, told = (Dashboard(browser, bare_server.url).open(query) for query in ("", "?told=1"))
            new = []
            for number, click in enumerate(CLICKS, 1):
                new.append(_timed(app, app.sign_button(*click)))
                keep_figure(number)
                bare.click(str(number))
                told.click(str(number))
            for feature, _ in reversed(CLICKS):
                app.set_sign(feature, 0)
            again, plain, once = [], [], []
            for number, click in enumerate(CLICKS, 1):
                again.append(_timed(app, app.sign_button(*click)))
                for tab, times in ((bare, plain), (told, once)):
                    times.append(_timed(tab, tab.page.get_by_role("radio", name=str(number))))

    work = list(map(min, _fits_and_curves(), _fits_and_curves()))
    repaint = median(chart for chart, _ in plain)
    heading("A click on a sign, in Chromium", "Median wait", "Time", "Times the bare app's")
    row("The bare app's repaint", duration(repaint), "")
    row("New signs, to the main chart", duration(median(chart for chart, _ in new)), "")
    row("Their fit and curves", duration(median(work)), "")
    waits = {
        "The bare app, told the chart's width": [chart for chart, _ in once],
        "New signs, beyond the fit and curves": [
            chart - own for (chart, _), own in zip(new, work, strict=True)
        ],
        "Signs tried before, to the main chart": [chart for chart, _ in again],
        "Signs tried before, to the whole page": [page for _, page in again],
    }
    for what, times in waits.items():
        row(what, duration(median(times)), f"{median(times) / repaint:.2f}×")


def _timed(app: Dashboard, button) -> tuple[float, float]:
    chart, page = button.evaluate(_TIMED_CLICK)
    app.settle()
    return chart / 1000, page / 1000


def _fits_and_curves() -> list[float]:
    """Seconds for the steps that each click makes new, as on a server that holds the earlier ones."""
    (experiment, table), held, times = open_named("king_county"), {}, []

    def call(function, *arguments):
        if (key := (function, identify(arguments))) not in held:
            held[key] = function(*arguments)
        return held[key]

    fit_pair(experiment, table, call)
    for feature, sign in CLICKS:
        experiment, start = experiment.with_signs({feature: sign}), perf_counter()
        both_curves(fit_pair(experiment, table, call), feature, call)
        times.append(perf_counter() - start)
    return times
