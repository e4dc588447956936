import numpy as np
import pandas as pd
import pytest

from tests.browser.driver import ROOT, serving
from tests.conftest import AWKWARD_NAMES
from upslope.data.presets import KING_COUNTY


@pytest.fixture
def loans():
    random = np.random.default_rng(0)
    default = random.choice([1, 2], 200, p=[0.7, 0.3])
    columns = {
        "band": random.choice(["plum", "Apple", "apple ", "fig"], 200),
        "years": np.r_[[-9] * 20, random.integers(0, 30, 180)],
        "default": default,
        "recovered": (default == 2) * random.integers(1, 900, 200),
        "customer": [f"C{number}" for number in range(200)],
    }
    return pd.DataFrame(columns | {name: random.normal(size=200) for name in AWKWARD_NAMES})


def edit_column(app, place):
    app.keyed(f"column-{place}").get_by_role("button").locator("visible=true").click()
    app.settle()


def pick(app, label, *options):
    for option in options:
        box = app.page.get_by_role("combobox", name=label)
        box.fill(option)
        app.page.get_by_role("option", name=option).first.click()
        app.settle()


def test_an_upload_is_guessed_and_then_corrected(app, loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    shown = app.open("data").upload(tmp_path / "loans.csv").text()
    assert "the chance that default is 2" in shown
    assert "Looks like an identifier" in shown
    assert all(f"\n{name}\n" in shown for name in AWKWARD_NAMES)

    assert "'recovered' alone predicts 'default'" in shown
    assert "alone predicts" not in app.click("Ignore it").text()

    edit_column(app, 1)
    pick(app, "that mean", "-9")
    assert "10.0%" in app.text()
    app.page.mouse.click(900, 20)  # outside the menu

    assert app.settle().sign_button("band", 1).is_disabled()
    app.choose("Role of band", "Ordered category")
    assert app.sign_button("band", 1).is_disabled()
    for level in ("plum", "fig"):
        app.keyed("order-panel-0").get_by_text(level, exact=True).first.click()
    app.settle().page.mouse.click(900, 20)
    assert "plum → fig → " in app.click("Save order").text()
    assert app.keyed("order-panel-0").count() == 0
    assert app.set_sign("band", 1).sign_button("band", 1).is_checked()

    app.choose("Role of band", "Ignored")
    assert "plum → fig → " in app.choose("Role of band", "Ordered category").text()
    assert app.sign_button("band", 1).is_checked()
    edit_column(app, 0)
    app.click("Change the order").click("Take the rest as listed")
    app.page.get_by_role("button", name="Reverse").dblclick(delay=150)
    assert "fig → plum" in app.settle().click("Save order").text()
    assert app.sign_button("band", -1).is_checked()  # The rule keeps its meaning.

    assert "Choose the column that holds the group" in app.choose("Hold out", "Whole groups").text()
    assert "keeps no rows together" in app.choose("Group column", "customer").text()
    assert "the chance that default is 1" in app.choose("Positive class", "1").text()
    assert app.sign_button("band", 1).is_checked()


def test_a_file_that_cannot_be_used_keeps_the_work_and_offers_a_way_on(app, loans, tmp_path):
    app.open("data").set_sign("bedrooms", -1)
    loans.head(5).to_csv(tmp_path / "few.csv", index=False)
    loans.assign(default=1).to_csv(tmp_path / "constant.csv", index=False)
    for name, message in [("few.csv", "only 5 row"), ("constant.csv", "'default' is constant")]:
        shown = app.upload(tmp_path / name).text()
        assert message in shown
        assert "King County house prices" in shown
        assert app.sign_button("bedrooms", -1).is_checked()
    assert "predict a number: years" in app.choose("Predict another column", "years").text()


def test_a_workbook_asks_which_sheet(app, loans, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        loans.to_excel(book, sheet_name="North", index=False)
        loans.head(120).to_excel(book, sheet_name="South", index=False)
    assert "A question about book.xlsx" in app.open("data").upload(tmp_path / "book.xlsx").text()
    assert "120 rows" in app.click("South").text()
    app.click("Read it differently").click("Choose another sheet")
    assert "200 rows" in app.click("North").text()


def test_an_openml_id_loads_and_an_outage_keeps_it_and_offers_the_shipped_table(new_viewer, loans):
    def load(openml_id):
        app.page.get_by_role("textbox", name="OpenML id").fill(openml_id)
        app.page.get_by_role("button", name="Load", exact=True).click()
        app.page.wait_for_timeout(500)
        return app.settle().text()

    with serving() as server:
        server.openml.offer(31, loans[["years", "default"]], "default")
        app = new_viewer(server.url).open("data")
        assert "houses (OpenML 31)" in load("31")
        server.openml.offer(31, loans[["years", "default"]][:150], "default")
        assert "150 rows" in app.click("Refresh from OpenML").text()
        assert "150 rows" in load("31")
        server.openml.fault = "html"
        shown = load("32")
        assert "OpenML could not be reached" in shown
        assert "houses (OpenML 31)" in shown
        assert "21,613 rows" in app.click("Use the shipped King County table").text()
        assert "Traceback" not in server.log()


def test_the_shipped_table_is_refreshed_from_openml_and_keeps_its_signs(new_viewer):
    sales = pd.read_parquet(ROOT / "data_cache" / "king_county.parquet")[:500].astype({"waterfront": int})
    sales["date"] = pd.to_datetime(sales["date"]).dt.strftime("%Y%m%dT000000")
    with serving() as server:
        server.openml.offer(KING_COUNTY.openml_id, sales, "price")
        app = new_viewer(server.url).open("data").set_sign("bedrooms", -1)
        assert "500 rows" in app.click("Refresh from OpenML").text()
        assert app.sign_button("bedrooms", -1).is_checked()
        assert "100 held-out houses" in app.go("Explore").text()
        assert "Traceback" not in server.log()
