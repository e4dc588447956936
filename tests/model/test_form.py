"""Every fitted model has one form, and is an estimator that scikit-learn inspects and pickle keeps."""

import pickle
from dataclasses import FrozenInstanceError
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from upslope import InputError, contributions, ice, import_model, load_model, review, save_model, verify
from upslope.interchange.importing import as_model
from upslope.svm.pipeline import StandardisedSVC

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"size": RANDOM.integers(1, 30, 300) / 2, "luck": RANDOM.normal(size=300).round(1)})
SIGNAL = X["size"] + RANDOM.normal(size=300)
TARGETS = {"number": np.exp(SIGNAL / 5), "yes/no": (SIGNAL > 7).astype(int)}
SOURCES = {
    "number": {"trees": DecisionTreeRegressor(max_depth=3), "box": LinearRegression()},
    "yes/no": {"trees": DecisionTreeClassifier(max_depth=3), "box": LogisticRegression()},
}
CASES = [(task, source) for task in TARGETS for source in ("twin", "trees", "box")]


@cache
def source_of(task, source):
    model = clone(SOURCES[task][source])
    if source == "box":
        return Opaque(make_pipeline(StandardScaler(), model).fit(X, TARGETS[task]))
    return model.fit(X, TARGETS[task])


class Opaque:
    """A model that shows nothing but its predictions."""

    def __init__(self, model):
        self.feature_names_in_, self.predict = model.feature_names_in_, model.predict
        if is_classifier(model):
            self.classes_, self.predict_proba = model.classes_, model.predict_proba


@cache
def reviewed(task, source):
    model = None if source == "twin" else source_of(task, source)
    options = {"positive": 1} if task == "yes/no" else {"logged": source == "twin"}
    return review(X.assign(y=TARGETS[task]), "y", {"size": 1}, model=model, **options)


def response_of(model, rows):
    return model.predict_proba(rows)[:, 1] if is_classifier(model) else model.predict(rows)


def assert_inspected(model, task):
    assert is_regressor(model) if task == "number" else is_classifier(model)
    found = partial_dependence(model, X, ["size"], grid_resolution=4)
    expected = [response_of(model, X.assign(size=value)).mean() for value in found["grid_values"][0]]
    np.testing.assert_allclose(found["average"][0], expected)
    assert expected[-1] > expected[0]
    size, luck = permutation_importance(model, X, TARGETS[task], n_repeats=2, random_state=0).importances_mean
    assert size > 0.3 and abs(luck) < 0.1
    assert model.score(X, TARGETS[task]) > 0.75


@pytest.mark.parametrize(("task", "source"), CASES)
def test_scikit_learn_inspects_both_models_of_a_review(task, source):
    assert_inspected(reviewed(task, source).constrained, task)
    assert_inspected(reviewed(task, source).reference, task)


@pytest.mark.parametrize("task", TARGETS)
def test_scikit_learn_inspects_loaded_models(task, tmp_path):
    own, theirs = reviewed(task, "twin").constrained, reviewed(task, "trees").reference
    for model in (own, own.estimator, theirs, import_model(source_of(task, "trees"))):
        save_model(model, tmp_path / "model")
        loaded = load_model(tmp_path / "model")
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
        if model is not own.estimator or task == "yes/no":  # That one predicts the logarithm.
            assert_inspected(loaded, task)


@pytest.mark.parametrize("task", TARGETS)
def test_a_reviewed_black_box_predicts_as_its_source_even_for_new_values(task):
    rows, model = X.assign(other=1, size=X["size"] + 0.123), reviewed(task, "box").reference
    np.testing.assert_array_equal(model.predict(rows), source_of(task, "box").predict(rows[X.columns]))
    assert set(ice(model, rows, "size").grid) == set(rows["size"])
    assert verify(model, "size", 1, rows).status == "unknown"
    with pytest.raises(InputError, match="known only by its predictions"):
        contributions(model, rows)


def test_a_classifier_refuses_to_score_a_target_without_its_classes():
    with pytest.raises(InputError, match="none of the model's classes"):
        reviewed("yes/no", "twin").constrained.score(X, np.full(len(X), "maybe"))


def again(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(("task", "source"), CASES)
def test_a_review_and_its_results_pickle(task, source):
    found = reviewed(task, source)
    text, model = repr(found), found.reference
    assert repr(again(found)) == text
    pd.testing.assert_frame_equal(again(found).verdicts, found.verdicts)
    np.testing.assert_array_equal(again(model).predict(X), model.predict(X))
    curves, verdict = ice(model, X, "size"), verify(model, "size", -1, X)
    np.testing.assert_array_equal(again(curves).individual, curves.individual)
    pd.testing.assert_frame_equal(again(verdict).example, verdict.example)
    why = contributions(found.constrained, X[:5])
    np.testing.assert_array_equal(again(why).values, why.values)


def test_every_kind_of_model_has_a_frozen_form_that_gives_its_response():
    svm, trees = StandardisedSVC().fit(X, TARGETS["yes/no"]), source_of("number", "trees")
    box, own = source_of("yes/no", "box"), reviewed("number", "twin").constrained
    for model, expected in [
        (svm, svm.decision_function(X)),
        (trees, trees.predict(X)),
        (box, box.predict_proba(X)[:, 1]),
        (own, own.predict(X)),
    ]:
        form = again(as_model(model, X).form_)
        np.testing.assert_allclose(form.response(form.inputs.encode(X)), expected)
        assert (form.output.is_score, form.output.is_chance) == (model is svm, model is box)
        with pytest.raises(FrozenInstanceError):
            form.notes = ()


@pytest.mark.parametrize(("task", "source"), CASES)
def test_a_fitted_model_shows_itself_briefly_and_its_clone_predicts(task, source):
    model = reviewed(task, source).reference
    assert len(repr(model)) < 700 and "FittedModel" in model._repr_html_()
    np.testing.assert_array_equal(clone(model).predict(X), model.predict(X))
    with pytest.raises(InputError, match="already fitted" if source == "twin" else "cannot be trained"):
        model.fit(X, TARGETS[task])
