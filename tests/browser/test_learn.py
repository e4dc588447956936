"""The Learn page in Chromium."""

from playwright.sync_api import expect

from tests.browser.driver import serving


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
        assert "Lesson 1 of 6" in app.open("learn?lesson=99&lesson-houses=x").text()
        assert "Traceback" not in server.log()
