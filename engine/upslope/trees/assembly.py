"""From grown trees to an ensemble."""

from collections.abc import Sequence

import numpy as np

from upslope.arrays import Ints
from upslope.trees.format import SPLIT, STEP, Tree, Trees


def blank_tree(n_splits: int, n_steps: int = 0, n_sets: int = 0, n_trees: int = 1) -> Tree:
    """Room to grow into."""
    return Tree(
        np.empty(n_splits, SPLIT),
        np.empty(n_splits + n_trees),
        np.empty(n_steps, STEP),
        np.empty(n_steps),
        np.empty((n_sets, 4), np.uint64),
    )


def head(room: Tree, starts: Ints) -> Trees:
    """A copy of the part of `room` that the trees have filled."""
    n_splits, n_steps, n_sets = starts[-1].tolist()
    sizes = n_splits, n_splits + len(starts) - 1, n_steps, n_steps, n_sets
    return Trees(
        Tree(*(_concatenate([array[:size]]) for array, size in zip(room, sizes, strict=True))), starts
    )


def join(groups: Sequence[Trees]) -> Trees:
    """A copy of the groups' trees, end to end."""
    sizes = [np.zeros((1, 3), np.int64), *(group.starts[1:] - group.starts[:-1] for group in groups)]
    arrays = map(_concatenate, zip(*(group.joined for group in groups), strict=True))
    return Trees(Tree(*arrays), np.concatenate(sizes).cumsum(axis=0))


def _concatenate(parts: Sequence[np.ndarray]) -> np.ndarray:
    if parts[0].dtype.names is None:
        return np.concatenate(parts)
    # numpy copies records field by field, which is ten times slower than copying their bytes.
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def value_bound(trees: Trees) -> float:
    """No sum of values along one path of each tree is larger than this."""
    leaves, first_leaves = trees.joined.leaves, trees.starts[:-1, 0] + np.arange(len(trees.starts) - 1)
    largest = np.maximum(
        np.maximum.reduceat(leaves, first_leaves), -np.minimum.reduceat(leaves, first_leaves)
    )
    return float(largest.sum() + np.abs(trees.joined.step_values).sum())


def round_values(trees: Trees, factor: float = 1.0) -> None:
    """Multiply the values by a positive factor, and round them to a grid on which their sums are exact.

    Both operations keep the order of any two values and the sign of each, so a monotone tree stays so.
    """
    exponent = max(np.frexp(value_bound(trees) * factor)[1] - 50, -1000)  # Three bits spare for differences.
    for values in (trees.joined.leaves, trees.joined.step_values):
        values *= np.ldexp(factor, -exponent)
        np.rint(values, out=values)
        values *= np.ldexp(1.0, exponent)
