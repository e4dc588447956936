"""A tree ensemble's raw output for every row at every bin of some features, exactly."""

from collections.abc import Sequence

import numpy as np

from upslope.arrays import Flags, Floats, Ints, Records
from upslope.kernels.jit import kernel
from upslope.kernels.lanes import WIDTH
from upslope.kernels.parallel import CORES, run_tasks, spans
from upslope.model.function import BLOCK_POINTS
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.curve_kernel import MOST_ROWS, Block, Plan, Scratch, sum_regions
from upslope.trees.exact.row_sets import make_batch
from upslope.trees.format import LEVEL_SET, missing_bin

MOST_TREE_SPANS = 8  # Each has sums of its own.


def trace_bins(ensemble: Ensemble, binned: Ints, features: Sequence[int]) -> list[Floats]:
    """For each feature, (rows, bins + 1): the raw output in each bin, and then with the feature missing."""
    stretches = _stretches(ensemble) if len(features) > 1 else [range(ensemble.n_trees)]
    plans = {trees: _plan(ensemble, trees, np.asarray(features)) for trees in stretches}
    traces = {feature: np.empty((len(binned), ensemble.bins.counts[feature] + 1)) for feature in features}
    n_columns = sum(trace.shape[1] for trace in traces.values())
    blocks = row_blocks(len(binned), n_columns)
    n_spans = min(-(-CORES // len(blocks)), MOST_TREE_SPANS)

    def sums(rows: slice, trees: range, plan: Plan) -> dict[int, Floats]:
        total = _sum(ensemble, trees, binned[rows], plan, n_columns, n_spans)
        parts = {f: total[plan.offsets[f] : plan.offsets[f] + plan.counts[f] + 1] for f in features}
        _complete_shared(parts, binned[rows], plan)
        return parts

    def fill(rows: slice) -> None:
        first, *others = (sums(rows, *each) for each in plans.items())
        for feature, part in first.items():
            whole = sum((other[feature] for other in others), part)
            np.add(whole.T, ensemble.base, out=traces[feature][rows])

    run_tasks(fill, blocks)
    return list(traces.values())


def row_blocks(n_rows: int, n_points: int) -> list[slice]:
    """Blocks of rows whose curves, of this many points, take little memory and one walk of the trees."""
    return spans(n_rows, min(max(BLOCK_POINTS // n_points, 1), MOST_ROWS))


def _complete_shared(parts: dict[int, Floats], binned: Ints, plan: Plan) -> None:
    """Features that shared a walk each hold one part of the sum. The others are at the row's own values."""
    for walk in plan.walks:
        shared = [feature for feature in parts if plan.walk_of[feature] == walk]
        if len(shared) > 1:
            own = [parts[f][np.minimum(binned[:, f], plan.counts[f]), np.arange(len(binned))] for f in shared]
            for feature, others in zip(shared, sum(own) - np.array(own), strict=True):
                parts[feature] += others


def _stretches(ensemble: Ensemble) -> list[range]:
    """A stepped forest's own trees, and the boosted ones after them, which do split on signed features."""
    n_steps = ensemble.trees.starts[:, 1]
    end = int(np.searchsorted(n_steps, n_steps[-1])) or ensemble.n_trees
    return [range(end), range(end, ensemble.n_trees)][: 1 + (end < ensemble.n_trees)]


def _plan(ensemble: Ensemble, trees: range, features: Ints) -> Plan:
    """Features that none of these trees splits on, such as a stepped forest's signed ones, share one walk."""
    counts = ensemble.bins.counts
    walk_of, offsets = np.full(len(counts), -1), np.zeros(len(counts), np.int64)
    walk_of[features] = features
    offsets[features[1:]] = np.cumsum(counts[features[:-1]] + 1)
    if len(features) > 1:
        is_split = np.zeros(len(counts), bool)
        first, end = ensemble.trees.starts[[trees.start, trees.stop], 0]
        _mark_split_features(ensemble.trees.joined.splits[first:end], is_split)
        uncut = features[~is_split[features]]
        walk_of[uncut] = uncut[:1]
    return Plan(np.unique(walk_of[features]), walk_of, offsets, counts, ensemble.set_tested)


def _sum(
    ensemble: Ensemble, stretch: range, binned: Ints, plan: Plan, n_columns: int, n_spans: int
) -> Floats:
    """The (columns, rows) sums of one block, with the trees shared out among cores that would be idle."""
    trees, block = ensemble.trees, Block(binned.T.copy(), make_batch(binned, plan.counts, WIDTH))

    def work(span: slice) -> Floats:
        # The padding keeps one row's bins from sharing a set of the CPU's cache.
        sums = np.zeros((n_columns, len(binned) + WIDTH))
        scratch = Scratch.allocate(trees.most_splits, binned.dtype, trees.joined.level_sets.shape[1])
        sum_regions(
            trees, (stretch.start + span.start, stretch.start + span.stop), block, plan, sums, scratch
        )
        return sums

    total, *others = run_tasks(work, spans(len(stretch), -(-len(stretch) // n_spans) or 1))
    for sums in others:
        total += sums
    return total[:, : len(binned)]


@kernel
def _mark_split_features(splits: Records, is_split: Flags) -> None:
    for split in splits:
        threshold = split["threshold"]
        is_split[split["feature"]] |= (split["kind"] == LEVEL_SET) | (threshold != missing_bin(threshold))
