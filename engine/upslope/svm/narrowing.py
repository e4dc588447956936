"""Rounds of Newton's method, in which the hinge's rounded corner narrows until the active set is solved.

At first every dual is anchored at half its cost, which simply smooths the hinge. Once the curve holds little
but rows that lie on the margin, each round is anchored at the duals of the last. That is the method of
multipliers, which reaches the exact answer at a finite width. Constraints are treated that way throughout.
"""

from typing import Any

import numpy as np

from upslope.arrays import Flags, Floats, Records
from upslope.kernels.jit import kernel, routine
from upslope.kernels.lanes import WIDTH, clip, load, store
from upslope.svm.cone import Cone
from upslope.svm.dense import copy_scaled, dot, list_nonzero, sum_of, zeros
from upslope.svm.examples import Examples, accumulate
from upslope.svm.newton import MOST_STEPS, ActiveSet, Model, bring_forward, review, set_shortfalls, settle

GOING, DONE, STRAYED = range(3)

_GOAL = 2e-11  # The relative gap at which work stops.
_NEAR_GOAL = 1e-8  # A looser goal, for when two rounds have brought no gain.
_PATIENCE = 6  # Work stops after this many rounds without a gain, which rounding error then prevents.
_LAST_WIDTH, _LAST_SAMPLE_WIDTH = 1e-10, 0.05
_FOCUS_REACH, _REVIEW_REACH = 0.5, 5.0  # Rows within so many widths of the curve are stepped, and reviewed.

# The state that one round hands to the next.
COURSE = np.dtype(
    [
        ("width", "f8"),
        ("travel", "f8"),  # how much further the margins may move, on average, in the first round
        ("band", "f8"),  # in a sample, stop with about this many rows on the curve; 0 to solve exactly
        ("fixed_total", "f8"),  # Σα over the rows past `end` or not in the active set
        ("thorough", "?"),  # whether `end` must stay where it is
        ("slack", "f8"),  # scales the descent at which a round counts as settled
        ("anchored", "?"),  # whether this round is anchored at the last one's duals
        ("narrowed", "?"),  # whether this round follows one that went well
        ("focus", "i8"),  # positions up to here take part in steps
        ("end", "i8"),  # and up to here they are reviewed after each round
        ("n_curved", "i8"),  # the rows on the curve
        ("mass", "f8"),  # the cost of those rows
        ("flips", "i8"),  # updates to the Gram matrix since it was built
        ("focus_gap", "f8"),
        ("least_gap", "f8"),
        ("idle", "i8"),  # rounds since `least_gap` last fell
        ("n_steps", "i8"),
        ("objective", "f8"),  # an estimate
        ("gap", "f8"),  # an estimate too
    ],
    align=True,
)


def new_course(width: float, travel: float, band: float, fixed_total: float, thorough: bool) -> Records:
    return np.array(
        [(width, travel, band, fixed_total, thorough, 1) + (0,) * (len(COURSE.names or ()) - 6)], COURSE
    )


@kernel
def narrow(
    examples: Examples, cone: Cone, active: ActiveSet, model: Model, courses: Records, n_rounds: int
) -> int:
    """Go on with the one course in `courses` for up to `n_rounds`, and say how it stands."""
    course, weights, n_weights = courses[0], model.weights, examples.X.shape[1] + 1
    fewest = 5 * n_weights // 2 + 25
    if not course.n_steps:
        course.focus = course.end = len(active.rows)
        course.focus_gap = course.least_gap = np.inf
        set_shortfalls(examples, cone, weights, active, 0, course.end)
    for _ in range(n_rounds):
        copy_scaled(weights, 1.0, model.start)
        curved_before, gap_before = course.n_curved, course.least_gap
        n_steps = settle(examples, cone, active, model, course)
        course.n_steps += n_steps
        if course.travel <= 0:
            return STRAYED
        course.travel = np.inf

        # Steps keep the shortfalls in focus up to date, but for rounding, which matters towards the end.
        known = 0 if course.anchored and course.focus < 4 * fewest else course.focus
        set_shortfalls(examples, cone, weights, active, known, course.end)
        gap = _take_stock(cone, active, model, course)
        if gap == np.inf:  # Repeat the round with more rows in focus.
            copy_scaled(model.start, 1.0, weights)
            set_shortfalls(examples, cone, weights, active, 0, course.end)
            course.anchored = course.narrowed = False
            more = max(3 * (course.focus - active.first) // 2, fewest)
            course.focus = bring_forward(active, course.end, _FOCUS_REACH * course.width, more)
            continue
        goal = _NEAR_GOAL if course.idle > 1 else _GOAL
        if course.idle > _PATIENCE or not course.gap > goal * course.objective:
            return DONE
        if course.band and (course.n_curved <= 1.3 * course.band or course.width < _LAST_SAMPLE_WIDTH):
            return DONE

        _refocus(active, course, fewest)
        stalled = course.n_curved > 0.7 * curved_before or course.n_curved < 3 * n_weights
        course.anchored, course.narrowed = course.narrowed and stalled and not course.band, True
        if n_steps == MOST_STEPS:
            continue
        if gap <= 5 * _GOAL * course.objective:  # Only rounding error is left, which a wider curve reduces.
            course.width *= 30 if course.idle else 1
        elif course.anchored:
            course.width /= 50 if n_steps == 1 and course.gap < 0.05 * gap_before else 4
        else:
            course.width /= min(max(course.n_curved / max(course.band, 2 * n_weights), 1.3), 8.0)
        course.width = max(course.width, _LAST_WIDTH)
    return GOING


@routine
def _take_stock(cone: Cone, active: ActiveSet, model: Model, course: Any) -> float:
    """Note a round's progress. Return its gap without the imbalance, or ∞ if it needed unfocused rows."""
    focus_gap, focus_total = review(active, active.first, course.focus, False)
    other_gap, other_total = review(active, course.focus, course.end, True)
    half_square = dot(model.weights, model.weights) / 2
    objective = max(course.fixed_total + focus_total + other_total - half_square, half_square)
    if other_gap > max(focus_gap, course.focus_gap, 1e-12 * objective):
        return np.inf
    gap = focus_gap + other_gap
    for constraint in range(cone.n_constraints):
        gap += active.duals[constraint] * abs(active.shortfalls[constraint])
    course.focus_gap, course.objective = focus_gap, objective
    course.gap, course.idle = gap + dot(model.imbalance, model.imbalance) / 2, course.idle + 1
    if gap < 0.7 * course.least_gap and course.least_gap > 5 * _GOAL * objective:
        course.least_gap, course.idle = gap, 0
    return gap


@routine
def _refocus(active: ActiveSet, course: Any, fewest: int) -> None:
    if course.end > 12 * fewest and course.focus < course.end // 2 and not course.thorough:
        end = bring_forward(active, course.end, _REVIEW_REACH * course.width, 6 * fewest)
        course.fixed_total += review(active, end, course.end, False)[1]
        course.end = end
    course.focus = bring_forward(active, course.end, _FOCUS_REACH * course.width, fewest)


@kernel
def conclude(
    examples: Examples,
    cone: Cone,
    active: ActiveSet,
    model: Model,
    courses: Records,
    pull: Floats,
    tight: Flags,
    masses: Floats,
) -> float:
    """Add the active set's pull to `pull`, afresh, and return its Σα. Fill in what `Cone.project` needs.

    A constraint is tight if it pulls, or if closing it would cost next to nothing.
    """
    course, total, end = courses[0], zeros(), len(active.rows)
    for position in range(active.first, end, WIDTH):
        duals = clip(load(active.duals, position), 0.0, load(active.costs, position))
        total = total + duals
        store(active.changes, position, duals * load(active.y, position))
    count = list_nonzero(active.changes, active.first, end, active.picks)
    accumulate(examples.X, examples.bias, active.rows, active.changes, active.picks, count, pull)
    for place in range(len(masses)):
        masses[place] = abs(model.gram[place, place]) + course.width
    for constraint in range(cone.n_constraints):
        slack = -active.shortfalls[constraint]
        price = slack * (abs(slack) + np.sqrt(active.stiffness[constraint] * course.width * course.mass))
        tight[constraint] = active.duals[constraint] > 0 or price < 20 * _GOAL * course.objective
    return sum_of(total)
