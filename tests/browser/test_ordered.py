from tests.experiment.test_ordered_target import risks


def test_a_class_is_chosen_on_explore_and_what_if_shows_them_all(app, tmp_path):
    risks().to_csv(tmp_path / "risks.csv", index=False)
    shown = app.open("data").upload(tmp_path / "risks.csv").text()
    assert "the chance that risk is high" in shown and "low < medium < high" in shown
    assert "the chance that risk is medium or higher" in app.choose("Chance of", "medium or higher").text()

    app.go("Explore").set_sign("up", 1)
    assert "risk is medium or higher" in app.text()
    assert "risk is medium" not in app.choose("Chance of", "high").text()
    assert app.sign_button("up", 1).is_checked()

    shown = app.go("What-if").text()
    assert "Chance that risk is high" in shown
    assert len(app.traces("classes")) == 2
    assert "probability score is" in app.go("Audit").click("What does it cost?").text()


def test_a_target_is_given_an_order_and_loses_it_again(app, tmp_path):
    frame = risks().assign(quality=lambda rows: rows.risk.map({"low": 4, "medium": 5, "high": 6}))
    frame.assign(risk=frame.risk.map({"low": "plum", "medium": "fig", "high": "pear"})).to_csv(
        tmp_path / "wines.csv", index=False
    )
    assert "predict a number: quality" in app.open("data").upload(tmp_path / "wines.csv").text()
    app.set_sign("up", 1).go("Data")
    assert "quality is 5 or higher" in toggle(app) and app.sign_button("up", 1).is_checked()
    assert "predict a number: quality" in toggle(app) and app.sign_button("up", 1).is_checked()

    app.choose("Target", "risk").click("fig")
    assert "from lowest to highest. A second click" in toggle(app)
    assert "A second click" not in app.click("Cancel").text()
    toggle(app)
    for level in ("plum", "fig"):
        app.keyed("order-panel-3").get_by_text(level, exact=True).first.click()
        app.settle()
    assert "plum < fig < pear" in app.click("Save order").text()
    assert "this one against the rest" in toggle(app)
    assert "plum < fig < pear" in toggle(app)


def toggle(app):
    app.keyed("ordered-classes").get_by_text("Ordered classes").click()
    return app.settle().text()
