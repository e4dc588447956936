"""A cell is a set of inputs: some bins of each feature, kept in one row of int64.

A feature has three numbers there: its first bin, its last bin, and whether it has the missing one. A feature
that level sets test has a level set instead.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from upslope.arrays import Flags, Ints
from upslope.kernels.jit import as_int, helper
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.level_sets import missing_passes, split_word, threshold_word
from upslope.trees.format import Tree


class Layout(NamedTuple):
    starts: Ints  # (features + 1,) each feature's place in a cell
    set_tested: Flags  # (features,)

    @classmethod
    def of(cls, ensemble: Ensemble) -> Self:
        sizes = np.where(ensemble.set_tested, ensemble.trees.joined.level_sets.shape[1], 3)
        return cls(np.append(0, np.cumsum(sizes)), ensemble.set_tested)


def whole_cell(layout: Layout, counts: Ints, missing: bool) -> Ints:
    """The first `counts` bins of each feature, with or without the missing one."""
    cell = np.empty(layout.starts[-1], np.int64)
    for part, count, is_set in zip(
        np.split(cell, layout.starts[1:-1]), counts, layout.set_tested, strict=True
    ):
        if is_set:
            flags = np.append(np.arange(64 * len(part) - 1) < count, missing)
            part[:] = np.packbits(flags, bitorder="little").view("<i8")
        else:
            part[:] = 0, count - 1, missing
    return cell


def bins_in(cell: Ints, layout: Layout, counts: Ints) -> list[Flags]:
    """For each feature, (count + 1,): whether the cell has each bin, and then the missing one."""
    found = []
    for part, count, is_set in zip(
        np.split(cell, layout.starts[1:-1]), counts, layout.set_tested, strict=True
    ):
        if is_set:
            flags = np.unpackbits(part.astype("<i8").view(np.uint8), bitorder="little").astype(bool)
            found.append(np.append(flags[:count], flags[-1]))
        else:
            bins = np.arange(count)
            found.append(np.append((part[0] <= bins) & (bins <= part[1]), part[2] != 0))
    return found


@helper
def _range_sides(cell: Ints, start: int, threshold: Any, kind: Any) -> tuple[bool, bool]:
    first, last, missing = cell[start], cell[start + 1], cell[start + 2] != 0
    fails, passes = first <= min(last, threshold), last >= max(first, threshold + 1)
    return fails | (missing & (not missing_passes(threshold, kind))), passes | (
        missing & missing_passes(threshold, kind)
    )


@helper
def step_sides(cell: Ints, layout: Layout, tree: Tree, step: Any) -> tuple[bool, bool]:
    """Whether some of the cell fails a step's test, and whether some passes it."""
    start = layout.starts[step["feature"]]
    if not layout.set_tested[step["feature"]]:
        return _range_sides(cell, start, step["threshold"], step["kind"])
    fails = passes = 0
    for word in range(tree.level_sets.shape[1]):
        passing = as_int(threshold_word(tree, step["threshold"], step["kind"], word))
        fails, passes = fails | cell[start + word] & ~passing, passes | cell[start + word] & passing
    return fails != 0, passes != 0


@helper
def split_sides(cell: Ints, layout: Layout, tree: Tree, split: Any) -> tuple[bool, bool]:
    """Whether some of the cell goes left at a split, and whether some goes right."""
    start = layout.starts[split["feature"]]
    if not layout.set_tested[split["feature"]]:
        return _range_sides(cell, start, split["threshold"], split["kind"])
    left = right = 0
    for word in range(tree.level_sets.shape[1]):
        passing = as_int(split_word(tree, split, word))
        left, right = left | cell[start + word] & ~passing, right | cell[start + word] & passing
    return left != 0, right != 0


@helper
def keep_bin(cell: Ints, layout: Layout, feature: int, bin_: int) -> None:
    start = layout.starts[feature]
    for place in range(start, layout.starts[feature + 1]):
        cell[place] = 0
    if layout.set_tested[feature]:
        cell[start + (bin_ >> 6)] = 1 << (bin_ & 63)
    else:
        cell[start] = cell[start + 1] = bin_


@helper
def keep_side(cell: Ints, layout: Layout, tree: Tree, index: int, is_step: bool, passing: bool) -> None:
    """Narrow the cell to what passes, or fails, the test of a step or a split."""
    if is_step:
        step = tree.steps[index]
        feature, threshold, kind = step["feature"], step["threshold"], step["kind"]
    else:
        split = tree.splits[index]
        feature, threshold, kind = split["feature"], split["threshold"], split["kind"]
    start = layout.starts[feature]
    if layout.set_tested[feature]:
        for word in range(tree.level_sets.shape[1]):
            bits = threshold_word(tree, threshold, kind, word) if is_step else split_word(tree, split, word)
            cell[start + word] &= as_int(bits if passing else ~bits)
        return
    if passing:
        cell[start] = max(cell[start], threshold + 1)
    else:
        cell[start + 1] = min(cell[start + 1], threshold)
    cell[start + 2] &= missing_passes(threshold, kind) == passing
