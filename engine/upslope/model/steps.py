"""Maps of one number, such as a scaler or a calibrator, as plain data that a model file can hold.

Each is monotone between its `breaks`, so the place where a chain of them passes a threshold can be bisected.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from upslope.arrays import Floats, Ints

LARGEST = 1e300  # Chains are followed over the numbers up to this size.
QUANTILE_MARGIN = 1e-7  # scikit-learn's normal quantiles stop this near to 0 and 1.


class Step(NamedTuple):
    """The operation `name` of `_OPERATIONS`, with its constants or its table from `x` to `y`."""

    name: str
    x: Floats
    y: Floats

    def __call__(self, values: Floats) -> Floats:
        if self.name in FUNCTIONS:
            return FUNCTIONS[self.name](values)
        return _OPERATIONS[self.name](values, self.x, self.y)

    @property
    def breaks(self) -> Floats:
        """It is monotone, or else missing throughout, on each interval (break, next break]."""
        if self.name == "bins":
            return below(self.x)
        points = self.x if self.name in ("lookup", "fill") else np.array(_SPECIAL.get(self.name, []))
        points = points[~np.isnan(points)]
        return np.append(below(points), points)

    @property
    def is_sound(self) -> bool:
        """Whether one that was read from a file can be applied."""
        sizes, rises = (len(self.x), len(self.y)), bool((np.diff(self.x) >= 0).all())
        if self.name in _TABLES:
            is_curve = not _TABLES[self.name]
            rises &= not is_curve or bool((np.diff(self.y) >= 0).all())
            return rises and sizes[1] == sizes[0] + _TABLES[self.name] > 0
        if self.name in _OPERATIONS:
            return sizes == {"clip": (2, 0), "fill": (1, 1), "require": (0, 0)}.get(self.name, (1, 0))
        return self.name in FUNCTIONS


Chain = tuple[Step, ...]


def step(name: str, x: ArrayLike = (), y: ArrayLike = ()) -> Step:
    return Step(name, *(np.atleast_1d(np.asarray(each, np.float64)) for each in (x, y)))


def lookup(keys: ArrayLike, values: ArrayLike, other: float, missing: float) -> Step:
    """A value for each key, one for any other number and one for a missing one. Infinity is a refusal."""
    order = np.argsort(keys)
    return step("lookup", np.asarray(keys)[order], np.append(np.asarray(values)[order], [other, missing]))


@np.errstate(all="ignore")
def apply(chain: Sequence[Step], values: ArrayLike) -> Floats:
    result = np.asarray(values, np.float64)
    for each in chain:
        result = each(result)
    return result


def below(values: ArrayLike) -> Floats:
    return np.nextafter(np.asarray(values, np.float64), -np.inf)


def above(values: ArrayLike) -> Floats:
    return np.nextafter(np.asarray(values, np.float64), np.inf)


def bisect(is_past: Callable[[Floats], ArrayLike], low: Floats, high: Floats) -> Floats:
    """The last float from each `low` that is not past, given that `low` is not and `high` is."""
    start, end = _ranks(low), _ranks(high)
    while (start + 1 < end).any():
        middle = (start >> 1) + (end >> 1) + (start & end & 1)
        past = np.asarray(is_past(_floats(middle)))
        start, end = np.where(past, start, middle), np.where(past, middle, end)
    return _floats(start)


def _ranks(values: Floats) -> Ints:
    """Neighbouring floats have neighbouring ranks."""
    sizes = np.abs(values).view(np.int64)
    return np.where(values < 0, -sizes, sizes)


def _floats(ranks: Ints) -> Floats:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)


def _lookup(values: Floats, keys: Floats, table: Floats) -> Floats:
    places = keys.searchsorted(values)
    places = np.where(np.append(keys, np.nan)[places] == values, places, -2)
    return table[np.where(np.isnan(values), -1, places)]


def _fill(values: Floats, absent: Floats, filling: Floats) -> Floats:
    return np.where(np.isnan(values) if np.isnan(absent[0]) else values == absent[0], filling[0], values)


def _yeo_johnson(transform: Callable[..., Floats]) -> Callable[[Floats, Floats, Floats], Floats]:
    """It is Box and Cox's transform of 1 + x above zero, and the mirror image of another below."""
    return lambda values, power, _: np.where(
        values >= 0, transform(values, power[0]), -transform(-values, 2 - power[0])
    )


def _quantile(values: Floats, quantiles: Floats, shares: Floats, margin: float = 0.0) -> Floats:
    """A value that several quantiles share gets the middle of their shares, except at the two ends."""
    found = np.interp(values, quantiles, shares) - np.interp(-values, -quantiles[::-1], -shares[::-1])
    if margin:
        lowest, highest = values - margin < quantiles[0], values + margin > quantiles[-1]
    else:
        lowest, highest = values == quantiles[0], values == quantiles[-1]
    return np.where(lowest, 0.0, np.where(highest, 1.0, found / 2))


_NUMPY = "log log1p log2 log10 sqrt cbrt exp exp2 expm1 arcsinh sinh tanh negative square absolute sign"
FUNCTIONS: dict[str, np.ufunc] = {name: getattr(np, name) for name in _NUMPY.split()}
FUNCTIONS |= {"expit": special.expit, "ndtr": special.ndtr, "ndtri": special.ndtri}
_OPERATIONS: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    "add": lambda values, x, _: values + x[0],
    "multiply": lambda values, x, _: values * x[0],
    "divide": lambda values, x, _: values / x[0],
    "clip": lambda values, x, _: np.clip(values, x[0], x[1]),
    "box-cox": lambda values, x, _: special.boxcox(values, x[0]),
    "inverse box-cox": lambda values, x, _: special.inv_boxcox(values, x[0]),
    "yeo-johnson": _yeo_johnson(special.boxcox1p),
    # Before 1.9, scikit-learn computes it so, which differs in the last digits.
    "plain yeo-johnson": _yeo_johnson(lambda values, power: (np.power(values + 1, power) - 1) / power),
    "inverse yeo-johnson": _yeo_johnson(special.inv_boxcox1p),
    "quantile": _quantile,
    "inner quantile": lambda values, x, y: _quantile(values, x, y, QUANTILE_MARGIN),
    "interpolate": np.interp,
    "log-odds": lambda values, x, _: np.log(values + x[0]) - np.log(1 - values + x[0]),
    "bins": lambda values, x, y: y[np.where(np.isnan(values), -1, x.searchsorted(values, "right"))],
    "lookup": _lookup,
    "fill": _fill,
    "require": lambda values, *_: values,  # It marks a place where the source takes only finite numbers.
}
# How many more entries a table's `y` has than its `x`.
_TABLES = {"quantile": 0, "inner quantile": 0, "interpolate": 0, "bins": 2, "lookup": 2}
# Where a function's domain ends, or it turns or jumps.
_SPECIAL = {name: [0.0] for name in ("log", "log2", "log10", "sqrt", "square", "absolute", "sign", "box-cox")}
_SPECIAL |= {"log1p": [-1.0]}
