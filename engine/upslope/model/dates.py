"""Moments as days since 1970, and back.

Moments count to the microsecond, which a float64 of days still tells apart in our time. So a model can only
part two moments that decoding gives back, and one moment has one encoding in whatever unit it was stored.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upslope.arrays import Floats

MICROSECONDS_A_DAY = 86_400_000_000

_EPOCH = np.datetime64(0, "us")


def to_days(moments: ArrayLike) -> Floats:
    return (np.asarray(moments, "datetime64[us]") - _EPOCH) / np.timedelta64(MICROSECONDS_A_DAY, "us")


def from_days(days: Floats) -> NDArray[np.datetime64]:
    """The nearest moment. The time of day is rounded by itself, since the whole has too many digits."""
    fraction, whole = np.modf(days)
    time = np.round(fraction * MICROSECONDS_A_DAY).astype("timedelta64[us]")
    return whole.astype("datetime64[D]") + time
