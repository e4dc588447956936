"""Special codes: numbers, such as -7 for "never late", that name a state and measure nothing."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

from upslope.errors import InputError

Codes = Collection[float] | Mapping[Any, Collection[float]] | None

MOST_CODES = 20  # of one feature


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


def code_text(code: float) -> str:
    """As people type it: -7, and not -7.0."""
    return repr(code).removesuffix(".0")
