"""The held-out loss after each tree, which early stopping goes by."""

from collections.abc import Sequence

import numpy as np

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.kernels.parallel import run_tasks, spans, thread_count
from upslope.model.estimator import inverse_link
from upslope.trees.boosted.booster import VALUES_A_BATCH, Booster, BoostSettings
from upslope.trees.boosted.folds import Fold
from upslope.trees.estimator import Training

STEADY_SHARE = 0.1  # Of the schedule's first rate of fading.


def validation_curve(
    training: Training,
    signs: Ints,
    settings: BoostSettings,
    folds: Sequence[Fold],
    patience: int,
    n_jobs: int | None = None,
) -> Floats:
    """The folds' pooled held-out loss after each tree, until `patience` trees in a row fail to lower it.

    The schedule of fading depends on the number of trees, which is not known yet. So here they fade steadily,
    and gently: the schedule's bias dies away with it, and that of a steady rate stays.
    """
    threads = max(1, thread_count(n_jobs) // len(folds))
    kept = 1 - STEADY_SHARE * (1 - float(settings.kept_shares()[0]))
    signed = settings.signed_shares(len(training.y))
    parts = [_with_idle_rows(training, fold) for fold in folds]
    boosters = [Booster(part, signs, settings, threads) for part in parts]
    weights = np.ones(len(training.y)) if training.weights is None else training.weights
    total_weight = sum(weights[scored].sum() for _, scored in folds)

    def advance(fold: int) -> Floats:
        scored = folds[fold][1]
        staged = np.empty((batch.stop - batch.start, len(scored)))
        boosters[fold].grow(len(staged), kept, staged, signed[batch])
        errors = settings.loss.errors(training.y[scored], inverse_link(settings.loss.link, staged))
        return (errors * weights[scored]).sum(axis=1)

    curve = np.empty(0)
    for batch in spans(settings.n_trees, min(16, 1 + VALUES_A_BATCH // training.binned.size)):
        with progress.stage(batch.start / settings.n_trees, batch.stop / settings.n_trees):
            losses = sum(run_tasks(advance, range(len(folds)), n_jobs))
        curve = np.append(curve, losses / total_weight)
        if len(curve) - 1 - curve.argmin() >= patience and signed[max(len(curve) - patience, 0)] == 1:
            break
    return curve


def _with_idle_rows(training: Training, fold: Fold) -> Training:
    """The rows to fit, and after them those to score, without weight."""
    part = training.take(np.concatenate(fold))
    weights = np.ones(len(part.y)) if part.weights is None else part.weights
    weights[len(fold[0]) :] = 0
    return part._replace(weights=weights)
