"""The one tree format that forests and boosting share.

A tree is a list of splits in preorder, a list of leaf values from left to right, and a list of steps. A row
starts at split 0. At each split it collects the value of every step of that split whose test it passes, and
then moves to the right child if it passes the split's own test, else to the left. Its output is the collected
steps plus its leaf. A tree of n splits has n + 1 leaves. A leaf that needs steps, or a tree that would be a
single leaf, is a split that no row passes (threshold `MISSING`), whose right leaf is 0 and never reached.

All indices count from the start of their own tree. All values lie on one power-of-two grid that makes every
sum of them exact in float64, in any order, so curves and proofs need no tolerance.

Upslope trains trees whose bins are bytes. Trees from other libraries can have any number of thresholds and
levels, so they are *wide*: their bins are uint32, their level sets are as long as they need, and they have no
steps. Kernels are written once, and numba compiles them for each width.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from upslope.arrays import Floats, Ints, Records
from upslope.kernels.jit import helper

MISSING = 255  # The bin of a missing value. Other values fall in bins 0 to 254.
WIDE_MISSING = 2**32 - 1

# Kinds of test. The first two pass when bin > threshold, and differ in what they do with a missing value.
MISSING_RIGHT = 0
MISSING_LEFT = 1
LEVEL_SET = 2  # Passes when the bin's bit is set in the split's level set. Never a step's kind.

_TEST = [("feature", "<u2"), ("threshold", "u1"), ("kind", "u1")]
# A child is a split's index, or ~index of a leaf. A split's steps start where the previous split's end.
_LINKS = [("left", "<i4"), ("right", "<i4"), ("level_set", "<i4"), ("steps_end", "<i4")]
SPLIT = np.dtype([*_TEST, *_LINKS])
WIDE_SPLIT = np.dtype([("threshold", "<u4"), ("feature", "<u2"), ("kind", "u1"), *_LINKS], align=True)
STEP = np.dtype(_TEST)


class Tree(NamedTuple):
    splits: Records  # (splits,) SPLIT
    leaves: Floats  # (splits + 1,)
    steps: Records  # (steps,) STEP, grouped by split and then by feature
    step_values: Floats  # (steps,)
    level_sets: Ints  # (sets, 4 unless wide) uint64: one bit a bin, and the last for the missing one


class Trees(NamedTuple):
    """Every tree's arrays, end to end."""

    joined: Tree
    starts: Ints  # (trees + 1, 3) int64: each tree's first split, first step and first level set

    @property
    def most_splits(self) -> int:
        """The number of splits in the largest tree."""
        return int(np.diff(self.starts[:, 0]).max(initial=0))


@helper
def tree_at(trees: Trees, index: int) -> Tree:
    joined, starts = trees.joined, trees.starts
    splits, steps, sets = starts[index, 0], starts[index, 1], starts[index, 2]
    splits_end, steps_end, sets_end = starts[index + 1, 0], starts[index + 1, 1], starts[index + 1, 2]
    return Tree(
        joined.splits[splits:splits_end],
        joined.leaves[splits + index : splits_end + index + 1],
        joined.steps[steps:steps_end],
        joined.step_values[steps:steps_end],
        joined.level_sets[sets:sets_end],
    )


@helper
def space_at(trees: Trees, index: int, n_steps: int) -> Tree:
    """The room to grow tree `index` in, once those before it are done."""
    joined, start = trees.joined, trees.starts[index]
    return Tree(
        joined.splits[start[0] :],
        joined.leaves[start[0] + index :],
        joined.steps[start[1] : start[1] + n_steps],
        joined.step_values[start[1] : start[1] + n_steps],
        joined.level_sets[start[2] :],
    )


@helper
def close_tree(trees: Trees, index: int, sizes: tuple[int, int, int]) -> None:
    """Note that tree `index` has these numbers of splits, steps and level sets."""
    for part in range(3):
        trees.starts[index + 1, part] = trees.starts[index, part] + sizes[part]


@helper
def steps_start(tree: Tree, node: int) -> int:
    """Split `node` owns the steps from here to its own `steps_end`."""
    return tree.splits[node - 1]["steps_end"] if node > 0 else 0


@intrinsic
def as_bin(_: Any, value: Any, example: Any) -> Any:
    """An integer, wrapped round to the width of a bin or a threshold."""
    width = types.uint32 if example == types.uint32 else types.uint8
    return width(value, example), lambda context, builder, _, given: context.cast(
        builder, given[0], value, width
    )


@helper
def missing_bin(example: Any) -> Any:
    return as_bin(-1, example)


@helper
def is_wide(example: Any) -> bool:
    """Whether bins are uint32. This is known at compile time, so the unused branch is removed."""
    return missing_bin(example) > MISSING


@helper
def exceeds(bin_: Any, threshold: Any, kind: Any) -> bool:
    """Whether a bin passes a step's or a split's threshold test."""
    # Adding MISSING_LEFT wraps the missing bin round to zero.
    return bool(as_bin(bin_ + kind, bin_) > as_bin(threshold + kind, bin_))


@helper
def goes_right(tree: Tree, split: Any, bin_: Any) -> bool:
    if split["kind"] == LEVEL_SET:
        bit = min(bin_, as_bin(64 * tree.level_sets.shape[1] - 1, bin_)) if is_wide(bin_) else bin_
        return bool(tree.level_sets[split["level_set"], bit >> 6] >> np.uint64(bit & 63) & np.uint64(1))
    return exceeds(bin_, split["threshold"], split["kind"])


SPARE = 1.25  # A buffer is this much larger than expected. Memory that is never written costs nothing.


def blank_tree(n_splits: int, n_steps: int = 0, n_sets: int = 0, n_trees: int = 1) -> Tree:
    """Empty arrays for trees to be grown into."""
    return Tree(
        np.empty(n_splits, SPLIT),
        np.empty(n_splits + n_trees),
        np.empty(n_steps, STEP),
        np.empty(n_steps),
        np.empty((n_sets, 4), np.uint64),
    )


def filled_part(blank: Tree, starts: Ints) -> Trees:
    """The part of `blank` that the trees have filled."""
    n_splits, n_steps, n_sets = starts[-1].tolist()
    sizes = n_splits, n_splits + len(starts) - 1, n_steps, n_steps, n_sets
    return Trees(Tree._make(array[:size] for array, size in zip(blank, sizes, strict=True)), starts)


class TreeBuffer:
    """Collects about `n_trees` trees end to end, sizing its arrays by the trees added so far."""

    def __init__(self, n_trees: int) -> None:
        self._n_trees, self._n_added = n_trees, 0
        self._arrays, self._filled = list(blank_tree(0)), [0] * len(Tree._fields)
        self._starts: list[Ints] = [np.zeros((1, 3), np.int64)]

    def add(self, trees: Trees) -> Self:
        self._n_added += len(trees.starts) - 1
        self._starts.append(trees.starts[1:] + self._starts[-1][-1])
        for field, part in enumerate(trees.joined):
            array, start, end = self._arrays[field], self._filled[field], self._filled[field] + len(part)
            if end > len(array):
                growth = SPARE * self._n_trees / self._n_added if self._n_added < self._n_trees else 1
                self._arrays[field] = np.empty((int(end * growth), *part.shape[1:]), part.dtype)
                _copy(array[:start], self._arrays[field][:start])
            _copy(part, self._arrays[field][start:end])
            self._filled[field] = end
        return self

    @property
    def trees(self) -> Trees:
        return filled_part(Tree._make(self._arrays), np.concatenate(self._starts))


def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    # numpy copies records field by field, which is ten times slower than copying their bytes.
    target.view(np.uint8)[:] = source.view(np.uint8)


def value_bound(trees: Trees) -> float:
    """No sum of values along one path of each tree is larger than this."""
    leaves, first_leaves = trees.joined.leaves, trees.starts[:-1, 0] + np.arange(len(trees.starts) - 1)
    largest = np.maximum(
        np.maximum.reduceat(leaves, first_leaves), -np.minimum.reduceat(leaves, first_leaves)
    )
    return float(largest.sum() + np.abs(trees.joined.step_values).sum())


def round_values(trees: Trees, factor: float = 1.0, headroom: int = 1) -> None:
    """Multiply the values by a positive factor, and round them to a grid on which their sums are exact.

    Both operations keep the order of any two values and the sign of each, so a monotone tree stays so.
    Sums stay exact if they grow by the factor `headroom`.
    """
    largest = value_bound(trees) * factor * headroom
    exponent = max(np.frexp(largest)[1] - 50, -1000)  # Three bits spare for differences.
    for values in (trees.joined.leaves, trees.joined.step_values):
        values *= np.ldexp(factor, -exponent)
        np.rint(values, out=values)
        values *= np.ldexp(1.0, exponent)
