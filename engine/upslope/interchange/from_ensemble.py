"""From an ensemble to a table of nodes with real thresholds, which other formats can hold.

`plain_trees` turns the steps that keep a forest monotone into ordinary splits. `flatten` then turns bins into
thresholds, and a split that sends special codes their own way into a threshold on a `View` of the feature.
`without_views` is for a format that cannot compute a view.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.interchange.nodes import LEAF, Nodes
from upslope.model.form import Form
from upslope.model.schema import Column, Schema
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import LEVEL_SET, MISSING_LEFT, Trees

FAR = 1e308  # Beyond every threshold, and a number that every format can write.


class Move(NamedTuple):
    """The values in (low, high] become `to`, or missing if that is None."""

    low: float
    high: float
    to: float | None

    @property
    def is_point(self) -> bool:
        return bool(np.nextafter(self.low, np.inf) == self.high)


class View(NamedTuple):
    """A feature with some values moved, so that a threshold can send a special code its own way."""

    feature: int
    moves: tuple[Move, ...] = ()
    rest: float | None = None  # What all other numbers become. None leaves them as they are.

    def of(self, values: Floats) -> Floats:
        seen = values if self.rest is None else np.where(np.isnan(values), np.nan, self.rest)
        for low, high, to in self.moves:
            seen = np.where((low < values) & (values <= high), np.nan if to is None else to, seen)
        return seen


class Flat(NamedTuple):
    """The nodes' features are places in `views`, which start with the model's features as they are.

    Splits on levels send a missing value left. A child comes after its parent.
    """

    nodes: Nodes
    views: list[View]


def flatten(ensemble: Ensemble, schema: Schema) -> Flat:
    trees, bins, branches = ensemble.trees, ensemble.bins, plain_trees(ensemble.trees)
    splits, at_split = trees.joined.splits, np.flatnonzero(branches.test != LEAF)
    feature, rank, kind = (
        np.concatenate([splits[field], trees.joined.steps[field]]).astype(np.int64)[branches.test]
        for field in ("feature", "threshold", "kind")
    )
    feature[branches.test == LEAF] = LEAF
    edges = [np.append(own[np.isfinite(own)], np.inf) for own in bins.edges]
    lengths = np.array(list(map(len, edges)))
    threshold = np.concatenate(edges)[
        (lengths.cumsum() - lengths)[feature] + rank.clip(0, lengths[feature] - 1)
    ]
    missing_left = (kind == MISSING_LEFT) | (rank == np.iinfo(splits["threshold"].dtype).max)

    first_sets = np.repeat(trees.starts[:-1, 2], np.diff(trees.starts[:, 0]))
    views = {View(index): index for index in range(len(edges))}
    levels, left, right = {}, branches.left, branches.right
    for node in at_split[(kind[at_split] == LEVEL_SET) | bins.categorical[feature[at_split]]].tolist():
        index, test = int(feature[node]), branches.test[node]
        passes = np.arange(bins.counts[index]) > rank[node]
        if kind[node] == LEVEL_SET:
            words = trees.joined.level_sets[first_sets[test] + splits["level_set"][test]]
            bits = np.unpackbits(words.astype("<u8").view(np.uint8), bitorder="little").view(bool)
            passes, missing_left[node] = bits[: len(passes)], not bits[-1]
        column = schema.columns[index]
        if not column.has_levels:
            view, threshold[node] = _as_threshold(index, column, edges[index], passes, missing_left[node])
            feature[node] = views.setdefault(view, len(views))
            continue
        if not missing_left[node]:  # Levels without a bin go with the missing value, and need no listing.
            passes, missing_left[node], left[node], right[node] = ~passes, True, right[node], left[node]
        levels[node] = _levels(column, edges[index], passes)
    starts = np.append(0, branches.sizes.cumsum())
    nodes = Nodes(
        starts, feature, threshold, missing_left, left, right, branches.value, ensemble.base, levels
    )
    return Flat(nodes, list(views))


def _levels(column: Column, edges: Floats, passes: Flags) -> Ints:
    if column.kind == "category":
        return edges[:-1][passes].astype(np.int64)
    return np.flatnonzero(passes[edges.searchsorted(np.arange(len(column.levels)))])


def _as_threshold(
    feature: int, column: Column, edges: Floats, passes: Flags, missing_left: bool
) -> tuple[View, float]:
    """Any set of a number's bins as the nearest threshold test, with the codes and other exceptions moved."""
    is_code, lows = np.isin(edges, column.codes), np.append(-np.inf, edges[:-1])

    def moves(moved: Flags, to_left: float | None, to_right: float | None) -> tuple[Move, ...]:
        return tuple(
            Move(float(lows[bin_]), float(edges[bin_]), to_right if passes[bin_] else to_left)
            for bin_ in np.flatnonzero(moved)
        )

    # The ordinary bins that would go the wrong way, if the first k bins went left.
    wrong = np.append(0, np.cumsum(np.where(is_code, 0, np.where(passes, 1, -1))))
    n_left = int(wrong.argmin())
    if wrong[n_left] in (wrong[0], wrong[-1]):
        goes_right = wrong[n_left] == wrong[0]
        return View(feature, moves(passes != goes_right, 0.0, 1.0), float(goes_right)), 0.5
    moved = is_code | (passes != (np.arange(len(passes)) >= n_left))
    sides = (None, FAR) if missing_left else (-FAR, None)
    return View(feature, moves(moved, *sides)), float(edges[n_left - 1])


class Branches(NamedTuple):
    """Plain binary trees, laid out as in `Nodes`. A child comes after its parent."""

    sizes: Ints  # (trees,) in nodes
    test: Ints  # (nodes,) a place among all the splits and then all the steps, or LEAF
    left: Ints
    right: Ints
    value: Floats


class _Paths(NamedTuple):
    """How each split is reached."""

    parent: Ints  # -1 at a root
    on_right: Ints
    depth: Ints


def trees_of(form: Form) -> Ensemble | None:
    """The function, if it is a sum of trees."""
    return form.function if isinstance(form.function, Ensemble) else None


def uses_column(form: Form, name: str) -> bool:
    return form.function.reads(form.inputs.schema.index(name))


def count_splits(trees: Trees) -> int:
    """The number of splits that `plain_trees` would give, without building them."""
    count = len(trees.joined.splits) + len(trees.joined.steps)
    return count + int(_paths(trees).depth[_runs(trees)[0]].sum()) if len(trees.joined.steps) else count


def plain_trees(trees: Trees) -> Branches:
    """The trees as plain binary ones, in which each run of steps is a small tree of its own."""
    parts = (_without_steps(trees), *([_from_steps(trees)] if len(trees.joined.steps) else []))
    return Branches._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _without_steps(trees: Trees) -> Branches:
    """Each tree's splits, and then its leaves."""
    splits, counts = trees.joined.splits, np.diff(trees.starts[:, 0])
    is_split = np.repeat(np.tile([True, False], len(counts)), np.column_stack([counts, counts + 1]).ravel())
    test, left, right = np.full((3, len(is_split)), LEAF)
    value, first_leaf = np.zeros(len(is_split)), np.repeat(counts, counts)
    test[is_split], value[~is_split] = np.arange(len(splits)), trees.joined.leaves
    for children, given in ((left, splits["left"]), (right, splits["right"])):
        children[is_split] = np.where(given < 0, first_leaf + ~given, given)
    return Branches(2 * counts + 1, test, left, right, value)


def _from_steps(trees: Trees) -> Branches:
    """A run's tree follows the path to its split, is 0 off that path, and then bisects the run."""
    owners, starts, order = _runs(trees)
    paths, first_step = _paths(trees), len(trees.joined.splits)
    parents, sides, values = paths.parent.tolist(), paths.on_right.tolist(), trees.joined.step_values
    nodes: list[tuple[int, int, int, float]] = []

    def bisect(tests: list[int], heights: list[float], root: int) -> None:
        if not tests:
            nodes.append((LEAF, LEAF, LEAF, heights[0]))
            return
        middle, left = len(tests) // 2, len(nodes) - root + 1
        nodes.append((tests[middle], left, left + 2 * middle + 1, 0.0))
        bisect(tests[:middle], heights[: middle + 1], root)
        bisect(tests[middle + 1 :], heights[middle + 1 :], root)

    for split, run in zip(owners.tolist(), np.split(order, starts[1:]), strict=True):
        root = len(nodes)
        while parents[split] >= 0:  # The tests of a path can come in any order.
            off, on = len(nodes) - root + 1, len(nodes) - root + 2
            nodes.append((parents[split], off, on, 0.0) if sides[split] else (parents[split], on, off, 0.0))
            nodes.append((LEAF, LEAF, LEAF, 0.0))
            split = parents[split]
        bisect((first_step + run).tolist(), [0.0, *values[run].cumsum().tolist()], root)
    sizes = 2 * (paths.depth[owners] + np.diff(starts, append=len(order))) + 1
    return Branches(sizes, *map(np.array, zip(*nodes, strict=True)))


def _runs(trees: Trees) -> tuple[Ints, Ints, Ints]:
    """Steps of one split, feature and kind: each run's split, its start, and the steps in ascending order."""
    steps, starts = trees.joined.steps, trees.starts
    ends = trees.joined.splits["steps_end"] + np.repeat(starts[:-1, 1], np.diff(starts[:, 0]))
    owners = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    keys = (owners << 16 | steps["feature"]) << 1 | steps["kind"]
    order = np.argsort(keys << 8 | steps["threshold"], kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return owners[order[firsts]], firsts, order


def _paths(trees: Trees) -> _Paths:
    splits, level = trees.joined.splits, trees.starts[:-1, 0]
    roots = np.repeat(level, np.diff(trees.starts[:, 0]))
    paths = _Paths(np.full(len(splits), -1), *np.zeros((2, len(splits)), np.int64))
    while len(level):
        children = np.array([splits["left"][level], splits["right"][level]])
        sides, places = np.nonzero(children >= 0)
        parents = level[places]
        level = roots[parents] + children[sides, places]
        paths.parent[level], paths.on_right[level] = parents, sides
        paths.depth[level] = paths.depth[parents] + 1
    return paths


class _Range(NamedTuple):
    """The values of a feature that reach a node: (low, high], and perhaps the missing one."""

    low: float = -np.inf
    high: float = np.inf
    missing: bool = True


def without_views(flat: Flat, most_splits: int) -> Flat | None:
    """The same function with thresholds on the features themselves, or None if that takes too many splits.

    A test of a view divides a feature into several intervals, and each gets its own copy of a branch.
    """
    nodes, plain = flat.nodes, [view for view in flat.views if view == View(view.feature)]
    if len(plain) == len(flat.views):
        return flat

    @cache
    def intervals(view: int, threshold: float, missing_left: bool) -> list[tuple[float, bool]]:
        """Each interval's top, and whether it goes right."""
        ends = (end for move in flat.views[view].moves for end in move[:2] if end > -np.inf)
        tops = np.unique([threshold, np.inf, *ends])
        seen = flat.views[view].of(tops)
        right = np.where(np.isnan(seen), not missing_left, seen > threshold)
        last = np.append(right[:-1] != right[1:], True)
        return list(zip(tops[last].tolist(), right[last].tolist(), strict=True))

    rows: list[tuple[int, float, bool, int, int, float]] = []
    starts, levels, blank = [0], {}, (LEAF, 0.0, True, LEAF, LEAF, 0.0)

    def split(place: int, feature: int, threshold: float, missing_left: bool) -> tuple[int, int]:
        left = len(rows)
        rows[place] = feature, threshold, missing_left, left - starts[-1], left + 1 - starts[-1], 0.0
        rows.extend((blank, blank))
        return left, left + 1

    for root in nodes.starts[:-1].tolist():
        waiting: list[tuple[int, int, dict[int, _Range]]] = [(len(rows), root, {})]
        rows.append(blank)
        while waiting:
            if len(rows) > 2 * most_splits:
                return None
            place, node, ranges = waiting.pop()
            view, missing_left = int(nodes.feature[node]), bool(nodes.missing_left[node])
            children = root + int(nodes.left[node]), root + int(nodes.right[node])
            if view == LEAF:
                rows[place] = (*blank[:-1], float(nodes.value[node]))
            elif node in nodes.levels:
                levels[place] = nodes.levels[node]
                waiting += zip(split(place, view, 0.0, True), children, (ranges, ranges), strict=True)
            else:
                feature, own = flat.views[view].feature, intervals(view, nodes.threshold[node], missing_left)
                *pieces, last = _pieces(own, not missing_left, ranges.get(feature, _Range()))
                for part, right in pieces:
                    left, place = split(place, feature, part.high, part.missing)
                    waiting.append((left, children[right], ranges | {feature: part}))
                waiting.append((place, children[last[1]], ranges | {feature: last[0]}))
        if len(rows) == starts[-1] + 1:  # Formats need a split in every tree.
            leaf = rows[-1]
            rows[split(starts[-1], 0, np.inf, True)[0]] = leaf
        starts.append(len(rows))
    features, thresholds, gaps_left, lefts, rights, values = map(np.array, zip(*rows, strict=True))
    table = Nodes(
        np.array(starts), features, thresholds, gaps_left, lefts, rights, values, nodes.base, levels
    )
    return Flat(table, plain)


def _pieces(
    intervals: list[tuple[float, bool]], missing_right: bool, known: _Range
) -> list[tuple[_Range, bool]]:
    """The parts of a known range in ascending order, with whether each goes right."""
    pieces, (low, high, missing) = [], known
    for top, right in intervals:
        if low < min(top, high):
            takes_missing = missing and right == missing_right
            pieces.append((_Range(low, min(top, high), takes_missing), right))
            low, missing = top, missing and not takes_missing
    return pieces + [(_Range(np.inf, np.inf), missing_right)] * missing
