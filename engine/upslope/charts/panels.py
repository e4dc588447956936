"""The frame that curves are drawn in: a plot over a histogram, with a slot for "missing" at its side."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.charts import lines, style
from upslope.charts.feature_axis import FeatureAxis
from upslope.data.units import Quantity
from upslope.experiment.labels import ModelLabel

Trace = dict[str, Any]

STRIP = 0.1  # The histogram's share of the height.
MISSING_SLOT = 0.08  # Of the figure's width.
GAP = 0.03
HEADING = 0.06
# A bold line's wrong-way mark lies under it and is this much wider, so that its own colour still shows.
CASING = 4
DODGE = {"constrained": 0.18, "reference": -0.18}  # By role: keeps two models' markers apart at one level.


@dataclass(frozen=True)
class Panel:
    """One of `count` panels side by side. All share the plot's y axis and the histogram's, y2."""

    axis: FeatureAxis
    has_missing: bool
    index: int = 0
    count: int = 1

    @property
    def domain(self) -> tuple[float, float]:
        width = (1 + GAP) / self.count
        return self.index * width, min(1.0, (self.index + 1) * width - GAP)

    def scatter(self, path: lines.Path, **options: Any) -> Trace:
        """A line that takes no part in hovering or the legend, unless the options say so."""
        x = lines.light(self.axis.place(path.x))
        return _QUIET | {"x": x, "y": lines.light(path.y), "xaxis": self._name("x", 0)} | options

    def missing(self, offsets: Any, y: Any, **options: Any) -> Trace:
        """Markers in the slot for missing values, which runs from -0.5 to 0.5."""
        return _QUIET | {"x": offsets, "y": y, "xaxis": self._name("x", 1), "mode": "markers"} | options

    def wrong_way(
        self, x: Floats, curves: Floats, directions: Ints, width: float, **options: Any
    ) -> list[Trace]:
        """A highlight over the stretches of (rows, k) curves that go against the sign, if there are any."""
        path, name = lines.wrong_way(x, curves, directions), "Goes the wrong way"
        options |= {"name": name, "legendgroup": name, "legendrank": 3}
        return (
            [self.scatter(path, line={"color": style.WRONG_WAY, "width": width}, **options)]
            if len(path.x)
            else []
        )

    def histogram(self) -> list[Trace]:
        fill = {
            "yaxis": "y2",
            "mode": "none",
            "fill": "tozeroy",
            "fillcolor": style.faded(style.NEUTRAL, 0.45),
        }
        outline, shares = self.axis.bars()
        traces = [self.scatter(lines.Path(outline, shares), **fill)]
        if self.has_missing:
            height = np.array([0, 1, 1, 0]) * self.axis.spread.missing_share
            traces.append(self.missing([-0.2, -0.2, 0.2, 0.2], height, **fill))
        return traces

    def layout(self) -> dict[str, Any]:
        left, right = self.domain
        split = right - MISSING_SLOT * self.has_missing
        shared = {"matches": "x"} if self.index else {}
        axes = {self._name("xaxis", 0): self.axis.layout(domain=[left, split], anchor="y2", **shared)}
        if self.has_missing:
            axes[self._name("xaxis", 1)] = style.axis(
                domain=[split + MISSING_SLOT / 5, right],
                anchor="y2",
                range=[-0.5, 0.5],
                tickvals=[0],
                ticktext=["<br>missing"],  # A line down, clear of the last value's label.
                showgrid=False,
                fixedrange=True,
            )
        return axes

    def heading(self, model: ModelLabel) -> dict[str, Any]:
        place = {
            "x": self.domain[0],
            "y": 1,
            "xref": "paper",
            "yref": "paper",
            "xanchor": "left",
            "yanchor": "top",
        }
        return place | {
            "text": f"<b>{style.plain(model.name)}</b>",
            "font": {"color": style.colour(model)},
            "showarrow": False,
        }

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
        "annotations": [note],
    }
    for panel in panels:
        layout |= panel.layout()
    return layout


_QUIET = {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "showlegend": False}
