import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.driver import PATIENCE, serving
from tests.conftest import AWKWARD_NAMES
from upslope.experiment.link import to_link
from upslope.experiment.opening import open_file, open_named


def average(app, model):
    (trace,) = [trace for trace in app.traces("curves") if trace["name"] == model]
    return np.array(trace["y"], float)


def headline_score(app):
    return app.page.locator(".key-figures b").last.inner_text()


def test_a_sign_redraws_the_constrained_curve_alone_and_history_returns(app):
    app.open().click("Average")
    chart = app.keyed("curves").bounding_box()
    assert chart["y"] + chart["height"] <= 768
    assert np.diff(average(app, "Constrained")).min() >= 0 > np.diff(average(app, "Unconstrained")).min()
    rising, free, score = average(app, "Constrained"), average(app, "Unconstrained"), headline_score(app)

    app.set_sign("log_sqft_lot", -1)
    assert "must never raise" in app.text()
    assert np.diff(average(app, "Constrained")).max() <= 0
    assert average(app, "Unconstrained")[[0, -1]] == pytest.approx(free[[0, -1]])
    assert headline_score(app) != score

    app.click("History").keyed("history").get_by_text("#1 Start").click()
    app.settle()
    expect(app.sign_button("log_sqft_lot", 1)).to_be_checked()
    assert (average(app, "Constrained").tolist(), headline_score(app)) == (rising.tolist(), score)


def test_rapid_clicks_beside_a_second_viewer_end_on_each_ones_own_result(new_viewer):
    first, second = new_viewer().open(), new_viewer().open()
    clicks = [("year", 1), ("bedrooms", 1), ("grade", 0), ("year", -1), ("bedrooms", -1)]
    for feature, sign in clicks:
        first.sign_button(feature, sign).click()
        second.sign_button("floors", sign).click()
    first.settle()
    second.settle()
    for feature, sign in dict(clicks).items():
        expect(first.sign_button(feature, sign)).to_be_checked()
    expect(first.sign_button("floors", 0)).to_be_checked()
    assert np.diff(average(first, "Constrained")).max() <= 0
    assert headline_score(first) != headline_score(second)
    assert headline_score(first) == headline_score(second.open(first.page.url))


def test_each_model_draws_and_a_refused_setting_changes_nothing(app):
    app.open().click("Forest")
    assert np.diff(average(app, "Constrained")).min() >= 0
    app.click("SVM")
    assert "SVM score" in app.text()
    score = headline_score(app)
    app.click("Settings")
    threshold = app.keyed("svm-threshold").locator("input")
    threshold.fill("1")
    threshold.press("Enter")
    assert "Choose a threshold between" in app.settle().text()
    expect(threshold).to_have_value("450000")
    assert headline_score(app) == score
    threshold.press("ArrowUp")
    expect(threshold).to_have_value("460000")


def test_a_menu_works_by_keyboard(app):
    app.open(f"?e={to_link(open_named('king_county')[0].edit(model='svm'))}")
    button = app.page.get_by_role("button", name="Settings")
    button.press("Enter")
    menu = app.settle().page.get_by_role("dialog")
    app.page.keyboard.press("Tab")
    expect(menu.get_by_role("spinbutton")).to_be_focused()
    app.page.keyboard.press("Shift+Tab")
    expect(button).to_be_focused()
    app.page.keyboard.press("Shift+Tab")
    expect(menu.get_by_role("slider")).to_be_focused()


def test_a_served_files_names_show_as_typed(new_viewer, awkward_csv, tmp_path):
    names = [*AWKWARD_NAMES, "www.example.org", ":red[x] :smile: -> `y`", "*a* _b_ ~c~"]
    path = tmp_path / "awkward.csv"
    path.write_bytes(awkward_csv)
    frame = pd.read_csv(path)
    frame.assign(**{name: frame["âge"] ** 2 + len(name) for name in names[-3:]}).to_csv(path, index=False)
    with serving(path) as server:
        app = new_viewer(server.url).open()
        signs = app.keyed("signs")
        assert [name for name in names if name not in signs.inner_text()] == []
        expect(signs.locator("a, img, .katex")).to_have_count(0)
        app.choose("Feature", "![](u)")
        assert "follows ![](u)" in app.text()
        app.choose("Feature", "<b>")
        expect(app.keyed("curves").locator(".xtitle")).to_have_text("<b>")
        assert "Traceback" not in server.log()


def test_a_wide_table_shows_a_labelled_preview_and_then_the_full_fit(new_viewer, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "wide.parquet"
    frame = pd.DataFrame(rng.integers(8, size=(5200, 499))).add_prefix("x")
    frame.assign(target=frame.x399 + rng.normal(size=len(frame))).to_parquet(path)
    experiment = open_file(path.read_bytes(), path.name)[0].edit(forest={"n_estimators": 10})
    with serving(path) as server:
        app = new_viewer(server.url)
        app.page.goto(f"{server.url}/?e={to_link(experiment)}")
        app.page.wait_for_function(
            "() => document.body.innerText.includes('a sample of 1,000 of the 4,160')", timeout=PATIENCE
        )
        assert "Preview" not in app.settle().text()
        assert "1,040 held-out rows" in app.scores()
        app.page.keyboard.press("Escape")
        app.settle()
        app.page.get_by_placeholder("Find a feature").fill("x399")
        app.sign_button("x399", -1).click()
        app.page.wait_for_function(  # Under the preview, no note of the last run is left.
            "() => (text => text.includes('a sample of') && text.includes('go the wrong way')"
            " && !text.includes('No rule yet'))(document.body.innerText)"
        )
        app.settle()
        assert np.diff(average(app, "Constrained")).max() <= 0
        assert "Traceback" not in server.log()


def test_a_long_fit_shows_progress_and_can_be_cancelled_and_left(app):
    slowest = {"n_estimators": 2000, "learning_rate": 0.001, "max_leaf_nodes": 255, "cross_validate": True}
    app.page.goto(
        f"{app.url}/?e={to_link(open_named('king_county')[0].edit(model='boosting', boosting=slowest))}"
    )
    expect(app.page.get_by_role("progressbar")).to_be_visible(timeout=PATIENCE)
    expect(app.page.get_by_text("Training the unconstrained model")).to_be_visible(timeout=PATIENCE)
    app.click("Cancel")
    expect(app.page.get_by_role("button", name="Resume")).to_be_visible()
    expect(app.keyed("curves")).to_have_count(0)
    assert "held-out houses" in app.click("Forest").text()
