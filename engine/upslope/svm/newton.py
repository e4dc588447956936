"""Newton's method on a hinge whose corner is rounded, for the links and rows in focus.

A dual is anchor + shortfall × cost / width, kept within its bounds, and the weights settle where they equal
the duals' pull, Aᵀ·α + Gᵀ·λ. The pull and the Hessian are updated only for the rows that change.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from upslope.arrays import Floats
from upslope.kernels.jit import as_int, routine
from upslope.kernels.lanes import WIDTH, aligned_zeros, clip, count_true, load, store, where
from upslope.svm.active_set import ActiveSet
from upslope.svm.cone import Cone, link_entries, link_value
from upslope.svm.dense import Factor, copy_scaled, dot, factorise, padded, solve_factored
from upslope.svm.examples import BATCH_ROWS, Examples, accumulate, add_gram, products
from upslope.svm.sums import add_product, list_nonzero, sum_of, zeros

MOST_STEPS = 30
_LINK_STIFFNESS = 4.0  # Against that of the data.
_SETTLED = 0.2  # A step's descent, against what the round as a whole stands to gain.


class Model(NamedTuple):
    """The weights and the quadratic around them, in arrays that are padded to whole lanes."""

    weights: Floats
    start: Floats  # the weights before this round
    pull: Floats  # Aᵀ·α over all the rows
    imbalance: Floats  # the pull of rows and links, less the weights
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
            _anchor_links(cone, active, model, width)
        link_flips, _, link_moved, _ = _update_duals(active, 0, first, hopeful)
        _set_imbalance(cone, active, model)
        exact = length == 1 and not flips + link_flips
        enough = _SETTLED * (moved + link_moved) if course.anchored else mass * width / 10
        if exact or not descent > course.slack * enough or step == MOST_STEPS or course.travel <= 0:
            course.mass = mass
            return step
        if flips + link_flips or step == 0:
            _factorise_hessian(cone, active, model, n_weights, width)
        copy_scaled(model.imbalance, 1.0, direction)
        solve_factored(model.factor, n_weights, direction)
        squares = zeros()
        for position in range(first, end, WIDTH):
            changes = products(X, bias, active.rows, position, direction, False) * load(active.y, position)
            store(active.changes, position, changes)
            squares = add_product(squares, changes * changes, load(active.scales, position))
        for link in range(cone.n_links):
            active.changes[link] = link_value(cone, link, direction)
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
    """Start afresh where that is quicker, or where rounding may have built up."""
    amounts = active.joins
    course.flips += flips
    if flips >= course.n_curved or course.flips > 8 * course.n_curved:
        amounts, course.flips = active.curved, 0
        for place in range(0, model.gram.size, WIDTH):
            store(model.gram, place, zeros())
    count = list_nonzero(amounts, active.first, course.focus, active.picks)
    add_gram(examples.X, examples.bias, active.rows, amounts, active.picks, count, model.batch, model.gram)


@routine
def _anchor_links(cone: Cone, active: ActiveSet, model: Model, width: float) -> None:
    """Make each link stiffer than the data make any weight that it holds, directly or through ties."""
    heaviest, n_signs = model.direction, len(cone.signed)
    for place in range(len(cone.signs)):
        heaviest[place] = abs(model.gram[place, place]) + max(width, 1.0)
    for turn in range(2 * (cone.n_links - n_signs)):  # Up the chain, and down again.
        link = min(n_signs + turn, 2 * cone.n_links - n_signs - 1 - turn)
        one, _, other, _ = link_entries(cone, link)
        if active.duals[link] > 0:
            heaviest[one] = heaviest[other] = max(heaviest[one], heaviest[other])
    for link in range(cone.n_links):
        one, _, other, _ = link_entries(cone, link)
        active.anchors[link] = active.duals[link]
        active.stiffness[link] = _LINK_STIFFNESS * max(heaviest[one], heaviest[other]) / width


@routine
def _set_imbalance(cone: Cone, active: ActiveSet, model: Model) -> None:
    imbalance = model.imbalance
    for place in range(0, len(imbalance), WIDTH):
        store(imbalance, place, load(model.pull, place) - load(model.weights, place))
    for link in range(cone.n_links):
        one, one_factor, other, other_factor = link_entries(cone, link)
        imbalance[one] += one_factor * active.duals[link]
        imbalance[other] += other_factor * active.duals[link]


@routine
def _factorise_hessian(cone: Cone, active: ActiveSet, model: Model, n_weights: int, width: float) -> None:
    hessian = model.factor.scaled
    copy_scaled(model.gram, 1 / width, hessian)
    for place in range(n_weights):
        hessian[place, place] = max(hessian[place, place], 0.0) + 1
    for link in range(cone.n_links):
        if active.curved[link]:
            one, one_factor, other, other_factor = link_entries(cone, link)
            hessian[one, one] += active.stiffness[link]
            hessian[other, other] += active.stiffness[link] * other_factor * other_factor
            hessian[min(one, other), max(one, other)] += active.stiffness[link] * one_factor * other_factor
    factorise(model.factor, n_weights, model.direction)


@routine
def _line_search(
    active: ActiveSet, end: int, along: float, squared: float, hopeful: bool
) -> tuple[float, float]:
    """A length in [0, 1] that nearly zeroes the slope along the direction, and the descent at length 0.

    `along` is that descent, unless the duals are only `hopeful`. `squared` is ‖direction‖².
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
