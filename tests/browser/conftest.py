"""One server and one Chromium for all browser tests, and a fresh viewer for each."""

import pytest

from tests.browser.driver import Dashboard, chromium, serving


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "browser":
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def server():
    with serving() as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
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
