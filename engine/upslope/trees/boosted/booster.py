"""Gradient boosting on a binned table.

For many fits on one table, bin it once and give each fit its rows:

    training = Training.of(matrix, categorical, y, weights)
    ensemble = boost(training.take(rows), signs, BoostSettings(n_trees=100), n_jobs=1)
    raw = ensemble.base + sum_trees(ensemble.trees, training.binned[other_rows], 1)

A `Booster` does the same a few trees at a time.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.kernels.parallel import spans, thread_count
from upslope.kernels.shared_jobs import run_together
from upslope.model.column_blocks import transposed
from upslope.trees.boosted.best_first import LEAST_MISS, grow_trees
from upslope.trees.boosted.losses import LARGEST_LOG, MAX_LOG_STEP, Loss, Poisson, SquaredError
from upslope.trees.boosted.work import ALL_DRAWN, Interactions, Problem, Work
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training
from upslope.trees.format import MISSING, TreeBuffer, Trees, blank_tree, filled_part, round_values
from upslope.trees.splitting import LevelGuard

VALUES_A_THREAD = 25_000  # A smaller share of the table does not repay a thread.
VALUES_A_BATCH = 20_000_000  # Trees × rows × features between two reports of progress.
TREES_A_CUT = 4  # The cut-points of ordered classes are refitted after this many trees.
HEAD_START_ROWS, LEAST_SIGNED_SHARE = 800, 1 / 1024
HEAD_START_DISTANCES = 6, 20  # A head start grows from none to full over these trees × learning rate.
LEVEL_LEAVES = 5  # Each side of a split on many levels needs this many leaves' worth of rows.
LEVEL_HESSIAN = 10.0
LEVEL_CHANCE_GAIN = 3.0  # In noise variances for each level. On pure noise the best split gains about 0.64.


class BoostSettings(NamedTuple):
    n_trees: int = 100
    loss: Loss = SquaredError()
    learning_rate: float = 0.1
    max_leaves: int | None = 31
    max_depth: int | None = None
    min_rows: int = 20
    fading: float = 0.0
    subsample: float = 1.0
    max_features: float = 1.0
    l2: float = 0.0
    max_thresholds: int | None = None
    seed: int = 0
    interactions: Interactions | None = None
    head_start: bool = False

    def batches(self, most: int) -> list[slice]:
        """The trees, in runs of at most this many."""
        return spans(self.n_trees, min(most, TREES_A_CUT) if self.loss.cuts else most)

    def kept_shares(self) -> Floats:
        """What earlier trees are multiplied by before each new one. It rises to 1, to leave no bias."""
        remaining = 1 - np.arange(self.n_trees) / self.n_trees
        return 1 - min(self.fading * self.learning_rate, 0.5) * remaining**2

    def signed_shares(self, n_rows: int) -> Floats:
        """The factor on a signed split's gain in each tree. It rises to 1.

        Only signed effects are hard to take back, so free features get a head start. On few rows they would
        spend it on noise, and a short fit has no trees to spare.
        """
        first = np.clip((HEAD_START_ROWS / n_rows) ** 3, LEAST_SIGNED_SHARE, 1) if self.head_start else 1.0
        strength = np.interp(self.n_trees * self.learning_rate, HEAD_START_DISTANCES, (0, 1))
        return first ** (strength * (1 - np.arange(self.n_trees) / self.n_trees) ** 2.5)


class Booster:
    """A boosted fit in progress. Its raw output is `base + kept × (start − base) + unit × Σ faded trees`.

    It learns nothing from rows of weight zero, but keeps their raw output up to date.
    """

    def __init__(self, training: Training, signs: Ints, settings: BoostSettings, n_jobs: int | None) -> None:
        loss, weights, n_columns = settings.loss, training.weights, training.binned.shape[1]
        learned = training.y if weights is None else training.y[weights > 0]
        loss.check(learned)
        if weights is not None:
            weights = weights / (weights.sum() / len(learned))
        self.base, self.unit, y, constant, self._first_state = loss.scaled(training.y, weights)
        self.kept, self._training, self._settings = 1.0, training, settings

        parts = max(1, min(thread_count(n_jobs), training.binned.size // VALUES_A_THREAD))
        n_leaves = max(2, min(settings.max_leaves or len(learned), len(learned) // settings.min_rows))
        search_cost = np.cumsum(training.bins.counts + 16)
        interactions = settings.interactions or Interactions.unlimited(n_columns)
        counted = max(np.exp(self.base), LEVEL_HESSIAN / len(learned)) if isinstance(loss, Poisson) else 1.0
        self._problem = Problem(
            loss.branch,
            constant,
            loss.edges,
            y,
            np.empty(0) if weights is None else weights,
            transposed(training.binned),
            training.bins.counts,
            training.bins.categorical,
            signs,
            interactions,
            float(settings.learning_rate),
            np.inf if loss.link == "identity" else MAX_LOG_STEP,
            int(settings.max_depth or n_leaves),
            int(settings.min_rows),
            float(settings.l2 + loss.penalty),
            LevelGuard(
                int(min(LEVEL_LEAVES * settings.min_rows, len(learned) // 8)),
                LEVEL_HESSIAN / counted,
                LEVEL_CHANCE_GAIN,
            ),
            int(settings.subsample * ALL_DRAWN),
            float(settings.max_features),
            int(min(settings.max_thresholds or MISSING, MISSING)),
            np.arange(parts + 1) * len(y) // parts,
            np.searchsorted(search_cost, np.linspace(0, search_cost[-1], parts + 1), side="right"),
        )
        self._work = Work.of(training.binned, n_leaves, interactions.groups.shape[1], parts, settings.seed)
        self._work.state[:] = self._first_state
        self._work.orders["miss"] = max(np.average(np.abs(y), weights=weights), LEAST_MISS)
        self.loss = loss
        self._refit_cuts()

    @property
    def raw(self) -> Floats:
        """Each row's raw output so far."""
        return self.base + self.unit * self._work.state

    def start_from(self, raw: Floats) -> None:
        """Before any tree, put each row's own raw output in place of the mean. It fades as trees do.

        `finish` then leaves out `kept × (raw − base)`, for the caller to add.
        """
        self._work.state[:], self._first_state = (raw - self.base) / self.unit, 0.0
        self._refit_cuts()

    def grow(
        self,
        n_trees: int,
        kept: Floats | float = 1.0,
        staged: Floats | None = None,
        signed: Floats | float = 1.0,
    ) -> Trees:
        """The next trees, as they were grown: before each, all earlier ones count as faded to `kept`.

        `staged`, of shape (trees, k), gets the last k rows' raw outputs after each tree. A split on a signed
        feature competes with the share `signed` of its gain.
        """
        problem, work, shares = self._problem, self._work, np.empty((n_trees, 2))
        shares[:, 0], shares[:, 1] = kept, signed
        staged = np.empty((n_trees, 0)) if staged is None else staged
        n_splits = n_trees * len(work.leaves)
        blank = blank_tree(n_splits, 0, n_splits if problem.categorical.any() else 0, n_trees)
        trees = Trees(blank, np.zeros((n_trees + 1, 3), np.int64))
        run_together(partial(grow_trees, problem, work, shares, staged, trees), len(work.partial))
        staged *= self.unit
        staged += self.base
        self.kept *= float(shares[:, 0].prod())
        self._refit_cuts()
        return filled_part(blank, trees.starts)

    def finish(self) -> Ensemble:
        """Grow all the settings' trees, and fold their fading into their leaves."""
        n_trees, shares = self._settings.n_trees, self._settings.kept_shares()
        signed = self._settings.signed_shares(len(self._training.y))
        buffer = TreeBuffer(n_trees)
        for batch in self._settings.batches(1 + VALUES_A_BATCH // max(self._training.binned.size, 10_000)):
            buffer.add(self.grow(batch.stop - batch.start, shares[batch], signed=signed[batch]))
            progress.report(batch.stop / n_trees)
        trees, factors = buffer.trees, np.append(np.cumprod(shares[:0:-1])[::-1], 1.0)
        trees.joined.leaves[:] *= np.repeat(factors, np.diff(trees.starts[:, 0]) + 1)
        round_values(trees, self.unit)
        base = self.base + self.unit * self.kept * self._first_state + self._imbalance()
        return Ensemble(self._training.bins, trees, base)

    def _refit_cuts(self) -> None:
        if self.loss.cuts:
            self.loss = self.loss.refitted(self._training.y, self.raw, self._training.weights)
            self._problem.edges[:] = self.loss.edges

    def _imbalance(self) -> float:
        """What to add to the raw output so that predictions add up to the target, if the loss asks it."""
        if not self._settings.loss.balances:
            return 0.0
        ratios = np.exp(np.clip(self._work.state, -LARGEST_LOG, LARGEST_LOG))
        return -float(np.log(np.average(ratios, weights=self._training.weights)))


def boost(training: Training, signs: Ints, settings: BoostSettings, n_jobs: int | None = None) -> Ensemble:
    return Booster(training, signs, settings, n_jobs).finish()
