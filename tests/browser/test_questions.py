"""What only the viewer can say is asked on the screen."""

import numpy as np
import xgboost
from scipy.sparse import csr_matrix

from tests.experiment.own_models import homes

HOMES = homes().sort_values("town")


def test_one_of_three_classes_is_asked_for_until_it_is_answered(app, tmp_path):
    HOMES.rename(columns={"town": "label"}).to_csv(tmp_path / "towns.csv", index=False)
    app.open("data").upload(tmp_path / "towns.csv")
    assert "'label' has 3 classes with no known order" in app.text()
    assert "Which class should the models predict?" in app.go("Audit").text()
    assert "predict a number: price" in app.choose("Or predict another column", "price").go("Data").text()
    assert "Which class should the models predict?" in app.choose("Target", "label").text()
    assert "the chance that label is Cedar" in app.click("Cedar").text()


def test_a_models_columns_codes_zeros_and_logarithm_are_asked_for(app, tmp_path):
    table = HOMES.assign(age=HOMES.age.mask(HOMES.age > 60, 0))
    X = table[["floor area", "age"]].assign(town=table.town.map({"Ash": 2, "Birch": 3, "Cedar": 1}))
    source = xgboost.XGBRegressor(n_estimators=30, max_depth=3, n_jobs=1)
    source.fit(csr_matrix(X), np.log10(table.price)).save_model(tmp_path / "model.json")
    table.to_csv(tmp_path / "homes.csv", index=False)
    app.open("data").upload(tmp_path / "homes.csv").upload(tmp_path / "model.json", "Upload a model")
    app.click("Use these columns")
    app.click("In town, Cedar = 1, Ash = 2, Birch = 3").click("It takes a sparse matrix")
    app.click("It predicts the base-10 logarithm of price")
    assert "reads zeros as missing" in app.text()
    app.click("Change")
    app.click("Apply")
    assert "Cedar = 1, Ash = 2" in app.text() and "reads zeros as missing" in app.text()


def test_a_misspelt_rule_stays_on_the_audit_until_it_is_withdrawn(app, tmp_path):
    HOMES.to_csv(tmp_path / "homes.csv", index=False)
    (tmp_path / "policy.csv").write_text("column,rule\nfloor area,up\n\naeg,down\n")
    app.open("data").upload(tmp_path / "homes.csv").click("Policy").upload(tmp_path / "policy.csv", "Or load")
    assert "no column 'aeg'" in app.go("Audit").text()
    app.go("Data").click("Policy").click("Withdraw these lines")
    assert "aeg" not in app.go("Audit").text()
