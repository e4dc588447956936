"""Where a feature's values lie, the range that a chart shows, and the values that a person can type."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Self

import numpy as np
import pandas as pd

from upslope.arrays import Floats, Ints
from upslope.data.units import Quantity
from upslope.errors import InputError
from upslope.model.estimator import Model
from upslope.model.schema import Column

CURVE_ROWS = 300
KEPT_VALUES = 2000
SORTED_ROWS = 50_000
TAIL = 0.01  # The share of rows that may be left out at each end.
# A row is an outlier if it lies beyond the range of the others by more than this share of it. A short scale,
# such as grades 1 to 13, gets more room, since people expect to see its ends.
SLACK, SHORT_SCALE_SLACK, SHORT_SCALE = 0.08, 1 / 3, 16
_USUAL_STEPS = (1.0, 0.5, 0.25, 0.1, 0.05, *(float(f"1e-{power}") for power in range(2, 13)))
_DIGITS = 12  # This many significant digits survive taking a logarithm and undoing it.


def sample_rows(n_rows: int, size: int = CURVE_ROWS, weights: Floats | None = None) -> Ints:
    """Positions of at most `size` rows, always the same ones, shuffled so that any prefix is a fair sample.

    Rows of weight zero count for nothing, and are never drawn.
    """
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    return np.random.default_rng(0).choice(rows, min(size, len(rows)), replace=False)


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
        """The spread of a model's column. Special codes are counted apart from the `values`."""
        is_code = np.isin(encoded, column.codes)
        if not is_code.any():
            return cls.of(encoded, column.has_levels)
        ordinary, rest = cls.of(column.ordinary(encoded)), float(np.isnan(encoded).mean())
        codes, counts = np.unique(encoded[is_code], return_counts=True)
        shares = dict(zip(codes.tolist(), (counts / len(encoded)).tolist(), strict=True))
        return replace(ordinary, missing_share=rest, code_shares=shares)

    def reaching(self, column: Column, ends: Floats) -> Self:
        """This spread, widened to show `ends` even if no row has them. Not all may be special codes."""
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
        # Shares are capped, or one very common value would be most of the quantiles.
        reach = np.minimum(shares, shares.sum() / count / 2).cumsum()
        return values[np.unique(np.searchsorted(reach, np.linspace(0, reach[-1], count)))]


def spreads(model: Model, X: pd.DataFrame) -> dict[str, Spread]:
    """The spread in X of each of a model's features."""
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


@dataclass(frozen=True, eq=False)
class ValueInput:
    """A feature's values as a person types and reads them: whole square feet, days or levels.

    Arguments and results are encoded values. Only `step` is in real units, or in days or levels.
    """

    quantity: Quantity
    spread: Spread
    step: float

    @classmethod
    def of(cls, quantity: Quantity, spread: Spread) -> Self:
        """The step is the coarsest that the data fit, down to about a thousandth of their range."""
        if quantity.kind != "number":
            return cls(quantity, spread, 1.0)
        values, (low, high) = quantity.real(spread.values), quantity.real([spread.low, spread.high])
        largest = max(abs(low), abs(high)) or 1.0
        finest = max(min(1.0, power_of_ten((high - low or largest) / 1000)), power_of_ten(largest / 1e11))
        fitting = (
            step
            for step in _USUAL_STEPS
            if step > finest and np.allclose(values / step, np.round(values / step), rtol=1e-11, atol=0)
        )
        return cls(quantity, spread, next(fitting, finest))

    @property
    def typical(self) -> float:
        """The median."""
        values, shares = self.spread.values, self.spread.shares
        return float(values[np.searchsorted(shares.cumsum(), shares.sum() / 2)])

    def outside(self, value: float) -> bool:
        """Whether the data hold nothing like this value."""
        values = self.spread.values
        if math.isnan(value):
            return self.spread.missing_share == 0
        if self.quantity.code(value):
            return value not in self.spread.code_shares
        if self.quantity.has_levels:
            return value not in values
        slack = 1e-12 * max(abs(values[0]), abs(values[-1]))
        return not values[0] - slack <= value <= values[-1] + slack

    def around(self, value: float) -> Floats:
        """The four typeable values nearest to one: a row at `step`, then a row for each finer step."""
        quantity = self.quantity
        if quantity.kind != "number":
            days = np.floor(value) + np.arange(-1.0, 3.0)
            if quantity.has_levels:
                return np.clip(days, 0, len(quantity.levels) - 1)[None]
            return np.clip(days, quantity.encoded(date.min), quantity.encoded(date.max))[None]
        steps = np.append(self.step, power_of_ten(self.step) / 10.0 ** np.arange(1, 7))[:, None]
        real = (np.floor(quantity.real(value) / steps) + np.arange(-1, 3)) * steps
        return quantity.encoded(np.vectorize(as_typed)(real))

    def show(self, value: float, exact: bool = False) -> str:
        """To a hundredth of the step, or with every digit that it takes to type the value."""
        return self.show_all(np.array([value]), exact)[0]

    def show_all(self, values: Floats, exact: bool = False) -> list[str]:
        real = self.quantity.real(values)
        if self.quantity.kind != "number":
            return [self.quantity.format(each) for each in real]
        decimals = self.decimals + 2
        shown = real.tolist() if exact else (round(each, decimals) or each for each in real.tolist())
        codes = {code.value: str(code) for code in self.quantity.codes}
        return [
            codes.get(value) or self.quantity.format(each, _DIGITS)
            for value, each in zip(values.tolist(), shown, strict=True)
        ]

    def warning(self, value: float) -> str:
        """What to say about a value that is `outside` the data."""
        if math.isnan(value):
            return "Never missing in the training data"
        if self.quantity.has_levels or self.quantity.code(value):
            return "Not in the training data"
        low, high = self.spread.values[[0, -1]]
        return f"Outside the training data: {self.show(low)} to {self.show(high)}"

    @property
    def decimals(self) -> int:
        return decimals_of(self.step)


def power_of_ten(size: float) -> float:
    """The largest power of ten that is no more than `size`."""
    return float(f"1e{math.floor(math.log10(size))}")


def as_typed(real: float) -> float:
    """The number without the noise that arithmetic leaves in its last digits."""
    return float(f"{real:.{_DIGITS}g}")


def decimals_of(real: float) -> int:
    return max(0, -int(Decimal(repr(as_typed(real))).normalize().as_tuple().exponent))


def typed_moment(typed: str) -> datetime | None:
    """A date with or without a time, or None for nothing."""
    try:
        return datetime.fromisoformat(typed.strip()).replace(tzinfo=None) if typed.strip() else None
    except ValueError:
        raise InputError(f"{typed[:50]!r} is not a date and time. Write it like 2024-12-31 14:30.") from None
