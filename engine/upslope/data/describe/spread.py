"""Where a feature's values lie, and the range that a chart should show."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from upslope.arrays import Floats, Ints
from upslope.data.describe.sampling import sample_rows
from upslope.model.estimator import Model
from upslope.model.schema import Column

KEPT_VALUES = 2000
SORTED_ROWS = 50_000
TAIL = 0.01  # The share of rows that may be left out at each end.
# A row is an outlier if it lies beyond the range of the others by more than this share of it. A short scale,
# such as grades 1 to 13, gets more room, since people expect to see its ends.
SLACK, SHORT_SCALE_SLACK, SHORT_SCALE = 0.08, 1 / 3, 16


@dataclass(frozen=True, eq=False)
class Spread:
    """One feature's distribution in encoded units, small whatever the size of the table."""

    values: Floats  # distinct and ascending: all that occur, or evenly spaced quantiles and both extremes
    shares: Floats  # of the rows, for each of `values`
    missing_share: float
    low: float  # The range without outliers.
    high: float
    code_shares: Mapping[float, float] = field(default_factory=dict)  # of the special codes that occur

    @classmethod
    def of(cls, encoded: Floats, has_levels: bool = False) -> Self:
        missing_share = float(np.isnan(encoded).mean())
        finite = encoded[np.isfinite(encoded)]
        if not len(finite):
            return cls(np.zeros(1), np.zeros(1), missing_share, 0.0, 0.0)
        if len(finite) > SORTED_ROWS and not has_levels:
            finite = np.append(finite[sample_rows(len(finite), SORTED_ROWS)], [finite.min(), finite.max()])
        ordered = np.sort(finite)
        values, counts = np.unique(ordered, return_counts=True)
        low, high = (values[0], values[-1]) if has_levels else _without_outliers(ordered)
        if len(values) > KEPT_VALUES and not has_levels:
            kept = np.append(ordered[_even(len(ordered), KEPT_VALUES)], [low, high])
            values, counts = np.unique(kept, return_counts=True)
        return cls(
            values, counts / counts.sum() * (1 - missing_share), missing_share, float(low), float(high)
        )

    @classmethod
    def of_column(cls, column: Column, encoded: Floats) -> Self:
        """Special codes are counted apart, and are not among the `values`."""
        is_code = np.isin(encoded, column.codes)
        if not is_code.any():
            return cls.of(encoded, column.has_levels)
        ordinary, rest = cls.of(column.ordinary(encoded)), float(np.isnan(encoded).mean())
        codes, counts = np.unique(encoded[is_code], return_counts=True)
        shares = dict(zip(codes.tolist(), (counts / len(encoded)).tolist(), strict=True))
        return replace(ordinary, missing_share=rest, code_shares=shares)

    def reaching(self, column: Column, ends: Floats) -> Self:
        """With these values in view, whether or not any row has them. One at least is no special code."""
        is_code = np.isin(ends, column.codes)
        codes = dict.fromkeys(ends[is_code].tolist(), 0.0) | dict(self.code_shares)
        low, high = ends[~is_code].min(), ends[~is_code].max()
        values = np.union1d(self.values, [low, high])
        shares = np.zeros(len(values))
        shares[values.searchsorted(self.values)] = self.shares
        low, high = min(self.low, low), max(self.high, high)
        return replace(self, values=values, shares=shares, low=low, high=high, code_shares=codes)

    def within(self, trimmed: bool = True) -> tuple[Floats, Floats]:
        """The values and their shares, with or without the outliers."""
        kept = (self.low <= self.values) & (self.values <= self.high) if trimmed else slice(None)
        return self.values[kept], self.shares[kept]

    def quantiles(self, count: int) -> Floats:
        """At most `count` values that occur, spread evenly over the rows, without the outliers."""
        values, shares = self.within()
        if len(values) <= count:
            return values
        # No value weighs more than one point's worth, so that a very common one does not use them all up.
        reach = np.minimum(shares, shares.sum() / count / 2).cumsum()
        return values[np.unique(np.searchsorted(reach, np.linspace(0, reach[-1], count)))]


def spreads(model: Model, X: pd.DataFrame) -> dict[str, Spread]:
    """Each of a model's features, as it lies in X."""
    return {
        column.name: Spread.of_column(column, column.encode(X[column.name]))
        for column in model.schema_.columns
    }


def _even(total: int, count: int) -> Ints:
    return np.linspace(0, total - 1, count).round().astype(np.intp)


def _without_outliers(ordered: Floats) -> tuple[float, float]:
    tail = int(TAIL * len(ordered) + 0.5)
    low, high = ordered[tail], ordered[-1 - tail]
    if low == high:  # Nearly every row has one value, so the others are all that there is to see.
        others = ordered[ordered != low]
        least, most = _without_outliers(others) if len(others) else (low, high)
        return min(low, least), max(high, most)
    is_short = np.count_nonzero(np.diff(ordered)) < SHORT_SCALE
    slack = (SHORT_SCALE_SLACK if is_short else SLACK) * (high - low)
    inside = ordered[(low - slack <= ordered) & (ordered <= high + slack)]
    return inside[0], inside[-1]
