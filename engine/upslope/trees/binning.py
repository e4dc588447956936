"""Values to bins: one byte a value."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints
from upslope.jit import kernel
from upslope.parallel import run_tasks, spans
from upslope.trees.format import MISSING
from upslope.trees.lanes import WIDTH, count_true, load

SAMPLE_ROWS = 100_000  # Edges come from at most this many rows.
# The share of edges placed by value and not by rank, so that a long thin tail is not one bin.
SPAN_SHARE = 0.15
BLOCK_ROWS = 128


@dataclass(frozen=True, eq=False)
class Bins:
    """A number is in bin b when edges[b - 1] < number <= edges[b].

    A category's edges list the codes of the levels that have a bin, so bin b is level edges[b]. Other levels
    (absent from training, or beyond the 255 most common) share the missing bin.
    """

    edges: Floats  # (features, 256) ascending, padded with +inf
    counts: Ints  # (features,) int64: the bins in use, besides the missing one
    categorical: Flags  # (features,)

    @classmethod
    def fit(cls, matrix: Floats, categorical: Flags, n_jobs: int | None = None) -> Self:
        rows: slice | Ints = slice(None)
        if len(matrix) > SAMPLE_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(len(matrix), SAMPLE_ROWS, replace=False))
        edges = np.full((len(categorical), MISSING + 1), np.inf)

        def place_edges(group: slice) -> None:
            for feature, sample in enumerate(matrix[rows, group].T.copy(), group.start):
                found = _common_levels(matrix[:, feature]) if categorical[feature] else _number_edges(sample)
                edges[feature, : len(found)] = found

        run_tasks(place_edges, spans(len(edges), WIDTH), n_jobs)  # A group's columns share cache lines.
        return cls(edges, np.isfinite(edges).sum(axis=1) + ~categorical, categorical)

    def apply(self, matrix: Floats, n_jobs: int | None = None) -> Bytes:
        """The (rows, features) bins of a C-ordered matrix."""
        binned = np.empty(matrix.shape, np.uint8)
        values, pivots = matrix.view(), self.edges[:, WIDTH - 1 :: WIDTH].copy()
        values.flags.writeable = False  # One compiled version serves writable and read-only input.
        run_tasks(
            lambda rows: _find_bins(values[rows], self.edges, pivots, self.categorical, binned[rows]),
            spans(len(matrix), 1 + 200_000 // matrix.shape[1]),
            n_jobs,
        )
        return binned


def _common_levels(codes: Floats) -> Floats:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    common = np.argsort(-counts, kind="stable")[:MISSING]
    return np.sort(common[counts[common] > 0]).astype(np.float64)


def _number_edges(column: Floats) -> Floats:
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    cuts = np.arange(len(values) - 1) if len(values) <= MISSING else _even_cuts(values, counts)
    below, beyond = values[cuts], values[cuts + 1]
    middle = below / 2 + beyond / 2
    return np.where((below <= middle) & (middle < beyond), middle, below)


def _even_cuts(values: Floats, counts: Ints) -> Ints:
    """Choose the gaps between distinct values to cut at. A value that many rows share costs one bin only."""
    gaps = np.diff(values / 2)
    width = (1 - SPAN_SHARE) * (counts[:-1] + counts[1:]) / (2 * counts.sum())
    width += SPAN_SHARE * gaps / (gaps.sum() or 1)
    n_cuts = MISSING - 1
    # Cap the widest gaps at exactly one cut's worth, which leaves the most cuts for the others.
    widest = np.sort(width)[::-1]
    caps = (widest[n_cuts:].sum() + np.cumsum(widest[n_cuts - 1 :: -1])[::-1]) / np.arange(n_cuts, 0, -1)
    cap = caps[np.argmax(widest[:n_cuts] <= caps)]
    reach = np.cumsum(np.minimum(width, cap))
    return np.unique(np.searchsorted(reach, (np.arange(n_cuts) + 0.5) * reach[-1] / n_cuts))


@kernel
def _find_bins(matrix: Floats, edges: Floats, pivots: Floats, categorical: Flags, binned: Bytes) -> None:
    """Count the edges below each value: first among the pivots, which are every eighth, then between two."""
    n_rows, n_features = matrix.shape
    for block in range(0, n_rows, BLOCK_ROWS):
        for feature in range(np.uint64(n_features)):
            own_edges, own_pivots = edges[feature], pivots[feature]
            for row in range(np.uint64(block), np.uint64(min(block + BLOCK_ROWS, n_rows))):
                value, found = matrix[row, feature], np.uint64(0)
                for first in range(0, (MISSING + 1) // WIDTH, WIDTH):
                    found += np.uint64(WIDTH) * count_true(load(own_pivots, first) < value)
                found += count_true(load(own_edges, found) < value)
                absent = np.isnan(value) | (categorical[feature] & (own_edges[found] != value))
                binned[row, feature] = MISSING if absent else found
