"""From a click on a sign to the main chart in Chromium, beside a bare Streamlit app with the same figures.

The bare app is one control and one chart, with its figures ready in memory. The apps take turns. A frame is
blank if it shows no chart, old or new.
"""

import tempfile
from pathlib import Path
from statistics import median

from benchmarks.harness import duration, heading, ratio, row
from tests.browser.driver import Dashboard, chromium, serving
from tests.browser.legibility import TIMED_CLICK

CLICKS = [("bedrooms", -1), ("floors", 1), ("year", 1), ("building_age", -1), ("lat", 1)]

BARE_APP = """import json, pathlib
import plotly.graph_objects as go
import streamlit as st

@st.cache_resource
def figure(number):
    spec = json.loads(pathlib.Path(__file__).with_name(f"{number}.json").read_text())
    width = spec["layout"].pop("width")
    return go.Figure(spec["data"], spec["layout"], _validate=False), int(width)

st.set_page_config(layout="wide")
chosen, width = figure(st.segmented_control("Figure", range(COUNT), default=0, required=True))
st.plotly_chart(chosen, key="curves", width=width)
"""

_FIGURE = """chart => JSON.stringify(
    {data: chart.data, layout: {...chart.layout, template: {}}},
    (name, value) => name.startsWith('_') ? undefined : value)"""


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
            bare, new, again, plain = Dashboard(browser, bare_server.url).open(), [], [], []
            for number, click in enumerate(CLICKS, 1):
                new.append(timed_click(app, app.sign_button(*click)))
                keep_figure(number)
                bare.click(str(number))
            for feature, _ in reversed(CLICKS):
                app.set_sign(feature, 0)
            for number, click in enumerate(CLICKS, 1):
                again.append(timed_click(app, app.sign_button(*click)))
                plain.append(timed_click(bare, bare.page.get_by_role("radio", name=str(number))))

    repaint = median(chart for chart, _, _ in plain)
    columns = "To the chart", "Times the bare app's", "To the whole page", "Blank frames"
    heading("A click on a sign, in Chromium", "Medians", *columns)
    for what, clicks in {
        "The bare app's repaint": plain,
        "A new sign": new,
        "A sign tried before": again,
    }.items():
        chart, page, blank = zip(*clicks, strict=True)
        row(what, duration(median(chart)), ratio(median(chart), repaint), duration(median(page)), sum(blank))


def timed_click(app: Dashboard, button) -> tuple[float, float, int]:
    chart, page, blank = button.evaluate(TIMED_CLICK)
    app.settle()
    return chart / 1000, page / 1000, blank
