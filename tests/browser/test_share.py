import zipfile
from contextlib import contextmanager

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.export.loans import REASON, loans, loans_csv, pair_of
from tests.export.portable.engines import databases
from upslope import load_model
from upslope.cli import main
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.report import report_html


@contextmanager
def offline(browser, path):
    """The report with the network off. It may ask for nothing and log no error."""
    with browser.new_context(offline=True, viewport={"width": 1366, "height": 768}) as context:
        page, requests, errors = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(path.as_uri())
        expect(page.locator(".chart:not(:has(.main-svg[viewBox]))")).to_have_count(0, timeout=60_000)
        yield page
        assert (requests, errors) == ([path.as_uri()], [])


def downloaded(app, key, folder):
    with app.page.expect_download() as started:
        app.keyed(key).get_by_role("button").click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_a_presets_report_works_offline_and_fits_paper(browser, tmp_path):
    main(["report", "king_county", "-o", str(tmp_path / "report.html")])
    with offline(browser, tmp_path / "report.html") as page:
        expect(page.locator("#summary")).to_contain_text("All 6 rules are proved")
        expect(page.locator("#summary")).to_be_in_viewport(ratio=1)
        expect(page.locator("#counterexamples")).to_contain_text("Take row")
        assert page.locator("#curves .scatterlayer path.js-line").count() > 100
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 680, "height": 960})
        assert page.evaluate("document.documentElement.scrollWidth") <= 680
        rules = page.locator("#rules").bounding_box()
        assert rules["y"] + rules["height"] <= 935  # The first page, on Letter as on A4.


def test_users_text_stays_text_in_the_report(browser, tmp_path):
    (tmp_path / "report.html").write_text(report_html(pair_of("forest"), rows=True), "utf-8")
    with offline(browser, tmp_path / "report.html") as page:
        assert page.locator(".rules small").first.text_content() == REASON
        assert page.locator("#curves .xtitle").all_text_contents() == ["=1+1", "<b>", "rate, %", "$x$"]


def test_a_reason_reaches_the_link_and_the_file(new_viewer, tmp_path):
    app = new_viewer().open("share")
    app.page.get_by_role("textbox", name="Grade").fill("Our *policy* <b>")
    saved = experiment_from_text(downloaded(app, "save-experiment", tmp_path).read_bytes())
    assert saved.reasons == {"grade": "Our *policy* <b>"}
    app.context.grant_permissions(["clipboard-read"])
    app.settle().click("Audit").page.get_by_role("textbox", name="Living area").fill("Typed last")
    copied = app.click("Copy").page.evaluate("navigator.clipboard.readText()")
    assert "Copied." in app.text()
    assert copied == app.keyed("link").locator("code").inner_text()
    colleague = new_viewer().open(copied)
    expect(colleague.page.get_by_role("heading", name="Audit")).to_be_visible()
    expect(colleague.go("Share").page.get_by_role("textbox", name="Grade")).to_have_value("Our *policy* <b>")
    expect(colleague.page.get_by_role("textbox", name="Living area")).to_have_value("Typed last")


def test_a_saved_experiment_opens_with_its_table_and_everything_downloads(app, tmp_path):
    pair = pair_of("logged")
    files = {
        "cut.json": experiment_to_text(pair.experiment).encode()[:200],
        "saved.json": experiment_to_text(pair.experiment).encode(),
        "other.csv": loans(seed=1).to_csv(index=False).encode(),
        "loans.csv": loans_csv(),
    }
    messages = ["damaged or cut short", "Give that file too", "not the table", "Opened saved.json"]
    app.open("share")
    for (name, content), message in zip(files.items(), messages, strict=True):
        (tmp_path / name).write_bytes(content)
        app.page.locator("input[type=file]").last.set_input_files(tmp_path / name)
        expect(app.page.get_by_test_id("stMain")).to_contain_text(message, timeout=60_000)
        assert ("Grade" in app.settle().text()) == (name != "loans.csv")

    app.click("Report")
    assert "Take row" not in downloaded(app, "get-report", tmp_path).read_text("utf-8")
    app.page.get_by_text("Include individual rows").click()
    assert "Take row" in downloaded(app.settle(), "get-report", tmp_path).read_text("utf-8")

    model = load_model(downloaded(app.click("Model"), "get-model", tmp_path))
    np.testing.assert_array_equal(model.predict(loans()), pair.real(pair.constrained.predict(pair.dataset.X)))
    assert np.array_equal(model.background_, pair.constrained.background_, equal_nan=True)

    curves = pd.read_csv(downloaded(app.click("Curves and scores"), "csv-curves", tmp_path))
    assert curves["feature"][0] == "'=1+1"
    expect(app.keyed("csv-predictions").get_by_role("button")).to_be_disabled()
    assert "'rate, %': 1" in app.click("Code").click("XGBoost").keyed("snippet").inner_text()


def test_a_forest_that_is_too_large_is_offered_boosting_whose_sql_passes_its_test_rows(app, tmp_path):
    app.open("share").click("Forest").click("Model")
    assert "This forest is too large for SQL" in app.text()
    app.click("Switch to boosting")
    with zipfile.ZipFile(downloaded(app, "get-portable", tmp_path)) as files, databases() as opened:
        check, query = (files.read(f"king_county.sql{end}").decode() for end in (".test.sql", ""))
        assert opened["sqlite"].execute(check).fetchall() == [(200, 0)]
        assert query[query.index("SELECT") :] in check
    with zipfile.ZipFile(downloaded(app.click("ONNX"), "get-portable", tmp_path)) as files:
        assert files.namelist() == ["README.txt", "king_county.onnx", "king_county.onnx.test.parquet"]


def test_the_users_wording_of_a_reason_is_on_screen_and_in_the_downloaded_model(app, tmp_path):
    app.open("share").click("Model").page.get_by_text("Word the reason codes yourself").click()
    box = app.page.get_by_role("textbox", name="Latitude")
    box.fill("Too far south, at {value} *only*")
    model = load_model(downloaded(app.settle(), "get-model", tmp_path))
    assert model.reason_wording_ == {"lat": "Too far south, at {value} *only*"}
