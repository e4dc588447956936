import re
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.driver import ROOT
from upslope.experiment.link import from_link, to_link
from upslope.experiment.opening import open_file, open_named


def query(app):
    return {name: value for name, (value,) in parse_qs(urlsplit(app.page.url).query).items()}


@pytest.fixture(scope="module")
def linked():
    houses = open_named("king_county")[0]
    return houses.edit(
        signs={"bedrooms": -1}, left_out=["zipcode"], model="forest", forest={"n_estimators": 10}
    )


@pytest.mark.parametrize("page", [path.stem for path in sorted(ROOT.glob("pages/[a-z]*.py"))])
def test_a_cold_link_opens_its_page_feature_row_and_experiment(app, linked, page):
    link = {"feature": "bedrooms", "row": "12", "e": to_link(linked)}
    app.open(f"{page.removeprefix('explore')}?{urlencode(link)}")
    title = re.compile(page.replace("_", "-"), re.IGNORECASE)
    expect(app.page).to_have_title(title)
    assert query(app) == link | ({"lesson": "1"} if page == "learn" else {})
    if page != "learn":
        expect(app.sign_button("bedrooms", -1)).to_be_checked()


def test_the_address_follows_clicks_and_pages_and_back_undoes_a_click(app):
    app.open().set_sign("bedrooms", -1).set_sign("floors", 1)
    app.page.go_back()
    app.settle()
    expect(app.sign_button("floors", 0)).to_be_checked()
    app.go("Data")
    assert urlsplit(app.page.url).path == "/data"
    signs = from_link(query(app)["e"]).signs
    assert (query(app)["feature"], signs["bedrooms"], "floors" in signs) == ("bedrooms", -1, False)


def test_a_damaged_link_gets_a_message_and_the_usual_start(app, linked):
    app.open(f"?e={to_link(linked)[:-30]}")
    assert "damaged or cut short" in app.text()
    expect(app.sign_button("bedrooms", 0)).to_be_checked()


def test_a_link_to_an_upload_asks_every_viewer_for_the_same_file(new_viewer, awkward_csv, tmp_path):
    experiment = open_file(awkward_csv, "clinics.csv")[0].edit(signs={"âge": 1})
    (tmp_path / "renamed.csv").write_bytes(awkward_csv)
    (tmp_path / "clinics.csv").write_bytes(awkward_csv.replace(b"North", b"South", 1))
    owner = new_viewer().open(f"?e={to_link(experiment)}")
    assert "not the table" in owner.upload(tmp_path / "clinics.csv").text()
    assert "Increasing âge" in owner.upload(tmp_path / "renamed.csv").text()
    owner.choose("Dataset", "King County")
    assert "Increasing âge" in owner.choose("Dataset", "clinics.csv").text()

    stranger = new_viewer().open(owner.page.url)
    assert "needs its table" in stranger.text()
    assert "âge" not in stranger.page.inner_text("body")
    assert "lot size" in stranger.click("Start without it").text()
