"""Pipelines, dummy columns and columns of predictions, through `review` and the command line."""

import json

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

from tests.interchange.pipelines import table
from upslope import InputError, import_model, load_model, review, save_model
from upslope.cli import main
from upslope.data.assigning import with_role
from upslope.experiment.remembered import with_roles

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")

X, y = table(n=300)
X = X.drop(columns="id").assign(rooms=np.arange(len(X)) % 4)
SALES = X.assign(sold=(y > np.median(y)).astype(int))


def scorecard():
    bins = make_pipeline(SimpleImputer(), KBinsDiscretizer(3, strategy="uniform"))
    levels = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    parts = (bins, ["floor area", "debt"]), (levels, ["town", "grade"]), (OneHotEncoder(), ["rooms"])
    return make_pipeline(make_column_transformer(*parts), LogisticRegression())


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_a_calibrated_scorecard_is_reviewed_exactly(method, tmp_path):
    calibrated = CalibratedClassifierCV(scorecard(), method=method, cv=2, ensemble=method == "sigmoid")
    source = FixedThresholdClassifier(calibrated, threshold=0.3).fit(X, SALES.sold)
    found = review(SALES, "sold", {"floor area": 1, "debt": 1, "rooms": 1}, model=source)
    assert found.verdicts.reference[["floor area", "debt"]].tolist() == ["proved", "violated"]
    np.testing.assert_allclose(found.reference.predict_proba(X), source.predict_proba(X), atol=1e-12)
    assert found.experiment.decision.cutoff == 0.3
    assert "a linear scikit-learn model" in found.report(tmp_path / "r.html", rows=True).read_text(
        "utf-8"
    ).replace("A linear", "a linear")


@pytest.mark.parametrize("has_dummies", [False, True])
def test_the_commands_take_a_saved_model_and_a_raw_table(has_dummies, tmp_path, capsys):
    rows = X.assign(town=X["town"].mask(X.index < 5, "abroad"))
    if has_dummies:
        inputs = pd.get_dummies(rows, drop_first=True)
        source = lightgbm.LGBMClassifier(n_estimators=9, verbose=-1).fit(inputs, SALES.sold)
    else:
        inputs, source = rows, scorecard().fit(X, SALES.sold)
    model, data, scored = (str(tmp_path / name) for name in ("m.upslope-model", "sales.csv", "scored.csv"))
    save_model(import_model(source), model)
    rows.assign(sold=SALES.sold).to_csv(data, index=False)
    main(["predict", model, data, "-o", scored])
    np.testing.assert_allclose(pd.read_csv(scored).probability, source.predict_proba(inputs)[:, 1], atol=1e-9)
    capsys.readouterr()
    with pytest.raises(SystemExit, match="3"):
        main(["verify", model, data, "--down", "floor area", "--json"])
    assert set(json.loads(capsys.readouterr().out)["rules"][0]["example"]["inputs"][0]) >= {"town", "grade"}
    main(["report", data, "--model", model, "--target", "sold", "--down", "floor area", "-o", f"{data}.html"])
    assert "breaks the rule" in capsys.readouterr().out


def test_catboosts_hashed_levels_are_named_in_reasons_and_unknown_is_one_of_them(tmp_path):
    rows = X[["floor area"]].assign(grade=X["grade"].fillna("unknown"))
    small = {"iterations": 30, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    source = catboost.CatBoostRegressor(**small, cat_features=["grade"], one_hot_max_size=9).fit(rows, y)
    model, data, scored = (str(tmp_path / name) for name in ("m.json", "sales.csv", "scored.csv"))
    source.save_model(model, format="json")
    rows.assign(price=y).to_csv(data, index=False)
    main(["predict", model, data, "-o", scored, "--reasons", "--high-is", "good"])
    assert "grade: poor" in set(pd.read_csv(scored).reason_1)
    found = review(data, "price", model=model)
    np.testing.assert_allclose(found.reference.predict(rows), source.predict(rows))


def test_a_policy_orders_one_hot_levels_for_the_verify_command(tmp_path, capsys):
    save_model(import_model(scorecard().fit(X, SALES.sold)), model := tmp_path / "card")
    X.to_csv(data := tmp_path / "sales.csv", index=False)
    policy = tmp_path / "policy.csv"
    policy.write_text("column,rule,order\ngrade,up,poor < fair < good < fine\n")
    main(["verify", str(model), "--policy", str(policy)])
    assert "It covers the levels that the model has seen" in capsys.readouterr().out
    policy.write_text("column,rule,order\ngrade,up,fair < poor < good < fine\n")
    with pytest.raises(SystemExit, match="3"):
        main(["verify", str(model), str(data), "--policy", str(policy)])
    assert "from fair to poor" in capsys.readouterr().out


def test_a_column_of_predictions_is_scored_and_says_what_needs_the_model(tmp_path, capsys):
    homes = X.assign(price=100 + 10 * y, assessed=100 + 10 * y + np.resize([3, -3], len(y)))
    found = review(homes, "price", {"floor area": 1}, model="assessed")
    assert "assessed" not in found.pair.dataset.features
    assert found.scores.reference.iloc[0] == pytest.approx(3)
    assert found.verdicts.loc["floor area"].tolist()[:2] == ["proved", "unknown"]
    assert "“assessed” scores better" in found.findings["gap"].verdict
    assert "need the model itself" in found.cautions.set_index("kind").text["unchecked"]
    with pytest.raises(InputError, match="need the model itself"):
        found.reference.predict(homes)
    other = with_role(found.pair.dataset.table, found.experiment.roles, "debt", "target")
    assert with_roles(found.experiment, other, found.pair.dataset.table).predictions is None
    homes.to_csv(data := tmp_path / "homes.csv", index=False)
    main(["report", str(data), "--model", "assessed", "--target", "price", "-o", str(tmp_path / "r.html")])
    assert "“assessed” scores better" in capsys.readouterr().out
    assert "a review of the column “assessed”" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("cells", "name", "message"),
    [
        (0.5, "scroe", "no file or column 'scroe'"),
        (0.5, "sold", "is the target"),
        (np.nan, "score", "no prediction in 300 row"),
        (600 + SALES.sold, "score", "from 0 to 1"),
        (0.9 - SALES.sold / 2, "score", "highest for the other outcome"),
    ],
)
def test_a_column_that_is_no_prediction_is_refused(cells, name, message):
    with pytest.raises(InputError, match=message):
        review(SALES.assign(score=cells), "sold", model=name)


@pytest.mark.parametrize(("no", "yes"), [(0, 1), ("good", "bad"), (True, False)])
def test_scikit_learns_scorers_take_a_reviews_classifier_with_the_tables_own_labels(no, yes, tmp_path):
    labels = SALES.sold.map({0: no, 1: yes})
    model = review(X.assign(sold=labels), "sold", positive=yes).constrained
    save_model(model, tmp_path / "model")
    for each in (model, load_model(tmp_path / "model")):
        assert each.classes_.tolist() == [no, yes]
        auc = roc_auc_score(SALES.sold, each.predict_proba(X)[:, 1])
        assert get_scorer("roc_auc")(each, X, labels == yes) == pytest.approx(auc) and auc > 0.7
        assert get_scorer("accuracy")(each, X, labels) == each.score(X, labels) > 0.7
    found = permutation_importance(model, X, labels == yes, scoring="roc_auc", n_repeats=1, random_state=0)
    assert found.importances_mean[0] > 0
