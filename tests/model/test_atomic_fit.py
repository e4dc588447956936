import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from upslope import BoostedRegressor, InputError
from upslope.estimators import new_estimator
from upslope.model.estimator import Model

TRAINED = [
    "ForestRegressor",
    "ForestClassifier",
    "BoostedRegressor",
    "BoostedClassifier",
    "MonotoneSVC",
    "StandardisedSVC",
]


def table(names, model, labels=("no", "yes")):
    X = pd.DataFrame(np.random.default_rng(len(names)).normal(size=(120, len(names))), columns=list(names))
    y = X.sum(axis=1)
    return X, np.where(y > 0, labels[1], labels[0]) if is_classifier(model) else y


def interrupt_at(monkeypatch, attribute):
    def assign(self, name, value):
        if name == attribute:
            raise KeyboardInterrupt
        object.__setattr__(self, name, value)

    monkeypatch.setattr(Model, "__setattr__", assign)


@pytest.mark.parametrize("name", TRAINED)
def test_a_refit_interrupted_at_any_point_leaves_the_old_model_whole(name, monkeypatch):
    model = new_estimator(name, {} if name.endswith("SVC") else {"n_estimators": 3})
    X, y = table("abc", model)
    assert model.fit(X, y) is model
    before, predicted = dict(vars(model)), model.predict(X)
    for attribute in [key for key in before if key.endswith("_")]:
        interrupt_at(monkeypatch, attribute)
        with pytest.raises(KeyboardInterrupt):
            model.fit(*table("z", model, ("bad", "good")))
        assert vars(model).keys() == before.keys()
        assert all(getattr(model, key) is value for key, value in before.items())
    np.testing.assert_array_equal(model.predict(X), predicted)


def test_a_refused_first_fit_leaves_the_model_unfitted():
    model = BoostedRegressor(loss="gamma")
    X, y = table("ab", model)
    with pytest.raises(InputError):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_subclass_keeps_what_it_learns_before_calling_super_and_nothing_from_an_earlier_fit():
    class Noting(BoostedRegressor):
        def fit(self, X, y):
            setattr(self, f"{X.columns[0]}_", True)
            return super().fit(X, y)

    model = Noting(2)
    model.fit(*table("ab", model)).fit(*table("z", model))
    assert model.z_ and not hasattr(model, "a_")
