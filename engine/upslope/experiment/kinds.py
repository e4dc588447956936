"""The kinds of model that an experiment can fit, and all that the rest of the product asks about them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from upslope.experiment.settings import Experiment

ModelName = Literal["forest", "boosting", "smooth", "svm"]
Parameters = dict[str, Any]

SEED = 0
_AVERAGES = ("squared_error", "poisson", "gamma", "tweedie")


@dataclass(frozen=True)
class Kind:
    title: str
    noun: str  # as in "the forest on screen"
    estimator: str  # Its name in `upslope.estimators`, where {task} is "Regressor" or "Classifier".
    parameters: Callable[["Experiment", bool], Parameters]  # given whether the fit has signs
    boosts: bool = False  # It has `experiment.boosting`: tuning, early stopping and interactions.
    losses: tuple[str, ...] = ()  # for a numeric target, of which `experiment.boosting` names one
    takes_bends: bool = False  # diminishing and growing returns
    takes_turns: bool = True  # peaks and valleys
    takes_order: bool = False  # of its weights
    takes_classes: bool = False  # One fit serves all ordered classes. Others fit one class or higher.
    gives_score: bool = False  # It has no unit, and a numeric target is cut into yes and no.
    is_optimal: bool = False  # It is solved to the optimum, so no seed changes it.
    is_bagged: bool = False  # It averages deep trees, so it is large, and signs can act as regularisation.


def _forest(experiment: "Experiment", signed: bool) -> Parameters:
    parameters = experiment.forest.model_dump(exclude=None if signed else {"monotone_rule"})
    return parameters | {"random_state": SEED}


def _boosting(experiment: "Experiment", signed: bool) -> Parameters:
    parameters, numeric = experiment.boosting.model_dump(exclude={"tune"}), experiment.roles.positive is None
    parameters["early_stopping"] = "cv" if parameters.pop("cross_validate") else False
    if not parameters.pop("interactions"):
        parameters["interaction_cst"] = "no_interactions"
    if experiment.logs_target:
        parameters["log_link"] = False  # Said outright, so that no search takes a second logarithm.
    applies = {
        "loss": numeric,
        "power": experiment.loss == "tweedie",
        "quantile": experiment.loss == "quantile",
        "log_link": numeric
        and experiment.loss == "squared_error"
        and (parameters["log_link"] or experiment.logs_target),
    }
    in_effect = {name: value for name, value in parameters.items() if applies.get(name, True)}
    return in_effect | {"random_state": SEED}


def _smooth(experiment: "Experiment", signed: bool) -> Parameters:
    parameters: Parameters = {"trees": experiment.smooth.trees}
    if experiment.active_trend:
        parameters["trend"] = experiment.active_trend
    if experiment.loss != "squared_error":
        parameters["loss"] = experiment.loss
    if experiment.loss == "tweedie":
        parameters["power"] = experiment.boosting.power
    return parameters


def _svm(experiment: "Experiment", signed: bool) -> Parameters:
    return {"C": experiment.svm.C}


KINDS: dict[ModelName, Kind] = {
    "forest": Kind("Random forest", "forest", "Forest{task}", _forest, is_bagged=True),
    "boosting": Kind(
        "Boosting",
        "boosted model",
        "Boosted{task}",
        _boosting,
        boosts=True,
        losses=(*_AVERAGES, "quantile"),
        takes_classes=True,
    ),
    "smooth": Kind(
        "Smooth",
        "smooth model",
        "Smooth{task}",
        _smooth,
        losses=_AVERAGES,
        takes_bends=True,
        takes_classes=True,
    ),
    "svm": Kind(
        "Linear SVM",
        "SVM",
        "StandardisedSVC",
        _svm,
        takes_turns=False,
        takes_order=True,
        gives_score=True,
        is_optimal=True,
    ),
}
