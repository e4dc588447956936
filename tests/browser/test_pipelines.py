import pytest
from sklearn.calibration import CalibratedClassifierCV

from tests.notebook.test_shipped_models import SALES, X, scorecard
from upslope import import_model, review, save_model

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")


def report_of(app):
    app.go("Share").click("Report")
    with app.page.expect_download() as download:
        app.page.get_by_role("button", name="Download the report").click()
    return download.value.path().read_text("utf-8")


def test_from_a_saved_pipeline_and_a_raw_table_to_a_report(app, tmp_path):
    source = CalibratedClassifierCV(scorecard(), method="isotonic", ensemble=False).fit(X, SALES.sold)
    save_model(import_model(source), tmp_path / "card.upslope-model")
    SALES.to_csv(tmp_path / "sales.csv", index=False)
    app.open("data").upload(tmp_path / "sales.csv")
    app.upload(tmp_path / "card.upslope-model", "Upload a model")
    assert "A linear scikit-learn model. It predicts the chance that sold is 1 from 5 column" in app.text()
    assert "A linear scikit-learn model" in app.click("Change").click("Ask again").text()
    app.set_sign("floor area", 1).set_sign("debt", 1).click("Audit it")
    assert "The model “card” breaks 1 of the 2 rules." in app.text()
    assert "card" in app.go("Explore").text()
    assert "card" in app.go("What-if").text()
    assert "The model “card” breaks 1 of the 2 rules." in report_of(app)


def test_a_review_of_calibrated_folds_opens_in_the_dashboard(new_viewer):
    source = CalibratedClassifierCV(scorecard(), cv=2).fit(X, SALES.sold)
    with review(SALES, "sold", {"floor area": 1}, model=source).show() as dashboard:
        app = new_viewer(dashboard.url).open("audit")
        assert "The model “CalibratedClassifierCV” keeps the rule" in app.text()
        assert "CalibratedClassifierCV" in app.go("What-if").text()


def test_a_column_of_predictions_is_chosen_reviewed_and_removed(app, tmp_path):
    scores = scorecard().fit(X, SALES.sold).predict_proba(X)[:, 1].round(3)
    X.assign(vendor=scores, sold=SALES.sold).to_csv(tmp_path / "sales.csv", index=False)
    app.open("data").upload(tmp_path / "sales.csv")
    app.click("I have only its predictions").choose("The column that holds them", "vendor")
    assert "Your predictions: vendor" in app.text()
    app.set_sign("floor area", 1).click("Audit them")
    assert "need the model itself" in app.text()
    assert "for the model “vendor”" in app.click("What does it cost?").text()
    assert "vendor" in app.click("Is it stable?").text()
    assert "a review of the column “vendor”" in report_of(app)
    assert "Your predictions" not in app.go("Data").click("Remove").text()
