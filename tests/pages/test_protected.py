"""Protecting a column on Data, and changing one's mind."""

from tests.pages.files import small_start, upload


def protect_age(tab, is_on=True):
    place = [column.name for column in tab.experiment.roles.columns].index("age")
    return tab.go("data").use(f"column-{place}").use(f"protected-{place}", is_on)


def audit_tabs(tab):
    return next(each.options for each in tab.go("audit").controls if each.kind == "tabs")


def test_a_column_is_protected_banded_and_released():
    tab = small_start()
    assert "Protected groups" not in audit_tabs(tab)
    before = tab.experiment
    protect_age(tab).use("Bands start at", "old")
    assert "no list of bands" in tab.text()
    tab.use("Bands start at", "30 and over")
    assert tab.experiment.protected == {"age": (30,)} and "age" not in tab.experiment.features

    assert "Protected groups" in audit_tabs(tab)
    tab.use(next(each for each in tab.controls if each.kind == "tabs"), "Protected groups")
    assert "where age is 30 or more" in tab.text() and "impact ratio" not in tab.text()
    assert (
        "impact ratio" in tab.use("cutoff", float(tab.viewer.workspace.now.table.frame.price.median())).text()
    )
    tab.use("cutoff", None)

    assert "Protected groups" not in audit_tabs(protect_age(tab, False))
    assert tab.experiment == before


def test_every_page_works_when_the_reviewed_model_takes_it():
    tab = protect_age(upload(small_start(), "price model.txt", "Upload a model to review"))
    assert tab.experiment.withheld == ("age",)
    for page in ("explore", "audit", "what_if", "share"):
        assert not tab.go(page).app.error
