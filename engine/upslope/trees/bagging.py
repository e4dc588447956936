"""Grows the trees of a forest on all cores."""

import threading
from math import isqrt
from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.jit import kernel
from upslope.parallel import run_tasks
from upslope.trees.assembly import blank_tree, head, join, round_values
from upslope.trees.depth_first import WAITING, Bench, Plan, draw_rows, grow_tree
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training
from upslope.trees.format import MISSING, Trees
from upslope.trees.histogram import SLOTS, TOTAL_RANGE, WEIGHT_RANGE, new_sample
from upslope.trees.prediction import sum_trees
from upslope.trees.splitting import SCRATCH_SHAPE
from upslope.trees.steps import Stepper, most_rounds

TREES_A_ROW = 10  # For the top-up, each row is offered to about this many trees, of which a third left it out.


class ForestSettings(NamedTuple):
    max_depth: int
    max_features: int
    min_rows: int
    n_draws: int | None  # None uses every row once, with its weight.
    stepping: bool


def grow_forest(
    training: Training, signs: Ints, settings: ForestSettings, seeds: Ints, n_jobs: int | None
) -> Ensemble:
    """One tree a seed, and after steps a last one that tops them up."""
    settings = settings._replace(stepping=bool(settings.stepping and signs.any()))
    centre = float(np.quantile(training.y, 0.5, method="lower"))
    spread = float(np.abs(training.y - centre).max()) or 1.0
    training = training._replace(y=(training.y - centre) / spread)
    grower = _Grower(training, signs, settings, np.arange(len(signs)))
    stride = max(1, len(seeds) // TREES_A_ROW)

    def grow(index: int) -> tuple[Trees, Ints, Floats]:
        tree, weights = grower.grow(seeds[index], 1 / len(seeds))
        if not settings.stepping:
            return tree, np.empty(0, np.intp), np.empty(0)
        left_out = index % stride + stride * np.flatnonzero(weights[index % stride :: stride] == 0)
        with progress.stage(1, 1):
            predicted = len(seeds) * sum_trees(tree, training.binned[left_out], 1)
        return tree, left_out, training.y[left_out] - predicted

    grown, left_out, residuals = zip(*run_tasks(grow, range(len(seeds)), n_jobs), strict=True)
    rows = np.concatenate(left_out)
    if len(rows):
        grown += (_top_up(training, signs, settings.min_rows, rows, np.concatenate(residuals)),)
    trees = join(grown)
    round_values(trees, spread)
    return Ensemble(training.bins, trees, centre)


def _top_up(training: Training, signs: Ints, min_rows: int, rows: Ints, residuals: Floats) -> Trees:
    """Steps fitted to the out-of-bag residuals of `rows`.

    Partial steps leave part of each signed effect behind, most of all a weak one that seldom wins a node. By
    now the trees hold the other features fixed, so what slope remains can be added in full.
    """
    counts = np.bincount(rows)
    seen, signed = np.flatnonzero(counts), np.flatnonzero(signs)
    rest = training.take(seen)._replace(y=np.bincount(rows, residuals)[seen] / counts[seen])
    settings = ForestSettings(1, len(signed), max(min_rows, isqrt(len(seen)) // 2), None, stepping=True)
    return _Grower(rest, signs, settings, signed).grow(np.uint64(0), 1.0)[0]


class _Grower:
    """Grows single trees on one table, from any thread."""

    def __init__(self, training: Training, signs: Ints, settings: ForestSettings, features: Ints) -> None:
        n_rows = len(training.y)
        self._training, self._n_draws, self._local = training, settings.n_draws, threading.local()
        self._keep, self._alias, self._weights = np.empty(0), np.empty(0, np.int64), np.ones(n_rows, np.int64)
        if training.weights is not None:
            shares = training.weights / training.weights.max()
            shares /= shares.sum()
            if settings.n_draws is None:
                self._weights = np.ceil(shares * WEIGHT_RANGE).astype(np.int64)
            else:
                self._keep, self._alias = shares * n_rows, np.arange(n_rows)
                _pair_aliases(self._keep, self._alias, np.argsort(self._keep, kind="stable"))
        total_weight = settings.n_draws or self._weights.sum()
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
        )
        self._every = features
        self._parting = features[signs[features] == 0] if settings.stepping else features

    def grow(self, seed: np.uint64, share: float) -> tuple[Trees, Ints]:
        """`share` of a tree, and the rows' weights in it, which this thread's next tree overwrites."""
        local = self._local
        if not hasattr(local, "bench"):
            local.bench, local.weights = self._bench(), self._weights.copy()
        bench = local.bench
        bench.random[0], bench.every_feature[:], bench.parting_features[:] = seed, self._every, self._parting
        if self._n_draws is not None:
            draw_rows(self._n_draws, self._keep, self._alias, bench.random, local.weights)
        sizes = grow_tree(self._plan, bench, local.weights)
        tree = join([head(Trees(bench.stepper.tree, np.array([(0, 0, 0), sizes])), 1)])
        tree.joined.leaves[:] *= share / self._scale
        tree.joined.step_values[:] *= share / self._scale
        return tree, local.weights

    def _bench(self) -> Bench:
        plan, (n_rows, n_features) = self._plan, self._training.binned.shape
        n_splits = 2 * n_rows // plan.min_rows + 1
        # A tree that fills its room for steps goes on with free features only.
        n_steps = 4 * n_rows + 2 * (MISSING + 1) * (n_features + 1) if plan.stepping else 0
        tree = blank_tree(n_splits, n_steps, n_splits if plan.categorical.any() else 0)
        return Bench(
            new_sample(self._training.binned),
            Stepper(tree, np.empty((MISSING + 1, 4), np.int64), np.empty(MISSING + 1)),
            np.empty((plan.max_features, SLOTS, 2), np.int64),
            np.zeros(SCRATCH_SHAPE, np.int64),
            np.empty_like(self._every),
            np.empty_like(self._parting),
            np.empty(plan.max_depth + 1, WAITING),
            np.empty(1, np.uint64),
        )


@kernel
def _pair_aliases(keep: Floats, alias: Ints, ascending: Ints) -> None:
    """Top up each row whose chance `keep` is below 1 from the heaviest row that has some to spare."""
    light, heavy = 0, len(keep) - 1
    while light < heavy:
        donor = ascending[heavy]
        if keep[donor] < 1:
            heavy -= 1
            needy = donor
        else:
            needy = ascending[light]
            light += 1
        alias[needy] = ascending[heavy]
        keep[ascending[heavy]] -= 1 - keep[needy]
