"""The Learn page in Chromium."""

from playwright.sync_api import expect

from tests.browser.driver import serving
from tests.browser.legibility import chart_faults


def average(app, key):
    return [trace["y"] for trace in app.traces(key) if trace["name"] == "Constrained"][-1]


def test_an_offline_class_goes_through_the_lessons_and_back_to_its_own_work(
    new_viewer, awkward_csv, tmp_path
):
    (tmp_path / "clinics.csv").write_bytes(awkward_csv)
    with serving() as server:
        server.openml.fault = "html"
        app = new_viewer(server.url).open("data").upload(tmp_path / "clinics.csv").go("Explore")
        app.set_sign("âge", -1).go("Learn")
        assert "Their average" in app.click("5 houses").text()
        assert "is proved" in app.click("Next").click("With the sign").text()
        assert not server.openml.requests

        assert "OpenML could not be reached" in app.click("Next").text()
        asked = len(server.openml.requests)
        assert "the sign ↑ is false" in app.click("Truth turns down").text()
        assert len(server.openml.requests) == asked
        assert "OpenML could not be reached" in app.click("Try again").text()
        assert len(server.openml.requests) > asked
        shown = average(app, "scene-chart")
        assert average(app.click("Open this in Explore").click("Average"), "curves") == shown
        assert average(new_viewer(server.url).open(app.page.url).click("Average"), "curves") == shown

        assert "falls as bedrooms" in app.go("Learn").click("Next").click("With living area").text()
        assert "undo it" in app.click("Next").text()
        app.click("Next").click("Order: decreasing")
        assert "still falls" in new_viewer(server.url).open(app.page.url).text()

        app.click("Open this in Explore").set_sign("x3", 1).go("Learn").click("Open this in Explore")
        ways = [
            label.split("\n")[-2]
            for label in app.page.get_by_role("button", name="Back to").all_inner_texts()
        ]
        assert ways == ["Back to your work", "Back to your version of lesson 6"]
        app.click("Back to your work")
        expect(app.sign_button("âge", -1)).to_be_checked()
        expect(app.page.get_by_role("button", name="Back to your work")).to_have_count(0)
        assert "Lesson 1 of 7" in app.open("learn?lesson=99&lesson-houses=x").text()
        assert "Traceback" not in server.log()


def test_a_clicker_steps_through_a_lesson_but_leaves_boxes_and_sliders_their_keys(app):
    def press(*keys):
        for key in keys:
            app.page.keyboard.press(key)
            app.settle()
        return app.text()

    app.open("learn?lesson=6").click("Order: decreasing")  # The switch now has the focus.
    assert "Guess first" in press("ArrowRight") and "lesson-constraint=both" in app.page.url
    assert "The answer is “Yes”" in press("PageDown")
    assert "The answer is" not in press("ArrowLeft") and "still falls" in press("PageUp")
    assert "Lesson 5 of" in press("PageUp", "PageUp")

    app.page.evaluate("document.body.append(Object.assign(document.createElement('input'), {id: 'box'}))")
    app.page.locator("#box").focus()
    address = app.page.url
    press("ArrowRight", "PageDown")
    app.page.locator("#box").blur()
    press("Shift+ArrowRight")
    assert app.page.url == address

    app.open("learn?lesson=3&lesson-data=simulation").page.get_by_role("slider").first.focus()
    assert "sign ↑ is true" in press("ArrowLeft") and "lesson-rows=100&" in app.page.url + "&"
    assert "sign ↑ is false" in press("PageDown")
    address = app.go("Data").page.url
    press("PageDown", "ArrowRight")
    assert app.page.url == address


def test_every_lesson_fits_a_phone_before_and_after_its_guess(new_viewer):
    app = new_viewer(width=390, height=800).open("learn")
    for number in range(1, 8):
        assert chart_faults(app.page, least=100) == []
        app.keyed("guess-0").get_by_role("button").click()
        assert f"Lesson {number} of" in app.settle().text() and "The answer is" in app.text()
        assert chart_faults(app.page, least=100) == []
        expect(app.page.locator("[class*=st-key-scrolling-]")).to_have_count(0)
        if number < 7:
            app.click("Next")
