"""When to offer a smooth model: where it predicts a yes/no table better, or a trend would meet drift."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from upslope import progress
from upslope.arrays import Floats
from upslope.data.assigning import as_feature
from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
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


def fold_losses(
    models: Sequence[Model], X: pd.DataFrame, y: Floats, weights: Floats | None = None, **origins: Any
) -> Floats | None:
    """Each yes/no model's log loss on held-out folds of these rows, or None if none can be held out."""
    loss, random = LOSSES["log_loss"], np.random.RandomState(1)  # Not the folds that tuning has seen.
    rows = np.sort(random.permutation(len(y))[:MOST_ROWS])
    weights = np.ones(len(y)) if weights is None else weights
    rows = rows[weights[rows] > 0]
    known = RowOrigins.of(origins.get("groups"), origins.get("dates"), len(y)).take(rows)
    if not (folds := enough_folds(known.folds(y[rows], loss, random), ROWS_SCORED)):
        return None
    totals, mass = np.zeros(len(models)), 0.0
    for step, fold in enumerate(folds):
        fitted, scored = rows[fold.fitted], rows[fold.scored]
        mass += weights[scored].sum()
        for place, model in enumerate(models):
            progress.report((step + place / len(models)) / len(folds))
            with progress.unreported():
                chances = (
                    clone(model).fit(X.take(fitted), y[fitted], weights[fitted]).predict_proba(X.take(scored))
                )
            totals[place] += weights[scored] @ loss.errors(y[scored], chances[:, 1])
    return totals / mass


def better_model(
    experiment: Experiment, train: Dataset, call: Call = directly
) -> tuple[ModelName, str] | None:
    """Smooth or boosting, and a sentence. Both are fitted without signs, so a click changes nothing."""
    if experiment.roles.positive is None or experiment.roles.order:
        return None
    rivals = experiment.edit(model="smooth", smooth={}), as_tuned_boosting(experiment.edit(boosting={}))
    smooth, boosted = (Recipe.of(tuned(each, train, call), constrained=False) for each in rivals)
    if (losses := call(_losses, smooth, boosted, train.unlabelled, experiment.holdout)) is None:
        return None
    names = ("Smooth", "tuned boosting")[:: 1 if losses[0] <= losses[1] else -1]
    gain = 1 - min(losses) / (max(losses) or 1)
    return "smooth" if losses[0] <= losses[1] else "boosting", (
        f"On the training rows, {names[0]} predicts this table better than {names[1]}: "
        f"its log loss is {percent(gain)} lower."
    )


def _losses(first: Recipe, second: Recipe, train: Dataset, holdout: Holdout) -> list[float] | None:
    models, y = [recipe.estimator(len(train)) for recipe in (first, second)], train.y.to_numpy(np.float64)
    losses = fold_losses(models, train.X, y, train.weights, **holdout.origins(train))
    return None if losses is None else losses.tolist()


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
