"""One small tree, grown as a forest's are under each rule, and drawn beside its predictions."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from upslope.arrays import Flags, Floats
from upslope.charts import style
from upslope.charts.panels import Trace
from upslope.lessons.rejecting import RejectingForest
from upslope.lessons.scene import dollars
from upslope.trees.bagged.forest import ForestRegressor
from upslope.trees.format import MISSING

SIZE, PLACE = range(2)
LEVELS = (("Small", "Large"), ("In town", "By the lake"))
# Made-up sales, by place and then size. The lake has so few that its large houses happen to be the cheaper.
PRICES = np.array([[300_000.0, 500_000.0], [800_000.0, 760_000.0]])
COUNTS = np.array([[240, 240], [10, 10]])
_HALF_HEIGHT = 0.3  # Of a box, where levels are 1 apart.
# Plotly draws shapes only on axes that some trace uses.
_NOTHING = {"type": "scatter", "x": [], "y": [], "hoverinfo": "skip"}


class Node(NamedTuple):
    answer: str  # to the parent's question
    sold: float  # the mean price of the sales that reach it
    step: float  # added here for a large house
    feature: int | None  # that it splits on
    children: tuple["Node", ...]
    value: float | None  # of a leaf, before any steps


class SmallTree(NamedTuple):
    root: Node
    predicted: Floats  # like PRICES


def grow(rule: str) -> SmallTree:
    places, sizes = np.indices(PRICES.shape).reshape(2, -1)
    cells = pd.DataFrame({"size": sizes, "place": places})
    sales = np.repeat(np.arange(PRICES.size), COUNTS.ravel())
    X, y = cells.take(sales), PRICES.ravel()[sales]
    settings: dict[str, Any] = {"max_depth": 2, "bootstrap": False, "monotonic_cst": {"size": 1}}
    forest = (
        RejectingForest(1)
        if rule == "reject"
        else ForestRegressor(1, random_state=0).set_params(monotone_rule=rule)
    )
    model = forest.set_params(**settings).fit(X, y)
    tree, base = model.ensemble_.trees.joined, model.ensemble_.base

    def read(index: int, answer: str, rows: Flags) -> Node:
        sold = float(y[rows].mean())
        if index < 0:
            return Node(answer, sold, 0.0, None, (), base + float(tree.leaves[~index]))
        split = tree.splits[index]
        first = tree.splits[index - 1]["steps_end"] if index else 0
        step = float(tree.step_values[first : split["steps_end"]].sum())
        if split["threshold"] == MISSING:
            return read(int(split["left"]), answer, rows)._replace(step=step)
        feature = int(split["feature"])
        children = tuple(
            read(int(split[side]), LEVELS[feature][level], rows & (X.to_numpy()[:, feature] == level))
            for level, side in enumerate(("left", "right"))
        )
        return Node(answer, sold, step, feature, children, None)

    sums = model.ensemble_.raw(model.encode(cells))  # The tree's own, before a forest limits them.
    return SmallTree(read(0, "All sales", np.ones(len(y), bool)), sums.reshape(PRICES.shape))


class _Placed(NamedTuple):
    node: Node
    left: float
    right: float
    depth: int
    bound: str  # that its parent's split puts on it and on all below it

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


def tree_figure(tree: SmallTree, bounded: bool) -> go.Figure:
    falls = tree.predicted[:, 1] < tree.predicted[:, 0]
    wrong = {dollars(price) for price in tree.predicted[falls].ravel()}
    placed = list(_placed(tree.root, 0, 1, 0, "", bounded))
    shapes = [shape for each in placed for shape in (_box(each, wrong), *_branches(each))]
    labels = [
        {"x": each.middle, "y": each.depth, "text": _label(each), "showarrow": False, "font": {"size": 15}}
        for each in placed
    ]
    hidden = {"visible": False, "fixedrange": True}
    deepest = max(each.depth for each in placed)
    return style.figure(
        [_NOTHING],
        xaxis=hidden | {"range": [0, 1]},
        yaxis=hidden | {"range": [1.5 + deepest / 2 - 0.1, deepest / 2 - 1.5 + 0.1]},
        shapes=shapes,
        annotations=labels,
        showlegend=False,
        margin={"l": 0, "r": 0, "t": 8},
    )


def predictions_figure(tree: SmallTree) -> go.Figure:
    """The lake's line is the bold one, as the lesson is about it."""
    prices = [0.7 * PRICES.min(), 1.25 * PRICES.max()]
    return style.figure(
        _predictions(tree),
        xaxis=style.axis(tickvals=[0, 1], ticktext=LEVELS[SIZE], range=[-0.3, 1.3], fixedrange=True),
        yaxis=style.axis(tickprefix=style.plain("$"), range=prices, fixedrange=True),
        showlegend=False,
        margin={"t": 8},
    )


def _placed(
    node: Node, left: float, right: float, depth: int, bound: str, bounded: bool
) -> Iterator[_Placed]:
    yield _Placed(node, left, right, depth, bound)
    if not node.children:
        return
    bounds = ["", ""]
    if bounded and node.feature == SIZE:
        midpoint = dollars(sum(child.sold for child in node.children) / 2)
        bounds = [f"at most {midpoint}", f"at least {midpoint}"]
    ends = left, (left + right) / 2, right
    for side, child in enumerate(node.children):
        yield from _placed(child, ends[side], ends[side + 1], depth + 1, bounds[side], bounded)


def _label(placed: _Placed) -> str:
    node = placed.node
    said = [style.plain(node.answer)]
    if node.value is not None:
        said.append(f"<b>{style.plain(dollars(node.value))}</b>")
    elif not node.step:
        said.append(style.plain(f"mean {dollars(node.sold)}"))
    notes = [placed.bound, f"+ {dollars(node.step)} if large" if node.step else ""]
    said += [
        f'<b><span style="color:{style.CONSTRAINED}">{style.plain(note)}</span></b>' for note in notes if note
    ]
    return "<br>".join(said)


def _box(placed: _Placed, wrong: set[str]) -> dict[str, Any]:
    value, half = placed.node.value, min(0.22, 0.48 * (placed.right - placed.left))
    colour = (
        style.NEUTRAL if value is None else style.WRONG_WAY if dollars(value) in wrong else style.CONSTRAINED
    )
    corners = {"x0": placed.middle - half, "x1": placed.middle + half}
    corners |= {"y0": placed.depth - _HALF_HEIGHT, "y1": placed.depth + _HALF_HEIGHT}
    return corners | {
        "type": "rect",
        "fillcolor": style.faded(colour, 0.1),
        "line": {"color": colour, "width": 2},
    }


def _branches(placed: _Placed) -> list[dict[str, Any]]:
    start = {"type": "line", "x0": placed.middle, "y0": placed.depth + _HALF_HEIGHT}
    end = {"y1": placed.depth + 1 - _HALF_HEIGHT, "line": {"color": style.NEUTRAL, "width": 2}}
    sides = (placed.left, placed.right) if placed.node.children else ()
    return [start | end | {"x1": (placed.middle + side) / 2} for side in sides]


def _predictions(tree: SmallTree) -> Iterator[Trace]:
    shared: Trace = {"type": "scatter", "x": [0, 1], "cliponaxis": False, "hovertemplate": "%{y:,.0f}"}
    for place, sold, predicted in zip(LEVELS[PLACE], PRICES, tree.predicted, strict=True):
        colour = style.WRONG_WAY if predicted[1] < predicted[0] else style.CONSTRAINED
        rings = {"symbol": "circle-open", "size": 22, "color": style.NEUTRAL, "line": {"width": 2.5}}
        line = {"color": style.NEUTRAL, "width": 2, "dash": "dot"}
        yield shared | {"name": "Sold for", "y": sold, "mode": "lines+markers", "marker": rings, "line": line}
        yield shared | {
            "name": place,
            "y": predicted,
            "mode": "lines+markers",
            "line": {"color": colour, "width": 7 if place == LEVELS[PLACE][1] else 2.5},
            "marker": {"size": 14},
        }
        above = max(*sold, *predicted) + 0.08 * PRICES.max()
        yield shared | {
            "x": [0.5],
            "y": [above],
            "mode": "text",
            "text": [place],
            "hovertemplate": None,
            "hoverinfo": "skip",
        }
