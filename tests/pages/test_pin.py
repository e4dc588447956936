"""Pinning an experiment from the History menu, on the real pages."""

from tests.pages.files import pinned_start, upload
from tests.pages.tab import PAGES, Tab


def test_every_page_and_tab_takes_a_pin():
    tab = pinned_start()
    for page in sorted(set(PAGES) - {"learn"}):
        tab.go(page)
        for tabs in [each for each in tab.controls if each.kind == "tabs"][:1]:
            for label in tabs.options:
                tab.use(next(each for each in tab.controls if each.kind == "tabs"), label)
                assert not tab.app.error
                assert page == "svm" or "nconstrained model" not in tab.text(), label
    assert tab.experiment.pinned


def test_a_row_opens_in_what_if_and_the_pin_comes_off():
    tab = pinned_start().use("history-menu").use("see-change").go("audit")
    assert "The change adds a rule for age, and leaves out town." in tab.text()
    row = tab.use("change-open-0-0").viewer.workspace.now.row
    assert f"The models never saw row {row + 1}." in tab.text()
    assert tab.go("audit").use("unpin").experiment.pinned is None
    assert tab.use("undo").experiment.pinned
    assert tab.go("explore").use("history-menu").use("pin", "Nothing").experiment.pinned is None


def test_a_feature_that_only_the_pinned_model_uses_can_be_explored():
    tab = pinned_start().use("feature", "town")
    assert "follows town" in tab.text()
    assert tab.go("what_if").value("curve-feature") == "town"


def test_a_pin_outlasts_another_target_another_table_and_a_reload():
    tab = pinned_start().go("data")
    before = tab.experiment
    assert "The pin is set aside. The pinned model predicts" in tab.use("target", "floor area").text()
    assert "The change" not in tab.go("audit").text()
    assert tab.go("data").use("target", before.roles.target).experiment == before
    for name in ("Simul", "march"):
        tab.use("dataset", next(each for each in tab.find("dataset").options if name in each))
        assert bool(tab.experiment.pinned) == (name == "march")
    linked = upload(Tab(**tab.app.query_params), "march.csv", "The experiment's table")
    assert linked.use("history-menu").value("pin") == "An earlier experiment"
    assert "leaves out town" in linked.go("audit").text()


def test_a_pin_waits_while_a_model_is_reviewed():
    tab = pinned_start().go("data")
    before = tab.experiment
    upload(tab, "price model.txt", "Upload a model to review")
    assert "The pin is set aside. Your own model is the reference" in tab.go("audit").text()
    assert tab.go("data").use("Remove").experiment == before
