"""Diminishing returns and the smooth model, on the pages."""

import pandas as pd


def test_trees_offer_smooth_for_diminishing_returns_and_it_has_a_band_and_knots(app):
    app.open().keyed("shape-menu").get_by_role("button").first.click()
    app.settle().click("Diminishing").page.keyboard.press("Escape")
    assert "Trees move in steps" in app.settle().page.get_by_test_id("stSidebar").inner_text()
    app.click("Use Smooth")
    assert "with diminishing returns (in percentages" in app.text()
    assert "95% band" in [trace["name"] for trace in app.traces("curves")]
    app.click("Settings")
    assert app.page.get_by_text("trees predict clearly better").is_visible()
    app.click("Curves").page.keyboard.press("Escape")
    app.settle().go("Share").click("Curves and scores")
    with app.page.expect_download() as download:
        app.click("Knots")
    knots = pd.read_csv(download.value.path())
    assert knots.line[0] == "base" and knots.feature.nunique() == 13
