"""Choosing boosting's settings on the training rows.

Each trial is a short, fast-learning fit that is scored on held-out folds. The search walks from a middling
size of tree towards the better neighbour, and then tries a log link. The chosen settings go a little further
than the best trial in more and smaller steps, which averages out the random draws. The amounts of sampling
are fixed: on public tables, searching them cost more in time and in luck than it gained.
"""

from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.trees.boosted.booster import BoostSettings
from upslope.trees.boosted.folds import Fold, Origins, enough_folds
from upslope.trees.boosted.losses import LogLinkSquaredError, SquaredError
from upslope.trees.boosted.stopping import validation_curve
from upslope.trees.estimator import Training

LEAVES = (2, 4, 10, 24, 64)
ROWS_SCORED = 1200  # Folds are used until they hold out this many rows,
MOST_FOLDS = 3  # or there are this many.
TRIAL_TREES, TRIAL_RATE, PATIENCE = 112, 0.25, 12
USUAL_TRIALS = 3
FEW_ROWS, MANY_ROWS = 3000, 10_000
NEAR_BEST = 0.004  # A share of the least error.
FINAL_RATE, FEWEST_TREES, MOST_TREES = 0.06, 160, 600
LEAST_SPREAD = 0.2  # Where the target varies by less than this share of its mean, a link changes little.


class Trial(NamedTuple):
    error: float
    n_trees: float
    settings: BoostSettings


def choose_settings(
    training: Training,
    signs: Ints,
    given: BoostSettings,
    origins: Origins,
    any_link: bool,
    n_jobs: int | None,
) -> BoostSettings:
    """Keeps the given loss, depth, limits on interactions and seed. With `any_link`, a log link is tried."""
    y, is_small = training.y, len(training.y) < FEW_ROWS
    start = given._replace(
        n_trees=TRIAL_TREES,
        learning_rate=TRIAL_RATE,
        max_leaves=LEAVES[1 if is_small else 2 if len(y) < MANY_ROWS else 3],
        min_rows=5 if not is_small else 1 if isinstance(given.loss, SquaredError) else 2,
        fading=0.15,
        subsample=0.85,
        max_features=0.65,
        l2=2.0,
        max_thresholds=4 if is_small else 12,
    )
    folds = origins.folds(y, start.loss, np.random.RandomState(start.seed))
    if not folds:
        return _slowed(Trial(0.0, PATIENCE, start))
    folds = enough_folds(folds[:MOST_FOLDS], ROWS_SCORED)
    trials: list[Trial] = []

    def improves(settings: BoostSettings) -> bool:
        done, after = (1 - (1 - 1 / USUAL_TRIALS) ** (len(trials) + step) for step in (0, 1))
        with progress.stage(done, after):
            curve = validation_curve(training, signs, settings, folds, PATIENCE, n_jobs)
        trials.append(Trial(float(curve.min()), _best_length(curve), settings))
        return best() is trials[-1]

    def best() -> Trial:
        return min(trials, key=lambda trial: trial.error)

    improves(start)
    for direction in (1, -1):
        place = LEAVES.index(best().settings.max_leaves) + direction
        while 0 <= place < len(LEAVES) and improves(best().settings._replace(max_leaves=LEAVES[place])):
            place += direction
        if best() is not trials[0]:
            break
    if any_link and start.loss == SquaredError() and _may_multiply(y, folds):
        improves(best().settings._replace(loss=LogLinkSquaredError()))
    progress.report(1.0)
    return _slowed(best())


def _best_length(curve: Floats) -> float:
    """The middle of the numbers of trees that do about best. The very best one is mostly luck."""
    closeness = np.exp((curve.min() - curve) / (NEAR_BEST * abs(curve.min()) or 1.0))
    return float(np.exp(np.average(np.log(np.arange(len(curve)) + 1), weights=closeness)))


def _may_multiply(y: Floats, folds: list[Fold]) -> bool:
    takes = LogLinkSquaredError().takes
    return takes(y) and np.std(y / y.mean()) > LEAST_SPREAD and all(takes(y[fold.fitted]) for fold in folds)


def _slowed(trial: Trial) -> BoostSettings:
    """Small steps on all rows bear more than the trial did: a number more so than events, which are noisy."""
    settings, leaves = trial.settings, trial.settings.max_leaves or 2
    further, wider = (1.3, 1.0) if settings.loss.counts_events else (1.6, 1.5)
    distance = further * trial.n_trees * settings.learning_rate
    n_trees = int(np.clip(distance / FINAL_RATE, FEWEST_TREES, MOST_TREES))
    return settings._replace(
        n_trees=n_trees,
        learning_rate=float(f"{distance / n_trees:.2g}"),
        max_leaves=int(wider * leaves) if leaves > 2 else leaves,
    )
