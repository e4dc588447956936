"""The frame that curves are drawn in: a plot over a histogram, beside slots for codes and "missing"."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.charts import style
from upslope.charts.feature_axis import FeatureAxis
from upslope.charts.text import shortened
from upslope.data.units import Quantity
from upslope.explain.words import turn_text
from upslope.model.codes import code_text
from upslope.model.schema import Column
from upslope.model.signs import Sign

Trace = dict[str, Any]

STRIP = 0.1  # The histogram's share of the height.
SLOT, MOST_SLOTS = 0.08, 0.4  # One slot's share of the figure's width, and all slots' share of a panel's.
GAP = 0.03
HEADING = 0.06
# A bold line's wrong-way mark lies under it and is this much wider, so that its own colour still shows.
CASING = 4
DODGE = {"constrained": 0.18, "reference": -0.18}  # By role: keeps two models' markers apart at one level.
_QUIET = {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "showlegend": False}
# Relative to a curve's height: a smaller move is rounding in the change of units, and could not be drawn.
ROUNDING = 1e-14


class Path(NamedTuple):
    """Points to join. Where y is NaN, the pen lifts."""

    x: Floats
    y: Floats


def whole(x: Floats, curves: Floats) -> Path:
    """(rows, k) curves as one path, without the points inside flat stretches.

    A browser draws a few long traces far faster than many short ones.
    """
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
    nothing = Path(np.zeros(0), np.zeros(0))
    return Path(*(np.concatenate(parts) for parts in zip(nothing, *paths, strict=True)))


def light(values: Floats) -> Floats:
    """The values in single precision, which halves the bytes sent, if no screen could show the change."""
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


@dataclass(frozen=True)
class Panel:
    """One of `count` panels side by side. All share the plot's y axis and the histogram's, y2."""

    axis: FeatureAxis
    index: int = 0
    count: int = 1
    has_slots: bool = True

    @property
    def domain(self) -> tuple[float, float]:
        width = (1 + GAP) / self.count
        return self.index * width, min(1.0, (self.index + 1) * width - GAP)

    def scatter(self, path: Path, **options: Any) -> Trace:
        """A line that takes no part in hovering or the legend, unless the options say so."""
        x = light(self.axis.place(path.x))
        return _QUIET | {"x": x, "y": light(path.y), "xaxis": self._name("x", 0)} | options

    @property
    def apart(self) -> list[float]:
        return list(self.axis.apart) if self.has_slots else []

    def slots(self, offsets: Any, heights: Floats, **options: Any) -> Trace:
        """Markers for (rows, slots) heights. Each row has an offset within a slot, from -0.5 to 0.5."""
        x = np.add.outer(offsets, np.arange(heights.shape[1])).ravel()
        return self._in_slots(x, heights.ravel()) | options

    def point(self, value: float, offset: float, height: float, **options: Any) -> Trace:
        """A marker at any encoded value: on the plot, or in its slot."""
        if np.isnan(value) or value in self.apart:
            return self._in_slots([np.searchsorted(self.apart, value) + offset], [height]) | options
        x = self.axis.along(np.array([value])) + self.axis.unordered * offset
        return self.scatter(Path(x, np.array([height])), mode="markers") | options

    def note_place(self, value: float, offset: float = 0.0) -> Any:
        """Where an annotation points: at a date as text, and on a logarithmic axis by its exponent."""
        if np.isnan(value) or value in self.apart:
            return float(np.searchsorted(self.apart, value) + offset)
        (x,), quantity = self.axis.place(np.array([value])), self.axis.quantity
        return str(x) if quantity.kind == "date" else float(np.log10(x) if quantity.logged else x)

    def _in_slots(self, x: Any, y: Any) -> Trace:
        return _QUIET | {"x": x, "y": y, "xaxis": self._name("x", 1), "mode": "markers"}

    def turn(self, column: Column, sign: Sign) -> list[dict[str, Any]]:
        """A labelled line where a peak or a valley turns, if that is in view."""
        if sign.turn is None or not self.axis.shows(position := np.array([column.position(sign.turn)])):
            return []
        place = self.axis.place(position)
        (x,) = (place.astype(str) if self.axis.quantity.kind == "date" else place).tolist()
        words = style.plain(f"{sign.shape}: {shortened(turn_text(self.axis.quantity, sign), 22)}")
        is_right = position[0] > np.mean(self.axis.limits)
        label = {"text": words, "textangle": 0, "font": {"color": style.NEUTRAL, "size": 12}, "padding": 4}
        label |= {"textposition": "start" if sign.shape == "peak" else "end"}
        label |= {
            "xanchor": "right" if is_right else "left",
            "yanchor": "bottom" if sign.shape == "peak" else "top",
        }
        return [style.upright(x, self._name("x", 0)) | {"label": label}]

    def wrong_way(
        self, x: Floats, curves: Floats, directions: Ints, width: float, **options: Any
    ) -> list[Trace]:
        """A highlight over the stretches of (rows, k) curves that go against the sign, if there are any."""
        path, name = wrong_way(x, curves, directions), "Goes the wrong way"
        options |= {"name": name, "legendgroup": name, "legendrank": 3}
        line = {"color": style.WRONG_WAY, "width": width}
        return [self.scatter(path, line=line, **options)] if len(path.x) else []

    def histogram(self) -> list[Trace]:
        grey = style.faded(style.NEUTRAL, 0.45)
        fill = {"yaxis": "y2", "mode": "none", "fill": "tozeroy", "fillcolor": grey}
        outline, shares = self.axis.bars()
        traces = [self.scatter(Path(outline, shares), **fill)]
        if self.apart:
            corners = np.add.outer(np.arange(len(self.apart)), [-0.2, -0.2, 0.2, 0.2])
            heights = np.outer(list(self.axis.apart.values()), [0, 1, 1, 0])
            traces.append(self._in_slots(corners.ravel(), heights.ravel()) | fill)
        return traces

    def layout(self) -> dict[str, Any]:
        left, right = self.domain
        split = right - min(SLOT * len(self.apart), MOST_SLOTS * (right - left))
        shared = {"matches": "x"} if self.index else {}
        axes = {self._name("xaxis", 0): self.axis.layout(domain=[left, split], anchor="y2", **shared)}
        if self.apart:
            axes[self._name("xaxis", 1)] = style.axis(
                domain=[split + SLOT / 5, right],
                anchor="y2",
                range=[-0.55, len(self.apart) - 0.5],
                tickvals=list(range(len(self.apart))),
                ticktext=list(map(self._slot_name, self.apart)),
                ticklabeloverflow="allow",
                showgrid=False,
                fixedrange=True,
            )
        return axes

    def _slot_name(self, value: float) -> str:
        """A slot's label. It is one line lower, so that it clears the label of the last value."""
        return "<br>" + ("missing" if np.isnan(value) else code_text(value).replace("-", "−"))

    def code_labels(self) -> list[dict[str, Any]]:
        """What each code means, written up the side of its slot."""
        look: Trace = {"xref": self._name("x", 1), "xanchor": "left", "yref": "y domain", "yanchor": "top"}
        look |= {"y": 1, "textangle": -90, "showarrow": False, "borderpad": 0}
        font = {"color": style.NEUTRAL, "size": 11}
        return [
            look | {"x": slot - 0.55, "text": style.plain(shortened(code.label or "code", 26)), "font": font}
            for slot, code in enumerate(map(self.axis.quantity.code, self.apart))
            if code
        ]

    def _name(self, stem: str, slot: int) -> str:
        number = 1 + 2 * self.index + slot
        return stem if number == 1 else f"{stem}{number}"


def value_axis(target: Quantity, limits: list[float]) -> dict[str, Any]:
    """Each label takes the suffix that suits it: $900k beside $1.1M, where plotly would write $0.9M."""
    low, high = limits
    in_millions = 5e5 <= max(-low, high) < 1e9 and high - low > 1e5
    return style.axis(target, range=limits, ticklabelstandoff=3) | (
        {"tickformat": "~s"} if in_millions else {}
    )


def frame(panels: list[Panel], y_axis: dict[str, Any]) -> dict[str, Any]:
    """The layout of all the panels' axes."""
    rows = style.axis(
        domain=[0, STRIP], showgrid=False, tickvals=[], fixedrange=True, rangemode="tozero", anchor="x"
    )
    note = {"text": "rows", "x": 0, "y": STRIP / 2, "xref": "paper", "yref": "paper", "xanchor": "right"}
    note |= {"yanchor": "middle", "showarrow": False, "font": {"color": style.NEUTRAL, "size": 12}}
    layout = {
        "yaxis": y_axis | {"domain": [STRIP + 0.025, 1 - HEADING * (len(panels) > 1)]},
        "yaxis2": rows,
        "annotations": [note, *(label for panel in panels for label in panel.code_labels())],
    }
    for panel in panels:
        layout |= panel.layout()
    return layout
