"""What a viewer has set outlives their changes of mind, on the real pages."""

import lightgbm
import pytest

from tests.pages.files import FILES, month, small_start, upload
from tests.pages.tab import Tab
from upslope.experiment.link import to_link
from upslope.experiment.opening import open_named


@pytest.fixture
def tab():
    return small_start().use("target", "price").use("Sign of age", ["↓"])


def dataset(tab, part):
    return tab.use("dataset", next(name for name in tab.find("dataset").options if part in name))


def test_a_file_that_is_uploaded_again_is_read_and_set_up_as_before(tab):
    before = (
        tab.use("Read it differently").use("Keep as levels", ["NA"]).use("Sign of rent", ["↑"]).experiment
    )
    assert before.source.kept_levels == ("NA",) and before.signs == {"age": -1, "rent": 1}
    assert "everything that you had set" in dataset(upload(tab, "april.csv"), "march").text()
    assert upload(tab, "march.csv").experiment == before
    assert dataset(dataset(tab, "Simul"), "march").find("Read it differently")

    linked = Tab(**tab.app.query_params)
    assert upload(linked, "march.csv", "The experiment's table").go("data").find("Read it differently")


def test_a_reading_that_is_refused_or_taken_back_changes_nothing(tab):
    before = tab.experiment
    assert tab.use("Read it differently").use("Separator", "Semicolon").app.error
    assert tab.use("Never mind").experiment == before
    assert (
        tab.use("Read it differently").use("Keep as levels", ["NA"]).use("Start again").experiment == before
    )


def test_a_model_can_be_changed_replaced_and_removed(tab):
    before = tab.experiment
    upload(tab, "price model.txt", "Upload a model to review").use("model-label", "In use")
    reviewing = tab.use("model", ["Forest"]).experiment
    assert tab.use("Change").use("Apply").experiment == reviewing
    upload(tab.use("Replace"), "rent model.txt", "Upload a model to review")
    assert tab.use("It predicts another column", "rent").experiment.reference.name == "rent model.txt"
    assert tab.use("Remove").experiment == before


def test_a_models_questions_stay_with_their_table(tab):
    assert "have no names" in upload(tab, "unnamed model.txt", "Upload a model to review").text()
    assert "have no names" not in dataset(tab, "Simul").text()
    assert tab.find("Review unnamed model.txt on this table")
    upload(dataset(tab, "march").use("Never mind"), "price model.txt", "Upload a model to review")
    assert dataset(tab.use("Change"), "Simul").find("See an example")


def test_a_model_that_is_dismissed_leaves_the_file_read_as_it_was(tab):
    before, X = (
        tab.experiment,
        month(1)[["alley", "age"]].astype({"alley": "category"}).rename(columns={"age": "x"}),
    )
    model = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, month(1).price), 3)
    tab.use("Upload a model to review", ("model.txt", model.model_to_string().encode()))
    assert tab.experiment.source.kept_levels == ("NA",)
    assert tab.use("Never mind").experiment == before


def test_the_example_gets_its_model_back():
    first = open_named("rents")[0]
    tab = Tab(e=to_link(first.edit(boosting={"n_estimators": 5}))).go("data")
    tab.use("Remove").use(f"Review {first.reference.name} on this table")
    assert tab.experiment.reference == first.reference


def test_the_order_of_the_weights_outlasts_its_menu(tab):
    tab.go("svm").use("svm-order-kind", ["Increasing"]).use("Arrange").use("Arrange", False)
    order = tab.use("svm-order-kind", ["Decreasing"]).experiment.svm.order
    assert (
        tab.use("svm-units", ["Per real unit"]).use("Arrange").use("Move", "age").experiment.svm.order
        == order
    )
    assert tab.use("Up").experiment.svm.order != order
    assert dataset(tab, "Simul").find("Arrange")


def test_a_mistyped_threshold_is_refused_and_its_box_stays(tab):
    before = tab.go("svm").experiment
    assert tab.use("svm-threshold", 45).app.error
    assert tab.experiment == before and tab.value("svm-threshold") > 45


def test_a_refused_policy_takes_the_last_ones_success_away(tab):
    tab.use("tabs-data", "Policy").use("Paste a policy", "column,rule\nrent,up").use("Apply")
    assert tab.app.success
    tab.use("Paste a policy", "column,rule\nrent,sideways").use("Apply")
    assert tab.app.error and not tab.app.success


def test_a_test_file_that_is_taken_out_is_no_longer_used(tab):
    box = "A second file, with the test rows"
    assert upload(tab.use("holdout-by", "A second file"), "april.csv", box).experiment.holdout.by == "file"
    assert tab.use(box, None).experiment.holdout.by == "random"
    assert tab.experiment.test_file is None and tab.find(box)


def test_a_turn_outside_the_data_and_a_ranked_code_without_rows_get_a_note(tab):
    tab.use("tabs-data", "Policy").use("Or load one", ("policy.csv", FILES["policy.csv"]))
    assert (
        "no values on one side of its turn, 500, so within the data the prediction can only fall"
        in tab.text()
    )
    assert "No row of rent has the ranked code(s) -7" in tab.text().replace("−", "-")


def test_a_turn_of_zero_on_a_logged_column_is_refused_in_words():
    houses = open_named("king_county")[0].edit(signs={"log_sqft_lot": "peak"}, boosting={"n_estimators": 5})
    tab = Tab(e=to_link(houses), feature="log_sqft_lot").use("shape-menu").use("turn-number", 0)
    assert "give a number above zero" in tab.text() and tab.experiment == houses


def test_a_choice_that_is_put_straight_back_takes_back_what_came_with_it(tab):
    before = tab.use("tabs-data", "Policy").use("Or load one", ("policy.csv", FILES["policy.csv"])).experiment
    assert tab.use("Sign of rent", ["free"]).use("Sign of rent", ["↑"]).experiment == before


def test_a_new_label_is_no_edit_of_the_lists_that_show_it(tab):
    tab.use("tabs-data", "Labels and units").use("features-menu").use("Label of age", "Years")
    assert tab.run_again().experiment.left_out == ()


def test_undo_goes_back_step_by_step(tab):
    before = tab.experiment
    assert tab.use("Sign of rent", ["↑"]).use("Reset").use("Undo").use("Undo").experiment == before
