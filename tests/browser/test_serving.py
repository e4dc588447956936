import time

import numpy as np
import pandas as pd

from tests.browser.driver import serving


def test_one_persons_tabs_cannot_fill_the_server(new_viewer, tmp_path):
    """Of this memory, tables may take 1 MB, and one person's half of that."""
    path = tmp_path / "rows.csv"
    digits = np.random.default_rng(0).integers(0, 9, (10_000, 3))
    pd.DataFrame(digits, columns=["x", "z", "price"]).to_csv(path, index=False)
    with serving(environment={"UPSLOPE_MEMORY_MB": "4"}) as server:
        first = new_viewer(server.url).open("data")
        assert "10,000 rows" in first.upload(path).text()
        second = first.new_tab().open("data")
        refusal = second.upload(path).text()
        assert "your share of this server's memory" in refusal and "21,613 rows" in refusal
        assert "10,000 rows" in new_viewer(server.url).open("data").upload(path).text()

        first.page.close()
        second.page.wait_for_timeout(1500)
        assert "10,000 rows" in second.upload(path).text()
        assert "Traceback" not in server.log()


def test_with_a_login_a_stranger_sees_nothing_and_the_tab_remembers_their_link(new_viewer, tmp_path):
    secrets = tmp_path / "secrets.toml"
    secrets.write_text('[auth]\nredirect_uri = "http://127.0.0.1/oauth2callback"\ncookie_secret = "secret"\n')
    with serving(environment={"STREAMLIT_SECRETS_FILES": str(secrets)}) as server:
        app = new_viewer(server.url).open("audit?tab=cost")
        assert app.text().split() == ["Sign", "in", "to", "Upslope", "Sign", "in"]
        assert app.keyed("signs").count() == 0
        assert app.page.evaluate("sessionStorage.upslopeLink") == f"{server.url}/audit?tab=cost"


def test_an_idle_server_forgets_a_closed_tabs_download(new_viewer):
    with serving(environment={"STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "6"}) as server:
        app = new_viewer(server.url).open("share?tab=code")
        with app.page.expect_download() as started:
            app.keyed("get-script").get_by_role("button").click()
        address, deadline = started.value.url, time.monotonic() + 60
        assert address.startswith(server.url) and started.value.path().stat().st_size
        app.page.close()
        while app.context.request.get(address).ok:
            assert time.monotonic() < deadline
            time.sleep(0.5)
        assert "Traceback" not in server.log()
