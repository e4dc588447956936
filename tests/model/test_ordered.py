"""Ordered classes: one monotone score with rising cut-points."""

import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.model_selection import cross_val_predict
from statsmodels.miscmodels.ordinal_model import OrderedModel

import upslope
from tests.export.test_model_file import rewrite
from upslope import BoostedClassifier, ForestClassifier, MonotoneSVC, SmoothClassifier
from upslope.errors import InputError
from upslope.explain.advice import advise
from upslope.export.portable.exporting import exported
from upslope.export.scoring import score
from upslope.model.ordered import best_cuts

LEVELS = ["low", "medium", "high", "top"]
CUTS = np.array([-1.5, 0.5, 2.5])
ESTIMATORS = [BoostedClassifier, SmoothClassifier, partial(SmoothClassifier, trees=True)]


def graded(n_rows=600, seed=0):
    """Classes from a cumulative-logit model, and their true chances of each class or higher."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=["up", "down", "free"])
    truth = (2 * X.up - X.down + np.sin(2 * X.free)).to_numpy()
    ranks = np.searchsorted(CUTS, truth + random.logistic(size=n_rows))
    y = pd.Series(pd.Categorical.from_codes(ranks, LEVELS, ordered=True))
    return X, y, expit(truth[:, None] - CUTS)


def at_least(chances):
    return chances[:, :0:-1].cumsum(axis=1)[:, ::-1]


@pytest.fixture(scope="module", params=ESTIMATORS)
def model(request):
    return request.param(monotonic_cst={"up": 1, "down": -1}).fit(*graded()[:2])


def test_classes_and_chances_keep_the_order(model):
    X, y, _ = graded()
    chances = model.predict_proba(X)
    assert model.classes_.tolist() == LEVELS
    assert chances.min() >= 0 and np.allclose(chances.sum(axis=1), 1)
    assert np.allclose(chances.mean(axis=0), y.value_counts(sort=False, normalize=True), atol=1e-3)
    assert (model.predict(X) == np.array(LEVELS)[chances.argmax(axis=1)]).all()
    assert model.score(X, y) == np.mean(model.predict(X) == y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("seed", range(6))
def test_no_class_or_higher_breaks_a_sign_that_fights_the_data(estimator, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(250, 3))
    wavy = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + random.normal(size=250) / 3
    y = pd.qcut(wavy, int(random.integers(3, 9)))
    X[random.random(X.shape) < 0.05] = np.nan
    model = estimator(monotonic_cst=[1, -1, 0]).fit(X, y, random.integers(0, 3, 250))
    for feature, sign in ((0, 1), (1, -1)):
        rows = np.repeat(X[:30], 80, axis=0)
        rows[:, feature] = np.tile(np.r_[-1e9, np.linspace(-4, 4, 78), 1e9], 30)
        curves = at_least(model.predict_proba(rows)).reshape(30, 80, -1)
        assert (sign * np.diff(curves, axis=1)).min() >= -1e-15  # Adding up the chances rounds.
        for name in model.classes_[1:]:
            assert upslope.verify(model.at_least(name), feature, sign).status == "proved"


def test_tuning_recovers_the_true_chances():
    X, y, truth = graded(4000)
    model = BoostedClassifier(tune=True, monotonic_cst={"up": 1, "down": -1}).fit(X, y)
    assert np.abs(at_least(model.predict_proba(X)) - truth).mean() < 0.04
    assert np.allclose(np.diff(model.cuts_), np.diff(CUTS), atol=0.3)


def test_straight_curves_give_the_ordered_logit_of_statsmodels():
    X, y, _ = graded(4000)
    ours = SmoothClassifier(trees=False, max_knots=2).fit(X, y).predict_proba(X)
    theirs = OrderedModel(y, X, distr="logit").fit(method="bfgs", disp=False).predict(X)
    assert np.abs(ours - theirs.to_numpy()).max() < 0.01


def test_cut_points_make_the_chances_add_up():
    random = np.random.default_rng(0)
    scores, ranks, weights = 3 * random.normal(size=300), random.integers(0, 5, 300), random.random(300)
    chances = expit(scores[:, None] - best_cuts(scores, ranks, weights, 5))
    assert np.allclose(weights @ chances, weights @ (ranks[:, None] > np.arange(4)), atol=0.03)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_chosen_class_is_an_ordinary_yes_no_model(model, rank):
    X = graded()[0][:20]
    before = model.predict_proba(X)
    chosen, expected = model.at_least(LEVELS[rank]), at_least(before)[:, rank - 1]
    assert np.allclose(chosen.predict_proba(X), before) and (model.predict_proba(X) == before).all()
    assert np.allclose(expit(chosen.decision_function(X)), expected)
    parts = upslope.contributions(chosen, X)
    assert np.allclose(expit(parts.base + parts.values.sum(axis=1)), expected)
    curves = upslope.ice(chosen, X, "up")
    moved = at_least(model.predict_proba(X.assign(up=curves.grid[3])))[:, rank - 1]
    assert np.allclose(curves.individual[:, 3], moved)


def test_the_lowest_class_cannot_be_chosen(model):
    with pytest.raises(InputError, match="'medium', 'high'"):
        model.at_least("low")


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("unseen", LEVELS)
def test_a_class_without_rows_keeps_its_column(estimator, unseen):
    X, y, _ = graded(300)
    chances = estimator().fit(X[y != unseen], y[y != unseen]).predict_proba(X)
    assert chances.shape == (300, 4) and chances[:, LEVELS.index(unseen)].mean() < 0.002


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_classes_that_separate_are_predicted(estimator):
    X = np.arange(300.0)[:, None]
    y = pd.cut(X[:, 0], 3)
    assert estimator(monotonic_cst=[1]).fit(X, y).score(X, y) > 0.98


def test_cross_validation_keeps_the_order():
    X, y, _ = graded(300)
    assert np.mean(cross_val_predict(BoostedClassifier(20), X, y, cv=3) == y) > 0.45


@pytest.mark.parametrize("estimator", [*ESTIMATORS, ForestClassifier, MonotoneSVC])
def test_the_higher_of_two_ordered_classes_is_positive(estimator):
    X, y, _ = graded(200)
    two = pd.Categorical(np.where(y >= "high", "high", "low"), ["low", "high"], ordered=True)
    model = estimator(monotonic_cst={"up": 1}).fit(X, two)
    assert model.classes_.tolist() == ["low", "high"] and model.score(X, two) > 0.75


def test_refusals_name_the_remedy():
    X, y, _ = graded(100)
    with pytest.raises(InputError, match=r"one class against the rest.*ordered pandas Categorical"):
        BoostedClassifier().fit(X, y.cat.as_unordered())
    with pytest.raises(InputError, match="y >= 'high'"):
        ForestClassifier().fit(X, y)
    with pytest.raises(InputError, match="only one class"):
        BoostedClassifier().fit(X[y == "low"], y[y == "low"])
    with pytest.raises(InputError, match="limit is 100"):
        BoostedClassifier().fit(X, y.cat.add_categories(range(100)))


def test_advice_follows_the_order():
    assert advise(*graded()[:2]).signs.items() >= {"up": 1, "down": -1}.items()


def test_a_saved_model_predicts_and_scores_the_same(model, tmp_path):
    X, path = graded()[0][:20], tmp_path / "grades.upslope-model"
    upslope.save_model(model.at_least("top"), path)
    loaded = upslope.load_model(path)
    assert loaded.classes_.tolist() == LEVELS
    assert (loaded.predict_proba(X) == model.at_least("top").predict_proba(X)).all()
    results = score(loaded, X, reasons=1, high_is_good=True).frame
    assert (results.prediction == model.predict(X)).all()
    assert np.allclose(results[[f"probability_{name}" for name in LEVELS]], model.predict_proba(X))
    assert np.allclose(results.probability, results.probability_top)
    rewrite(path, "model.json", lambda text: text.replace(str(loaded.cuts_[0]).encode(), b"9.0"))
    with pytest.raises(InputError, match="cut-points"):
        upslope.load_model(path)


def test_sql_and_onnx_give_every_chance(model):
    X, chosen = graded()[0][:20], model.at_least("medium")
    expected = np.column_stack([expit(chosen.decision_function(X)), model.predict_proba(X)])
    export = exported(chosen, ".sql")
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(export.test_rows.decode()).fetchone()[1] == 0
        X.to_sql("input", database, index=False)
        found = pd.read_sql(export.content.decode(), database)
    assert np.allclose(found[["prediction", "chance_1", "chance_2", "chance_3", "chance_4"]], expected)
    assert "The prediction is the probability of 'medium or higher'." in export.notes[0]
    session = onnxruntime.InferenceSession(exported(chosen, ".onnx").content)
    assert np.allclose(np.hstack(session.run(None, {name: X[[name]].to_numpy() for name in X})), expected)
