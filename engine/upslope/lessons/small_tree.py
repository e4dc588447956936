"""One small tree, grown as a forest's are under each rule, and read back for drawing."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Floats
from upslope.lessons.rejecting import RejectingForest
from upslope.trees.bagged.forest import ForestRegressor
from upslope.trees.format import MISSING

SIZE, PLACE = range(2)
LEVELS = (("Small", "Large"), ("In town", "By the lake"))
# Made-up sales, by place and then size. The lake has so few that its large houses happen to be the cheaper.
PRICES = np.array([[300_000.0, 500_000.0], [800_000.0, 760_000.0]])
COUNTS = np.array([[240, 240], [10, 10]])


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
