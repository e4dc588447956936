from playwright.sync_api import expect


def test_the_latest_sales_are_seen_to_run_low_by_the_month(app):
    app.open("data").choose("Hold out", "The latest dates").choose("Date column", "date")
    app.go("Audit").click("Is it stable?")
    expect(app.page.get_by_role("heading", name="too low on new rows, and drift")).to_be_visible()
    for model in app.traces("stability-chart"):
        march, april, may = model["y"]
        assert -0.02 > march > april > may
    assert "Year of sale\t▲▲" in app.text()

    app.choose("Period", "Day")
    assert "Choose a longer period" in app.text()
    app.choose("By", "Waterfront").choose("Show", "COD")
    assert [len(model["x"]) for model in app.traces("stability-chart")] == [3, 3]
    assert "coefficient of dispersion" in app.text()
