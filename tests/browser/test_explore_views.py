import numpy as np
from playwright.sync_api import expect


def click_first_card(app, label="Grade"):
    cards = app.keyed("multiples").locator(".js-plotly-plot")
    cards.scroll_into_view_if_needed()
    cards.hover(position={"x": 90, "y": 70})
    expect(cards.locator(".hovertext")).to_have_text(f"Open {label}")
    cards.click(position={"x": 90, "y": 70})
    expect(app.keyed("curves").locator(".xtitle")).to_have_text([label])
    expect(app.keyed("headline")).to_be_in_viewport()


def test_a_card_opens_its_feature_every_time_it_is_clicked(app):
    click_first_card(app.open().click("All features"))
    click_first_card(app.settle().choose("Feature", "Latitude"))


def test_each_view_shows_both_models_and_the_cutoff_moves_the_rates(app, tmp_path):
    rng = np.random.default_rng(0)
    debt, age = rng.integers(100, size=(2, 600))
    rows = (f"{d},{a},{'yes' if d > rng.normal(60, 20) else 'no'}" for d, a in zip(debt, age, strict=True))
    (tmp_path / "loans.csv").write_text("\n".join(["debt,age,default", *rows]))
    app.open("data").upload(tmp_path / "loans.csv").go("Explore").set_sign("debt", 1)

    app.click("Two features")
    assert [app.traces(f"heat-{role}")[0]["name"] for role in ("constrained", "reference")] == [
        "Constrained",
        "Unconstrained",
    ]
    for tab, key in (("Importance", "importance"), ("Model quality", "calibration")):
        assert {"Constrained", "Unconstrained"} <= {trace["name"] for trace in app.click(tab).traces(key)}

    approved = app.traces("rates")[-1]["x"][0]
    app.keyed("cutoff").locator("input").fill("10")
    app.page.keyboard.press("Enter")
    stricter = app.settle().traces("rates")[-1]["x"][0]
    assert stricter < approved
    assert f"The constrained model approves {100 * stricter:.3g}% of the held-out rows" in app.text()


def test_cards_of_a_wide_table_come_in_pages_and_the_signs_follow_the_one_that_is_opened(app, tmp_path):
    names = [*(f"x{number}" for number in range(45)), "target"]
    values = np.random.default_rng(0).normal(size=(200, len(names)))
    np.savetxt(tmp_path / "wide.csv", values, "%.3f", ",", header=",".join(names), comments="")
    app.open("data").upload(tmp_path / "wide.csv").go("Explore").click("All features")
    app.page.get_by_test_id("stMain").get_by_role("button", name="Page 3").click()
    click_first_card(app.settle(), "x40")
    assert "Increasing x40 must never lower" in app.settle().set_sign("x40", 1).text()
