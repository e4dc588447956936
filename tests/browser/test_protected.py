from upslope.experiment.link import to_link
from upslope.experiment.opening import open_named


def test_a_protected_column_is_no_feature_and_its_groups_follow_the_cut_off(app):
    loans = open_named("loans")[0].edit(protected={"age": (62,)})
    shown = app.open(f"audit?e={to_link(loans)}").click("Protected groups").text()
    assert "where age is 62 years or more: an impact ratio of" in shown
    assert "stands in most for age is credit history" in shown
    assert "Features (5)" in app.page.get_by_test_id("stSidebar").inner_text()

    app.page.get_by_role("spinbutton", name="Cut-off").fill("20")
    app.page.keyboard.press("Enter")
    stricter = app.settle().text()
    assert "is under 20%" in stricter
    assert app.open(app.page.url).text() == stricter
