"""From grown trees to an ensemble."""

from collections.abc import Sequence

import numpy as np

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


def head(trees: Trees, n_trees: int) -> Trees:
    """A view of the first trees."""
    n_splits, n_steps, n_sets = trees.starts[n_trees]
    sizes = n_splits, n_splits + n_trees, n_steps, n_steps, n_sets
    arrays = (array[:size] for array, size in zip(trees.joined, sizes, strict=True))
    return Trees(Tree(*arrays), trees.starts[: n_trees + 1])


def join(groups: Sequence[Trees]) -> Trees:
    """A copy of the groups' trees, end to end."""
    sizes = [np.zeros((1, 3), np.int64), *(np.diff(group.starts, axis=0) for group in groups)]
    arrays = map(_concatenate, zip(*(group.joined for group in groups), strict=True))
    return Trees(Tree(*arrays), np.concatenate(sizes).cumsum(axis=0))


def _concatenate(parts: Sequence[np.ndarray]) -> np.ndarray:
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
