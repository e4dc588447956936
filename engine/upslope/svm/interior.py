"""Mehrotra's primal-dual interior-point method: slow, but sure where rounding defeats Newton's method.

Each row has a dual α in (0, cost), a surplus s > 0 beyond the margin and a loss ξ > 0, with
A·w + ξ − s = 1. Each link has a dual and a surplus, with G·w − s = 0. At the optimum w = Aᵀ·α + Gᵀ·λ, and
every product s·α and ξ·(cost − α) is zero.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Floats
from upslope.svm.cone import TOLERANCE, Cone, Solution, half_square, lower_bound
from upslope.svm.examples import ROUNDING, Examples
from upslope.svm.systems import Stack, combination, system_for, times

_MAX_STEPS = 200
_REFINEMENTS = 4
_GOAL = 1e-11  # The relative gap at which work stops.
_PATIENCE = 8  # Steps without a better gap, after which rounding has taken over.
_FAR = 1e6  # How much further from the boundaries a second attempt starts.


class _Point(NamedTuple):
    """An iterate, or a step. `slacks[i] × duals[i]` is the i-th product to drive to zero."""

    weights: Floats  # (width,)
    slacks: Floats  # the rows' surpluses, the links' surpluses, the rows' losses
    duals: Floats  # the rows' duals, the links' duals, the rows' cost − α

    @property
    def products(self) -> float:
        """The duality gap, once the equations hold."""
        return float((self.slacks * self.duals).sum())

    def moved(self, step: "_Point", length: float) -> "_Point":
        return _Point(*(part + length * change for part, change in zip(self, step, strict=True)))

    def room_for(self, step: "_Point") -> float:
        """The length at which the step would leave the interior."""
        return 1 / np.maximum(-step.slacks / self.slacks, -step.duals / self.duals).max(initial=0.0)


def solve_by_interior_point(examples: Examples, cone: Cone, known: Solution | None) -> Solution:
    """Steps stall if the weights dwarf the start, as where columns share a large offset. Then start anew."""
    stack = Stack.of(examples, cone)
    with progress.stage(0, 0.8):
        known = _improve(stack, cone, known, 1.0)
    with progress.stage(0.8, 1):
        return known if known.converged else _improve(stack, cone, known, _FAR)


def _improve(stack: Stack, cone: Cone, known: Solution | None, distance: float) -> Solution:
    """Improve on what is `known` until the certified gap reaches the goal or stops shrinking."""
    best, least = np.zeros(stack.A.shape[1]), float(stack.costs.sum())
    bound, n_steps, idle = -np.inf, 0, 0
    for n_steps, (point, link_trends) in enumerate(_iterates(stack, distance)):
        progress.report(n_steps / (n_steps + 10))
        if point.products > TOLERANCE * _objective(stack, point.weights) and not idle:
            continue
        gap, duals = least - bound, np.minimum(point.duals[: len(stack.A)], stack.costs)
        bound = max(bound, lower_bound(cone, float(duals.sum()), combination(stack.A, duals)))
        for weights in _candidates(cone, point.weights, link_trends, stalled=idle > 2):
            objective = _objective(stack, weights)
            if objective < least or objective - bound <= _GOAL * objective:
                best, least = weights, objective
            if objective - bound <= max(_GOAL * objective, 10 * point.products):
                break
        idle = 1 if least - bound < 0.5 * gap else idle + 1
        if least - bound <= _GOAL * least or idle > _PATIENCE:
            break
    if known is None:
        return Solution(best, least, bound, n_steps)
    if known.objective < least:
        best, least = known.weights, known.objective
    return Solution(best, least, max(bound, known.bound), known.n_steps + n_steps)


def _objective(stack: Stack, weights: Floats) -> float:
    losses = stack.costs * np.maximum(1 - times(stack.A, weights) + ROUNDING, 0)
    return float(losses.sum()) + half_square(weights)


def _candidates(cone: Cone, weights: Floats, link_trends: Floats, stalled: bool) -> Iterator[Floats]:
    """Exactly feasible weights near an iterate's, first with equality on every link that might bind."""
    for trend in (3.0, 0.3, 0.03, 0.0) if stalled else (3.0, 0.3, 0.03):
        allowed = cone.project(weights, link_trends < trend)
        yield allowed
        # Where classes separate, a margin that rounds to just under 1 can cost more than all the rest.
        yield allowed * (1 + 1e-12)
        yield allowed * (1 + 1e-9)


def _iterates(stack: Stack, distance: float) -> Iterator[tuple[_Point, Floats]]:
    """Ever better points, each with its links' trends: towards 0 where one binds, ∞ where it does not."""
    system, point, trends = system_for(stack), _centred(stack, distance), np.ones(len(stack.places))
    n_rows, size = len(stack.A), len(stack.A) + len(stack.places)

    def step_towards(aims: Floats, refinements: int) -> _Point:
        """`aims` holds, for each slack, the product aimed at over its dual."""
        wanted = shortfalls + aims[:size]
        wanted[:n_rows] -= aims[size:]
        weights, duals = system.solve(imbalance, wanted)
        for _ in range(refinements):
            leftover = imbalance - weights + stack.pull(duals)
            if not half_square(leftover) > 5e-5 * point.products:  # That is what it adds to the gap.
                break
            more_weights, more_duals = system.solve(leftover, np.zeros(size))
            weights, duals = weights + more_weights, duals + more_duals
        duals = np.append(duals, -duals[:n_rows])
        return _Point(weights, aims - point.slacks * (1 + duals / point.duals), duals)

    for count in range(_MAX_STEPS):
        if not 0 < point.products + half_square(point.weights) < np.inf:
            return
        yield point, trends
        imbalance = stack.pull(point.duals[:size]) - point.weights
        shortfalls, ease = (
            (np.arange(size) < n_rows) - stack.values(point.weights),
            point.slacks / point.duals,
        )
        ease[:n_rows] += ease[size:]
        system.prepare(1 / ease[:size])
        # The less a trial step would gain, the more the real one aims at the centre.
        trial = step_towards(np.zeros(len(ease)), 0)
        length = min(point.room_for(trial), 1.0)
        centre = (
            min(point.moved(trial, length).products / point.products, 1.0) ** 3 * point.products / len(ease)
        )
        trust = 1.0 if length > 0.1 else length
        step = step_towards((centre - trust * trial.slacks * trial.duals) / point.duals, _REFINEMENTS)
        # Bold steps can cycle, so they are shortened once the method is slow to finish.
        point = point.moved(step, min((0.995 if count < 40 else 0.9) * point.room_for(step), 1.0))
        trends = (point.slacks / point.duals / ease)[n_rows:size]


def _centred(stack: Stack, distance: float) -> _Point:
    """A point at w = 0, far from every boundary, whose products are all equal."""
    A, costs, places, _, chain = stack
    sizes, disparity = np.sqrt(np.einsum("ij,ij->j", A, A) / len(A) + 1 / costs.sum()), 1.0
    if len(chain):
        sizes[chain], disparity = sizes[chain].min(), sizes[chain].max() / sizes[chain].min()
    # Steps stall unless the links' duals start above the pull that they will have to resist.
    product = distance * costs.sum() * (disparity if len(places) else 0.2 / len(A))
    ease = product / costs
    surpluses = ease + ease**2 / (np.hypot(ease, 0.5) + 0.5)
    slacks = np.concatenate([surpluses, distance / sizes[places[:, 0]], surpluses + 1])
    return _Point(np.zeros(A.shape[1]), slacks, product / slacks)
