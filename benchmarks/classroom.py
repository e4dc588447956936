"""A class on one server: viewers toggle signs at random, each with a pause to look at the result.

Viewers speak Streamlit's WebSocket protocol, since twenty browsers on the server's cores would measure the
browsers. A wait runs from the click until the server has sent the main chart, or the whole page.

    python -m benchmarks.classroom [--viewers 20] [--seconds 30] [--pause 5] [--app FOLDER]

`--app` serves another checkout, such as an earlier release, to the same viewers.
"""

import argparse
import asyncio
import random
import re
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from urllib.parse import parse_qs

import numpy as np
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

from benchmarks.harness import duration, heading, row
from tests.browser.driver import ROOT, serving
from upslope.experiment.link import from_link
from upslope.experiment.opening import open_named
from upslope.experiment.pair import fit_pair
from upslope.explain.pair.scores import score_lines
from upslope.model.signs import ARROWS

REFITTED = 8  # Results that are checked against a fit of this process's own.
LONGEST_WAIT = 180


@dataclass
class Screen:
    """What one run of the page sent."""

    query: str = ""
    score: str = ""
    failed: bool = False
    chart_at: float = 0.0
    controls: dict[int, str] = field(default_factory=dict)  # a feature's position -> its sign widget's id

    def read(self, message: ForwardMsg) -> None:
        element = message.delta.new_element
        if message.HasField("page_info_changed"):
            self.query = message.page_info_changed.query_string
        elif element.plotly_chart.id.endswith("-curves"):
            self.chart_at = monotonic()
        elif found := re.search(r"-sign-(\d+)$", element.button_group.id):
            self.controls[int(found[1])] = element.button_group.id
        elif found := re.search(r'class="score-table".*?<tbody>.*?<td>(.*?)<', element.html.body):
            self.score = found[1]
        self.failed |= element.HasField("exception") or element.HasField("alert")


@dataclass
class Click:
    signs: dict[str, int]
    screen: Screen
    start: float
    end: float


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


async def _viewer(url: str, seed: int, end: float, pause: float) -> list[Click]:
    chance, clicks, widgets = random.Random(seed), [], {}
    async with connect(f"{url.replace('http', 'ws')}/_stcore/stream", max_size=None, proxy=None) as socket:
        screen = await _run_page(socket, widgets, "")
        start = from_link(parse_qs(screen.query)["e"][0])
        signs = dict.fromkeys(start.features, 0) | {
            name: sign.direction for name, sign in start.signs.items()
        }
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


async def _class(server, viewers: int, seconds: float, pause: float) -> tuple[list, list[float]]:
    await _viewer(server.url, 0, 0, pause)
    await asyncio.to_thread(server.wait_for_kernels)
    end, process, memory = monotonic() + seconds, psutil.Process(server.process.pid), []
    everyone = asyncio.gather(
        *(_viewer(server.url, seed, end, pause) for seed in range(viewers)), return_exceptions=True
    )
    for _ in range(10):
        await asyncio.sleep(seconds / 10)
        memory.append(process.memory_info().rss / 2**20)
    return await everyone, memory


def _wrong(clicks: list[Click], refitted: int) -> int:
    """Screens whose link has other signs than their viewer set, or whose score a fresh fit does not give."""
    experiment, table = open_named("king_county")
    wrong = sum(from_link(parse_qs(click.screen.query)["e"][0]).signs != click.signs for click in clicks)
    for click in random.Random(0).sample(clicks, refitted):
        wrong += (
            score_lines(fit_pair(experiment.edit(signs=click.signs), table))[0].constrained
            != click.screen.score
        )
    return wrong


def run(viewers: int = 20, seconds: float = 30, pause: float = 5, app: Path = ROOT) -> None:
    with serving(script=app.resolve() / "app.py") as server:
        outcomes, memory = asyncio.run(_class(server, viewers, seconds, pause))
        tracebacks = server.log().count("Traceback")
    clicks = [click for outcome in outcomes if isinstance(outcome, list) for click in outcome]
    lost = [outcome for outcome in outcomes if not isinstance(outcome, list)]
    errors = len(lost) + tracebacks + sum(click.screen.failed for click in clicks)
    refitted = min(REFITTED, len(clicks)) if app == ROOT else 0  # Another engine may give other scores.
    heading(f"{viewers} viewers for {seconds:g} s, pausing {pause:g} s on average", "Measure", "Result")
    row("Toggles", f"{len(clicks):,}")
    row("Errors", " ".join([str(errors), *map(repr, lost)]))
    row(f"Wrong results (all links checked, {refitted} scores refitted)", _wrong(clicks, refitted))
    waits = {
        "the main chart": [click.screen.chart_at - click.start for click in clicks],
        "the whole page": [click.end - click.start for click in clicks],
    }
    for what, times in waits.items():
        middle, slow = map(duration, np.percentile(times, [50, 95]))
        row(f"Wait for {what}: median, 95th percentile", f"{middle}, {slow}")
    row("Server memory at each tenth of the time, MB", ", ".join(f"{size:.0f}" for size in memory))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--viewers", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--pause", type=float, default=5)
    parser.add_argument("--app", type=Path, default=ROOT)
    run(**vars(parser.parse_args()))
