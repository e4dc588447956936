"""What a viewer has set outlives changes of table, outages and quick clicks."""

import pandas as pd
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.browser.driver import serving
from upslope.experiment.link import to_link
from upslope.experiment.opening import open_named


def test_each_table_keeps_its_set_up_and_a_link_outlasts_an_outage(new_viewer, awkward_csv, tmp_path):
    (path := tmp_path / "clinics.csv").write_bytes(awkward_csv)
    houses = open_named("king_county")[0].edit(
        signs={"bedrooms": -1}, reasons={"bedrooms": "Smaller rooms"}, boosting={"n_estimators": 10}
    )
    with serving() as server:
        server.openml.offer(31, pd.read_csv(path).iloc[:, :4].set_axis(list("abcy"), axis=1), "y")
        app = new_viewer(server.url).open(f"data?e={to_link(houses)}")
        app.upload(path).set_sign("âge", 1).choose("Role of clinic", "Ignored")
        app.page.get_by_role("textbox", name="OpenML id").fill("31")
        app.page.get_by_role("button", name="Load", exact=True).click()
        link = app.settle().set_sign("a", -1).page.url

        assert to_link(houses) in app.choose("Dataset", "King County").page.url
        assert "Upload clinics.csv again" in app.choose("Dataset", "clinics.csv").text()
        expect(app.go("Audit").go("Data").upload(path).sign_button("âge", 1)).to_be_checked()
        expect(app.sign_button("clinic", 1)).to_have_count(0)
        expect(app.choose("Dataset", "OpenML 31").sign_button("a", -1)).to_be_checked()

    with serving() as other:
        other.openml.offer(31, pd.read_csv(path).iloc[:, :4].set_axis(list("abcy"), axis=1), "y")
        other.openml.fault, link = "html", link.replace(server.url, other.url)
        app = new_viewer(other.url).open(link)
        assert "OpenML could not be reached" in app.text() and app.page.url == link
        other.openml.fault = None
        expect(app.click("Try again").sign_button("a", -1)).to_be_checked()
        assert "Traceback" not in other.log()


def test_no_message_depends_on_what_a_lagging_browser_still_holds(app):
    """A reference to a chart that the browser has since dropped would freeze the tab."""
    messages = []
    app.page.on("websocket", lambda socket: socket.on("framereceived", lambda data: messages.append(data)))
    app.open().set_sign("bedrooms", 1).set_sign("bedrooms", 0).set_sign("bedrooms", 1)
    sent = [ForwardMsg.FromString(data) for data in messages]
    assert (
        sum(message.delta.new_element.HasField("plotly_chart") for message in sent) >= 4
    )  # One for each run.
    assert not any(message.ref_hash for message in sent)


def test_a_lesson_leaves_the_viewers_signs_alone_and_back_returns_to_it(app):
    app.open().set_sign("bedrooms", -1).choose("Dataset", "Simulated").go("Learn")
    app.keyed("lesson").get_by_text("4", exact=True).click()
    app.settle().click("Open this in Explore")
    app.page.go_back()
    assert "Lesson 4 of" in app.settle().text()
    app.click("Open this in Explore").click("Back to your work").choose("Dataset", "King County")
    expect(app.sign_button("bedrooms", -1)).to_be_checked()


def test_a_closed_menu_makes_no_edit_and_opens_with_the_present_value(app):
    app.open(f"svm?e={to_link(open_named('simulated')[0])}").click("Increasing").click("Arrange")
    increasing = app.keyed("svm-order").inner_text().split()
    app.page.keyboard.press("Escape")
    link = app.settle().click("Decreasing").page.url
    assert app.click("Per real unit").click("Arrange").page.url == link
    assert app.keyed("svm-order").inner_text().split() != increasing
    app.page.keyboard.press("Escape")
    expect(
        app.settle().click("Undo").keyed("svm-order-kind").get_by_role("radio", name="Increasing")
    ).to_be_checked()
