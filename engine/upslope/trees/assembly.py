"""From grown trees to an ensemble."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from upslope.arrays import Ints
from upslope.trees.format import SPLIT, STEP, Tree, Trees

SPARE = 1.25  # Memory that is never written costs nothing.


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
    """Copies of about `n_trees` trees, end to end. The first show how much memory the rest will need."""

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
