"""Newton's method on a hinge whose corner is rounded, for the constraints and rows in focus.

The rounded part is the *curve*, and a row is on it while its dual is strictly between 0 and its cost. The
rows *in focus* are those near the curve: only they take part in steps.

A dual is anchor + shortfall × cost / width, kept within its bounds, and the weights settle where they equal
the duals' pull, Aᵀ·α + Gᵀ·λ. The pull and the Hessian are updated only for the rows that change.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import as_int, kernel, routine
from upslope.kernels.lanes import WIDTH, aligned_zeros, clip, count_true, load, store, where
from upslope.svm.cone import Cone, constraint_entries, constraint_value
from upslope.svm.dense import (
    Factor,
    add_product,
    copy_scaled,
    dot,
    factorise,
    list_nonzero,
    padded,
    solve_factored,
    sum_of,
    zeros,
)
from upslope.svm.examples import BATCH_ROWS, Examples, accumulate, add_gram, cost_of, products

MARGIN = 1 + 2e-12  # Aimed at in place of 1: at a large C, a margin that rounds to just under 1 is costly.
_MISJUDGED = 1e-4  # Shrinks the scale of a row that was wrongly left out of focus.


class ActiveSet(NamedTuple):
    """The constraints, then the rows whose duals are not fixed, each padded with zeros to whole lanes.

    A constraint is like a row that costs ∞ and needs a margin of 0.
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
    def of(cls, examples: Examples, rows: Ints, doubts: Floats, constraint_duals: Floats) -> Self:
        first = padded(len(constraint_duals))
        size = first + padded(len(rows))
        lists, values = np.zeros((2, size), np.intp), np.zeros((10, size))
        active = cls(first, lists[0], lists[1], *[values[index] for index in range(10)])
        _fill(examples, rows, doubts, constraint_duals, active)
        return active


@kernel
def _fill(
    examples: Examples, rows: Ints, doubts: Floats, constraint_duals: Floats, active: ActiveSet
) -> None:
    for constraint in range(len(constraint_duals)):
        active.costs[constraint], active.duals[constraint] = np.inf, constraint_duals[constraint]
    for index in range(len(rows)):
        position, row = np.uintp(active.first + index), np.uintp(rows[index])
        active.rows[position], active.costs[position] = row, cost_of(examples, row)
        active.y[position], active.scales[position] = 2 * examples.target[row] - 1, 1 / doubts[index]


@routine
def set_shortfalls(
    examples: Examples, cone: Cone, weights: Floats, active: ActiveSet, start: int, end: int
) -> None:
    for constraint in range(start, cone.n_constraints):
        active.shortfalls[constraint] = -constraint_value(cone, constraint, weights)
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


MOST_STEPS = 30
_CONSTRAINT_STIFFNESS = 4.0  # How much stiffer a constraint is than the rows that act on its weights.
_SETTLED = 0.2  # A round ends once a step gains less than this share of what the round can gain.


class Model(NamedTuple):
    """The weights and the quadratic around them, in arrays that are padded to whole lanes."""

    weights: Floats
    start: Floats  # the weights before this round
    pull: Floats  # Aᵀ·α over all the rows
    imbalance: Floats  # the pull of rows and constraints, less the weights
    direction: Floats
    gram: Floats  # Aᵀ·diag(curved)·A
    factor: Factor  # of the Hessian
    batch: Floats

    @classmethod
    def of(cls, width: int) -> Self:
        size = padded(width)
        space = aligned_zeros(5 + 3 * size + 2 * BATCH_ROWS, size).view(np.float64)
        squares = space[5 : 5 + 3 * size].reshape(3, size, size)
        batch = space[5 + 3 * size :].reshape(2, BATCH_ROWS, size)
        vectors = space[0], space[1], space[2], space[3], space[4]
        return cls(*vectors, squares[0], Factor(squares[1], squares[2]), batch)


@routine
def settle(examples: Examples, cone: Cone, active: ActiveSet, model: Model, course: Any) -> int:
    """Step until little is left to gain at this width, or the `course` allows no more travel.

    Returns the number of steps. The duals, the pull, the imbalance and the Gram matrix then fit the weights.
    """
    X, bias, first, end, width = examples.X, examples.bias, active.first, course.focus, course.width
    weights, direction, n_weights = model.weights, model.direction, examples.X.shape[1] + 1
    for position in range(first, end, WIDTH):
        costs = load(active.costs, position)
        store(active.anchors, position, load(active.duals, position) if course.anchored else costs * 0.5)
        store(active.stiffness, position, costs * (1 / width))
    length, descent, step = 0.0, np.inf, 0
    while True:
        # Most rows on the curve will stay on it as it narrows, so the first step assumes that all do.
        hopeful = step == 0 and course.narrowed
        flips, course.n_curved, moved, mass = _update_duals(active, first, end, hopeful)
        count = list_nonzero(active.changes, first, end, active.picks)
        accumulate(X, bias, active.rows, active.changes, active.picks, count, model.pull)
        if flips:
            _update_gram(examples, active, model, course, flips)
        if step == 0:
            _anchor_constraints(cone, active, model, width)
        constraint_flips, _, constraint_moved, _ = _update_duals(active, 0, first, hopeful)
        _set_imbalance(cone, active, model)
        exact = length == 1 and not flips + constraint_flips
        enough = _SETTLED * (moved + constraint_moved) if course.anchored else mass * width / 10
        if exact or not descent > course.slack * enough or step == MOST_STEPS or course.travel <= 0:
            course.mass = mass
            return step
        if flips + constraint_flips or step == 0:
            _factorise_hessian(cone, active, model, n_weights, width)
        copy_scaled(model.imbalance, 1.0, direction)
        solve_factored(model.factor, n_weights, direction)
        squares = zeros()
        for position in range(first, end, WIDTH):
            changes = products(X, bias, active.rows, position, direction, False) * load(active.y, position)
            store(active.changes, position, changes)
            squares = add_product(squares, changes * changes, load(active.scales, position))
        for constraint in range(cone.n_constraints):
            active.changes[constraint] = constraint_value(cone, constraint, direction)
        along, squared = dot(model.imbalance, direction), dot(direction, direction)
        length, descent = _line_search(active, end, along, squared, hopeful)
        distance = np.sqrt(sum_of(squares) / end)
        if length * distance > course.travel:
            length, course.travel = course.travel / distance, 0.0
        course.travel -= length * distance
        _add_scaled(active.changes, -length, active.shortfalls, end)
        _add_scaled(direction, length, weights, len(weights))
        step += 1
        if hopeful and length < 0.5:
            descent = np.inf


@routine
def _add_scaled(source: Floats, factor: float, total: Floats, end: int) -> None:
    for place in range(0, end, WIDTH):
        store(total, place, add_product(load(total, place), load(source, place), factor))


@routine
def _update_duals(active: ActiveSet, start: int, end: int, hopeful: bool) -> tuple[int, int, float, float]:
    """Set the duals from the shortfalls, and note in `changes` and `joins` what that does to pull and Gram.

    Returns how many rows joined or left the curve, how many are on it, Σ (α − anchor) × shortfall, and the
    cost of those on the curve.
    """
    flips, n_curved, moved, mass = 0, 0, zeros(), zeros()
    for position in range(start, end, WIDTH):
        costs, shortfalls = load(active.costs, position), load(active.shortfalls, position)
        old_duals, old_curved = load(active.duals, position), load(active.curved, position)
        wanted = add_product(load(active.anchors, position), load(active.stiffness, position), shortfalls)
        duals, curved = clip(wanted, 0.0, costs), where((wanted > 0.0) & (wanted < costs), costs, 0.0)
        if hopeful:
            duals, curved = where(old_curved > 0.0, wanted, old_duals), old_curved
        flips += as_int(count_true((curved > 0.0) ^ (old_curved > 0.0)))
        n_curved += as_int(count_true(curved > 0.0))
        moved, mass = add_product(moved, duals - load(active.anchors, position), shortfalls), mass + curved
        store(active.changes, position, (duals - old_duals) * load(active.y, position))
        store(active.joins, position, curved - old_curved)
        store(active.duals, position, duals)
        store(active.curved, position, curved)
    return flips, n_curved, sum_of(moved), sum_of(mass)


@routine
def _update_gram(examples: Examples, active: ActiveSet, model: Model, course: Any, flips: int) -> None:
    """Update the Gram matrix, or rebuild it where that is quicker or rounding may have built up."""
    amounts = active.joins
    course.flips += flips
    if flips >= course.n_curved or course.flips > 8 * course.n_curved:
        amounts, course.flips = active.curved, 0
        for place in range(0, model.gram.size, WIDTH):
            store(model.gram, place, zeros())
    count = list_nonzero(amounts, active.first, course.focus, active.picks)
    add_gram(examples.X, examples.bias, active.rows, amounts, active.picks, count, model.batch, model.gram)


@routine
def _anchor_constraints(cone: Cone, active: ActiveSet, model: Model, width: float) -> None:
    """Restart each constraint from its dual, and make it stiffer than the rows that act on its weights."""
    heaviest, n_signs = model.direction, len(cone.signed)
    for place in range(len(cone.signs)):
        heaviest[place] = abs(model.gram[place, place]) + max(width, 1.0)
    for turn in range(2 * (cone.n_constraints - n_signs)):  # Up the chain, and down again.
        constraint = min(n_signs + turn, 2 * cone.n_constraints - n_signs - 1 - turn)
        one, _, other, _ = constraint_entries(cone, constraint)
        if active.duals[constraint] > 0:
            heaviest[one] = heaviest[other] = max(heaviest[one], heaviest[other])
    for constraint in range(cone.n_constraints):
        one, _, other, _ = constraint_entries(cone, constraint)
        active.anchors[constraint] = active.duals[constraint]
        active.stiffness[constraint] = _CONSTRAINT_STIFFNESS * max(heaviest[one], heaviest[other]) / width


@routine
def _set_imbalance(cone: Cone, active: ActiveSet, model: Model) -> None:
    imbalance = model.imbalance
    for place in range(0, len(imbalance), WIDTH):
        store(imbalance, place, load(model.pull, place) - load(model.weights, place))
    for constraint in range(cone.n_constraints):
        one, one_factor, other, other_factor = constraint_entries(cone, constraint)
        imbalance[one] += one_factor * active.duals[constraint]
        imbalance[other] += other_factor * active.duals[constraint]


@routine
def _factorise_hessian(cone: Cone, active: ActiveSet, model: Model, n_weights: int, width: float) -> None:
    hessian = model.factor.scaled
    copy_scaled(model.gram, 1 / width, hessian)
    for place in range(n_weights):
        hessian[place, place] = max(hessian[place, place], 0.0) + 1
    for constraint in range(cone.n_constraints):
        if active.curved[constraint]:
            one, one_factor, other, other_factor = constraint_entries(cone, constraint)
            hessian[one, one] += active.stiffness[constraint]
            hessian[other, other] += active.stiffness[constraint] * other_factor * other_factor
            hessian[min(one, other), max(one, other)] += (
                active.stiffness[constraint] * one_factor * other_factor
            )
    factorise(model.factor, n_weights, model.direction)


@routine
def _line_search(
    active: ActiveSet, end: int, along: float, squared: float, hopeful: bool
) -> tuple[float, float]:
    """A length in [0, 1] that nearly zeroes the slope along the direction, and the descent at length 0.

    `along` is that descent, unless the duals are `hopeful`: set as if no row had joined or left the curve.
    `squared` is ‖direction‖².
    """
    descent, length, short, long = along, 0.0 if hopeful else 1.0, 0.0, 1.0
    for _ in range(40):
        forces = bends = zeros()
        for position in range(0, end, WIDTH):
            changes, costs = load(active.changes, position), load(active.costs, position)
            shortfalls, stiffness = load(active.shortfalls, position), load(active.stiffness, position)
            wanted = add_product(
                load(active.anchors, position), stiffness, add_product(shortfalls, changes, -length)
            )
            forces = add_product(forces, clip(wanted, 0.0, costs) - load(active.duals, position), changes)
            bends = add_product(
                bends, where((wanted > 0.0) & (wanted < costs), stiffness, 0.0), changes * changes
            )
        slope = length * squared - along - sum_of(forces)
        if length == 0:
            descent, length = -slope, 1.0
        elif abs(slope) < 0.03 * descent or (slope < 0 and length == 1):
            break
        else:
            short, long = (length, long) if slope < 0 else (short, length)
            length -= slope / (squared + sum_of(bends))
            if not short < length < long:
                length = np.sqrt(short * long) if short > 0 else long / 8
        if not descent > 0:
            return 0.0, 0.0
    return length, descent
