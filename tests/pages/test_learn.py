"""Guesses and the clicker's steps on the Learn page."""

from tests.pages.tab import Tab


def test_a_guess_brings_the_takeaway_and_its_scene_but_a_link_asks_again():
    tab = Tab().go("learn").use("lesson", "**6**&ensp;Signs against order")
    assert "Guess first" in tab.text() and "The answer is" not in tab.text()
    assert (
        "Not quite. The answer is “Yes”.** Only a sign" in tab.use("No").text()
        and "still falls" in tab.text()
    )
    assert "The answer is" in tab.go("data").go("learn").text()
    assert not any("guess" in name for name in tab.app.query_params)
    assert "Right. The answer" in tab.use("clicker-back").use("Yes").text()


def test_the_clicker_stops_at_the_end_and_explore_opens_the_marked_house():
    tab = Tab().go("learn").use("lesson", "**7**&ensp;Steps against curves")
    assert "largest cliff" in tab.use("clicker-forward").text() and "The answer is" not in tab.text()
    shown = tab.use("clicker-forward").text()
    assert "The answer is" in shown and tab.use("clicker-forward").text() == shown
    row = tab.use("scene-explore").viewer.workspace.now.row
    assert tab.experiment.model == "boosting" and row is not None
