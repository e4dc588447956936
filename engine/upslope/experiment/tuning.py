"""Boosting's settings, chosen on the training rows and without the signs.

So the search runs once for a table and its roles, a sign click is one fit, and twins share every setting.
"""

from collections.abc import Callable
from typing import Any

from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.experiment.recipe import Recipe
from upslope.experiment.settings import BoostingSettings, Experiment

_QUICK_TREES = 100


def is_tuned(experiment: Experiment) -> bool:
    return experiment.kind.boosts and experiment.boosting.tune


def tuned(experiment: Experiment, train: Dataset, call: Callable[..., Any]) -> Experiment:
    """The experiment with the settings that are in effect. If it asks for tuning, those are searched for."""
    if not is_tuned(experiment):
        return experiment
    start = _untuned(experiment)
    chosen = call(search, Recipe.of(start, constrained=False), train.unlabelled, experiment.holdout)
    return experiment.edit(boosting=start.boosting.with_chosen(chosen))


def quickly(experiment: Experiment) -> Experiment:
    """What stands in for `tuned` in a preview."""
    return _untuned(experiment, n_estimators=_QUICK_TREES) if is_tuned(experiment) else experiment


def as_tuned_boosting(experiment: Experiment) -> Experiment:
    """The same question, put to tuned boosting. Only boosting has a choice of loss to keep."""
    settings = experiment.boosting if experiment.kind.boosts else BoostingSettings()
    return experiment.edit(model="boosting", boosting=settings.edit(tune=True))


def for_pricing(experiment: Experiment, train: Dataset, call: Callable[..., Any]) -> Experiment:
    """Tuned boosting, with the one setting that touches only a constrained fit chosen under the signs."""
    shared = tuned(as_tuned_boosting(experiment), train, call)
    chosen = call(search, Recipe.of(_untuned(shared)), train.unlabelled, experiment.holdout)
    return shared.edit(boosting=shared.boosting.edit(head_start=chosen["head_start"]))


def search(recipe: Recipe, train: Dataset, holdout: Holdout) -> dict[str, Any]:
    model: Any = recipe.estimator(len(train))
    return dict(model.search(train.X, train.y.to_numpy(), train.weights, **holdout.origins(train)))


def _untuned(experiment: Experiment, **changes: Any) -> Experiment:
    """With the usual values for all that a search chooses."""
    kept = experiment.boosting.model_dump(include={"tune", "loss", "power", "quantile", "interactions"})
    return experiment.edit(boosting=kept | changes)
