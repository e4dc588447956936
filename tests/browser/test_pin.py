def test_a_pinned_experiment_is_the_reference_on_every_page_until_it_is_unpinned(app):
    app.open().click("History").choose("Pin to compare with", "#1 Start")
    assert "Now change a sign" in app.text()
    app.page.keyboard.press("Escape")
    app.settle().set_sign("log_sqft_lot", 0)
    assert "The pinned model has the rule ↑" in app.text()
    names = {trace["name"] for trace in app.traces("curves")}
    assert {"Constrained", "Pinned"} <= names and "Unconstrained" not in names

    change = "The change drops the rule for lot size."
    shown = app.click("History").click("See what has changed").text()
    assert change in shown and "No cut-off is set" in shown
    assert app.open(app.page.url).text() == shown
    app.page.get_by_role("spinbutton", name="Cut-off").fill("500000")
    app.page.keyboard.press("Enter")
    assert "Whose decisions flip" in app.settle().text()

    assert "Pinned" in app.click("Open in What-if").text()
    assert "unconstrained model" in app.go("Audit").click("Unpin").text()
    app.click("Undo").page.mouse.move(900, 20)  # away from its tooltip
    assert change in app.click("What has changed?").text()
