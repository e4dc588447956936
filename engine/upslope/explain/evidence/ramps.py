"""A table as ramps, each of which climbs from 0 to 1 over one stretch of a feature's values.

A coefficient is then the rise of the feature's effect over that stretch, and a sign is the sign of them all.
Levels, missing values and special codes get ramps too, between neighbours in no meaningful order.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.explain.evidence.sample import Sample
from upslope.kernels.parallel import spans

MOST_STRETCHES = 8
ROWS_A_RAMP = 12
MOST_LEVELS = 150  # Shared between the categories. Rarer levels are pooled.
TAIL = 0.002  # Values beyond these quantiles count as the quantile, so that a wild one has no leverage.
BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Ramps:
    knots: dict[int, Floats]  # For each feature that can take a sign: the values that bound its stretches,
    slices: dict[int, slice]  # and its ramps.
    positions: Floats  # (scales, rows) how many of a scale's ramps each row has climbed
    scales: Ints  # (ramps,) each one's scale,
    starts: Floats  # and where it starts there

    @classmethod
    def of(cls, sample: Sample) -> Self:
        columns, n_groups = sample.schema.columns, sample.groups.max() + 1
        a_feature = sample.informative_rows / ROWS_A_RAMP / len(columns)
        n_stretches = int(np.clip(min(a_feature, np.cbrt(n_groups)), 2, MOST_STRETCHES))
        n_categories = sum(column.kind == "category" for column in columns)
        n_levels = int(np.clip(min(3 * a_feature, MOST_LEVELS / max(n_categories, 1)), 3, MOST_LEVELS))
        knots, slices, positions, sizes = {}, {}, [], list[int]()
        for feature, (column, values) in enumerate(zip(columns, sample.matrix.T, strict=True)):
            states = values
            if column.kind != "category":
                ordinary = column.ordinary(values)
                own = knots[feature] = _knots(ordinary[np.isfinite(ordinary)], n_stretches)
                slices[feature] = slice(sum(sizes), sum(sizes) + len(own) - 1)
                climbed = np.interp(ordinary, own, np.arange(len(own)))
                positions.append(np.nan_to_num(climbed, nan=len(own) // 2))
                sizes.append(len(own) - 1)
                states = np.where(np.isnan(ordinary), values, np.inf)
            positions.append(_by_frequency(states, n_levels + len(column.codes)))
            sizes.append(int(positions[-1].max()))
        scales = np.repeat(np.arange(len(sizes)), sizes)
        starts = np.concatenate([np.arange(size, dtype=np.float32) for size in sizes])
        return cls(knots, slices, np.array(positions, np.float32), scales, starts)

    def __len__(self) -> int:
        return len(self.scales)

    def heights(self, rows: slice | Ints) -> Floats:
        """(ramps, rows)"""
        return (self.positions[:, rows][self.scales] - self.starts[:, None]).clip(0, 1)

    def blocks(self, extra: Floats, within: slice | None = None) -> Iterator[tuple[slice, Floats]]:
        """The heights with (k, rows) further lines below them, a few rows at a time."""
        first, end = (0, self.positions.shape[1]) if within is None else (within.start, within.stop)
        for span in spans(end - first, BLOCK_ROWS):
            rows = slice(first + span.start, first + span.stop)
            yield rows, np.vstack([self.heights(rows), extra[:, rows]])


def _knots(values: Floats, n_stretches: int) -> Floats:
    """Closer in rank towards the ends, where values lie far apart. A very common value takes up few."""
    distinct, counts = np.unique(values if len(values) else np.zeros(1), return_counts=True)
    if len(distinct) <= n_stretches + 1:
        return distinct
    reach = np.minimum(counts, len(values) / n_stretches / 2).cumsum()
    even = np.linspace(0, 1, n_stretches + 1)
    shares = ((even + (1 - np.cos(np.pi * even)) / 2) / 2).clip(TAIL, 1 - TAIL)
    return np.unique(distinct[reach.searchsorted(shares * reach[-1])])


def _by_frequency(states: Floats, most: int) -> Floats:
    """0 for the commonest state, 1 for the next, and so on up to `most`."""
    _, found, counts = np.unique(states, return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), most)[found].astype(np.float64)
