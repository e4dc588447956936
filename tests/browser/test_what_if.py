import re

import numpy as np
import pandas as pd
from playwright.sync_api import expect


def type_in(app, label, value):
    box = app.page.get_by_role("spinbutton", name=label)
    box.fill(str(value))
    box.press("Enter")
    app.settle()


def card(app):
    return app.keyed("prediction-constrained").inner_text()


def price(app):
    return int(re.search(r"\$([\d,]+)", card(app))[1].replace(",", ""))


def test_an_edit_moves_the_prediction_and_a_suggested_change_flips_the_decision(app):
    app.open("what_if")
    type_in(app, "Cut-off", price(app) + 50_000)
    first, curves = price(app), app.traces("row-curves")
    type_in(app, "Living area", 15000)
    assert price(app) > first
    assert "Outside the training data" in app.text()
    assert app.traces("row-curves") != curves
    edited = card(app)
    assert "Good" in edited
    assert card(app.open(app.page.url)) == edited

    suggestion = app.keyed("changes-constrained").inner_text()
    area = int(re.search(r"Living area: down from 15,000 sq ft to ([\d,]+)", suggestion)[1].replace(",", ""))
    type_in(app, "Living area", area + 1)
    assert "Good" in card(app)
    assert "what most helps" in app.keyed("reasons-constrained").inner_text()
    assert "lowers" not in app.keyed("reasons-constrained").inner_text()
    try_it = app.keyed("changes-constrained").get_by_role("button").locator("visible=true")
    try_it.first.dblclick(delay=200)
    assert "Bad" in card(app.settle())
    assert "Reached" in app.keyed("changes-constrained").inner_text() and try_it.count() == 0

    assert price(app.click("Undo edits")) == first
    for label in ("Living area", "Row"):
        type_in(app, label, "")
        assert price(app) == first and app.page.get_by_test_id("stAlert").count() == 0
    type_in(app, "Lot size", 0)
    assert "above zero" in app.text()
    assert price(app) == first


def test_reasons_and_changes_follow_the_decision(app):
    app.open("what_if")
    type_in(app, "Cut-off", price(app) + 1000)
    assert "lowers" in app.keyed("reasons-constrained").inner_text()
    type_in(app, "Cut-off", price(app) - 1000)
    app.click("Bad")
    assert "what most hurts" in app.keyed("reasons-constrained").inner_text()
    assert "lowers" not in app.keyed("reasons-constrained").inner_text()
    type_in(app, "Cut-off", price(app) + 1000)
    assert "To turn good into bad (at least" in app.keyed("changes-constrained").inner_text()
    type_in(app, "Target", 600_000)
    assert "To make it at least $600,000" in app.keyed("changes-constrained").inner_text()


def test_a_wide_upload_with_gaps_and_odd_names(app, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 120)).round(2)).add_prefix("v")
    frame["![](u)"], frame["<b>"] = rng.normal(size=400).round(2), rng.choice(["$x$", "*y*", None], 400)
    frame["seen"] = pd.Timestamp("2024-01-01 00:30:15") + pd.to_timedelta(rng.integers(99, size=400), "h")
    frame["target"] = 5 * frame["![](u)"] + 9 * (frame["<b>"] == "$x$") + rng.normal(size=400)
    frame.to_csv(tmp_path / "wide.csv", index=False)
    app.open("data").upload(tmp_path / "wide.csv").go("What-if")
    assert "of the 123 features" in app.text()
    assert "![](u): " in app.keyed("waterfall").text_content()
    assert "<b>: " in app.keyed("waterfall").text_content()
    app.choose("Find another to edit", "v119")
    type_in(app, "v119", 50)
    assert "Outside the training data" in app.text()
    assert "_50" not in app.page.url
    app.open(app.page.url).upload(tmp_path / "wide.csv")
    expect(app.page.get_by_role("spinbutton", name="v119")).to_have_value(re.compile(r"50\.0+"))

    app.choose("Find another to edit", "seen")
    seen = app.page.get_by_role("textbox", name="seen")
    expect(seen).to_have_value(re.compile(r"2024-01-\d\d \d\d:30:15"))
    for typed, message in (("soon", "not a date and time"), ("2024-01-02 03:04:05", "was 2024-01")):
        seen.fill(typed)
        seen.press("Enter")
        assert message in app.settle().text()
    expect(seen).to_have_value("2024-01-02 03:04:05")
