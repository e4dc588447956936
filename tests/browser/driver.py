"""Starts the dashboard and drives it in Chromium, for browser tests and benchmarks."""

import copy
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from playwright.sync_api import TimeoutError as Timeout
from playwright.sync_api import expect, sync_playwright

from pages.controls.text import text
from tests.data.openml_server import FakeOpenML, fake_openml
from upslope.model.signs import ARROWS

ROOT = Path(__file__).parents[2]
PATIENCE = 180_000  # Milliseconds: a first run compiles every kernel.

# The page is idle when the script has ended, nothing is stale, and every chart has been drawn.
_IDLE = """() => document.querySelector('[data-testid=stApp]')?.dataset.testScriptState === 'notRunning'
    && document.querySelector('[data-testid=stMain] [data-testid=stElementContainer]')
    && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')
    && [...document.querySelectorAll('[data-testid=stPlotlyChart]')].every(
        chart => chart.querySelector('.js-plotly-plot')?._fullData)"""
# Keeps `window.answered`: whether a run has begun since the viewer last did or sent anything.
# `window.patientUntil` is how long to wait for a server that has not yet replied to what was sent.
_WATCH = """{
    const unanswered = () => { window.answered = false; }, send = WebSocket.prototype.send;
    for (const type of ["pointerdown", "keydown", "input", "change", "popstate", "resize"]) {
        addEventListener(type, unanswered, true);
    }
    WebSocket.prototype.send = function (data) {
        unanswered();
        window.patientUntil = performance.now() + 5000;
        this.addEventListener("message", () => { window.patientUntil = 0; }, {once: true});
        send.call(this, data);
    };
    new MutationObserver(([{target}]) => window.answered ||= target.dataset.testScriptState === "running")
        .observe(document, {subtree: true, attributeFilter: ["data-test-script-state"]});
}"""
# Whether the page stays idle for a moment. That is longer if the last action may yet start a run.
_STAYS_IDLE = f"""async () => {{
    const awaited = () => performance.now() < window.patientUntil, wasAwaited = awaited();
    await new Promise(done => setTimeout(done, window.answered ? 100 : 300));
    return !wasAwaited && !awaited() && Boolean(({_IDLE})());
}}"""
_PYTHON_OBJECT = re.compile(r"(ModelLabel|Quantity|Sign|Column\w*)\(\w+=|np\.\w+(\d|_)\(| object at 0x")
_TRACES = """chart => chart._fullData.map(trace => ({
    name: trace.name, meta: trace.meta, x: Array.from(trace.x ?? []), y: Array.from(trace.y ?? [])}))"""


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log_path: Path
    openml: FakeOpenML

    def log(self):
        return self.log_path.read_text()

    def wait_for_kernels(self):
        """After the first chart, wait for the process that compiles the other kernels."""
        time.sleep(1)
        while psutil.Process(self.process.pid).children():
            time.sleep(0.2)


@contextmanager
def serving(*arguments, script=ROOT / "app.py", environment=None):
    """`streamlit run script` or, given arguments, `upslope ARGUMENTS`, on a free loopback port.

    Its home folder is a new one, and its OpenML is always a loopback server that offers nothing at first.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    if arguments:
        command = ["-c", "from upslope.cli import main; main()", *map(str, arguments), "--port", port]
    else:
        command = ["-m", "streamlit", "run", str(script), "--server.port", port]
    with (
        tempfile.TemporaryDirectory() as folder,
        Path(folder, "log").open("w") as log,
        fake_openml() as openml,
    ):
        settings = {
            "PYTHONPATH": str(script.parent / "engine"),
            "STREAMLIT_SERVER_ADDRESS": "127.0.0.1",
            "STREAMLIT_SERVER_HEADLESS": "true",
            "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false",
        }
        process = subprocess.Popen(
            [sys.executable, *command],
            cwd=folder,
            env=os.environ | settings | (environment or {}) | openml.environment(Path(folder)),
            stdout=log,
            stderr=log,
        )
        server = Server(f"http://127.0.0.1:{port}", process, Path(log.name), openml)
        try:
            while not _listening(int(port)):
                assert process.poll() is None, server.log()
                time.sleep(0.02)
            yield server
        finally:
            process.kill()
            process.wait()


def _listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


class Dashboard:
    """One viewer's tab. `page` is Playwright's. Requests to any other host are blocked and listed."""

    def __init__(self, browser, url, width=1366, height=768, theme="light"):
        self.url = url
        self.outside_requests = []
        self.context = browser.new_context(viewport={"width": width, "height": height}, color_scheme=theme)
        self.context.route(re.compile(f"^(?!{re.escape(url)})"), self._block)
        self.context.add_init_script(_WATCH)
        self.page = self.context.new_page()
        self.context.set_default_timeout(30_000)

    def _block(self, route):
        self.outside_requests.append(route.request.url)
        route.abort()

    def new_tab(self):
        """Another tab of the same browser."""
        tab = copy.copy(self)
        tab.page = self.context.new_page()
        return tab

    def close(self):
        self.context.close()

    def open(self, address=""):
        """Load a page ("audit"), or a whole link, cold."""
        self.page.goto(address if address.startswith("http") else f"{self.url}/{address}")
        return self.settle()

    def settle(self):
        """Wait until the page has finished reacting to the last action."""
        while True:
            self.page.wait_for_function(_IDLE, timeout=PATIENCE, polling=40)
            if self.page.evaluate(_STAYS_IDLE):
                expect(self.page.get_by_test_id("stException")).to_have_count(0)
                assert not _PYTHON_OBJECT.findall(self.page.locator("body").inner_text())
                return self

    def go(self, title):
        """Switch page by the navigation bar."""
        self.page.get_by_test_id("stTopNavLink").filter(has_text=title).locator("visible=true").click()
        return self.settle()

    def keyed(self, key):
        """The widget or container with this key."""
        return self.page.locator(f".st-key-{key}")

    def click(self, label):
        """Press a button, a tab or an option of a segmented control."""
        page = self.page
        roles = [page.get_by_role(role, name=label) for role in ("button", "tab", "radio")]
        roles[0].or_(roles[1]).or_(roles[2]).first.click()
        return self.settle()

    def choose(self, label, option):
        """Pick an option of a select box."""
        box = self.page.get_by_role("combobox", name=label).first
        box.scroll_into_view_if_needed()  # Scrolling later would close the list.
        box.hover()
        box.fill(option)
        self.page.get_by_role("option", name=option).first.click()
        return self.settle()

    def sign_button(self, feature, sign):
        group = self.page.get_by_role("radiogroup", name=f"Sign of {text(feature)}", exact=True)
        return group.get_by_role("radio", name=ARROWS[sign])

    def set_sign(self, feature, sign):
        self.sign_button(feature, sign).click()
        return self.settle()

    def upload(self, path, label=""):
        """Give a file to the first uploader on the page that has this label."""
        box = self.page.get_by_test_id("stFileUploader").filter(has_text=label).first
        with self.page.expect_response(lambda response: response.request.method == "PUT"):
            box.locator("input[type=file]").set_input_files(path)
        with suppress(Timeout):  # A file that is sent during a run shows no new start.
            self.page.wait_for_function("() => window.answered", timeout=700, polling=40)
        return self.settle()

    def traces(self, key):
        """The name, meta, x and y of each trace drawn in the chart with this key."""
        return self.keyed(key).locator(".js-plotly-plot").evaluate(_TRACES)

    def text(self):
        return self.page.get_by_test_id("stMain").inner_text()

    def scores(self):
        """The text of Explore's Scores menu, which is closed again."""
        shown = self.click("Scores").page.get_by_role("dialog").inner_text()
        self.page.keyboard.press("Escape")
        self.settle()
        return shown

    def screenshot(self, path):
        self.page.screenshot(path=path)
