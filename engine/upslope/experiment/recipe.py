"""From an experiment to an estimator, and to the settings that tuning chooses for it.

Boosting is tuned on the training rows and without the signs. So the search runs once for a table and its
roles, a sign click is one fit, and twins share every setting. Whether a smooth model has trees is
chosen in the same way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.estimators import new_estimator
from upslope.experiment.setting_groups import BoostingSettings
from upslope.experiment.settings import Experiment
from upslope.model.estimator import Model
from upslope.model.signs import Sign

# A forest's size grows as trees × rows / leaf size. Past this, each tree draws fewer rows than there are.
_MOST_FOREST_CELLS = 10_000_000


@dataclass(frozen=True)
class Recipe:
    """An estimator's class and parameters, and nothing that does not change the fit."""

    name: str
    parameters: tuple[tuple[str, Any], ...]
    signs: tuple[tuple[str, Sign], ...] = ()
    order: tuple[str, ...] = ()
    codes: tuple[tuple[str, tuple[float, ...]], ...] = ()
    is_bagged: bool = False
    is_ordered: bool = False  # It is fitted to all the ordered classes at once.
    withheld: tuple[str, ...] = ()  # the protected columns among the features

    @classmethod
    def of(cls, experiment: Experiment, constrained: bool = True) -> Self:
        signs = tuple(experiment.active_signs.items()) if constrained else ()
        features = set(experiment.features)
        codes = tuple(item for item in experiment.roles.codes.items() if item[0] in features)
        kind, task = experiment.kind, "Regressor" if experiment.roles.positive is None else "Classifier"
        parameters = tuple(kind.parameters(experiment, bool(signs)).items())
        order = experiment.active_order if constrained else ()
        is_ordered = kind.takes_classes and bool(experiment.roles.order)
        name = kind.estimator.format(task=task)
        return cls(name, parameters, signs, order, codes, kind.is_bagged, is_ordered, experiment.withheld)

    def rows(self, train: Dataset) -> Dataset:
        """The training rows, without the choices that do not change the fit."""
        return train.any_class if self.is_ordered else train.unlabelled

    def target(self, train: Dataset) -> Any:
        return train.ordered if self.is_ordered else train.y.to_numpy()

    def arguments(self, n_rows: int) -> dict[str, Any]:
        """The estimator's keyword arguments, for training on this many rows."""
        arguments = dict(self.parameters)
        if self.is_bagged:
            most_rows = _MOST_FOREST_CELLS * arguments["min_samples_leaf"] // arguments["n_estimators"]
            if n_rows > most_rows:
                arguments["max_samples"] = most_rows
        if self.signs:
            arguments["monotonic_cst"] = {name: sign.plain for name, sign in self.signs}
        if self.codes:
            arguments["codes"] = {name: list(codes) for name, codes in self.codes}
        if self.order:
            arguments["order"] = list(self.order)
        return arguments

    def estimator(self, n_rows: int) -> Model:
        return new_estimator(self.name, self.arguments(n_rows))


def emptied(X: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """With every cell of these columns missing, so that a model takes them and learns nothing from them."""
    X = X.copy(deep=False)
    for name in names:
        X[name] = X[name].iloc[:0]
    return X


_QUICK_TREES = 100


def is_tuned(experiment: Experiment) -> bool:
    return experiment.kind.boosts and experiment.boosting.tune


def chooses_trees(experiment: Experiment) -> bool:
    return experiment.kind.takes_bends and experiment.smooth.choose


def tuned(experiment: Experiment, train: Dataset, call: Callable[..., Any]) -> Experiment:
    """The experiment with the settings that are in effect. If it asks for tuning, those are searched for."""
    if chooses_trees(experiment):
        alone = quickly(experiment)
        chosen = call(search, Recipe.of(alone, constrained=False), train.any_class, experiment.holdout)
        return experiment.edit(smooth=experiment.smooth.edit(**chosen))
    if not is_tuned(experiment):
        return experiment
    start = _untuned(experiment)
    chosen = call(search, Recipe.of(start, constrained=False), train.any_class, experiment.holdout)
    return experiment.edit(boosting=start.boosting.with_chosen(chosen))


def quickly(experiment: Experiment) -> Experiment:
    """What stands in for `tuned` in a preview."""
    if chooses_trees(experiment):
        return experiment.edit(smooth=experiment.smooth.edit(trees=False))
    return _untuned(experiment, n_estimators=_QUICK_TREES) if is_tuned(experiment) else experiment


def as_tuned_boosting(experiment: Experiment) -> Experiment:
    """The same question, put to tuned boosting. The loss in effect is kept."""
    usual = BoostingSettings(loss=experiment.loss, power=experiment.boosting.power)
    settings = experiment.boosting if experiment.kind.boosts else usual
    return experiment.edit(model="boosting", boosting=settings.edit(tune=True))


def for_pricing(experiment: Experiment, train: Dataset, call: Callable[..., Any]) -> Experiment:
    """Tuned boosting, with the one setting that touches only a constrained fit chosen under the signs."""
    shared = tuned(as_tuned_boosting(experiment), train, call)
    chosen = call(search, Recipe.of(_untuned(shared)), train.any_class, experiment.holdout)
    return shared.edit(boosting=shared.boosting.edit(head_start=chosen["head_start"]))


def search(recipe: Recipe, train: Dataset, holdout: Holdout) -> dict[str, Any]:
    model: Any = recipe.estimator(len(train))
    X = emptied(train.X, recipe.withheld)
    return dict(model.search(X, recipe.target(train), train.weights, **holdout.origins(train)))


def _untuned(experiment: Experiment, **changes: Any) -> Experiment:
    """With the usual values for all that a search chooses."""
    kept = experiment.boosting.model_dump(include={"tune", "loss", "power", "quantile", "interactions"})
    return experiment.edit(boosting=kept | changes)
