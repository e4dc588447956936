"""Monotone machine learning: forests, boosting, smooth curves and a linear SVM with a sign per feature."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from upslope.data.loading import load_dataset as load_dataset
    from upslope.data.reading import read_table as read_table
    from upslope.errors import InputError as InputError
    from upslope.explain.effects.bands import scorecard as scorecard
    from upslope.explain.violations.falls import severity as severity
    from upslope.explain.worth import marginal_effects as marginal_effects
    from upslope.export.model_file import load_model as load_model
    from upslope.export.model_file import save_model as save_model
    from upslope.export.portable.exporting import export_model as export_model
    from upslope.interchange.importing import import_model as import_model
    from upslope.notebook.plots import contributions as contributions
    from upslope.notebook.plots import ice as ice
    from upslope.notebook.plots import verify as verify
    from upslope.notebook.reviewing import review as review
    from upslope.smooth.estimators import SmoothClassifier as SmoothClassifier
    from upslope.smooth.estimators import SmoothRegressor as SmoothRegressor
    from upslope.svm.estimator import MonotoneSVC as MonotoneSVC
    from upslope.trees.bagged.forest import ForestClassifier as ForestClassifier
    from upslope.trees.bagged.forest import ForestRegressor as ForestRegressor
    from upslope.trees.boosted.estimators import BoostedClassifier as BoostedClassifier
    from upslope.trees.boosted.estimators import BoostedRegressor as BoostedRegressor

# Names load on first use, so that the command line starts without numba and scikit-learn.
_MODULES = {
    "BoostedClassifier": "trees.boosted.estimators",
    "BoostedRegressor": "trees.boosted.estimators",
    "ForestClassifier": "trees.bagged.forest",
    "ForestRegressor": "trees.bagged.forest",
    "InputError": "errors",
    "MonotoneSVC": "svm.estimator",
    "SmoothClassifier": "smooth.estimators",
    "SmoothRegressor": "smooth.estimators",
    "contributions": "notebook.plots",
    "export_model": "export.portable.exporting",
    "ice": "notebook.plots",
    "import_model": "interchange.importing",
    "load_dataset": "data.loading",
    "load_model": "export.model_file",
    "marginal_effects": "explain.worth",
    "read_table": "data.reading",
    "review": "notebook.reviewing",
    "save_model": "export.model_file",
    "scorecard": "explain.effects.bands",
    "severity": "explain.violations.falls",
    "verify": "notebook.plots",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'upslope' has no attribute {name!r}")
    return getattr(import_module(f"upslope.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
