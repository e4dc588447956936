import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV

from tests.interchange.sources import assert_close, response, table
from upslope import InputError, import_model, load_model, save_model, verify

X, y = table(n=300)
X = X.assign(town=X["town"].astype("str").fillna("née"), rooms=np.arange(len(X)) % 3)
y = y + X["rooms"].to_numpy()
SMALL = {"iterations": 8, "depth": 4, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
ONE_HOT = SMALL | {"cat_features": ["town", "rooms"], "one_hot_max_size": 20, "learning_rate": 0.5}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss_function": "Logloss"},
        {"loss_function": "Poisson", "learning_rate": 0.1, "nan_mode": "Max"},
        {"loss_function": "Tweedie:variance_power=1.3", "learning_rate": 0.1, "grow_policy": "Lossguide"},
        {"loss_function": "Quantile:alpha=0.8", "grow_policy": "Depthwise"},
    ],
)
def test_it_predicts_as_catboost_fitted_as_json_and_saved(options, tmp_path):
    classifies = options.get("loss_function") == "Logloss"
    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    source = kind(**ONE_HOT | options).fit(X, np.where(y > 2, "yes", "no") if classifies else np.exp(y / 4))
    source.save_model(str(tmp_path / "model.json"), format="json")
    save_model(model := import_model(source), tmp_path / "saved")
    edges = model.form.source.members[0].body.thresholds(0)
    rows = X.assign(**{"floor area": np.resize(np.r_[edges, np.nextafter(edges, np.inf), np.nan], len(X))})
    rows.loc[:30, "town"] = "abroad"
    for each in (model, import_model(tmp_path / "model.json"), load_model(tmp_path / "saved")):
        assert_close(response(each, rows), response(source, rows))
        assert not classifies or (each.predict(rows) == source.predict(rows)).all()


def test_its_signs_are_proved_and_it_confirms_a_counterexample():
    source = catboost.CatBoostRegressor(**ONE_HOT, monotone_constraints={"floor area": 1}).fit(X, y)
    assert import_model(source).recorded_signs == {"floor area": 1}
    assert verify(source, "floor area", 1).status == "proved"
    assert np.diff(source.predict(verify(source, "floor area", -1, X).example)) > 0


def test_calibrated_folds_of_catboost():
    numbers = X.drop(columns="town")
    source = CalibratedClassifierCV(catboost.CatBoostClassifier(**SMALL), cv=2).fit(numbers, y > 2)
    assert_close(response(import_model(source), numbers), response(source, numbers))


def test_target_statistics_gaps_in_a_category_and_the_binary_format_are_refused(tmp_path):
    source = catboost.CatBoostRegressor(**ONE_HOT | {"one_hot_max_size": 1}).fit(X, y)
    with pytest.raises(InputError, match=r"target statistics.*one_hot_max_size"):
        import_model(source)
    assert verify(source, "floor area", -1, X[:20]).status == "violated"
    source.save_model(str(tmp_path / "model.cbm"))
    with pytest.raises(InputError, match='format="json"'):
        import_model(tmp_path / "model.cbm")
    model = import_model(catboost.CatBoostRegressor(**ONE_HOT).fit(X, y))
    with pytest.raises(InputError, match="no missing value in 'town'"):
        model.predict(X.assign(town=pd.NA))
