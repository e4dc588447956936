"""Special codes: numbers, such as -7 for "never late", that name a state and measure nothing."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from upslope.arrays import Floats
from upslope.errors import InputError

Codes = Collection[float] | Mapping[Any, Collection[float]] | None

MOST_CODES = 20  # of one feature
LONGEST_LABEL = 60


@dataclass(frozen=True)
class Code:
    """A special code, and what its user calls it."""

    value: float
    label: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", plain_codes(self.value)[0])
        if len(self.label) > LONGEST_LABEL:
            raise InputError(f"A code's label can have {LONGEST_LABEL} characters. Shorten it.")

    def __str__(self) -> str:
        code = f"code {code_text(self.value).replace('-', '−')}"
        return f"{self.label} ({code})" if self.label else code


def plain_codes(codes: Any) -> tuple[float, ...]:
    """One number or several, as distinct ascending floats."""
    many = isinstance(codes, Collection) and not isinstance(codes, str)
    numbers = list(codes) if many else [codes]
    if not all(isinstance(code, Real) and math.isfinite(code) for code in numbers):
        raise InputError(f"Special codes are numbers, such as [-9, -7], and not {str(codes)[:100]}.")
    distinct = sorted({float(code) + 0.0 for code in numbers})
    if len(distinct) > MOST_CODES:
        raise InputError(
            f"A feature can have {MOST_CODES} special codes, and not {len(distinct):,}. Make it a category."
        )
    return tuple(distinct)


def without_codes(values: Floats, codes: Collection[float]) -> Floats:
    """The ordinary values, with NaN in place of the codes."""
    return np.where(np.isin(values, list(codes)), np.nan, values) if codes else values


def code_text(code: float) -> str:
    """As people type it: -7, and not -7.0."""
    return repr(float(code)).removesuffix(".0")
