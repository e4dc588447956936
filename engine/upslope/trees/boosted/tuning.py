"""Early stopping, and choosing boosting's settings, on the training rows.

Each trial is a short, fast-learning fit that is scored on held-out folds. The search compares large trees
with small ones, looks beyond the winner or between the two, and tries a log link. The chosen settings go
further than the best trial in more and smaller steps, which averages out the random draws. The amounts of
sampling are fixed: on public tables, searching them took longer, and mostly fitted the folds' noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.kernels.parallel import run_tasks, thread_count
from upslope.model.output import inverse_link
from upslope.trees.boosted.booster import VALUES_A_BATCH, Booster, BoostSettings
from upslope.trees.boosted.folds import Fold, RowOrigins, enough_folds
from upslope.trees.boosted.losses import LogLinkSquaredError, LogLoss, Loss, SquaredError
from upslope.trees.estimator import Training

STEADY_SHARE = 0.1  # Validation fades at this share of the schedule's first rate.


def validation_curve(
    training: Training,
    signs: Ints,
    settings: BoostSettings,
    folds: Sequence[Fold],
    patience: int,
    n_jobs: int | None = None,
) -> Floats:
    """The folds' pooled held-out loss after each tree, until `patience` trees in a row fail to lower it.

    The schedule of fading depends on the number of trees, which is not known yet. So here they fade at a
    constant rate. It is a low one, because fading biases a fit unless it stops towards the end.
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
        errors = boosters[fold].loss.errors(training.y[scored], inverse_link(settings.loss.link, staged))
        return (errors * weights[scored]).sum(axis=1)

    curve = np.empty(0)
    for batch in settings.batches(min(16, 1 + VALUES_A_BATCH // training.binned.size)):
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


FEWEST, FEW, MIDDLING, MANY, MOST = 2, 4, 10, 24, 64  # Leaves.
LONG_TRIAL, SHORT_TRIAL = 56, 40  # Trees.
SIZE_PENALTY = 0.2  # A short trial's error is raised by this share × log(leaves) / √(rows scored).
ROWS_SCORED, EVENTS_SCORED = 1200, 150  # Folds are added until they hold out this many rows and events.
MOST_FOLDS = 3
TRIAL_TREES, TRIAL_RATE, PATIENCE = 112, 0.25, 12
USUAL_TRIALS = 4
FEW_ROWS = 3000
NEAR_BEST = 0.004  # Errors within this share of the least one count as about as good.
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
    origins: RowOrigins,
    any_link: bool,
    n_jobs: int | None,
) -> BoostSettings:
    """Keeps the given loss, depth, limits on interactions and seed. With `any_link`, a log link is tried."""
    y, is_small = training.y, len(training.y) < FEW_ROWS
    start = given._replace(
        n_trees=TRIAL_TREES,
        learning_rate=TRIAL_RATE,
        max_leaves=MANY,
        min_rows=5 if not is_small else 1 if isinstance(given.loss, SquaredError) else 2,
        fading=0.12 if is_small else 0.08,  # Much fading would undo the head start.
        head_start=False,
        subsample=0.85,
        max_features=0.65,
        l2=2.0,
        max_thresholds=4 if is_small else 12,
    )
    folds = origins.folds(y, start.loss, np.random.RandomState(start.seed))
    if not folds:
        return _slowed(Trial(0.0, PATIENCE, start))._replace(head_start=given.head_start)
    folds = enough_folds(folds[:MOST_FOLDS], _rows_to_score(y, start.loss))
    n_scored = sum(len(fold.scored) for fold in folds)
    trials: list[Trial] = []

    def improves(settings: BoostSettings) -> bool:
        done, after = (1 - (1 - 1 / USUAL_TRIALS) ** (len(trials) + step) for step in (0, 1))
        with progress.stage(done, after):
            curve = validation_curve(training, signs, settings, folds, PATIENCE, n_jobs)
        length = _best_length(curve)
        # A trial that soon stops has met mostly noise, in which large trees often win by luck.
        doubt = (
            SIZE_PENALTY / np.sqrt(n_scored) * np.log(settings.max_leaves or 1) if length < SHORT_TRIAL else 0
        )
        trials.append(Trial(float(curve.min() * (1 + doubt)), length, settings))
        return best() is trials[-1]

    def best() -> Trial:
        return min(trials, key=lambda trial: trial.error)

    improves(start)
    # Only a long fit has a head start to speak of. Where free features merely copy signed ones, it hurts.
    tries_head_start = given.head_start and signs.any() and best().n_trees > LONG_TRIAL and not is_small
    if tries_head_start:
        start = start._replace(head_start=improves(start._replace(head_start=True)))

    def sized(leaves: int) -> BoostSettings:
        """The settings for trees of this size. Small trees get more rounds, if the table is small."""
        more = max(1, 2 * FEW // leaves) if is_small else 1
        return start._replace(max_leaves=leaves, n_trees=more * TRIAL_TREES)

    if not improves(sized(FEWEST if improves(sized(FEW)) else MOST)):
        improves(sized(MIDDLING))
    if any_link and start.loss == SquaredError() and _may_multiply(y, folds):
        # Effects that multiply look like interactions, so with the link smaller trees may do.
        size = best().settings.max_leaves or FEW
        for leaves in sorted({min(FEW, size), size}):
            improves(sized(leaves)._replace(loss=LogLinkSquaredError()))
    progress.report(1.0)
    return _slowed(best())._replace(head_start=start.head_start if tries_head_start else given.head_start)


def _rows_to_score(y: Floats, loss: Loss) -> int:
    if not loss.counts_events:
        return ROWS_SCORED
    share = float(np.mean(y > 0))
    return max(ROWS_SCORED, int(EVENTS_SCORED / (min(share, 1 - share) if loss == LogLoss() else share)))


def _best_length(curve: Floats) -> float:
    """The middle of the numbers of trees that do about best. The very best one is mostly luck."""
    closeness = np.exp((curve.min() - curve) / (NEAR_BEST * abs(curve.min()) or 1.0))
    return float(np.exp(np.average(np.log(np.arange(len(curve)) + 1), weights=closeness)))


def _may_multiply(y: Floats, folds: list[Fold]) -> bool:
    takes = LogLinkSquaredError().takes
    return takes(y) and np.std(y / y.mean()) > LEAST_SPREAD and all(takes(y[fold.fitted]) for fold in folds)


def _slowed(trial: Trial) -> BoostSettings:
    """The final settings: a lower rate and a longer fit than the trial's. Events, being noisy, gain less."""
    settings, leaves = trial.settings, trial.settings.max_leaves or 2
    further, wider = (1.3, 1.0) if settings.loss.counts_events else (1.6, 1.5)
    distance = further * trial.n_trees * settings.learning_rate
    n_trees = int(np.clip(distance / FINAL_RATE, FEWEST_TREES, MOST_TREES))
    return settings._replace(
        n_trees=n_trees,
        learning_rate=float(f"{distance / n_trees:.2g}"),
        max_leaves=int(wider * leaves) if leaves > FEW and trial.n_trees >= SHORT_TRIAL else leaves,
    )
