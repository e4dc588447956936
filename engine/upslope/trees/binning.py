"""Values to bins: one byte a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints
from upslope.kernels.jit import as_int, kernel
from upslope.kernels.lanes import WIDTH, count_true, load
from upslope.kernels.parallel import run_tasks, spans
from upslope.model.column_blocks import ColumnBlocks, transposed
from upslope.trees.edges import MOST_CUTS, common_levels, number_edges
from upslope.trees.format import MISSING

SAMPLE_ROWS = 100_000  # Edges come from at most this many rows.
THREADED_ROWS = 4000  # On fewer, threads would only wait for each other in Python.
VALUES_A_TASK = 200_000
BLOCK_ROWS = 128


@dataclass(frozen=True, eq=False)
class Bins:
    """A number is in bin b when edges[b - 1] < number <= edges[b].

    A category's edges list the codes of the levels that have a bin, so bin b is level edges[b]. Other levels
    (absent from training, or beyond the 255 most common) share the missing bin. A special code has a bin
    of its own, between the float just below it and itself.
    """

    edges: Floats  # (features, 256) ascending, padded with +inf
    counts: Ints  # (features,) int64: the bins in use, besides the missing one
    categorical: Flags  # (features,)

    @classmethod
    def fit(
        cls,
        table: ColumnBlocks | Floats,
        categorical: Flags,
        n_jobs: int | None = None,
        codes: Sequence[Sequence[float]] = (),
    ) -> Self:
        """`codes` has each feature's special codes, if any feature has some."""
        columns = ColumnBlocks.of(table).columns()
        rows: slice | Ints = slice(None)
        if len(table) > SAMPLE_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(len(table), SAMPLE_ROWS, replace=False))
        edges = np.full((len(columns), MISSING + 1), np.inf)

        def place_edges(feature: int) -> None:
            column = columns[feature]
            if categorical[feature]:
                found = common_levels(column)
            elif codes and codes[feature]:
                found = _edges_with_codes(column[rows], codes[feature])
            else:
                found = number_edges(column[rows])
            edges[feature, : len(found)] = found

        run_tasks(place_edges, range(len(columns)), n_jobs if len(table) > THREADED_ROWS else 1)
        return cls(edges, np.isfinite(edges).sum(axis=1) + ~categorical, categorical)

    def apply(self, table: ColumnBlocks | Floats, n_jobs: int | None = None) -> Bytes:
        """The (rows, features) bins."""
        return transposed(self.apply_by_column(table, n_jobs))

    def apply_by_column(self, table: ColumnBlocks | Floats, n_jobs: int | None = None) -> Bytes:
        """The (features, rows) bins."""
        columns = np.empty((len(self.edges), len(table)), np.uint8)
        pivots, tasks, first = self.edges[:, WIDTH - 1 :: WIDTH].copy(), [], 0
        for part in ColumnBlocks.of(table).parts:
            values = part.view()
            values.flags.writeable = False  # One compiled version serves writable and read-only input.
            for rows in spans(len(part), 1 + VALUES_A_TASK // part.shape[1]):
                tasks.append((values[rows], rows.start, first))
            first += part.shape[1]
        run_tasks(
            lambda task: _find_bins(*task, self.edges, pivots, self.categorical, columns),
            tasks,
            n_jobs if len(table) > THREADED_ROWS else 1,
        )
        return columns


def code_edges(codes: Sequence[float]) -> Floats:
    """The edges that give each code a bin of its own."""
    return np.union1d(codes, np.nextafter(codes, -np.inf))


def ordinary_bins(edges: Floats, codes: Sequence[float]) -> Ints:
    """The bin that each of a feature's bins would be in, had its codes no edges."""
    return np.append(0, np.cumsum(~np.isin(edges, code_edges(codes))))


def _edges_with_codes(sample: Floats, codes: Sequence[float]) -> Floats:
    """No edge between ordinary values is also a code's, so the values on both sides of a code are alike."""
    own, cuts = code_edges(codes), number_edges(sample[~np.isin(sample, codes)])
    if len(cuts) > (most := MOST_CUTS - len(own)):
        cuts = cuts[np.linspace(0, len(cuts) - 1, most).round().astype(np.intp)]
    while (taken := np.isin(cuts, own)).any():
        cuts[taken] = np.nextafter(cuts[taken], np.inf)
    return np.union1d(cuts, own)


@kernel
def _find_bins(
    values: Floats,
    first_row: int,
    first: int,
    edges: Floats,
    pivots: Floats,
    categorical: Flags,
    columns: Bytes,
) -> None:
    """Count the edges below each value: first among the pivots, which are every eighth, then between two."""
    n_rows, n_features = values.shape
    for block in range(0, n_rows, BLOCK_ROWS):
        for place in range(np.uint64(n_features)):
            feature = first + as_int(place)
            own_edges, own, bins = edges[feature], pivots[feature], columns[feature, first_row:]
            own_pivots = load(own, 0), load(own, WIDTH), load(own, 2 * WIDTH), load(own, 3 * WIDTH)
            is_category = categorical[feature]
            for row in range(np.uint64(block), np.uint64(min(block + BLOCK_ROWS, n_rows))):
                value, found = values[row, place], np.uint64(0)
                for quarter in range(len(own_pivots)):
                    found += np.uint64(WIDTH) * count_true(own_pivots[quarter] < value)
                found += count_true(load(own_edges, found) < value)
                absent = np.isnan(value) or (is_category and own_edges[found] != value)
                bins[row] = MISSING if absent else found
