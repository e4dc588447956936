"""A tree ensemble's raw output for every row at every bin of some features, exactly."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints, Records
from upslope.explain.exact.curve_kernel import MOST_ROWS, Block, Plan, Scratch, sum_pieces
from upslope.explain.exact.row_sets import make_batch
from upslope.kernels.jit import kernel
from upslope.kernels.lanes import WIDTH
from upslope.kernels.parallel import CORES, run_tasks, spans
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import LEVEL_SET, MISSING

MOST_TREE_SPANS = 8  # Each has sums of its own.


def trace_bins(ensemble: Ensemble, binned: Bytes, features: Sequence[int]) -> list[Floats]:
    """For each feature, (rows, bins + 1): the raw output in each bin, and then with the feature missing."""
    plan = _plan(ensemble, np.asarray(features))
    total = _sum(ensemble, binned, plan, int((plan.counts[features] + 1).sum()))
    traces = {f: total[plan.offsets[f] : plan.offsets[f] + plan.counts[f] + 1] for f in features}

    # Features that shared a walk each hold one part of the sum. The other parts are at the row's own values.
    for walk in plan.walks:
        shared = [feature for feature in features if plan.walk_of[feature] == walk]
        if len(shared) > 1:
            own = [
                traces[f][np.minimum(binned[:, f], plan.counts[f]), np.arange(len(binned))] for f in shared
            ]
            for feature, others in zip(shared, sum(own) - np.array(own), strict=True):
                traces[feature] += others
    return [np.add(trace.T, ensemble.base, order="C") for trace in traces.values()]


def _plan(ensemble: Ensemble, features: Ints) -> Plan:
    """Features that no tree splits on, as a stepped forest's signed ones, cut no piece and share one walk."""
    counts = ensemble.bins.counts
    walk_of, offsets = np.full(len(counts), -1), np.zeros(len(counts), np.int64)
    walk_of[features] = features
    offsets[features[1:]] = np.cumsum(counts[features[:-1]] + 1)
    if len(features) > 1:
        is_split = np.zeros(len(counts), bool)
        _mark_split_features(ensemble.trees.joined.splits, is_split)
        uncut = features[~is_split[features]]
        walk_of[uncut] = uncut[:1]
    return Plan(np.unique(walk_of[features]), walk_of, offsets, counts, ensemble.bins.categorical)


def _sum(ensemble: Ensemble, binned: Bytes, plan: Plan, n_columns: int) -> Floats:
    """Share the work out by blocks of rows and, while cores are idle, by trees."""
    trees, blocks = ensemble.trees, spans(len(binned), MOST_ROWS)
    n_spans = min(-(-CORES // len(blocks)), MOST_TREE_SPANS)
    tasks = list(product(blocks, spans(ensemble.n_trees, -(-ensemble.n_trees // n_spans) or 1)))
    most_splits = np.diff(trees.starts[:, 0]).max(initial=0)

    def work(task: tuple[slice, slice]) -> Floats:
        rows, span = binned[task[0]], task[1]
        block = Block(rows.T.copy(), make_batch(rows, WIDTH).at_least)
        # The padding keeps one row's bins from sharing a set of the CPU's cache.
        sums = np.zeros((n_columns, len(rows) + WIDTH))
        sum_pieces(trees, (span.start, span.stop), block, plan, sums, Scratch.allocate(most_splits))
        return sums[:, : len(rows)]

    total = np.zeros((n_columns, len(binned)))
    for (rows, _), values in zip(tasks, run_tasks(work, tasks), strict=True):
        total[:, rows] += values
    return total


@kernel
def _mark_split_features(splits: Records, is_split: Flags) -> None:
    for split in splits:
        is_split[split["feature"]] |= (split["kind"] == LEVEL_SET) | (split["threshold"] != MISSING)
