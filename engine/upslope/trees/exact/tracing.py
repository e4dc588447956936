"""A sum of trees' curves: the values at which they are traced, and the raw output there."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from upslope.arrays import Flags, Floats, Ints, Records
from upslope.kernels.jit import kernel
from upslope.kernels.lanes import WIDTH
from upslope.kernels.parallel import CORES, run_tasks, spans
from upslope.model.form import Inputs
from upslope.model.function import BLOCK_POINTS, Grid, Trace
from upslope.model.schema import Column
from upslope.trees.binning import code_edges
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


def traces(ensemble: Ensemble, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
    bins = ensemble.bins
    for feature, raw in zip(features, trace_bins(ensemble, bins.apply(matrix), features), strict=True):
        count, column = bins.counts[feature], inputs.schema.columns[feature]
        span = inputs.ordinary_spans.get(feature)
        grid = (
            Grid.of_levels(column).within(span)
            if column.has_levels
            else tree_grid(ensemble, feature, column, span)
        )
        if not (column.has_levels or column.codes or span):
            yield Trace(grid, raw)
            continue
        points = np.append(grid.points, column.codes)
        found = np.searchsorted(bins.edges[feature], points)
        if bins.categorical[feature]:
            found[bins.edges[feature][found] != points] = count
        yield Trace(grid, raw[:, np.append(found, count)])


def tree_grid(ensemble: Ensemble, feature: int, column: Column, span: tuple[float, float] | None) -> Grid:
    """A point in every interval between the thresholds, or in those that reach into the `span`."""
    edges = ensemble.bins.edges[feature][: ensemble.bins.counts[feature] - 1]
    if ensemble.source_type is None:  # Training treats the values on both sides of a code alike.
        trained = [code for code in column.codes if np.isin(code_edges([code]), edges).all()]
        edges = edges[~np.isin(edges, code_edges(trained))] if trained else edges
    return grid_between(edges, column, span, partial(_points, ensemble))


def grid_between(
    edges: Floats,
    column: Column,
    span: tuple[float, float] | None,
    choose: Callable[[Floats], Floats] | None = None,
) -> Grid:
    """A point that is no special code in each interval that reaches into the span. By default it is round."""
    if span is not None:
        edges = edges[(span[0] <= edges) & (edges < span[1])]
    points = (choose or _round_points)(edges)
    points = points if span is None else inside(points, edges, span)
    while column.codes and (coded := np.isin(points, column.codes)).any():
        tops, bottoms = np.append(edges, points[-1] + 1), np.append(points[0] - 1, edges)
        toward = np.where(points < tops, tops, bottoms)
        if np.array_equal(moved := np.where(coded, points / 2 + toward / 2, points), points):
            break
        points = moved
    return Grid(points, edges)


def inside(points: Floats, edges: Floats, span: tuple[float, float]) -> Floats:
    """The points, moved well inside the span where their interval reaches into it."""
    lows, highs = np.append(-np.inf, edges).clip(min=span[0]), np.append(edges, np.inf).clip(max=span[1])
    with np.errstate(invalid="ignore"):
        middles = np.where(
            np.isinf(highs), lows + 1, np.where(np.isinf(lows), highs - 1, lows / 2 + highs / 2)
        )
    return np.where(((points < span[0]) | (points > span[1])) & (lows <= highs), middles, points)


def bin_points(ensemble: Ensemble, feature: int) -> Floats:
    """A number in each of a feature's bins."""
    return _points(ensemble, ensemble.bins.edges[feature][: ensemble.bins.counts[feature] - 1])


def _points(ensemble: Ensemble, edges: Floats) -> Floats:
    return points_between(edges) if ensemble.source_type is None else _round_points(edges)


def _round_points(edges: Floats) -> Floats:
    """Other libraries' thresholds lie a hair from round numbers, so take the roundest in each interval."""
    points = points_between(edges)
    with np.errstate(all="ignore"):
        gaps = np.diff(edges)
        outer = np.median(gaps[gaps > 1e-30]) if (gaps > 1e-30).any() else 1.0
        low, high = np.append(edges[:1] - outer, edges), np.append(edges, edges[-1:] + outer)
        middle, coarsest = low / 2 + high / 2, np.ceil(np.log10(high - low))
        for power in (coarsest - 1, coarsest) if len(edges) else ():
            scale = 10.0 ** np.abs(power)
            rounded = np.where(power < 0, np.rint(middle * scale) / scale, np.rint(middle / scale) * scale)
            points = np.where(
                (low < rounded) & (rounded <= high) & np.isfinite(rounded), rounded + 0.0, points
            )
    return np.where((low < 0) & (high >= 0) & (high < low + 1e-30), 0.0, points) if len(edges) else points


def points_between(edges: Floats) -> Floats:
    """One value in each interval (edges[j - 1], edges[j]]. Edges at halves give whole numbers."""
    if not len(edges):
        return np.zeros(1)
    halves = np.diff(edges / 2) if len(edges) > 1 else np.array([min(abs(edges[0]), 0.5) or 0.5])
    largest = np.finfo(np.float64).max
    with np.errstate(over="ignore"):
        points = np.concatenate(
            [edges[:1] - halves[0], edges[:-1] / 2 + edges[1:] / 2, edges[-1:] + halves[-1]]
        )
    return np.clip(points, np.append(-largest, np.nextafter(edges, np.inf)), np.append(edges, largest))
