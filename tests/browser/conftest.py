"""One server and one Chromium for all browser tests, and a fresh viewer for each."""

import os
from contextlib import ExitStack

import pytest
from playwright.sync_api import Error as LaunchError

from tests.browser.driver import Dashboard, chromium, serving


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "browser":
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def server(browser):
    """It asks for the browser so as not to start for tests that are skipped."""
    with serving() as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    """Without Chromium the browser tests are skipped, except in CI, where that would hide them."""
    with ExitStack() as stack:
        try:
            running = stack.enter_context(chromium())
        except LaunchError as error:
            if "CI" in os.environ:
                raise
            cause = error.message.splitlines()[0]
            pytest.skip(f"Chromium could not be launched: run `playwright install chromium`. {cause}")
        yield running


@pytest.fixture
def new_viewer(server, browser):
    """Opens another viewer's tab. The test fails if any tab crashed or tried to reach another host."""
    viewers = []

    def open_viewer(url=server.url, **options):
        viewers.append(Dashboard(browser, url, **options))
        return viewers[-1]

    logged = len(server.log())
    yield open_viewer
    for viewer in viewers:
        viewer.close()
    assert [request for viewer in viewers for request in viewer.outside_requests] == []
    assert "Traceback" not in server.log()[logged:], server.log()[logged:]


@pytest.fixture
def app(new_viewer):
    return new_viewer()
