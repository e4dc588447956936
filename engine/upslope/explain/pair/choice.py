"""When to offer a smooth model: where it predicts a yes/no table better, or a trend would meet drift."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from upslope import progress
from upslope.arrays import Floats
from upslope.data.assigning import as_feature
from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.errors import InputError
from upslope.experiment.kinds import ModelName
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.recipe import Recipe, as_tuned_boosting, tuned
from upslope.experiment.settings import Experiment
from upslope.explain.stability.finding import Worst
from upslope.explain.stability.study import time_column
from upslope.explain.words import percent
from upslope.model.estimator import Model
from upslope.trees.boosted.folds import RowOrigins, enough_folds
from upslope.trees.boosted.losses import LOSSES

ROWS_SCORED, MOST_ROWS = 8000, 40_000


class Choice(NamedTuple):
    """Curves alone against tuned boosting, on held-out folds of the training rows."""

    gain: float  # the share by which the curves' log loss is lower
    error: float  # its standard error

    @property
    def model(self) -> ModelName:
        """Curves are simpler, so boosting must be better by more than a standard error."""
        return "smooth" if self.gain >= -self.error else "boosting"

    def __str__(self) -> str:
        if abs(self.gain) <= self.error:
            return "On the training rows, Smooth predicts as well as tuned boosting."
        better = (
            "Smooth predicts better than tuned boosting"
            if self.gain > 0
            else "tuned boosting predicts better than Smooth's curves"
        )
        return f"On the training rows, {better}: their log losses differ by {percent(abs(self.gain))}."


def choice_between(
    curves: Model, boosted: Model, X: pd.DataFrame, y: Floats, weights: Floats | None = None, **origins: Any
) -> Choice | None:
    """For two unfitted yes/no models. None if no rows can be held out."""
    loss, random = LOSSES["log_loss"], np.random.RandomState(1)  # Not the folds that tuning has seen.
    rows = np.sort(random.permutation(len(y))[:MOST_ROWS])
    weights = np.ones(len(y)) if weights is None else weights
    rows = rows[weights[rows] > 0]
    known = RowOrigins.of(origins.get("groups"), origins.get("dates"), len(y)).take(rows)
    if not (folds := enough_folds(known.folds(y[rows], loss, random), ROWS_SCORED)):
        return None
    losses = []
    for step, fold in enumerate(folds):
        progress.report(step / len(folds))
        fitted, scored = rows[fold.fitted], rows[fold.scored]
        with progress.unreported():
            fits = [
                clone(model).fit(X.take(fitted), y[fitted], weights[fitted]) for model in (curves, boosted)
            ]
        chances = (fit.predict_proba(X.take(scored))[:, 1] for fit in fits)
        losses.append([weights[scored] * loss.errors(y[scored], each) for each in chances])
    ours, theirs = np.hstack(losses)
    gains = (theirs - ours) / (theirs.mean() or 1)
    return Choice(float(gains.mean()), float(gains.std() / np.sqrt(len(gains))))


def has_choice(experiment: Experiment) -> bool:
    """Whether the target is yes or no, and the models are Upslope's own."""
    return experiment.roles.positive is not None and not (experiment.roles.order or experiment.reference)


def better_model(experiment: Experiment, train: Dataset, call: Call = directly) -> Choice | None:
    """Both are fitted without signs, so a click on one changes nothing."""
    curves = experiment.edit(model="smooth", smooth={"choose": False})
    boosted = tuned(as_tuned_boosting(experiment.edit(boosting={})), train, call)
    recipes = (Recipe.of(each, constrained=False) for each in (curves, boosted))
    return call(_choice, *recipes, train.unlabelled, experiment.holdout)


def _choice(curves: Recipe, boosted: Recipe, train: Dataset, holdout: Holdout) -> Choice | None:
    first, second = (recipe.estimator(len(train)) for recipe in (curves, boosted))
    with suppress(InputError):  # The table has too many levels for curves.
        return choice_between(
            first, second, train.X, np.asarray(train.y, np.float64), train.weights, **holdout.origins(train)
        )
    return None


def with_trend(pair: Pair, experiment: Experiment, worst: Worst) -> tuple[Experiment, str] | None:
    """If predictions drift on later rows: the experiment as a smooth model with a trend, and its date."""
    clock = time_column(pair)
    is_drift = worst.fault == "drift" or (
        worst.fault and worst.measure == "gap" and worst.column in (None, clock)
    )
    if not (clock and is_drift and experiment.holdout.by != "random") or clock in experiment.active_trend:
        return None
    roles = as_feature(pair.dataset.table, experiment.roles, clock, signed=False)
    if clock not in roles.features or (experiment.reference and clock not in experiment.features):
        return None
    trending = experiment.with_roles(roles).edit(
        model="smooth",
        smooth=experiment.smooth.edit(trend=(*experiment.smooth.trend, clock)),
        left_out=[name for name in experiment.left_out if name != clock],
    )
    return (trending, clock) if clock in trending.active_trend else None
