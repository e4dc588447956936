"""Gradient boosting on a binned table, with or without early stopping.

For many fits on one table, bin it once and give each fit its rows:

    training = Training.of(matrix, categorical, y, weights)
    ensemble = boost(training.take(rows), signs, BoostSettings(n_trees=100), n_jobs=1)
    raw = ensemble.base + sum_trees(ensemble.trees, training.binned[other_rows], 1)

`Booster.grow` and `staged_sums` do the same a few trees at a time.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.kernels.lanes import aligned_zeros
from upslope.kernels.parallel import run_tasks, spans, thread_count
from upslope.kernels.shared_jobs import run_team
from upslope.model.column_blocks import transposed
from upslope.trees.assembly import Grove, blank_tree, head, round_values
from upslope.trees.boosted.best_first import Growth, grow_trees
from upslope.trees.boosted.losses import LINKS, SQUARED_ERROR, Loss, check_target, training_loss
from upslope.trees.boosted.node_jobs import FOUND, LEAF, ORDERS, Problem, Work
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training
from upslope.trees.format import Trees
from upslope.trees.histogram import SLOTS, new_sample
from upslope.trees.prediction import staged_sums
from upslope.trees.splitting import SCRATCH_SHAPE, Caution

VALUES_A_THREAD = 25_000  # A smaller share of the table does not repay a thread.
VALUES_A_BATCH = 20_000_000  # Trees × rows × features between two reports of progress.
LEVEL_LEAVES = 5  # Each side of a split on many levels needs this many leaves' worth of rows.
LEVEL_HESSIAN = 10.0


class BoostSettings(NamedTuple):
    n_trees: int = 100
    loss: Loss = "squared_error"
    learning_rate: float = 0.1
    max_leaves: int | None = 31
    max_depth: int | None = None
    min_rows: int = 20


class Booster:
    """A boosted fit in progress. Its raw output is `base + unit × Σ trees`."""

    def __init__(self, training: Training, signs: Ints, settings: BoostSettings, n_jobs: int | None) -> None:
        check_target(settings.loss, training.y)
        n_rows, n_features = training.binned.shape
        weights = None if training.weights is None else training.weights / training.weights.mean()
        mean = float(np.average(training.y, weights=weights))
        if settings.loss == "squared_error":
            self.base, self.unit = mean, float(np.abs(training.y - mean).max()) or 1.0
            y, state = (training.y - mean) / self.unit, 0.0
        elif settings.loss == "log_loss":
            mean = min(max(mean, 1e-15), 1 - 1e-15)  # Weights can round one class away.
            self.base, self.unit, y, state = float(logit(mean)), 1.0, training.y.copy(), mean / (1 - mean)
        else:
            self.base, self.unit, y, state = float(np.log(mean)), 1.0, training.y / mean, 1.0

        parts = max(1, min(thread_count(n_jobs), training.binned.size // VALUES_A_THREAD))
        n_leaves = max(2, min(settings.max_leaves or n_rows, n_rows // settings.min_rows))
        search_cost = np.cumsum(training.bins.counts + 16)
        self._problem = Problem(
            list(LINKS).index(settings.loss),
            y,
            np.empty(0) if weights is None else weights,
            transposed(training.binned),
            training.bins.counts,
            training.bins.categorical,
            signs,
            int(settings.min_rows),
            Caution(
                int(min(LEVEL_LEAVES * settings.min_rows, n_rows // 8)),
                LEVEL_HESSIAN / max(mean, LEVEL_HESSIAN / n_rows)
                if settings.loss == "poisson"
                else LEVEL_HESSIAN,
            ),
            np.arange(parts + 1) * n_rows // parts,
            np.searchsorted(search_cost, np.linspace(0, search_cost[-1], parts + 1), side="right"),
        )
        sample = new_sample(training.binned)
        self._work = Work(
            sample,
            sample.cells.view(np.float64),
            np.full(n_rows, state),
            np.zeros(1, ORDERS),
            np.zeros(n_leaves, LEAF),
            blank_tree(n_leaves, 0, n_leaves),
            aligned_zeros(n_leaves, n_features, SLOTS, 2),
            np.empty((parts, n_leaves, 2), np.int64),
            aligned_zeros(parts, n_features, SLOTS, 2),
            np.empty((parts, 2)),
            np.empty((parts, n_leaves), FOUND),
            aligned_zeros(parts, *SCRATCH_SHAPE),
        )
        stack = np.empty((n_leaves + 1, 2), np.int64)
        self._growth = Growth(float(settings.learning_rate), int(settings.max_depth or n_leaves), stack)

    def start_from(self, raw: Floats) -> None:
        """Before any tree, put each training row's own raw output in the place of `base`."""
        if self._problem.loss == SQUARED_ERROR:
            self._work.state[:] = (raw - self.base) / self.unit
        else:
            self._work.state[:] *= np.exp(raw - self.base)

    def grow(self, n_trees: int) -> Trees:
        """The next trees."""
        problem, work = self._problem, self._work
        n_splits = n_trees * len(work.leaves)
        room = blank_tree(n_splits, 0, n_splits if problem.categorical.any() else 0, n_trees)
        trees = Trees(room, np.zeros((n_trees + 1, 3), np.int64))
        run_team(partial(grow_trees, problem, work, self._growth, trees), len(work.partial))
        return head(room, trees.starts)


def boost(training: Training, signs: Ints, settings: BoostSettings, n_jobs: int | None = None) -> Ensemble:
    booster = Booster(training, signs, settings, n_jobs)
    grove = Grove(settings.n_trees)
    for batch in spans(settings.n_trees, 1 + VALUES_A_BATCH // max(training.binned.size, 100_000)):
        grove.add(booster.grow(batch.stop - batch.start))
        progress.report(batch.stop / settings.n_trees)
    trees = grove.trees
    round_values(trees, booster.unit)
    return Ensemble(training.bins, trees, booster.base)


def validation_curve(
    training: Training,
    signs: Ints,
    settings: BoostSettings,
    folds: Sequence[tuple[Ints, Ints]],
    patience: int,
    n_jobs: int | None = None,
) -> Floats:
    """The folds' pooled held-out loss after each tree, until `patience` trees in a row fail to lower it."""
    threads = max(1, thread_count(n_jobs) // len(folds))
    boosters = [Booster(training.take(rows), signs, settings, threads) for rows, _ in folds]
    held_out = [training.take(rows) for _, rows in folds]
    raws = [np.full(len(part.y), booster.base) for part, booster in zip(held_out, boosters, strict=True)]
    weights = [np.ones(len(part.y)) if part.weights is None else part.weights for part in held_out]

    def advance(fold: int) -> Floats:
        booster, part = boosters[fold], held_out[fold]
        staged = raws[fold] + booster.unit * staged_sums(booster.grow(batch.stop - batch.start), part.binned)
        raws[fold] = staged[-1]
        return (training_loss(settings.loss, part.y, staged) * weights[fold]).sum(axis=1)

    curve = np.empty(0)
    for batch in spans(settings.n_trees, min(16, 1 + VALUES_A_BATCH // training.binned.size)):
        with progress.stage(batch.start / settings.n_trees, batch.stop / settings.n_trees):
            losses = sum(run_tasks(advance, range(len(folds)), n_jobs))
        curve = np.append(curve, losses / sum(weight.sum() for weight in weights))
        if len(curve) - 1 - curve.argmin() >= patience:
            break
    return curve
