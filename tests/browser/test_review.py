import json

import pytest
from playwright.sync_api import expect

from tests.browser.driver import serving
from tests.experiment.own_models import homes, lightgbm_of, xgboost_of
from upslope import review


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    homes().to_csv(folder / "homes.csv", index=False)
    homes(200, seed=1).to_csv(folder / "later.csv", index=False)
    xgboost_of(homes(), logged=True).save_model(folder / "in <b>use.json")
    lightgbm_of(homes(), named=False).save_model(folder / "unnamed.txt")
    (folder / "model.pkl").write_bytes(b"\x80\x04N.")
    return folder


def test_from_a_model_file_and_a_table_to_a_report(app, new_viewer, files):
    app.open("data").upload(files / "homes.csv")
    app.upload(files / "model.pkl", "Upload a model")
    assert "never opens one" in app.text()
    app.upload(files / "in <b>use.json", "Upload a model")
    app.click("It predicts the logarithm of price")
    assert "may have been trained on the held-out rows" in app.text()
    app.choose("Hold out", "A second file")
    app.upload(files / "later.csv", "with the test rows")
    assert "scored on the other 200" in app.text()
    assert "may have been trained" not in app.text()

    app.set_sign("floor area", 1).click("Audit it")
    assert "The model “in <b>use” breaks the rule." in app.text()
    app.click("Would a monotone model do as well?")
    assert "not what the signs cost" in app.text()
    for page in ("Explore", "What-if"):
        assert "in <b>use" in app.go(page).text()
        assert "nconstrained" not in app.text()
    assert "Unconstrained" in app.go("SVM").text()

    app.go("Share").click("Report")
    with app.page.expect_download() as download:
        app.page.get_by_role("button", name="Download the report").click()
    html = download.value.path().read_text("utf-8")
    assert "The model “in &lt;b&gt;use” breaks the rule." in html
    assert "The gap between the two models" in html
    assert "What the rules cost" not in html

    other = new_viewer().open(app.go("What-if").page.url).upload(files / "homes.csv")
    assert "needs its test rows" in other.text()
    assert "needs its model" in other.upload(files / "later.csv").text()
    assert "not the model that the experiment reviews" in other.upload(files / "unnamed.txt").text()
    assert other.upload(files / "in <b>use.json").text() == app.text()


def test_the_table_is_read_again_for_levels_that_looked_like_numbers(app, tmp_path):
    table = homes().replace({"town": {"Ash": "5 km", "Birch": "20 km", "Cedar": "NA"}})
    table.to_csv(tmp_path / "zones.csv", index=False)
    xgboost_of(table).save_model(tmp_path / "zones.json")
    app.open("data").upload(tmp_path / "zones.csv")
    app.upload(tmp_path / "zones.json", "Upload a model")
    assert "may have been trained on the held-out rows" in app.text()
    assert "has not seen" not in app.text()


def test_unnamed_columns_are_asked_for_and_recorded_signs_are_the_first_rules(app, files):
    app.open("data").upload(files / "homes.csv")
    app.upload(files / "unnamed.txt", "Upload a model")
    assert "columns have no names" in app.text()
    app.click("Use these columns")
    expect(app.sign_button("floor area", 1)).to_be_checked()
    app.set_sign("floor area", 0).click("Reset")
    expect(app.sign_button("floor area", 1)).to_be_checked()
    assert "keeps both rules, for every input" in app.click("Audit it").text()

    app.choose("Dataset", "King County").choose("Dataset", "homes.csv").go("Share")
    with app.page.expect_download() as download:
        app.click("Save the experiment")
    assert json.loads(download.value.path().read_text())["experiment"]["reference"]["name"] == "unnamed.txt"
    app.go("Data").click("Remove")
    assert "What does it cost?" in app.go("Audit").text()


def test_the_example_needs_no_files_and_lightgbm_breaks_its_own_signs(app, new_viewer):
    assert "The model “LightGBM” breaks both rules." in app.open("data").click("See an example").text()
    assert new_viewer().open(app.page.url).text() == app.text()


def test_a_review_in_python_opens_on_the_same_models(new_viewer, monkeypatch):
    monkeypatch.setenv("STREAMLIT_SERVER_HEADLESS", "true")
    found = review(homes(), "price", {"age": -1}, model=xgboost_of(homes()), test=homes(100, seed=1))
    with found.show() as dashboard:
        shown = new_viewer(dashboard.url).open().scores()
    assert "XGBRegressor" in shown
    assert all(f"{score:,.0f}" in shown for score in found.scores.loc["RMSE"][:2])
    assert "stopped" in repr(dashboard)


def test_a_served_model_is_under_review_for_every_viewer(new_viewer, files):
    given = "--model", files / "unnamed.txt", "--test", files / "later.csv"
    with serving(files / "homes.csv", *given) as server:
        app = new_viewer(server.url).open("audit")
        assert "columns have no names" in app.text()
        assert "The model “unnamed” keeps both rules" in app.click("Use these columns").go("Audit").text()
        assert "The model “unnamed” keeps both rules" in new_viewer(server.url).open(app.page.url).text()
        assert "Traceback" not in server.log()
