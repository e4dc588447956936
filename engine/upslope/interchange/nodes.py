"""A sum of trees as one table of nodes, free of any library's conventions, and how readers fill it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.errors import InputError
from upslope.interchange.limits import require, within_limit

LEAF = -1


@dataclass(frozen=True, eq=False)
class Nodes:
    """The raw output is `base` plus the value of one leaf in each tree. Rows are encoded, as by `Schema`.

    Tree t is the nodes from `starts[t]` to `starts[t + 1]`, its root first. At a split, a missing value goes
    as `missing_left` says. Otherwise a row goes right if its level is among the split's `levels` or, where
    the split has none, if its value exceeds the threshold in float64.
    """

    starts: Ints  # (trees + 1,)
    feature: Ints  # (nodes,) LEAF for a leaf
    threshold: Floats  # (nodes,) +inf parts the numbers from the missing values
    missing_left: Flags  # (nodes,)
    left: Ints  # (nodes,) counted from the tree's root
    right: Ints  # (nodes,)
    value: Floats  # (nodes,) read at leaves only
    base: float = 0.0
    levels: dict[int, Ints] = field(default_factory=dict)  # by node: the positions of those that go right
    # At the splits in `blanking`, the numbers in (blank[0], blank[1]] count as missing too.
    blank: tuple[float, float] = (0.0, 0.0)
    blanking: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    # By node: ascending thresholds above its own, beyond each of which a number changes side again.
    further: dict[int, Floats] = field(default_factory=dict)

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    def cuts(self, node: int) -> Floats:
        return np.append(self.threshold[node], self.further.get(node, ()))

    def passes(self, node: int, values: Floats, blanking: bool) -> Flags:
        """Which values go right at a split. `blanking` says whether it is among those splits."""
        right = np.isin(values, self.levels[node]) if node in self.levels else values > self.threshold[node]
        if node in self.further:
            right ^= self.further[node].searchsorted(values) % 2 == 1
        missing = np.isnan(values)
        if blanking and node not in self.levels:
            missing |= (self.blank[0] < values) & (values <= self.blank[1])
        return np.where(missing, not self.missing_left[node], right)


def float32_bound(thresholds: Floats) -> Floats:
    """The largest float64 x for which float32(x) <= threshold."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = np.asarray(thresholds).astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        ends = np.array([below, np.nextafter(below, np.float32(np.inf))], np.float64)
        halfway = ends.clip(-(2.0**128), 2.0**128).mean(axis=0)  # Rounding takes infinity to be 2 ** 128.
        bound = np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))
    return np.where(below == np.inf, np.inf, bound)


_TYPES = (np.int32, np.float64, bool, np.int32, np.int32, np.float64)


class SourceTree(NamedTuple):
    """One tree's part of `Nodes`."""

    feature: Ints
    threshold: Floats
    missing_left: Flags
    left: Ints
    right: Ints
    value: Floats


class Gathering:
    """Collects a reader's trees into one table, and stops the reader as soon as they pass a limit."""

    def __init__(self) -> None:
        self._trees: list[SourceTree] = []
        self._starts, self._n_named = [0], 0
        self._levels: dict[int, Ints] = {}

    def expect_levels(self, n_splits: int, n_named: int) -> None:
        """Call this before unpacking a tree's level sets."""
        self._n_named += n_named
        within_limit(len(self._levels) + n_splits, "splits on levels")
        within_limit(self._n_named, "levels named in its splits")

    def add(
        self, tree: SourceTree, levels: Mapping[int, Ints] | None = None, going_left: bool = False
    ) -> None:
        """`levels`, by node, go right. If they are `going_left`, those splits' sides are swapped here."""
        first, size = self._starts[-1], len(tree.feature)
        require(size and all(array.shape == (size,) for array in tree), "a tree's lists differ in length")
        within_limit(len(self._starts), "trees")
        within_limit(first + size, "nodes")
        tree = SourceTree._make(np.array(array, kind) for array, kind in zip(tree, _TYPES, strict=True))
        if levels:
            at = np.fromiter(levels, np.int64)
            require(at.min() >= 0 and at.max() < size, "a set of levels belongs to no split")
            tree.threshold[at] = 0.0
            if going_left:
                tree.left[at], tree.right[at] = tree.right[at], tree.left[at]
                tree.missing_left[at] ^= True
            self._levels.update({first + node: own for node, own in levels.items()})
        self._trees.append(tree)
        self._starts.append(first + size)

    def nodes(self, base: float = 0.0) -> Nodes:
        if not self._trees:
            raise InputError("The model has no trees. Train it before saving it.")
        arrays: Iterable[Any] = map(np.concatenate, zip(*self._trees, strict=True))
        return Nodes(np.array(self._starts), *arrays, base=base, levels=self._levels)  # type: ignore[misc]


def codes_by_feature(nodes: Nodes) -> dict[int, Ints]:
    """The sorted codes that each feature's level sets name."""
    named: dict[int, list[Ints]] = {}
    for node, codes in nodes.levels.items():
        named.setdefault(int(nodes.feature[node]), []).append(codes)
    return {feature: np.unique(np.concatenate(own)) for feature, own in named.items()}


def number_codes(nodes: Nodes, codes: Mapping[int, Ints]) -> None:
    """Turn the codes in these features' level sets into their positions among the feature's sorted codes."""
    for node, own in nodes.levels.items():
        if (known := codes.get(int(nodes.feature[node]))) is not None:
            nodes.levels[node] = known.searchsorted(own).astype(np.int32)
    on_codes = np.flatnonzero(np.isin(nodes.feature, list(codes)))
    require(all(node in nodes.levels for node in on_codes.tolist()), "a category has a threshold")


def column_names(names: Sequence[Any], count: int) -> list[str]:
    """The given names or, if there are none, x0, x1 and so on."""
    within_limit(count, "columns")
    require(len(names) in (0, count) and all(isinstance(name, str) for name in names), "its names are wrong")
    return list(names) or [f"x{index}" for index in range(count)]
