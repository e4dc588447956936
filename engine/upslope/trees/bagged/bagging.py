"""Grows the trees of a forest on all cores."""

import threading
from math import isqrt
from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.lanes import aligned_zeros
from upslope.kernels.parallel import feed_results, spans
from upslope.trees.bagged.depth_first import WAITING, Bootstrap, Plan, Workspace, grow_trees
from upslope.trees.bagged.refinement import Refinement, refine
from upslope.trees.bagged.steps import Stepper, most_rounds
from upslope.trees.boosted.losses import Loss, SquaredError
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training
from upslope.trees.format import MISSING, Tree, TreeBuffer, Trees, blank_tree, filled_part, round_values
from upslope.trees.histogram import N_CELLS, TOTAL_RANGE, new_sample
from upslope.trees.prediction import sum_trees
from upslope.trees.splitting import SCRATCH_SHAPE

TREES_A_ROW = 64  # Each row is offered to at least this many trees, of which a third left it out.
TOP_UP_ROWS = 10  # A shorter block would follow one end row, which the trees that left it out cannot reach.
ROWS_A_TASK, MOST_TREES_A_TASK = 50_000, 9  # Small trees grow several at a time, to spare Python.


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
    """One tree a seed. After steps, one more tops them up, and boosted ones may follow."""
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
        """`share` of a tree for each seed, and (trees, watched): whether it left each of those rows out."""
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
