"""The estimators as scikit-learn users meet them, and against other libraries."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.tables import king_county, simulated
from tests.trees.reference import CLASSIFIERS, REGRESSORS, messy_table
from upslope import (
    BoostedClassifier,
    BoostedRegressor,
    ForestClassifier,
    ForestRegressor,
    InputError,
    progress,
)
from upslope.kernels import parallel

regressors = pytest.mark.parametrize("make", REGRESSORS.values(), ids=REGRESSORS)
RANDOM_DRAWS = {
    "check_sample_weight_equivalence_on_dense_data": "equal only in distribution, as in scikit-learn"
}


@parametrize_with_checks(
    [ForestRegressor(10), ForestClassifier(10), BoostedRegressor(30), BoostedClassifier(30)],
    expected_failed_checks=lambda model: RANDOM_DRAWS if hasattr(model, "bootstrap") else {},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipelines_grid_search_and_pickling():
    X, y = messy_table(0, 400)
    X = X.drop(columns="city")
    pipeline = make_pipeline(StandardScaler(), BoostedRegressor(monotonic_cst=[1, 0, 0, 0]))
    search = GridSearchCV(pipeline, {"boostedregressor__n_estimators": [1, 40]}, cv=3).fit(X, y)
    assert search.best_params_ == {"boostedregressor__n_estimators": 40}
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize(
    "make", [*REGRESSORS.values(), *CLASSIFIERS.values()], ids=[*REGRESSORS, *CLASSIFIERS]
)
def test_a_seed_gives_one_model_on_any_number_of_threads(make, monkeypatch):
    monkeypatch.setattr(parallel, "CORES", 5)
    X, y = messy_table(0, 26_000)

    def fit(n_jobs):
        model = make(monotonic_cst={"a": 1}, n_jobs=n_jobs).set_params(n_estimators=6).fit(X, y > 1)
        return [array.tobytes() for array in model.ensemble_.trees.joined]

    with ThreadPoolExecutor(4) as viewers:
        first, *others = viewers.map(fit, [1, 2, 3, 5])
    assert all(other == first for other in others)


@regressors
def test_a_listener_sees_progress_and_can_cancel(make):
    X, y = messy_table(0, 12_000)
    seen = []

    def cancel(done, label):
        seen.append(done)
        if len(seen) > 12:
            raise TimeoutError

    model = make().set_params(n_estimators=5000, max_depth=2)
    with progress.watching(cancel), pytest.raises(TimeoutError):
        model.fit(X, y)
    assert max(seen) < 0.9
    assert not hasattr(model, "ensemble_")


@regressors
def test_weights_decide_and_zero_weights_vanish(make):
    x = np.zeros((300, 1))
    model = make().fit(x, [0, 10, 1e6] * 100, sample_weight=[9, 1, 0] * 100)
    assert model.predict(x[:1])[0] == pytest.approx(1, abs=0.15)


@regressors
def test_text_is_a_category_and_an_unseen_level_is_missing(make):
    X = pd.DataFrame({"city": ["a", "b", "c", None] * 50})
    model = make().fit(X, [5, 0, 5, 2] * 50)
    predicted = model.predict(pd.DataFrame({"city": ["c", "b", None, "new"]}))
    np.testing.assert_allclose(predicted, [5, 0, 2, 2], atol=0.01)


@regressors
def test_one_wild_target_does_not_blur_the_others(make):
    x = np.tile(np.arange(20.0), 30)
    model = make().set_params(n_estimators=400).fit(x[:, None], np.where(x == 19, 1e9, x))
    np.testing.assert_allclose(model.predict(x[:15, None]), x[:15], atol=0.01)


def test_exposure_turns_claims_into_rates():
    x = np.tile([[0.0], [1.0]], (50, 1))
    model = BoostedRegressor(loss="poisson").fit(x, [1, 2] * 50, exposure=[0.5, 1] * 50)
    np.testing.assert_allclose(model.predict(x[:2]), [2, 2])


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"loss": "poisson"}, [1, -1, 2], "Poisson loss needs"),
        ({"loss": "gamma"}, [1, 0, 2], "Gamma loss needs"),
        ({"early_stopping": "cv"}, [1, 0, 2], "turn early stopping off"),
        ({}, [1, 2], "3 rows but y has 2"),
    ],
)
def test_unsuitable_targets_are_explained(settings, y, message):
    with pytest.raises(InputError, match=message):
        BoostedRegressor(**settings).fit([[0], [1], [2]], y)


@pytest.mark.parametrize("early_stopping", [True, "cv"])
def test_early_stopping_refits_the_best_number_of_trees_on_all_rows(early_stopping):
    X, y = messy_table(0)
    model = BoostedRegressor(2000, early_stopping=early_stopping, random_state=0).fit(X, y)
    assert 10 < model.n_estimators_ == model.validation_loss_.argmin() + 1 < 500
    assert np.array_equal(model.predict(X), BoostedRegressor(model.n_estimators_).fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("loss", "objective", "error"),
    [
        ("squared_error", "l2", metrics.root_mean_squared_error),
        ("log_loss", "binary", metrics.log_loss),
        ("poisson", "poisson", metrics.mean_poisson_deviance),
        ("gamma", "gamma", metrics.mean_gamma_deviance),
    ],
)
def test_boosting_is_as_accurate_as_lightgbm_on_a_messy_table(loss, objective, error):
    case = simulated(8000, 8, loss, messy=True)
    ours = BoostedClassifier() if loss == "log_loss" else BoostedRegressor(loss=loss)
    ours.set_params(monotonic_cst=case.signs).fit(case.X, case.y)
    settings = {"objective": objective, "monotone_constraints": case.signs, "verbose": -1, "num_threads": 1}
    theirs = lightgbm.train(settings, lightgbm.Dataset(case.X, case.y))
    our_error = error(case.y_test, ours.response(ours.encode(case.X_test)))
    assert our_error <= 1.02 * error(case.y_test, theirs.predict(case.X_test, num_threads=1))


def test_the_king_county_forest_reaches_the_published_errors():
    case = king_county()
    forest = ForestRegressor(500, max_depth=20, max_features=1 / 3, min_samples_leaf=2, random_state=0)
    for signs, most in ((None, 0.177), ({"log_sqft_lot": 1}, 0.179)):
        forest.set_params(monotonic_cst=signs).fit(case.X, case.y)
        assert metrics.root_mean_squared_error(case.y_test, forest.predict(case.X_test)) <= most


@pytest.mark.parametrize("cut", [0.0, 2.0])
def test_a_stepped_classifier_is_as_well_calibrated_as_its_free_twin(cut):
    case = simulated(6000, 8)
    y, y_test = case.y > cut, case.y_test > cut
    free, stepped = (
        ForestClassifier(min_samples_leaf=2, monotonic_cst=signs, random_state=0).fit(case.X, y)
        for signs in (None, case.signs)
    )
    chances = stepped.predict_proba(case.X_test)[:, 1]
    assert 0 < chances.min() < chances.max() < 1
    assert chances.mean() == pytest.approx(y.mean(), rel=0.15)
    assert metrics.log_loss(y_test, chances) < 1.05 * metrics.log_loss(
        y_test, free.predict_proba(case.X_test)
    )


def test_a_class_of_negligible_weight_is_no_error():
    model = BoostedClassifier().fit([[0], [1]], [0, 1], sample_weight=[1e-9, 1e9])
    assert model.predict([[0], [1]]).tolist() == [1, 1]


def test_the_top_up_does_not_chase_the_end_rows_of_a_tiny_table():
    predicted = (
        ForestRegressor(monotonic_cst=[1], random_state=0).fit([[0], [1], [2]], [1, 3, 2]).predict([[0], [2]])
    )
    assert 1 <= predicted[0] < predicted[1] <= 3


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_seed_gives_the_model_that_it_gave_when_experiments_were_first_saved(name):
    released = {"steps": 0.281628539, "bounds": 0.297623732, "boosting": 0.275408449}
    X, y = messy_table(0)
    model = REGRESSORS[name](monotonic_cst={"a": 1}).fit(X[:1000], y[:1000])
    assert np.mean((model.predict(X[1000:]) - y[1000:]) ** 2) == pytest.approx(released[name], abs=1e-8)
