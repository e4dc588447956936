"""A class on one server: viewers toggle signs at random, each with a pause to look at the result.

Viewers speak Streamlit's WebSocket protocol, since twenty browsers on the server's cores would measure the
browsers. A wait runs from the click until the server has sent the main chart, or the whole page.

    python -m benchmarks.classroom [--viewers 30 50] [--seconds 30] [--pause 5] [--model forest]
        [--app FOLDER]

The same viewers then use a bare Streamlit app, which has the sign controls and one ready-made chart. `--app`
serves another checkout, such as an earlier release.
"""

import argparse
import asyncio
import random
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from time import monotonic
from urllib.parse import parse_qs

import numpy as np
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

from benchmarks.harness import duration, heading, row
from tests.browser.driver import ROOT, serving
from upslope.data.table import Table
from upslope.experiment.link import from_link, to_link
from upslope.experiment.opening import open_named
from upslope.experiment.pair import fit_pair
from upslope.experiment.settings import Experiment
from upslope.explain.pair.spotlight import key_figures
from upslope.model.signs import ARROWS

REFITTED = 8  # Results that are checked against a fit of this process's own.
LONGEST_WAIT = 180

BARE_APP = """import plotly.graph_objects as go
import streamlit as st

signs = [st.segmented_control("Sign", {arrows}, key=f"sign-{{place}}") for place in range({count})]
st.plotly_chart(go.Figure(go.Scatter(y=[len(sign or "") for sign in signs])), key="curves")
"""


@dataclass
class Screen:
    """What one run of the page sent."""

    query: str = ""
    error: str = ""  # the last of the key figures
    failed: bool = False
    chart_at: float = 0.0
    messages: int = 0
    size: int = 0
    controls: dict[int, str] = field(default_factory=dict)  # a feature's position -> its sign widget's id

    def read(self, message: ForwardMsg) -> None:
        element = message.delta.new_element
        self.messages, self.size = self.messages + 1, self.size + message.ByteSize()
        if message.HasField("page_info_changed"):
            self.query = message.page_info_changed.query_string
        elif element.plotly_chart.id.endswith("-curves"):
            self.chart_at = monotonic()
        elif found := re.search(r"-sign-(\d+)$", element.button_group.id):
            self.controls[int(found[1])] = element.button_group.id
        elif found := re.findall(r'class="constrained">([^<]*)</span></b>', element.html.body):
            self.error = found[-1]
        self.failed |= element.HasField("exception") or element.HasField("alert")


@dataclass
class Click:
    signs: dict[str, int]
    screen: Screen
    start: float
    end: float


@dataclass
class Lecture:
    """What one class did on one server."""

    clicks: list[Click]
    errors: int
    processor_seconds: float
    megabytes: float

    def figures(self) -> dict[str, object]:
        clicks, screens = self.clicks, [click.screen for click in self.clicks]
        return {
            "Clicks": len(clicks),
            "Errors": self.errors + sum(screen.failed for screen in screens),
            "Wait for the chart: median, 95th percentile": _waits(
                c.screen.chart_at - c.start for c in clicks
            ),
            "Wait for the whole page": _waits(click.end - click.start for click in clicks),
            "Processor time a click": duration(self.processor_seconds / len(clicks)),
            "Messages a click": round(median(screen.messages for screen in screens)),
            "Kilobytes a click": round(median(screen.size for screen in screens) / 1000),
            "Server memory at the end, MB": round(self.megabytes),
        }


def _waits(times) -> str:
    return ", ".join(map(duration, np.percentile(list(times), [50, 95])))


async def _run_page(socket, widgets: dict[str, str], query: str) -> Screen:
    request = BackMsg()
    request.rerun_script.query_string = query
    for widget, value in widgets.items():
        request.rerun_script.widget_states.widgets.add(id=widget).string_array_value.data.append(value)
    await socket.send(request.SerializeToString())
    screen = Screen(query)
    async with asyncio.timeout(LONGEST_WAIT):
        while True:
            message = ForwardMsg.FromString(await socket.recv())
            screen.read(message)
            if (
                message.HasField("script_finished")
                and message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY
            ):
                return screen


async def _viewer(
    url: str, start: Experiment, query: str, seed: int, end: float, pause: float
) -> list[Click]:
    chance, clicks, widgets = random.Random(seed), [], {}
    signs = {name: start.sign(name).direction for name in start.features}
    async with connect(f"{url.replace('http', 'ws')}/_stcore/stream", max_size=None, proxy=None) as socket:
        screen = await _run_page(socket, widgets, query)
        while monotonic() + (rest := chance.expovariate(1 / pause)) < end:
            await asyncio.sleep(rest)
            place, name = chance.choice(list(enumerate(start.features)))
            signs[name] = chance.choice([sign for sign in ARROWS if sign != signs[name]])
            widgets[screen.controls[place]] = ARROWS[signs[name]]
            clicked = monotonic()
            screen = await _run_page(socket, widgets, screen.query)
            clicks.append(
                Click({name: sign for name, sign in signs.items() if sign}, screen, clicked, monotonic())
            )
    return clicks


async def _lecture(
    server, start: Experiment, query: str, viewers: int, seconds: float, pause: float
) -> Lecture:
    await _viewer(server.url, start, query, 0, 0, pause)
    await asyncio.to_thread(server.wait_for_kernels)
    end, process = monotonic() + seconds, psutil.Process(server.process.pid)
    used = sum(process.cpu_times()[:2])
    outcomes = await asyncio.gather(
        *(_viewer(server.url, start, query, seed, end, pause) for seed in range(viewers)),
        return_exceptions=True,
    )
    clicks = [click for outcome in outcomes if isinstance(outcome, list) for click in outcome]
    errors = sum(not isinstance(outcome, list) for outcome in outcomes) + server.log().count("Traceback")
    return Lecture(clicks, errors, sum(process.cpu_times()[:2]) - used, process.memory_info().rss / 2**20)


def _wrong(clicks: list[Click], start: Experiment, table: Table) -> int:
    """Screens whose link has other signs than their viewer set, or whose error a fresh fit does not give."""
    wrong = sum(from_link(parse_qs(click.screen.query)["e"][0]).signs != click.signs for click in clicks)
    for click in random.Random(0).sample(clicks, min(REFITTED, len(clicks))):
        figures = key_figures(fit_pair(start.edit(signs=click.signs), table), start.features[0])
        wrong += click.screen.error != (figures[-1].constrained if figures else "")
    return wrong


def run(viewers=(30, 50), seconds: float = 30, pause: float = 5, model: str = "", app: Path = ROOT) -> None:
    start, table = open_named("king_county")
    start = start.edit(model=model or start.model)
    query = f"e={to_link(start)}" if model else ""
    with tempfile.TemporaryDirectory() as folder:
        bare = Path(folder, "bare.py")
        bare.write_text(BARE_APP.format(arrows=list(ARROWS.values()), count=len(start.features)))
        for count in viewers:
            lectures = []
            for script, length in ((app.resolve() / "app.py", seconds), (bare, seconds / 3)):
                with serving(script=script) as server:  # A new one, which has cached no fit.
                    lectures.append(asyncio.run(_lecture(server, start, query, count, length, pause)))
            title = f"{count} viewers for {seconds:g} s, pausing {pause:g} s on average"
            heading(title, "Measure", "Upslope", "The bare app")
            ours, plain = (lecture.figures() for lecture in lectures)
            for name, figure in ours.items():
                row(name, figure, plain[name])
            if app == ROOT:  # Another engine may give other scores.
                checked = f"Wrong results (all links checked, {REFITTED} errors refitted)"
                row(checked, _wrong(lectures[0].clicks, start, table), "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--viewers", type=int, nargs="+", default=[30, 50])
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--pause", type=float, default=5)
    parser.add_argument("--model", default="", help="in place of the one that King County opens with")
    parser.add_argument("--app", type=Path, default=ROOT)
    run(**vars(parser.parse_args()))
