"""A feature along an axis: which of its values are drawn, where, and how many rows lie there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from upslope.arrays import Flags, Floats
from upslope.charts import style
from upslope.charts.text import shortened
from upslope.data.spread import Spread
from upslope.data.units import Quantity
from upslope.explain.curves import Effect

MOST_LEVELS = 40  # An unordered category shows its most common levels only.
MOST_BARS = 130  # Values on a finer lattice than this are counted in bins, unless they are few.
BINS = 60
LINE_POINTS = 60


@dataclass(frozen=True, eq=False)
class FeatureAxis:
    """Encoded values -> `along` -> evenly spaced coordinates -> `place` -> what plotly is given."""

    quantity: Quantity
    spread: Spread
    trimmed: bool = True
    including: float = np.nan  # an encoded value to show, wherever it lies
    with_missing: bool = False  # Show the place for a missing value, even if the rows have none.

    @property
    def unordered(self) -> bool:
        return self.quantity.kind == "category"

    @cached_property
    def apart(self) -> dict[float, float]:
        """The values with no place along the axis (codes, and NaN), and their shares of the rows."""
        codes = {self.including: 0.0} if self.quantity.code(self.including) else {}
        shares = dict(sorted((codes | dict(self.spread.code_shares)).items()))
        return shares | (
            {np.nan: self.spread.missing_share} if self.spread.missing_share or self.with_missing else {}
        )

    @cached_property
    def _found(self) -> tuple[Floats, Floats]:
        values, shares = self.spread.within(self.trimmed)
        if np.isfinite(self.including) and self.including not in (*self.apart, *values):
            at = np.searchsorted(values, self.including)
            values, shares = np.insert(values, at, self.including), np.insert(shares, at, 0)
        if self.unordered and self.trimmed:
            kept = np.sort(np.argsort(-shares - (values == self.including), kind="stable")[:MOST_LEVELS])
            return values[kept], shares[kept]
        return values, shares

    @property
    def values(self) -> Floats:
        """The encoded values in view, ascending."""
        return self._found[0]

    @property
    def discrete(self) -> bool:
        """Whether there are so few values that each deserves a marker."""
        return self.quantity.has_levels or len(self.values) <= 16

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The ends of the axis, as `along` counts."""
        low, high = self.along(self.values[[0, -1]])
        if self.quantity.has_levels or low == high:
            margin = 0.5 if self.quantity.has_levels else max(abs(low) / 100, 0.5)
        else:
            margin = (high - low) * (max(0.3 / len(self.values), 0.03) if self.discrete else 0.008)
        return low - margin, high + margin

    def along(self, encoded: Floats) -> Floats:
        return np.searchsorted(self.values, encoded).astype(np.float64) if self.unordered else encoded

    def place(self, along: Any) -> Any:
        return style.positions(self.quantity, along)

    def vertices(self, *effects: Effect) -> Floats:
        """Encoded values to draw through: both ends, and one that occurs in each of the models' intervals."""
        values = self.values
        if self.discrete:
            return values
        drawn = [values[[0, -1]]]
        for effect in effects:
            if effect.edges is None:
                drawn.append(np.linspace(values[0], values[-1], LINE_POINTS))
                continue
            intervals, firsts, counts = np.unique(
                np.searchsorted(effect.edges, values), return_index=True, return_counts=True
            )
            points = effect.points.copy()
            points[intervals] = values[firsts + counts // 2]
            drawn.append(points[intervals[0] : intervals[-1] + 1])
        return np.unique(np.concatenate(drawn))

    def sampled(self, count: int) -> Floats:
        """About `count` encoded values, evenly spread along the axis; all of them if there are few."""
        if self.quantity.has_levels or len(self.values) <= count:
            return self.values
        return np.linspace(self.values[0], self.values[-1], count)

    def cells(self, encoded: Floats) -> Any:
        """The borders of heat map cells around ascending values, which fill the axis."""
        middles = self.along(encoded)
        return self.place(
            np.concatenate([self.limits[:1], middles[:-1] / 2 + middles[1:] / 2, self.limits[1:]])
        )

    def shows(self, encoded: Floats) -> Flags:
        if self.unordered:
            return np.isin(encoded, self.values)
        return (self.values[0] <= encoded) & (encoded <= self.values[-1])

    def scattered(self, encoded: Floats) -> Any:
        """Where to draw rows as dots. Those that share one of a few values are spread a little around it."""
        room = (self.limits[1] - self.limits[0]) / len(self.values) / 4 if self.discrete else 0.0
        seed = list(self.quantity.name.encode())
        return self.place(
            self.along(encoded) + np.random.default_rng(seed).uniform(-room, room, len(encoded))
        )

    def bars(self) -> tuple[Floats, Floats]:
        """The outline of a histogram: coordinates as `along` counts, and the share of rows."""
        values, shares = self._found
        middles, span = self.along(values), self.limits[1] - self.limits[0]
        gap = np.diff(middles).min(initial=span)
        if self.quantity.has_levels or len(values) <= BINS / 2 or gap >= span / MOST_BARS:
            width = np.clip(0.8 * gap, span / 200, span / 16)
        else:
            shares, edges = np.histogram(values, BINS, weights=shares)
            middles, width = edges[:-1] / 2 + edges[1:] / 2, 0.88 * (edges[1] - edges[0])
        corners = middles[:, None] + width * np.array([-0.5, -0.5, 0.5, 0.5])
        return corners.ravel(), np.outer(shares, [0, 1, 1, 0]).ravel()

    def layout(self, **options: Any) -> dict[str, Any]:
        limits = self.place(np.array(self.limits))
        settings: dict[str, Any] = {
            "range": list(limits.astype(str) if self.quantity.kind == "date" else limits)
        }
        if self.quantity.has_levels:
            names = [style.plain(shortened(name, 22)) for name in self.quantity.real(self.values)]
            settings |= {"tickvals": self.along(self.values).tolist(), "ticktext": names}
            # Slanted to the left, where there is a margin, long names are not cut off.
            settings |= {"autotickangles": [0, -35, -90], "ticklabeloverflow": "allow"}
        elif self.quantity.logged:
            settings = _log_scale(*np.log10(limits).tolist())
        elif len(self.values) <= 6:
            settings |= {"tickvals": list(self.place(self.values))}
        return style.axis(self.quantity, **settings | options)


def _log_scale(low: float, high: float) -> dict[str, Any]:
    """Plotly's own labels between the powers of ten are tiny and collide."""
    scale: dict[str, Any] = {"type": "log", "range": [low, high]}
    if high - low > 2:
        return scale | {"dtick": max(1, round((high - low) / 5))}
    if high - low > 1:
        powers = 10.0 ** np.arange(np.floor(low), high)
        return scale | {"tickvals": np.outer(powers, [1, 2, 5]).ravel().tolist()}
    return scale
