"""Grows the trees of a forest on all cores."""

import threading
from math import isqrt
from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.jit import kernel
from upslope.parallel import run_tasks
from upslope.trees.assembly import blank_tree, head, join, round_values
from upslope.trees.depth_first import WAITING, Bench, Plan, draw_rows, grow_tree
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training
from upslope.trees.format import MISSING, Trees
from upslope.trees.histogram import SLOTS, TOTAL_RANGE, WEIGHT_RANGE, new_sample
from upslope.trees.lanes import aligned_zeros
from upslope.trees.prediction import staged_sums
from upslope.trees.splitting import SCRATCH_SHAPE
from upslope.trees.steps import Stepper, most_rounds

TREES_A_ROW = 16  # Each row is offered to at least this many trees, of which a third left it out.
TOP_UP_ROWS = 10  # A shorter block would follow one end row, which the trees that left it out cannot reach.
OUTPUT_SCALE = 2.0**50  # Out-of-bag outputs add up as integers, so that their order does not matter.


class ForestSettings(NamedTuple):
    max_depth: int
    max_features: int
    min_rows: int
    n_draws: int | None  # None uses every row once, with its weight.
    stepping: bool


def grow_forest(
    training: Training, signs: Ints, settings: ForestSettings, seeds: Ints, n_jobs: int | None
) -> tuple[Ensemble, Floats]:
    """One tree a seed, and after steps a last one that tops them up.

    Also returns each row's raw output from trees that left it out, or NaN. Only steps need these.
    """
    settings = settings._replace(stepping=bool(settings.stepping and signs.any()))
    centre = float(np.quantile(training.y, 0.5, method="lower"))
    spread = float(np.abs(training.y - centre).max()) or 1.0
    training = training._replace(y=(training.y - centre) / spread)
    grower = _Grower(training, signs, settings, np.arange(len(signs)))
    stride = max(1, len(seeds) // TREES_A_ROW)
    sums, counts, lock = np.zeros(len(training.y), np.int64), np.zeros(len(training.y)), threading.Lock()

    def grow(index: int) -> Trees:
        tree, weights = grower.grow(seeds[index], 1 / len(seeds))
        if settings.stepping:
            rows = index % stride + stride * np.flatnonzero(weights[index % stride :: stride] == 0)
            outputs = staged_sums(tree, training.binned[rows])[0] * (len(seeds) * OUTPUT_SCALE)
            with lock:
                sums[rows] += outputs.astype(np.int64)
                counts[rows] += 1
        return tree

    grown = run_tasks(grow, range(len(seeds)), n_jobs)
    out_of_bag = sums / np.where(counts, counts * OUTPUT_SCALE, np.nan)
    if len(seen := np.flatnonzero(counts)):
        rest = training._replace(y=training.y - out_of_bag).take(seen)
        grown.append(_top_up(rest, signs, settings.min_rows))
        out_of_bag[seen] += staged_sums(grown[-1], rest.binned)[0]
    trees = join(grown)
    round_values(trees, spread)
    return Ensemble(training.bins, trees, centre), centre + spread * out_of_bag


def _top_up(residuals: Training, signs: Ints, min_rows: int) -> Trees:
    """Steps fitted to out-of-bag residuals.

    Partial steps leave part of each signed effect behind, most of all a weak one that seldom wins a node. By
    now the trees hold the other features fixed, so what slope remains can be added in full.
    """
    signed, min_rows = np.flatnonzero(signs), max(min_rows, TOP_UP_ROWS, isqrt(len(residuals.y)))
    settings = ForestSettings(1, len(signed), min_rows, None, stepping=True)
    return _Grower(residuals, signs, settings, signed).grow(np.uint64(0), 1.0)[0]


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
        tree = head(bench.stepper.tree, np.array([(0, 0, 0), sizes]))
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
            aligned_zeros(plan.max_features, SLOTS, 2),
            aligned_zeros(*SCRATCH_SHAPE),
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
