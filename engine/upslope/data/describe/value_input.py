"""A feature's values as a person types and reads them: whole square feet, quarter bathrooms, days, levels."""

import math
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Self

import numpy as np

from upslope.arrays import Floats
from upslope.data.describe.spread import Spread
from upslope.data.units import Quantity
from upslope.errors import InputError

_USUAL_STEPS = (1.0, 0.5, 0.25, 0.1, 0.05, *(float(f"1e-{power}") for power in range(2, 13)))
_DIGITS = 12  # What survives a trip through a logarithm or a scale.


@dataclass(frozen=True, eq=False)
class ValueInput:
    """Arguments and results are encoded values. Only `step` is in real units, or in days or levels."""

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
        """(precisions, 4): the typeable values next to one, at `step` and then at finer ones."""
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
        """For a value that is `outside`."""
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
    """The largest that is no more than `size`."""
    return float(f"1e{math.floor(math.log10(size))}")


def as_typed(real: float) -> float:
    """Without the noise that arithmetic leaves in the last digits."""
    return float(f"{real:.{_DIGITS}g}")


def decimals_of(real: float) -> int:
    return max(0, -int(Decimal(repr(as_typed(real))).normalize().as_tuple().exponent))


def typed_moment(typed: str) -> datetime | None:
    """A date with or without a time, or None for nothing."""
    try:
        return datetime.fromisoformat(typed.strip()).replace(tzinfo=None) if typed.strip() else None
    except ValueError:
        raise InputError(f"{typed[:50]!r} is not a date and time. Write it like 2024-12-31 14:30.") from None
