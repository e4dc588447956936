import re

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split


def test_a_counterexample_opens_in_what_if(app):
    app.open("audit?tab=unknown")
    assert "All 6 rules are proved" in app.text()
    rings = next(trace for trace in app.traces("audit-counterexample") if trace["name"] == "Counterexample")
    assert (rings["x"][1] - rings["x"][0]) * (rings["y"][1] - rings["y"][0]) < 0
    number = app.text().split("Take row ")[1].split()[0].rstrip(",")
    app.click("Open in What-if")
    assert "what_if" in app.page.url and f"row {number}." in app.text()
    bedrooms = app.page.get_by_role("spinbutton", name="Bedrooms")
    bedrooms.fill("9")
    bedrooms.press("Enter")
    app.settle().go("Audit")
    start, end = re.search(r"from (\$[\d,]+) to (\$[\d,]+)\. The constrained", app.text()).groups()
    app.click("Open in What-if")
    assert end in app.keyed("prediction-reference").get_by_test_id("stMetric").inner_text()
    app.keyed("audits-move").get_by_role("radio").first.click()
    assert start in app.settle().keyed("prediction-reference").get_by_test_id("stMetric").inner_text()


def test_a_made_up_counterexample_shows_its_values_and_opens_in_what_if(app, tmp_path):
    # The price falls with x only where z is high, and no held-out row is there.
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.integers(2, size=600), "z": random.integers(2, size=600)})
    rows.loc[train_test_split(rows.index, train_size=0.8, random_state=766)[1], "z"] = 0
    rows["price"] = 100 + 50 * rows.z + rows.x * np.where(rows.z, -20, 60) + random.normal(size=600)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    app.open("data").upload(tmp_path / "rows.csv").go("Audit").set_sign("x", 1)
    assert "Take a made-up input" in app.text() and "Its other features" in app.text()
    end = re.search(r"to ([\d.]+)\. The constrained", app.text())[1]
    app.click("Open in What-if")
    assert "Down 20" in app.keyed("prediction-reference").inner_text()
    assert end in app.keyed("prediction-reference").get_by_test_id("stMetric").inner_text()


def test_a_sign_that_fights_the_data_is_priced_warned_of_and_corrected(app):
    app.open("audit").set_sign("sqft_living", -1).click("What does it cost?")
    assert "A measurable cost" in app.text() and "two boosted models" in app.text()
    app.click("Should I impose it?").open(app.page.url)
    assert "Living area ↓ fights the data" in app.text()
    app.click("Apply the suggestions")
    assert "fights the data" not in app.text()
    assert app.sign_button("sqft_living", 1).is_checked()


def test_a_table_without_signs_is_offered_suggestions(app):
    app.open().click("Clear").click("Suggest").click("Apply the suggestions")
    assert app.sign_button("sqft_living", 1).is_checked()


def test_explore_cautions_against_a_sign_and_the_advice_offers_a_peak(app):
    app.open().set_sign("lat", -1)
    assert "Latitude ↓ fights the data" in app.text()
    app.click("See why").click("Set Latitude ∩")
    assert "fights the data" not in app.text() and "yours: ∩" in app.text()
    assert "fights the data" not in app.go("Explore").text()


def test_the_largest_cliff_opens_in_what_if(app):
    app.open("audit?tab=worth")
    assert "+100 sq ft in living area raises price by" in app.text()
    end = re.search(r"\$[\d,]+ → (\$[\d,]+)", app.text()).group(1)
    app.click("Open the cliff of the constrained model")
    assert end in app.keyed("prediction-constrained").get_by_test_id("stMetric").inner_text()
