"""Grows the trees of a forest on all cores."""

import threading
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
from upslope.trees.splitting import SCRATCH_SHAPE
from upslope.trees.steps import Stepper

ROUNDS_A_SIGN = 12  # Halving a residual twelve times leaves nothing to see.


class ForestSettings(NamedTuple):
    max_depth: int
    max_features: int
    min_rows: int
    n_draws: int | None  # None uses every row once, with its weight.
    stepping: bool


def grow_forest(
    training: Training, signs: Ints, settings: ForestSettings, seeds: Ints, n_jobs: int | None
) -> Ensemble:
    """One tree a seed."""
    n_rows = len(training.y)
    centre = float(np.quantile(training.y, 0.5, method="lower"))
    spread = float(np.abs(training.y - centre).max()) or 1.0
    keep, alias, fixed_weights = np.empty(0), np.empty(0, np.int64), np.ones(n_rows, np.int64)
    if training.weights is not None:
        shares = training.weights / training.weights.max()
        shares /= shares.sum()
        if settings.n_draws is None:
            fixed_weights = np.ceil(shares * WEIGHT_RANGE).astype(np.int64)
        else:
            keep, alias = shares * n_rows, np.arange(n_rows)
            _pair_aliases(keep, alias, np.argsort(keep, kind="stable"))
    scale = TOTAL_RANGE / 2 ** int(settings.n_draws or fixed_weights.sum()).bit_length()
    stepping = bool(settings.stepping and signs.any())
    plan = Plan(
        (training.y - centre) / spread * scale,
        training.bins.counts,
        training.bins.categorical,
        signs,
        stepping,
        int(settings.max_depth),
        settings.max_features,
        settings.min_rows,
        ROUNDS_A_SIGN * int(np.count_nonzero(signs)),
    )
    every_feature = np.arange(len(signs))
    parting_features = every_feature[signs == 0] if stepping else every_feature
    local = threading.local()

    def grow(seed: np.uint64) -> Trees:
        if not hasattr(local, "bench"):
            local.bench, local.weights = _bench(training, plan, len(parting_features)), fixed_weights.copy()
        bench = local.bench
        bench.random[0], bench.every_feature[:], bench.parting_features[:] = (
            seed,
            every_feature,
            parting_features,
        )
        if settings.n_draws is not None:
            draw_rows(settings.n_draws, keep, alias, bench.random, local.weights)
        sizes = grow_tree(plan, bench, local.weights)
        return join([head(Trees(bench.stepper.tree, np.array([(0, 0, 0), sizes])), 1)])

    trees = join(run_tasks(grow, list(seeds), n_jobs))
    round_values(trees, spread / scale / len(seeds))
    return Ensemble(training.bins, trees, centre)


def _bench(training: Training, plan: Plan, n_parting: int) -> Bench:
    n_rows, n_features = training.binned.shape
    n_splits = 2 * n_rows // plan.min_rows + 1
    # A tree that fills its room for steps goes on with free features only.
    n_steps = 4 * n_rows + 2 * (MISSING + 1) * (n_features + 1) if plan.stepping else 0
    tree = blank_tree(n_splits, n_steps, n_splits if plan.categorical.any() else 0)
    return Bench(
        new_sample(training.binned),
        Stepper(tree, np.empty((MISSING + 1, 4), np.int64), np.empty(MISSING + 1)),
        np.empty((plan.max_features, SLOTS, 2), np.int64),
        np.zeros(SCRATCH_SHAPE, np.int64),
        np.empty(n_features, np.int64),
        np.empty(n_parting, np.int64),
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
