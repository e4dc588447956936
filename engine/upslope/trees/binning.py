"""Choosing each feature's bins, and turning values into bin numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from upslope.arrays import Bytes, Flags, Floats, Ints
from upslope.kernels.jit import as_int, helper, kernel
from upslope.kernels.lanes import WIDTH, count_true, load
from upslope.kernels.parallel import run_tasks, spans
from upslope.model.column_blocks import ColumnBlocks, transposed
from upslope.trees.format import MISSING, WIDE_MISSING

# The share of edges placed by value and not by rank, so that a long thin tail is not one bin.
SPAN_SHARE = 0.15
MOST_CUTS = MISSING - 1


def common_levels(codes: Floats) -> Floats:
    """The levels that get a bin: up to 255 of the most common, ascending."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    common = np.argsort(-counts, kind="stable")[:MISSING]
    return np.sort(common[counts[common] > 0]).astype(np.float64)


def number_edges(sample: Floats) -> Floats:
    values, edges = np.sort(sample), np.empty(MOST_CUTS)
    return edges[: _cut(values, np.empty(len(values)), edges)]


@helper
def _keep_distinct(values: Floats, counts: Floats) -> int:
    """Move the distinct finite values to the front, count the rows of each, and return their number."""
    found, previous = 0, np.nan
    for value in values:
        if np.isfinite(value):
            if value != previous:
                values[found], counts[found], previous = value, 0, value
                found += 1
            counts[found - 1] += 1
    return found


@helper
def _measure_gaps(values: Floats, widths: Floats) -> None:
    """Turn each value's count into the width of the gap after it, by rank and by value."""
    n_rows = 0.0
    for count in widths:
        n_rows += count
    span = values[-1] / 2 - values[0] / 2
    for gap in range(len(values) - 1):
        by_value = (values[gap + 1] / 2 - values[gap] / 2) / span if span else 0.0
        widths[gap] = (widths[gap] + widths[gap + 1]) * (
            (1 - SPAN_SHARE) / (2 * n_rows)
        ) + SPAN_SHARE * by_value


@helper
def _spacing(widths: Floats) -> float:
    """The even spacing of the edges. No gap counts for more than it, so a common value takes one bin."""
    spacing = np.inf
    while True:
        n_wide, rest = 0, 0.0
        for width in widths:
            n_wide += width > spacing
            rest += 0.0 if width > spacing else width
        if n_wide >= MOST_CUTS or rest / (MOST_CUTS - n_wide) >= spacing:
            return spacing
        spacing = rest / (MOST_CUTS - n_wide)


@kernel
def _cut(values: Floats, scratch: Floats, edges: Floats) -> int:
    """Place edges in evenly spaced gaps between ascending values, or in all. Return their number."""
    n_gaps = _keep_distinct(values, scratch) - 1
    spacing = 0.0
    if n_gaps > MOST_CUTS:
        _measure_gaps(values[: n_gaps + 1], scratch[: n_gaps + 1])
        spacing = _spacing(scratch[:n_gaps])
    found, reach = 0, 0.0
    for gap in range(n_gaps):
        reach += min(scratch[gap], spacing)
        if found < MOST_CUTS and reach >= (found + 0.5) * spacing:
            below, beyond = values[gap], values[gap + 1]
            middle = below / 2 + beyond / 2
            edges[found] = middle if below <= middle < beyond else below
            found += 1
    return found


SAMPLE_ROWS = 100_000  # Edges come from at most this many rows.
THREADED_ROWS = 4000  # On fewer rows, threads would only wait for each other in Python.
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
    """Edges for the ordinary values and the codes, kept distinct so that a code never acts as a cut."""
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


@dataclass(frozen=True, eq=False)
class WideBins:
    """As `Bins`, with uint32 bins and any number of them. A category's level has the bin of its position."""

    edges: Sequence[Floats]  # ascending, and then +inf
    counts: Ints
    categorical: Flags

    def apply(self, table: ColumnBlocks | Floats, n_jobs: int | None = None) -> Ints:
        """The (rows, features) bins."""
        return transposed(self.apply_by_column(table, n_jobs))

    def apply_by_column(self, table: ColumnBlocks | Floats, n_jobs: int | None = None) -> Ints:
        """The (features, rows) bins."""
        columns = ColumnBlocks.of(table).columns()
        bins = np.empty((len(columns), len(table)), np.uint32)

        def find(feature: int) -> None:
            found = self.edges[feature].searchsorted(columns[feature])  # NaN sorts last.
            bins[feature] = np.where(found < self.counts[feature], found, WIDE_MISSING)

        run_tasks(find, range(len(columns)), n_jobs if len(table) > THREADED_ROWS else 1)
        return bins
