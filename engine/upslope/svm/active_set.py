"""The links and the rows whose duals are free, with those that are in focus kept at the front."""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import as_int, kernel, routine
from upslope.kernels.lanes import WIDTH, count_true, load, store, where
from upslope.svm.cone import Cone, link_value
from upslope.svm.dense import padded
from upslope.svm.examples import Examples, cost_of, products
from upslope.svm.sums import list_nonzero, sum_of, zeros

MARGIN = 1 + 2e-12  # Aimed at in place of 1: at a large C, a margin that rounds to just under 1 is costly.
_MISJUDGED = 1e-4  # Shrinks the scale of a row that was wrongly left out of focus.


class ActiveSet(NamedTuple):
    """The links, then the rows, each padded with zeros to whole lanes.

    A link is like a row that costs ∞ and needs a margin of 0.
    """

    first: int  # where the rows start
    rows: Ints
    picks: Ints  # scratch
    y: Floats
    scales: Floats  # 1 / the row's doubt
    costs: Floats
    shortfalls: Floats
    duals: Floats  # anchor + stiffness × shortfall, kept between 0 and the cost
    anchors: Floats
    stiffness: Floats
    curved: Floats  # the cost where the dual is strictly between those bounds, and 0 elsewhere
    changes: Floats  # scratch
    joins: Floats  # scratch

    @classmethod
    def of(cls, examples: Examples, rows: Ints, doubts: Floats, link_duals: Floats) -> Self:
        first = padded(len(link_duals))
        size = first + padded(len(rows))
        lists, values = np.zeros((2, size), np.intp), np.zeros((10, size))
        active = cls(first, lists[0], lists[1], *[values[index] for index in range(10)])
        _fill(examples, rows, doubts, link_duals, active)
        return active


@kernel
def _fill(examples: Examples, rows: Ints, doubts: Floats, link_duals: Floats, active: ActiveSet) -> None:
    for link in range(len(link_duals)):
        active.costs[link], active.duals[link] = np.inf, link_duals[link]
    for index in range(len(rows)):
        position, row = np.uintp(active.first + index), np.uintp(rows[index])
        active.rows[position], active.costs[position] = row, cost_of(examples, row)
        active.y[position], active.scales[position] = 2 * examples.target[row] - 1, 1 / doubts[index]


@routine
def set_shortfalls(
    examples: Examples, cone: Cone, weights: Floats, active: ActiveSet, start: int, end: int
) -> None:
    for link in range(start, cone.n_links):
        active.shortfalls[link] = -link_value(cone, link, weights)
    for position in range(max(start, active.first), end, WIDTH):
        margins = products(examples.X, examples.bias, active.rows, position, weights, False) * load(
            active.y, position
        )
        store(active.shortfalls, position, zeros() + MARGIN - margins)


@routine
def review(active: ActiveSet, start: int, end: int, out_of_focus: bool) -> tuple[float, float]:
    """What the duals of these rows add to the duality gap, and their sum."""
    gap = total = zeros()
    for position in range(start, end, WIDTH):
        shortfalls, duals = load(active.shortfalls, position), load(active.duals, position)
        excess = (
            where(shortfalls > (MARGIN - 1) / 2, load(active.costs, position), 0.0) - duals
        ) * shortfalls
        gap, total = gap + excess, total + duals
        if out_of_focus:
            scales = load(active.scales, position)
            store(active.scales, position, where(excess > 0.0, scales * _MISJUDGED, scales))
    return sum_of(gap), sum_of(total)


@routine
def bring_forward(active: ActiveSet, end: int, reach: float, fewest: int) -> int:
    """Move to the front the rows whose duals could change within `reach`, and return where they end.

    The reach grows until there are `fewest` of them.
    """
    first, count = active.first, 0
    for _ in range(60 if end - first > fewest else 0):
        count = 0
        for position in range(first, end, WIDTH):
            shortfalls, costs = load(active.shortfalls, position), load(active.costs, position)
            near = shortfalls * shortfalls * load(active.scales, position) < reach * reach
            could_fall = (load(active.duals, position) > 0.0) & (near | (shortfalls < 0.0))
            could_rise = (load(active.duals, position) < costs) & (near | (shortfalls > 0.0))
            store(active.changes, position, where(could_fall | could_rise, costs, 0.0))
            count += as_int(count_true(could_fall | could_rise))
        if count >= fewest:
            break
        reach *= min(max(fewest / (count + 1), 1.5), 8.0)
    if count < fewest or count > 0.8 * (end - first):
        return end
    rows, picks = active.rows, active.picks
    for index in range(list_nonzero(active.changes, first, end, picks)):
        front, back = np.uintp(first + index), np.uintp(picks[index])
        rows[front], rows[back] = rows[back], rows[front]
        for values in (active.y, active.scales, active.costs, active.shortfalls, active.duals, active.curved):
            values[front], values[back] = values[back], values[front]
    return first + ((count + WIDTH - 1) & -WIDTH)
