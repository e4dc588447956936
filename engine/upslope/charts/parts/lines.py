"""Many curves as one trace. A browser draws a few long traces far faster than many short ones."""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints

# Relative to a curve's height: a smaller move is rounding in the change of units, and could not be drawn.
ROUNDING = 1e-14


class Path(NamedTuple):
    """Points to join. Where y is NaN, the pen lifts."""

    x: Floats
    y: Floats


def whole(x: Floats, curves: Floats) -> Path:
    """Every (rows, k) curve, without the points inside flat stretches."""
    moves = curves[:, 1:] != curves[:, :-1]
    kept = np.ones(curves.shape, bool)
    kept[:, 1:-1] = moves[:, :-1] | moves[:, 1:]
    lifts = np.zeros(curves.shape, bool)
    lifts[:, -1] = True
    return _path(x, curves, kept, lifts)


def wrong_way(x: Floats, curves: Floats, directions: Ints) -> Path:
    """The stretches of (rows, k) curves that go against their (k - 1,) directions."""
    wrong = directions * np.diff(curves) < -ROUNDING * np.abs(curves[:, 1:])
    starts, ends = np.pad(wrong, ((0, 0), (0, 1))), np.pad(wrong, ((0, 0), (1, 0)))
    return _path(x, curves, starts | ends, ends & ~starts)


def joined(paths: list[Path]) -> Path:
    return Path(*(np.concatenate(parts) for parts in zip(*paths, strict=True))) if paths else _NOTHING


def light(values: Floats) -> Floats:
    """Half the bytes to send, where single precision still resolves far more than a screen does."""
    finite = values[np.isfinite(values)]
    if values.dtype != np.float64 or not len(finite):
        return values
    size = np.abs(finite).max()
    return values.astype(np.float32) if 1e-30 < size < min(100 * np.ptp(finite), 1e30) else values


def padded(values: Floats, margin: float = 0.05) -> list[float]:
    """An axis range that holds the values, even if all are equal."""
    low, high = float(values.min()), float(values.max())
    room = margin * ((high - low) or abs(low) or 1.0)
    return [low - room, high + room]


def _path(x: Floats, curves: Floats, kept: Flags, lifts: Flags) -> Path:
    rows, columns = np.nonzero(kept)
    copies = 1 + lifts[rows, columns]
    y = np.repeat(curves[rows, columns], copies)
    y[copies.cumsum()[copies > 1] - 1] = np.nan
    return Path(np.repeat(x[columns], copies), y)


_NOTHING = Path(np.zeros(0), np.zeros(0))
