"""Choosing boosting's settings on the training rows.

Each trial is a short, fast-learning fit that is scored on held-out folds. The search walks from a middling
size of tree towards the better neighbour, and then tries one change at a time. The chosen settings cover the
same distance as the best trial in more and smaller steps, which averages out the random draws.
"""

from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Ints
from upslope.trees.boosted.booster import BoostSettings
from upslope.trees.boosted.folds import Origins
from upslope.trees.boosted.losses import LogLinkSquaredError, SquaredError
from upslope.trees.boosted.stopping import validation_curve
from upslope.trees.estimator import Training

LEAVES = (2, 4, 10, 24, 64)
ROWS_SCORED = 1600  # Folds are used until they hold out this many rows.
TRIAL_TREES, TRIAL_RATE, PATIENCE = 128, 0.25, 12
USUAL_TRIALS = 6


class Trial(NamedTuple):
    error: float
    n_trees: int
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
    y = training.y
    start = given._replace(
        n_trees=TRIAL_TREES,
        learning_rate=TRIAL_RATE,
        max_leaves=LEAVES[1 if len(y) < 2000 else 2 if len(y) < 8000 else 3],
        min_rows=int(np.clip(len(y) // 10, 1, 5)),
        fading=0.15,
        subsample=0.7,
        max_features=0.5,
        l2=1.0,
        max_thresholds=8,
    )
    folds = origins.folds(y, start.loss, np.random.RandomState(start.seed))
    if not folds:
        return _slowed(Trial(0.0, PATIENCE, start))
    folds = folds[: 1 + int(np.searchsorted(np.cumsum([len(scored) for _, scored in folds]), ROWS_SCORED))]
    trials: list[Trial] = []

    def improves(settings: BoostSettings) -> bool:
        done, after = (1 - (1 - 1 / USUAL_TRIALS) ** (len(trials) + step) for step in (0, 1))
        with progress.stage(done, after):
            curve = validation_curve(training, signs, settings, folds, PATIENCE, n_jobs)
        trials.append(Trial(float(curve.min()), int(curve.argmin()) + 1, settings))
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
    if (
        any_link
        and start.loss == SquaredError()
        and all(
            LogLinkSquaredError().takes(y[rows]) for rows in (slice(None), *(fold.fitted for fold in folds))
        )
    ):
        improves(best().settings._replace(loss=LogLinkSquaredError()))
    improves(best().settings._replace(max_thresholds=None, max_features=0.8))
    progress.report(1.0)
    return _slowed(best())


def _slowed(trial: Trial) -> BoostSettings:
    n_trees = int(np.clip(6 * trial.n_trees, 200, 800))
    distance = 1.3 * trial.n_trees * trial.settings.learning_rate
    return trial.settings._replace(n_trees=n_trees, learning_rate=float(f"{distance / n_trees:.2g}"))
