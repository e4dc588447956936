"""Minimise Σ costᵢ·max(0, 1 − (A·w)ᵢ) + ½‖w‖² over a cone, and prove how close the answer is.

For any duals with 0 ≤ αᵢ ≤ costᵢ, Σα − ½‖project(Aᵀ·α)‖² is a lower bound on the optimum. Most rows lie
clear of the margin, with α at a bound. The solver guesses which, fixes their duals, solves exactly for the
rest, and frees any row that the answer contradicts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.jit import kernel
from upslope.svm.cone import Cone, implied_signs
from upslope.svm.dense import add_product
from upslope.svm.examples import Examples, spread
from upslope.svm.interior import Iterate, iterates
from upslope.svm.smoothing import Guess, guess_solution

TOLERANCE = 1e-7  # The largest relative gap that counts as converged.
_GOAL = 1e-11  # The relative gap at which work stops.
_STEPS_FROM_GUESS = 60
_ROUNDING = 1e-13  # Taken off each margin, so that the answer is as good in another order of summation.
_PATIENCE = 8  # Steps without a better gap, after which rounding has taken over.


@dataclass(frozen=True, eq=False)
class Solution:
    weights: Floats  # the coefficients, then the intercept; every constraint holds exactly
    objective: float
    gap: float  # the objective is at most this far above the optimum
    n_steps: int  # of the interior-point method

    @property
    def converged(self) -> bool:
        return bool(self.gap <= TOLERANCE * self.objective < np.inf)


class _Fixed(NamedTuple):
    """What rows with fixed duals add to the objective: total − pull·w."""

    total: float
    pull: Floats


def solve(examples: Examples, signs: Ints, chain: Ints) -> Solution:
    """`signs` has one of −1, 0, 1 a feature; `chain` lists features from smallest coefficient to largest."""
    signs_in_force, pinned = implied_signs(signs, chain)
    if pinned.any():  # They leave the cone no interior, so solve without them.
        kept = np.flatnonzero(~pinned)
        narrower = Examples.of(examples.X[:, kept], *examples[1:])
        solution = solve(narrower, signs_in_force[kept], np.searchsorted(kept, chain[~pinned[chain]]))
        weights = np.zeros(examples.width)
        weights[np.append(kept, -1)] = solution.weights
        return replace(solution, weights=weights)
    cone, n_free = Cone.of(signs, chain), 60 + 8 * examples.width
    with np.errstate(all="ignore"):  # An overflow shows as a gap that does not close.
        if len(examples.y) <= 3 * n_free:
            return _solve_all(examples, cone)
        with progress.stage(0, 0.8):
            guess = guess_solution(examples, cone, n_free // 2)
        with progress.stage(0.8, 1):
            return _solve_near(examples, cone, guess, n_free)


def _solve_near(examples: Examples, cone: Cone, guess: Guess, n_free: int) -> Solution:
    free, n_steps, retries = np.zeros(len(examples.y), np.bool_), 0, 0
    _free_likeliest(guess, n_free, free)
    while 2 * np.count_nonzero(free) < len(free):
        rows, duals = np.flatnonzero(free), guess.duals.copy()
        duals[rows] = 0
        part = _solve_part(examples.take(rows), cone, _Fixed(duals.sum(), examples.pull(duals)), guess)
        n_steps += part.n_steps
        excess = examples.shortfalls(part.weights)
        losses, added = _fixed_excess(examples.costs, duals, free, excess)
        objective = losses + 0.5 * float(np.square(part.weights).sum())
        solution = Solution(part.weights, objective, part.gap + added, n_steps)
        if solution.converged and added <= max(100 * _GOAL * objective, part.gap):
            return solution
        wrong = excess > _GOAL * objective / len(free)
        n_wrong = np.count_nonzero(wrong)
        if 0 < n_wrong <= n_free and retries < 4:
            free, retries = free | wrong, retries + 1
        else:
            n_free, retries = 3 * n_free, 0
            _free_likeliest(guess, n_free, free)
    solution = _solve_all(examples, cone)
    return replace(solution, n_steps=n_steps + solution.n_steps)


@kernel
def _fixed_excess(costs: Floats, duals: Floats, free: Flags, shortfalls: Floats) -> tuple[float, float]:
    """Replace each shortfall by what the row's fixed dual adds to the gap. Returns the loss and that sum."""
    losses = added = 0.0
    for row in range(len(costs)):
        loss = costs[row] * max(shortfalls[row], 0.0)
        excess = 0.0 if free[row] else loss - duals[row] * shortfalls[row]
        shortfalls[row] = excess
        losses, added = add_product(losses, loss, 1.0), add_product(added, excess, 1.0)
    return losses, added


def _free_likeliest(guess: Guess, count: int, free: Flags) -> None:
    """Free the rows nearest the margin. Of a crowd that lies on it, an even sample can speak for all."""
    distances = np.abs(guess.shortfalls)
    near = np.flatnonzero(distances < 8 * guess.width)
    undecided = near[distances[near] < guess.width]
    if len(undecided) > count:
        free[undecided[spread(len(undecided), count)]] = True
    elif len(near) > count:
        free[near[np.argpartition(distances[near], count)[:count]]] = True
    else:
        free[np.argpartition(distances, min(count, len(free) - 1))[:count]] = True


def _solve_all(examples: Examples, cone: Cone) -> Solution:
    return _solve_part(examples, cone, _Fixed(0.0, np.zeros(examples.width)), None)


def _solve_part(examples: Examples, cone: Cone, fixed: _Fixed, guess: Guess | None) -> Solution:
    """Run the interior-point method until its certified gap reaches the goal or stops shrinking."""
    best, least = np.zeros(examples.width), fixed.total + float(examples.costs.sum())
    bound, n_steps, idle = -np.inf, 0, 0
    for n_steps, iterate in enumerate(iterates(examples, cone, fixed.pull, guess)):
        progress.report(n_steps / (n_steps + 10))
        objective = fixed.total + iterate.objective
        if guess is not None and (objective < 0 or n_steps > _STEPS_FROM_GUESS):
            break  # The guess fixed the wrong rows.
        # A good guess reaches the goal in a few steps. Otherwise the best gap may come early, and be lost.
        near_enough = _GOAL if guess is not None and n_steps < 10 else TOLERANCE
        if iterate.products > near_enough * objective and not idle:
            continue
        gap = least - bound
        bound = max(bound, _lower_bound(examples, cone, fixed, iterate))
        for weights in _candidates(cone, iterate, stalled=idle > 2):
            objective = _objective(examples, fixed, weights)
            if objective < least or objective - bound <= _GOAL * objective:
                best, least = weights, objective
            if objective - bound <= max(_GOAL * objective, 10 * iterate.products):
                break
        idle = 1 if least - bound < 0.5 * gap else idle + 1
        if least - bound <= _GOAL * least or idle > _PATIENCE:
            break
    return Solution(best, least, max(least - bound, 0.0), n_steps)


def _candidates(cone: Cone, iterate: Iterate, stalled: bool) -> Iterator[Floats]:
    """Exactly feasible weights near an iterate, first with equality on every link that might bind."""
    for trend in (3.0, 0.3, 0.03, 0.0) if stalled else (3.0, 0.3, 0.03):
        weights = cone.project(iterate.point.weights, iterate.link_trends < trend)
        yield weights
        # Where classes separate, a margin that rounds to just under 1 can cost more than all the rest.
        yield weights * (1 + 1e-12)
        yield weights * (1 + 1e-9)


def _objective(examples: Examples, fixed: _Fixed, weights: Floats) -> float:
    losses = examples.costs * np.maximum(examples.shortfalls(weights) + _ROUNDING, 0)
    return float(fixed.total + losses.sum() + (weights * (0.5 * weights - fixed.pull)).sum())


def _lower_bound(examples: Examples, cone: Cone, fixed: _Fixed, iterate: Iterate) -> float:
    duals = np.minimum(iterate.point.duals[: len(examples.y)], examples.costs)
    pull = cone.project(fixed.pull + examples.pull(duals))
    return float(fixed.total + duals.sum() - 0.5 * np.square(pull).sum())
