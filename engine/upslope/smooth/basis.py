"""The table as the solver reads it: where each value lies among its feature's knots.

A feature has one coefficient for each knot, one for each special code, and a last one for a missing value. A
row's *position* of 3.25 stands for 0.75 × coefficient 3 + 0.25 × coefficient 4. So the design matrix is never
built, and the table takes four bytes a cell.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.errors import InputError
from upslope.kernels.jit import as_int, helper, kernel
from upslope.kernels.parallel import run_tasks
from upslope.model.schema import Column
from upslope.model.signs import FREE, Sign
from upslope.smooth.curve import LARGEST

Positions = NDArray[np.float32]

MOST_COEFFICIENTS = 4000  # Solving takes time in their cube.
USUAL_COEFFICIENTS = 1200  # A wide table gets fewer knots a feature, to stay near this.
MOST_LEVELS = 255  # Rarer ones count as missing, as they do in trees.
SAMPLED_ROWS = 20_000  # Knots are placed on about this many.
EVEN_SHARE = 0.5  # This share of the knots is spread by value, and the rest by rank.
THREADED_CELLS = 200_000


class Layout(NamedTuple):
    """One feature's coefficients."""

    column: Column
    knots: Floats  # encoded; for an unordered category, the levels that have a coefficient

    @property
    def size(self) -> int:
        return len(self.knots) + len(self.column.codes) + 1

    def positions(self, values: Floats) -> Floats:
        places = np.interp(values, self.knots, np.arange(len(self.knots)))
        if self.column.kind == "category":
            places[~np.isin(values, self.knots)] = self.size - 1
        for place, code in enumerate(self.column.codes, len(self.knots)):
            places[values == code] = place
        places[np.isnan(values)] = self.size - 1
        return places


def layout_of(column: Column, values: Floats, sign: Sign, n_knots: int) -> Layout:
    if column.kind == "category":
        counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=1)
        common = np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts), 1, MOST_LEVELS)]
        return Layout(column, np.sort(common).astype(np.float64))
    ordinary = column.ordinary(values)
    ordinary = ordinary[np.isfinite(ordinary)].clip(-LARGEST, LARGEST)
    knots = _knots(column, ordinary, n_knots) if len(ordinary) else np.zeros(1)
    if sign.turn is not None and knots[0] < (turn := column.position(sign.turn)) < knots[-1]:
        knots = np.union1d(knots, turn)
    is_apart = np.diff(knots, prepend=-np.inf) > max((knots[-1] - knots[0]) * 1e-12, 1 / LARGEST)
    return Layout(column, knots[is_apart])


def _knots(column: Column, values: Floats, n_knots: int) -> Floats:
    """Knots spread both by rank and by value. A common value takes only one."""
    sample = values[:: 1 + len(values) // SAMPLED_ROWS]
    if len(sample) < len(values):
        sample = np.append(sample, [values.min(), values.max()])
    distinct, counts = np.unique(sample, return_counts=True)
    if len(distinct) <= n_knots:
        return distinct
    mass = np.minimum(counts, len(sample) / n_knots)
    ranks, spread = mass.cumsum() - mass / 2, distinct - distinct[0]
    along = (1 - EVEN_SHARE) * (ranks - ranks[0]) / (ranks[-1] - ranks[0]) + EVEN_SHARE * spread / spread[-1]
    even = np.interp(np.linspace(0, 1, n_knots), along, np.arange(len(along)))
    places = np.unique(even.round().astype(np.intp))
    if column.kind != "number":
        return distinct[places]
    rounded = _rounded(distinct[places])
    is_kept = (counts[places] >= len(sample) / n_knots) | np.isin(rounded, column.codes)
    return np.where(is_kept, distinct[places], rounded)


def _rounded(knots: Floats) -> Floats:
    """Round numbers nearby, and outside at both ends. They read better, and point to no single row."""
    gaps = np.diff(knots)
    digits = 1 - np.ceil(np.log10(np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))) - 0.5)
    outward = 0.4999 * 10.0**-digits * np.concatenate([[-1], np.zeros(len(knots) - 2), [1]])
    return np.array(list(map(round, (knots + outward).tolist(), digits.astype(int).tolist()))) + 0.0


@dataclass(frozen=True, eq=False)
class Basis:
    """The design matrix, without its column of ones. Coefficients lie feature by feature."""

    layouts: Sequence[Layout]
    positions: Positions  # (features, rows)
    n_jobs: int | None

    @classmethod
    def of(
        cls,
        columns: Sequence[Column],
        table: Sequence[Floats],
        rules: Mapping[int, Sign],
        most_knots: int,
        n_jobs: int | None,
    ) -> Self:
        n_rows = len(table[0])
        n_knots = min(most_knots, max(4, min(round(2 * n_rows ** (1 / 3)), USUAL_COEFFICIENTS // len(table))))
        positions = np.empty((len(table), n_rows), np.float32)
        n_jobs = n_jobs if positions.size > THREADED_CELLS else 1

        def place(feature: int) -> Layout:
            values = np.ascontiguousarray(table[feature])
            layout = layout_of(columns[feature], values, rules.get(feature, FREE), n_knots)
            positions[feature] = layout.positions(values)
            return layout

        with progress.unreported():
            layouts = run_tasks(place, range(len(table)), n_jobs)
        if (size := sum(layout.size for layout in layouts)) > MOST_COEFFICIENTS:
            raise InputError(
                f"A smooth model can have {MOST_COEFFICIENTS:,} knots and levels in all, and these features "
                f"need {size:,}. Leave out some features, such as categories of many levels, or use boosting."
            )
        return cls(layouts, positions, n_jobs)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *(layout.size for layout in self.layouts)])

    @cached_property
    def blocks(self) -> list[slice]:
        """Each feature's coefficients."""
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    def take(self, rows: Ints) -> "Basis":
        return Basis(self.layouts, self.positions.take(rows, axis=1), self.n_jobs)

    def times(self, coefficients: Floats) -> Floats:
        """(rows,): B @ coefficients."""
        sums = np.zeros(self.positions.shape[1])
        _add_terms(self.positions, self.starts, coefficients, sums)
        return sums

    def sums(self, values: Floats) -> Floats:
        """(coefficients,): B.T @ values."""
        sums = np.zeros(self.starts[-1])
        _share_out(self.positions, self.starts, values, sums)
        return sums

    def gram(self, weights: Floats) -> Floats:
        """B.T @ diag(weights) @ B."""
        gram = np.zeros((self.starts[-1], self.starts[-1]))
        run_tasks(
            lambda feature: _fill_gram(self.positions, self.starts, weights, feature, gram),
            range(len(self.layouts)),
            self.n_jobs,
        )
        return np.triu(gram) + np.triu(gram, 1).T


@helper
def _split(position: float, size: int) -> tuple[int, float]:
    """The first of a row's two coefficients, and the second's share."""
    first = min(as_int(position), size - 2)
    return np.uint64(first), np.float64(position) - first  # type: ignore[return-value]


@kernel
def _add_terms(positions: Positions, starts: Ints, coefficients: Floats, sums: Floats) -> None:
    for feature in range(len(positions)):
        own = coefficients[starts[feature] : starts[feature + 1]]
        following = own[1:]
        for row in range(len(sums)):
            first, share = _split(positions[feature, row], len(own))
            sums[row] += own[first] + share * (following[first] - own[first])


@kernel
def _share_out(positions: Positions, starts: Ints, values: Floats, sums: Floats) -> None:
    for feature in range(len(positions)):
        own = sums[starts[feature] : starts[feature + 1]]
        following = own[1:]
        for row in range(len(values)):
            first, share = _split(positions[feature, row], len(own))
            own[first] += values[row] * (1 - share)
            following[first] += values[row] * share


@kernel
def _fill_gram(positions: Positions, starts: Ints, weights: Floats, feature: int, gram: Floats) -> None:
    """One feature's rows of the Gram matrix, from its own columns to the right."""
    one = np.uint64(1)
    for other in range(feature, len(positions)):
        block = gram[starts[feature] : starts[feature + 1], starts[other] : starts[other + 1]]
        for row in range(len(weights)):
            line, down = _split(positions[feature, row], block.shape[0])
            column, across = _split(positions[other, row], block.shape[1])
            lower = weights[row] * down
            upper = weights[row] - lower
            block[line, column] += upper - upper * across
            block[line, column + one] += upper * across
            block[line + one, column] += lower - lower * across
            block[line + one, column + one] += lower * across
