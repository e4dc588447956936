"""Follows the tutorial in Chromium, checks what it says will happen, and takes its pictures.

Run `python -m docs.take_pictures` in a clone that has the `dev` extra installed.
"""

import io
import tempfile
import zipfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect

from tests.browser.driver import PATIENCE, Dashboard, chromium, serving
from upslope import load_dataset

DOCS = Path(__file__).parent
WIDTH, HEIGHT, SIDEBAR = 1280, 800, 336


def main() -> None:
    expect.set_options(timeout=PATIENCE)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser, serving() as server:
        app = Dashboard(browser, server.url, WIDTH, HEIGHT).open()
        app.context.set_default_timeout(PATIENCE)
        server.wait_for_kernels()
        set_a_rule(app)
        audit(app)
        share(app, Path(folder))
        bring_your_own(app, Path(folder))


def set_a_rule(app: Dashboard) -> None:
    sees(app, "Increasing lot size must never lower the predicted price")
    picture(app.page, DOCS / "explore.png", left=0)
    sees(app.set_sign("log_sqft_lot", 0), "No rule yet")
    sees(app.set_sign("log_sqft_lot", 1), "→ 0%")


def audit(app: Dashboard) -> None:
    sees(app.go("Audit"), "All 6 rules are proved")
    picture(app.page, DOCS / "pictures/proof.png")
    sees(app.click("Open in What-if"), "Why this prediction?")
    picture(app.page, DOCS / "pictures/what-if.png", bottom=575)
    sees(app.go("Audit").click("What does it cost?"), "No measurable cost")
    picture(app.page, DOCS / "pictures/cost.png", top=125, bottom=550)
    app.go("Data").choose("Hold out", "The latest dates").choose("Date column", "date")
    sees(app.go("Audit").click("Is it stable?"), "too low on new rows, and drift")
    picture(app.page, DOCS / "pictures/stability.png", top=125, bottom=700)


def share(app: Dashboard, folder: Path) -> None:
    app.go("Share").click("Report").page.get_by_role("textbox", name="Title").fill("Valuation model, 2015")
    app.page.keyboard.press("Enter")
    address = downloaded(app.settle(), "get-report", folder).as_uri()
    report = app.context.browser.new_page(viewport={"width": 1000, "height": HEIGHT})
    report.goto(address)
    expect(report.get_by_role("heading", name="Valuation model, 2015")).to_be_visible()
    picture(report, DOCS / "pictures/report.png", left=0, bottom=640)

    app.click("Model")
    with zipfile.ZipFile(downloaded(app, "get-portable", folder)) as export:
        assert any(name.endswith(".sql") for name in export.namelist())


def bring_your_own(app: Dashboard, folder: Path) -> None:
    houses = load_dataset("king_county").table.frame[["sqft_living", "bedrooms", "lat", "long", "price"]]
    houses.to_csv(folder / "houses.csv", index=False)
    sees(app.go("Data").upload(folder / "houses.csv"), "The models predict a number: price")
    app.click("Explore this table").click("Suggest").click("Apply the suggestions")
    expect(app.sign_button("sqft_living", 1)).to_be_checked()
    app.choose("Dataset", "Rents: review a LightGBM model")
    sees(app.go("Audit").click("Does the rule hold?"), "The model “LightGBM” breaks both rules")


def sees(app: Dashboard, words: str) -> None:
    expect(app.page.get_by_test_id("stMain")).to_contain_text(words)
    app.settle()


def downloaded(app: Dashboard, key: str, folder: Path) -> Path:
    with app.page.expect_download() as started:
        app.keyed(key).get_by_role("button").click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def picture(page: Page, path: Path, left: int = SIDEBAR, top: int = 0, bottom: int = HEIGHT) -> None:
    """With a palette, to keep the file small."""
    page.mouse.move(WIDTH, 0)
    page.wait_for_timeout(500)
    screen = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    path.parent.mkdir(exist_ok=True)
    shown = screen.crop((left, top, screen.width, bottom))
    shown.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(path, optimize=True)


if __name__ == "__main__":
    main()
