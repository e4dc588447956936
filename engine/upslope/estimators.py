"""The estimators by name. Each is imported when first needed, with only its own kernels."""

from importlib import import_module
from typing import Any

# A model file names one of these, and nothing else is ever imported for it.
ESTIMATORS = {
    "ForestRegressor": "upslope.trees.bagged.forest",
    "ForestClassifier": "upslope.trees.bagged.forest",
    "BoostedRegressor": "upslope.trees.boosted.estimators",
    "BoostedClassifier": "upslope.trees.boosted.estimators",
    "SmoothRegressor": "upslope.smooth.estimators",
    "SmoothClassifier": "upslope.smooth.estimators",
    "MonotoneSVC": "upslope.svm.estimator",
    "StandardisedSVC": "upslope.svm.pipeline",
}


def new_estimator(name: str, parameters: dict[str, Any]) -> Any:
    return getattr(import_module(ESTIMATORS[name]), name)(**parameters)
