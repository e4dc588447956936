"""Boosting's settings, its scorecard and the 80% interval, on the pages."""

import re

import numpy as np
import pandas as pd

from tests.experiment.own_models import homes


def with_settings(app, change):
    app.click("Settings")
    change()
    app.settle().page.keyboard.press("Escape")
    return app.settle()


def test_no_interactions_gives_a_scorecard_to_read_and_download(app):
    app.open().click("Boosting")
    assert app.page.get_by_role("tab", name="Scorecard").count() == 0
    with_settings(app, app.page.get_by_text("No interactions").click).click("Scorecard")
    app.choose("The bands of", "Living area")
    assert re.search(r"above [\d,.]+ sq ft, up to [\d,.]+ sq ft", app.keyed("bands").inner_text())
    with app.page.expect_download() as download:
        app.click("Download the scorecard")
    table = pd.read_csv(download.value.path())
    assert table.kind[0] == "base" and table.feature.nunique() == 13
    assert f"Start from {table.points[0]:.5f} points" in app.text()


def test_the_interval_holds_the_prediction_and_moves_with_a_signed_feature(app):
    def ends():
        shown = app.keyed("prediction-constrained").inner_text() + app.keyed("interval").inner_text()
        prices = [int(price.replace(",", "")) for price in re.findall(r"\$([\d,]+)", shown)]
        assert prices[-2] <= prices[0] <= prices[-1]
        return prices[-2:]

    app.open("what_if")
    before = ends()
    assert 77 <= int(re.search(r"(\d+)% of the 4,323", app.keyed("interval").inner_text())[1]) <= 83
    box = app.page.get_by_role("spinbutton", name="Living area")
    box.fill("6000")
    box.press("Enter")
    app.settle()
    assert all(new > old for new, old in zip(ends(), before, strict=True))


def test_the_new_losses_say_what_they_predict(app):
    app.open("what_if").click("Boosting").click("Settings")
    app.choose("Loss", "Tweedie")
    assert app.page.get_by_text("never negative, so no prediction is").is_visible()
    app.choose("Loss", "Quantile")
    assert "the value that 50% of such" in app.text()
    app.page.keyboard.press("Escape")
    assert "Pinball loss" in app.go("Explore").scores()


def test_a_slider_takes_over_from_tuning_and_stays_under_the_pointer(app, tmp_path):
    homes().to_csv(tmp_path / "homes.csv", index=False)
    app.open("data").upload(tmp_path / "homes.csv").go("Explore")
    trees = re.search(r"Tuned on the training rows: (\d+) trees", app.scores())[1]
    slider = app.click("Settings").keyed("boosting-n_estimators")
    assert trees in slider.inner_text()
    top = slider.bounding_box()["y"]
    slider.get_by_role("slider").press("ArrowLeft")
    app.settle()
    assert slider.bounding_box()["y"] == top
    app.page.keyboard.press("Escape")
    assert "Tuned on" not in app.settle().scores()


def test_the_log_link_that_tuning_chose_can_be_taken_away(app, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((2000, 4)), columns=list("abcd"))
    table["price"] = np.exp(1.5 * table.sum(axis=1)) + random.random(len(table))
    table.to_csv(tmp_path / "sales.csv", index=False)
    app.open("data").upload(tmp_path / "sales.csv").go("Explore")
    assert "whose effects multiply" in app.scores()
    app.click("Settings").click("Make effects add up")
    assert app.page.get_by_text("one that would be lower is raised to zero").is_visible()
    app.page.keyboard.press("Escape")
    assert "multiply" not in app.settle().scores()
