"""What `help()` says of each estimator is complete, and its example is true."""

import doctest
import inspect
import re

import pytest

from upslope import (
    BoostedClassifier,
    BoostedRegressor,
    ForestClassifier,
    ForestRegressor,
    MonotoneSVC,
    SmoothClassifier,
    SmoothRegressor,
)
from upslope.svm.pipeline import StandardisedSVC

estimators = pytest.mark.parametrize(
    "kind",
    [
        ForestRegressor,
        ForestClassifier,
        BoostedRegressor,
        BoostedClassifier,
        SmoothRegressor,
        SmoothClassifier,
        MonotoneSVC,
        StandardisedSVC,
    ],
)


@estimators
def test_every_parameter_is_described_with_its_true_default(kind):
    section = kind.__doc__.partition("\nAttributes\n")[0]
    described = dict(re.findall(r"^(\w+) : (.*)", section, re.MULTILINE))
    parameters = inspect.signature(kind).parameters
    assert described.keys() == parameters.keys()
    for name, text in described.items():
        if stated := text.partition("default=")[2]:
            assert eval(stated) == parameters[name].default


@estimators
def test_the_example_gives_its_stated_result(kind):
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {}, kind.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
