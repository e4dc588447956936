import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.experiment.own_models import FEATURES, features_of, homes, lightgbm_of, xgboost_of
from upslope import InputError, load_model, review, save_model, verify
from upslope.data.split import Holdout
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair

HOMES, SIGNS = homes(), {"floor area": 1, "age": -1}
DEAR = HOMES.assign(price=np.where(HOMES.price > HOMES.price.median(), "dear", "cheap"))


@pytest.fixture(scope="module")
def twins():
    return review(HOMES, "price", SIGNS)


def pipeline(last):
    return make_pipeline(
        make_column_transformer((OneHotEncoder(), ["town"]), remainder=StandardScaler()), last
    )


def test_every_form_of_a_table_gives_the_dashboards_models(twins, tmp_path):
    HOMES.to_csv(path := tmp_path / "homes.csv", index=False)
    experiment, table = open_file(path.read_bytes(), path.name)
    pair = fit_pair(experiment.with_signs(SIGNS), table)
    expected = pair.constrained.predict(pair.dataset.X)
    assert twins.experiment.boosting.tune
    np.testing.assert_array_equal(twins.reference.predict(HOMES), pair.reference.predict(pair.dataset.X))
    for found in (twins, review(pl.from_pandas(HOMES), "price", SIGNS), review(path, "price", SIGNS)):
        np.testing.assert_array_equal(found.constrained.predict(HOMES[HOMES.columns[::-1]]), expected)


def test_a_review_summarises_plots_reports_and_saves(twins, tmp_path):
    assert repr(twins).startswith("Both rules are proved")
    assert len(repr(twins)) < 1200
    assert twins.verdicts.constrained.tolist() == ["proved", "proved"]
    test = twins.pair.test.X.index
    misses = twins.constrained.predict(HOMES.loc[test]) - HOMES.price[test]
    assert twins.scores.constrained["RMSE"] == pytest.approx(np.sqrt(np.mean(misses**2)))
    (curve,) = (trace for trace in twins.plot("age").data if trace.name == "Constrained")
    assert (np.diff(curve.y) <= 0).all()
    assert curve.y[0] > curve.y[-1] > 10_000
    html = twins.report(tmp_path / "report.html").read_text("utf-8")
    assert "Both rules are proved" in html
    assert "Take row" not in html
    save_model(twins.constrained, tmp_path / "model")
    assert (load_model(tmp_path / "model").predict(HOMES) == twins.constrained.predict(HOMES)).all()
    with pytest.raises(InputError, match="Did you mean 'age'"):
        twins.plot("agee")


def test_odd_frames_and_names_stay_as_they_are():
    frame = HOMES.rename(columns={"age": "<b>age"}).set_axis(HOMES.index[::-1] * 2)
    frame[7] = frame.pop("floor area").astype("Int64").mask(HOMES.age.to_numpy() > 70)
    frame["mixed"] = pd.Series([1, "a", None] * 200, frame.index, object)
    frame["sold"] = pd.date_range("2020", periods=600, freq="7h", tz="CET")
    found = review(frame, "price", {"<b>age": -1, 7: 1}, codes={7: [30]}, logged=True)
    assert "<b>age" not in found._repr_html_().replace("<b>Both", "")
    assert found.constrained.schema_.columns[2].codes == (30,)
    assert np.median(found.constrained.predict(frame) / frame.price) == pytest.approx(1, abs=0.05)


def test_a_model_of_the_logarithm_is_asked_about_and_answers_in_real_units(tmp_path):
    source, later = xgboost_of(HOMES, logged=True), homes(100, seed=1)
    source.save_model(tmp_path / "in use.ubj")
    for model in (source, tmp_path / "in use.ubj"):
        with pytest.raises(InputError, match="Pass logged=True"):
            review(HOMES, "price", SIGNS, model=model, test=later)
        found = review(HOMES, "price", SIGNS, model=model, test=later, logged=True)
        expected = np.exp(source.predict(features_of(later)))
        np.testing.assert_allclose(found.reference.predict(later), expected, rtol=1e-5)
        assert len(found.pair.test) == 100
        assert "may have been trained" not in repr(found)
    with pytest.raises(InputError, match="overwrite an input"):
        found.report(tmp_path / "in use.ubj")


def test_recorded_signs_are_the_first_rules_and_unnamed_test_rows_are_warned_of():
    found = review(HOMES, "price", {"age": 0}, model=lightgbm_of(HOMES))
    assert found.verdicts.reference.to_dict() == {"floor area": "proved"}
    assert "may have been trained on the held-out rows" in repr(found)


@pytest.mark.parametrize("test", ["part", Holdout(by="mark", column="part", mark="True")])
def test_a_column_marks_the_test_rows_and_is_no_feature(test):
    found = review(HOMES.assign(part=HOMES.index >= 500), "price", test=test)
    assert found.pair.test.X.index.tolist() == list(range(500, 600))
    assert list(found.pair.dataset.features) == FEATURES


def test_a_classifier_gives_the_chance_of_its_own_second_class():
    source = RandomForestClassifier(10, max_depth=3, random_state=0).fit(DEAR[FEATURES[:2]], DEAR.price)
    found = review(DEAR, "price", SIGNS, model=source)
    np.testing.assert_allclose(found.reference.predict_proba(DEAR), source.predict_proba(DEAR[FEATURES[:2]]))
    assert set(found.reference.predict(DEAR)) == {"cheap", "dear"}
    assert found.scores.loc["AUC"].iloc[:2].min() > 0.8


@pytest.mark.parametrize(("frame", "last"), [(HOMES, LinearRegression()), (DEAR, LogisticRegression())])
def test_any_other_model_is_never_proved_and_still_gets_a_report(frame, last, tmp_path):
    source = pipeline(make_pipeline(PCA(), last)).fit(frame[FEATURES], frame.price)
    found = review(frame, "price", {"floor area": 1, "age": 1}, model=source)
    assert found.verdicts.reference.tolist() == ["unknown", "violated"]
    assert (found.reference.predict(frame) == source.predict(frame[FEATURES])).all()
    assert verify(found.reference, "age", 1, frame).status == "violated"
    assert "“Pipeline” breaks 1 of the 2 rules" in found.report(tmp_path / "r.html", rows=True).read_text(
        "utf-8"
    )
    assert found.plot("town").data
    with pytest.raises(InputError, match="Use plot and report"):
        found.show()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": HOMES.to_numpy()}, "Give a DataFrame"),
        ({"table": HOMES.set_axis(["price", "a", "a", "b"], axis=1)}, "More than one column is named 'a'"),
        ({"table": "absent.csv"}, "No such file"),
        ({"target": "prize"}, "lacks the column.*'prize'"),
        ({"signs": [1, 0, 0]}, "Give a dict"),
        ({"signs": {"aeg": 1}}, "lacks the column.*'aeg'"),
        ({"signs": {"town": 1}}, "unordered category"),
        ({"signs": {"age": 1}, "features": ["town"]}, "not in use"),
        ({"test": "town"}, "does not show which rows are test rows"),
        ({"model": object()}, "not one of the models"),
        ({"model": LinearRegression()}, "Give it fitted"),
        ({"table": DEAR, "model": RidgeClassifier().fit(DEAR[["age"]], DEAR.price)}, "no probabilities"),
        ({"table": HOMES.drop(columns="age"), "model": lightgbm_of(HOMES)}, "no column named 'age'"),
    ],
)
def test_bad_input_gets_a_message(arguments, message):
    with pytest.raises(InputError, match=message):
        review(**{"table": HOMES, "target": "price"} | arguments)
