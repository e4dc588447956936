"""Collects a reader's trees into one table of nodes, and stops it as soon as they pass a limit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.errors import InputError
from upslope.interchange.limits import require, within_limit
from upslope.interchange.nodes import Nodes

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
    """The names, or those of columns without any."""
    within_limit(count, "columns")
    require(len(names) in (0, count) and all(isinstance(name, str) for name in names), "its names are wrong")
    return list(names) or [f"x{index}" for index in range(count)]
