"""The SVM page in Chromium."""

import pytest
from playwright.sync_api import expect


def bars(app):
    return {trace["name"]: trace["x"] for trace in app.traces("svm-weights")}


def test_a_sign_holds_its_weight_at_zero(app):
    app.open("svm").set_sign("sqft_living", -1)
    drawn = bars(app)
    assert drawn["Constrained"][3] == 0 < drawn["Unconstrained"][3]
    assert "All 6 constraints hold exactly" in app.text()
    assert 0 in drawn["A constraint binds"]


def test_an_order_can_be_chosen_and_rearranged(app):
    app.open("svm").choose("Dataset", "Simulated").click("Decreasing")
    weights = bars(app)["Constrained"]
    assert weights == sorted(weights, reverse=True) and weights[0] == weights[1]
    app.click("Solver")
    assert app.page.get_by_test_id("stTable").get_by_role("columnheader").all_inner_texts()[-2:] == [
        "Constrained",
        "Unconstrained",
    ]
    assert "0.732" in app.text() and "0.887" in app.text()
    app.click("Weights over C")
    assert len(app.traces("svm-paths")) == 10
    app.click("Arrange").choose("Move", "x1")
    for order in ("x2 ≥ x1 ≥ x3 ≥ x4 ≥ x5", "x2 ≥ x3 ≥ x1 ≥ x4 ≥ x5"):
        app.keyed("svm-move-down").get_by_role("button").click()
        assert order in app.settle().text()
    assert bars(app)["Constrained"][0] == pytest.approx(bars(app)["Unconstrained"][0], rel=0.1)


def test_a_return_in_the_history_keeps_the_svms_order_and_threshold(app):
    app.open().go("SVM").click("Decreasing")
    threshold = app.page.get_by_role("spinbutton", name="Yes means")
    threshold.fill("600000")
    threshold.press("Enter")
    weights = bars(app.settle())
    app.go("Explore").set_sign("bedrooms", 1).click("History").keyed("history").get_by_text(
        "#1 Start"
    ).click()
    assert bars(app.settle().go("SVM")) == weights
    expect(threshold).to_have_value("600000")
