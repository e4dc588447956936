"""Grows the trees of a forest on all cores, and corrects it by what its out-of-bag rows show.

Steps add up, so they cannot let two signed features interact. A few boosted trees can. They start from the
out-of-bag sums and fade the forest as they go, and rows that they never saw decide how much of them to use.
"""

import threading
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.lanes import aligned_zeros
from upslope.kernels.parallel import feed_results, spans
from upslope.model.output import inverse_link
from upslope.trees.bagged.depth_first import WAITING, Bootstrap, Plan, Workspace, grow_trees
from upslope.trees.bagged.steps import Stepper, most_rounds
from upslope.trees.boosted.booster import Booster, BoostSettings
from upslope.trees.boosted.losses import Loss, SquaredError
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training
from upslope.trees.format import MISSING, Tree, TreeBuffer, Trees, blank_tree, filled_part, round_values
from upslope.trees.histogram import N_CELLS, TOTAL_RANGE, new_sample
from upslope.trees.prediction import sum_trees
from upslope.trees.splitting import SCRATCH_SHAPE

TREES_A_ROW = 64  # Out-of-bag sums check each row against this many trees or more. A third left it out.
TOP_UP_ROWS = 10  # The fewest rows in a top-up step. Fewer would chase the residual of one extreme row.
ROWS_A_TASK, MOST_TREES_A_TASK = 50_000, 9  # Small trees grow in batches, to save Python's overhead.


class ForestSettings(NamedTuple):
    max_depth: int
    max_features: int
    min_rows: int
    n_draws: int  # Zero uses every row once, with its weight.
    stepping: bool
    loss: Loss  # After steps, the trees add up on the scale of its link.


def grow_forest(
    training: Training, signs: Ints, settings: ForestSettings, seeds: Ints, n_jobs: int | None
) -> Ensemble:
    """Grow one tree for each seed. A forest with steps also gets a top-up tree, and perhaps boosted ones."""
    centre = 0.0 if settings.loss.link == "logit" else float(np.quantile(training.y, 0.5, method="lower"))
    spread = float(np.abs(training.y - centre).max()) or 1.0
    training = training._replace(y=(training.y - centre) / spread)
    n_rows, n_trees = len(training.y), len(seeds)
    grower, buffer = _Grower(training, signs, settings, np.arange(len(signs))), TreeBuffer(n_trees + 1)
    sums, counts = np.zeros(n_rows), np.zeros(n_rows)
    stride = max(1, n_trees // TREES_A_ROW)

    def grow(task: tuple[int, Ints]) -> tuple[Trees, slice, Floats, Ints]:
        rows = slice(task[0], None if settings.stepping else 0, stride)
        trees, left_out = grower.grow(task[1], 1 / n_trees, np.arange(*rows.indices(n_rows)))
        outputs = sum_trees(trees, training.binned[rows], 1, left_out) if left_out.size else np.empty(0)
        return trees, rows, outputs, left_out.sum(axis=0)

    def keep(grown: tuple[Trees, slice, Floats, Ints]) -> None:
        trees, rows, outputs, times = grown
        buffer.add(trees)
        sums[rows] += outputs * n_trees
        counts[rows] += times

    groups = [seeds[first::stride].copy() for first in range(stride)]
    tasks = [
        (first, own[batch])
        for first, own in enumerate(groups)
        for batch in spans(len(own), grower.batch_size)
    ]
    feed_results(grow, tasks, keep, n_jobs)
    out_of_bag = sums / np.where(counts, counts, np.nan)
    if len(seen := np.flatnonzero(counts)):
        rest = training._replace(y=training.y - out_of_bag).take(seen)
        top_up = _top_up(rest, signs, settings.min_rows)
        buffer.add(top_up)
        out_of_bag[seen] += sum_trees(top_up, rest.binned, 1)
    factor, shift, boosted = Refinement()
    if settings.stepping:
        raw = out_of_bag if len(seen) else sum_trees(buffer.trees, training.binned, n_jobs)
        factor, shift, boosted = refine(training, raw, len(seen) > 0, signs, settings.loss, n_jobs)
    if boosted is not None:
        boosted.joined.leaves[:] /= factor
        buffer.add(boosted)
    trees = buffer.trees
    round_values(trees, factor * spread)
    return Ensemble(training.bins, trees, centre + spread * shift)


def _top_up(residuals: Training, signs: Ints, min_rows: int) -> Trees:
    """Steps fitted to out-of-bag residuals.

    Partial steps leave part of each signed effect behind, most of all a weak one that seldom wins a node. By
    now the trees hold the other features fixed, so what slope remains can be added in full.
    """
    signed, min_rows = np.flatnonzero(signs), max(min_rows, TOP_UP_ROWS, isqrt(len(residuals.y)))
    settings = ForestSettings(1, len(signed), min_rows, 0, stepping=True, loss=SquaredError())
    return _Grower(residuals, signs, settings, signed).grow(np.zeros(1, np.uint64), 1.0, np.arange(0))[0]


class _Grower:
    """Grows up to `batch_size` trees at a time on one table, from any thread."""

    def __init__(self, training: Training, signs: Ints, settings: ForestSettings, features: Ints) -> None:
        n_rows, n_features = training.binned.shape
        bootstrap = Bootstrap.of(n_rows, training.weights, settings.n_draws)
        total_weight = settings.n_draws or bootstrap.weights.sum()
        self.batch_size = min(MOST_TREES_A_TASK, 1 + ROWS_A_TASK // n_rows)
        self._binned, self._local = training.binned, threading.local()
        self._scale = TOTAL_RANGE / 2.0 ** np.frexp(total_weight * max(1.0, np.abs(training.y).max()))[1]
        self._plan = Plan(
            training.y * self._scale,
            training.bins.counts,
            training.bins.categorical,
            signs,
            settings.stepping,
            int(settings.max_depth),
            settings.max_features,
            settings.min_rows,
            most_rounds(int(np.count_nonzero(signs))),
            4 * n_rows + 2 * (MISSING + 1) * (n_features + 1) if settings.stepping else 0,
            bootstrap,
            features,
            features[signs[features] == 0] if settings.stepping else features,
        )

    def grow(self, seeds: Ints, share: float, watched: Ints) -> tuple[Trees, Flags]:
        """A tree for each seed, scaled by `share`, and which of the `watched` rows each tree left out."""
        local, plan, n_trees = self._local, self._plan, len(seeds)
        if not hasattr(local, "work"):
            local.work, local.blank = self._workspace(), self._blank_trees()
        starts, left_out = np.zeros((n_trees + 1, 3), np.int64), np.empty((n_trees, len(watched)), bool)
        grow_trees(plan, local.work, seeds, Trees(local.blank, starts), watched, left_out)
        trees = TreeBuffer(n_trees).add(filled_part(local.blank, starts)).trees
        trees.joined.leaves[:] *= share / self._scale
        trees.joined.step_values[:] *= share / self._scale
        return trees, left_out

    def _blank_trees(self) -> Tree:
        plan, n_trees = self._plan, self.batch_size
        n_splits = n_trees * (2 * len(self._binned) // plan.min_rows + 1)
        return blank_tree(
            n_splits, n_trees * plan.max_steps, n_splits if plan.categorical.any() else 0, n_trees
        )

    def _workspace(self) -> Workspace:
        plan = self._plan
        return Workspace(
            new_sample(self._binned),
            np.empty(len(self._binned), np.int64),
            Stepper(np.empty((MISSING + 1, 4), np.int64), np.empty(MISSING + 1)),
            aligned_zeros(plan.max_features, N_CELLS, 2),
            aligned_zeros(*SCRATCH_SHAPE),
            np.empty_like(plan.every_feature),
            np.empty_like(plan.parting_features),
            np.empty(plan.max_depth + 1, WAITING),
            np.empty(1, np.uint64),
        )


FEWEST_ROWS, MOST_ROWS = 200, 50_000
HELD_OUT_EVERY = 5
SHARES = np.linspace(0, 1, 11)
BOOSTING = BoostSettings(n_trees=60, learning_rate=0.2, max_leaves=16, fading=0.36, l2=2.0)


class Refinement(NamedTuple):
    """The raw output becomes `shift + factor × the forest's + the trees'`. The factor is positive."""

    factor: float = 1.0
    shift: float = 0.0
    trees: Trees | None = None


def refine(
    training: Training, sums: Floats, out_of_bag: bool, signs: Ints, loss: Loss, n_jobs: int | None
) -> Refinement:
    """Calibrate the forest, and boost it. `sums` is its output for each training row, or NaN if unknown."""
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(sums)))[:MOST_ROWS]
    rows, sums = training.take(chosen), sums[chosen]
    slope, intercept = 1.0, 0.0
    if loss.link == "logit":
        slope, intercept = fit_log_odds(sums, rows.y, rows.weights, out_of_bag)
    # One straight line cannot give the log-odds of a rare outcome, so a classifier gains with one sign too.
    boosts = out_of_bag and (np.count_nonzero(signs) > 1 or loss.link == "logit")
    more = _boost(rows, slope * sums + intercept, signs, loss, n_jobs) if boosts else Refinement()
    return Refinement(more.factor * slope, more.factor * intercept + more.shift, more.trees)


def _boost(rows: Training, raw: Floats, signs: Ints, loss: Loss, n_jobs: int | None) -> Refinement:
    held_out = np.arange(len(raw)) % HELD_OUT_EVERY == 0
    n_telling = 2 * min(rows.y.sum(), len(raw) - rows.y.sum()) if loss.link == "logit" else len(raw)
    if n_telling < FEWEST_ROWS or not loss.takes(rows.y[~held_out]):
        return Refinement()
    weights = np.ones(len(raw)) if rows.weights is None else rows.weights
    booster = Booster(rows._replace(weights=weights * ~held_out), signs, BOOSTING._replace(loss=loss), n_jobs)
    booster.start_from(raw)
    with progress.unreported():
        boosted = booster.finish()
    share = _best_share(loss, rows.y[held_out], weights[held_out], raw[held_out], booster.raw[held_out])
    if not share:
        return Refinement()
    boosted.trees.joined.leaves[:] *= share
    shift = share * (boosted.base - booster.kept * booster.base)
    return Refinement(1 - share * (1 - booster.kept), shift, boosted.trees)


def _best_share(loss: Loss, y: Floats, weights: Floats, before: Floats, after: Floats) -> float:
    """How far to go from `before` to `after`: the share whose gain, less a standard error, is largest."""
    errors = loss.errors(y, inverse_link(loss.link, before + SHARES[:, None] * (after - before)))
    changes = (errors - errors[0]) * (weights / weights.mean())
    return float(SHARES[np.argmin(changes.mean(axis=1) + changes.std(axis=1) / np.sqrt(len(y)))])


EVEN_SLOPE = 4.0  # of the log-odds against the probability, at one half
LEAST_SLOPE = 0.1


def fit_log_odds(sums: Floats, y: Floats, weights: Floats | None, out_of_bag: bool) -> tuple[float, float]:
    """The positive slope and the intercept of a logistic fit, which turns a forest's sum into log-odds.

    Steps add up on the probability scale, so they carry some rows past 0 or 1. A logistic curve keeps those
    rows apart and in order, and its slope folds into the trees.

    A weak prior and half a row of each class keep both finite where the rows are few or cleanly split. Sums
    of trees that saw the rows would give far too steep a slope, so with those only the intercept is fitted.
    """
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    rate = (np.sum(weights * y) + 0.5) / (len(y) + 1)
    centre, prior_width = np.average(sums, weights=weights), 1 / (rate * (1 - rate))
    centred, y, weights = np.append(sums - centre, 0.0), np.append(y, 0.5), np.append(weights, 1.0)

    def loss_and_slopes(line: Floats) -> tuple[float, Floats]:
        raw, doubt = line[0] * centred + line[1], (line[0] - EVEN_SLOPE) / prior_width
        pulls = weights * (expit(raw) - y)
        loss = np.sum(weights * (np.logaddexp(0, raw) - y * raw)) + doubt**2 / 2
        return loss, np.array([np.sum(pulls * centred) + doubt / prior_width, pulls.sum()])

    bounds = [(LEAST_SLOPE, None) if out_of_bag else (EVEN_SLOPE, EVEN_SLOPE), (None, None)]
    slope, height = minimize(loss_and_slopes, [EVEN_SLOPE, logit(rate)], jac=True, bounds=bounds).x
    return float(slope), float(height - slope * centre)
