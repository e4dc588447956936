"""Another library's trees, and how their splits move from the model's inputs to a table's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.interchange.building import build, check
from upslope.interchange.derived import Derived, Pieces
from upslope.interchange.limits import within_limit
from upslope.interchange.nodes import LEAF, Nodes
from upslope.model.schema import Schema
from upslope.model.steps import step
from upslope.trees.ensemble import Ensemble


class Crossings(NamedTuple):
    """Where one input passes its thresholds: the last value of its column before each, and that piece."""

    thresholds: Floats
    places: Floats
    lows: Floats
    highs: Floats


# Corrects the places, by input, to those of the source's own arithmetic.
Confirming = Callable[[dict[int, Crossings]], dict[int, Floats]]


@dataclass(frozen=True, eq=False)
class TreeSum:
    nodes: Nodes
    source_type: type[np.float32] | type[np.float64] = np.float64  # in which the source adds them up

    def function(self, schema: Schema) -> Ensemble:
        check(self.nodes, schema)
        return build(self.nodes, schema, self.source_type)

    def scaled(self, factor: float, shift: float = 0.0) -> Self:
        nodes = self.nodes
        return replace(
            self, nodes=replace(nodes, value=nodes.value * factor, base=nodes.base * factor + shift)
        )

    @property
    def reach(self) -> tuple[float, float]:
        nodes = self.nodes
        leaves, firsts = np.where(nodes.feature == LEAF, nodes.value, np.nan), nodes.starts[:-1]
        low, high = (nodes.base + end.reduceat(leaves, firsts).sum() for end in (np.fmin, np.fmax))
        return low, high

    def thresholds(self, feature: int) -> Floats:
        return self.nodes.threshold[self.nodes.feature == feature]

    def on(self, inputs: Sequence[Derived], schema: Schema, confirming: Confirming | None = None) -> Self:
        old, order = self.nodes, self.nodes.feature.argsort(kind="stable")
        groups = np.split(order, old.feature[order].searchsorted(np.arange(len(inputs))))[1:]
        new = replace(
            old,
            feature=np.array([*(each.column for each in inputs), LEAF], np.int32)[old.feature],
            **{name: getattr(old, name).copy() for name in _EDITED},
        )
        blanking = np.isin(np.arange(len(old.feature)), old.blanking)
        numbers = {}
        for index, (derived, splits) in enumerate(zip(inputs, groups, strict=True)):
            if not (len(splits) and derived.chain):
                continue
            if (column := schema.columns[derived.column]).has_levels:
                _move_to_levels(old, new, splits, derived(np.r_[: len(column.levels), np.nan]), blanking)
            else:
                numbers[index] = _Move(old, splits, derived, blanking[splits])
            blanking[splits] = False
        found = {index: move.crossings for index, move in numbers.items()}
        places = confirming(found) if confirming else {index: each.places for index, each in found.items()}
        for index, move in numbers.items():
            move.write(new, places[index])
        return replace(self, nodes=replace(new, blanking=np.flatnonzero(blanking)))


_EDITED = ("threshold", "missing_left", "left", "right", "levels", "further")


def _move_to_levels(old: Nodes, new: Nodes, splits: Ints, values: Floats, blanking: Flags) -> None:
    """`values` has the input for each level, and then for a missing one."""
    within_limit(len(new.levels) + len(splits), "splits on levels")
    known, n_named = {}, 0
    for node in splits.tolist():
        test = old.levels[node].tobytes() if node in old.levels else old.cuts(node).tobytes()
        if (key := (test, old.missing_left[node], blanking[node])) not in known:
            right = old.passes(node, values, blanking[node])
            known[key] = np.flatnonzero(right[:-1]).astype(np.int32), not right[-1]
            n_named += len(values) // 8 + len(known[key][0])
            within_limit(n_named, "levels named in its splits")
        new.levels[node], new.missing_left[node] = known[key]
        new.further.pop(node, None)


class _Move:
    """One input's splits on their way to a column of numbers."""

    def __init__(self, old: Nodes, splits: Ints, derived: Derived, blanking: Flags) -> None:
        self._splits = splits
        blank = (step("bins", np.nextafter(old.blank, np.inf), np.zeros(4)),) if blanking.any() else ()
        self._pieces = pieces = Pieces.of([(*derived.chain, *blank)])
        values = derived(np.append(pieces.ends, np.nan))
        # (splits, values): the side that each end of each piece takes, and then a missing value.
        self._right = values > old.threshold[splits, None]
        missing = np.isnan(values) | blanking[:, None] & (old.blank[0] < values) & (values <= old.blank[1])
        np.copyto(self._right, ~old.missing_left[splits, None], where=missing)
        for row, node in enumerate(splits.tolist() if old.levels else ()):
            if node in old.levels:
                self._right[row] = old.passes(node, values, False)
        thresholds, self._tests = np.unique(old.threshold[splits], return_inverse=True)
        self._which, self._at, places = pieces.crossings(derived.chain, thresholds)
        self.crossings = Crossings(thresholds[self._which], places, *(ends[self._at] for ends in pieces))

    def write(self, new: Nodes, places: Floats) -> None:
        """The lowest numbers go left, and the side changes at each cut: inside a piece, or between two."""
        splits, right = self._splits, self._right[:, :-1]
        cuts = np.tile(self._pieces.ends[:-1], (self._tests.max() + 1, 1))
        cuts[self._which, 2 * self._at] = places
        changes, swapped = right[:, 1:] != right[:, :-1], splits[right[:, 0]]
        new.threshold[splits] = np.where(
            changes.any(axis=1), cuts[self._tests, changes.argmax(axis=1)], np.inf
        )
        new.missing_left[splits] = self._right[:, -1] == right[:, 0]
        new.left[swapped], new.right[swapped] = new.right[swapped], new.left[swapped]
        for row in np.flatnonzero(changes.sum(axis=1) > 1).tolist():
            new.further[int(splits[row])] = cuts[self._tests[row], changes[row]][1:]
        for node in new.levels.keys() & set(splits.tolist()):
            del new.levels[node]
