"""From an ensemble to a table of nodes with real thresholds."""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.interchange.nodes import LEAF, Nodes
from upslope.interchange.step_trees import plain_trees
from upslope.model.schema import Column, Schema
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import LEVEL_SET, MISSING_LEFT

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
