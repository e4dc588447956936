"""Minimise Σ costᵢ·max(0, 1 − (A·w)ᵢ) + ½‖w‖² over a cone, and prove how close the answer is.

For any duals with 0 ≤ αᵢ ≤ costᵢ, Σα − ½‖project(Aᵀ·α)‖² is a lower bound on the optimum. Most rows lie
clear of the margin, with α at a bound. The solver guesses which, fixes their duals, solves exactly for the
rest, and frees any row that the answer contradicts.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.svm.cone import Cone, implied_signs
from upslope.svm.examples import Examples, spread
from upslope.svm.interior import Iterate, iterates
from upslope.svm.smoothing import Guess, guess_solution

TOLERANCE = 1e-7  # The largest relative gap that counts as converged.
_GOAL = 1e-11  # The relative gap at which work stops.
_PATIENCE = 6  # Steps without a better gap, after which rounding has taken over.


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
            return _solve_exactly(examples, cone)
        with progress.stage(0, 0.8):
            guess = guess_solution(examples, cone, n_free // 2)
        with progress.stage(0.8, 1):
            return _solve_near(examples, cone, guess, n_free)


def _solve_near(examples: Examples, cone: Cone, guess: Guess, n_free: int) -> Solution:
    free, n_steps, retries = np.zeros(len(examples.y), np.bool_), 0, 0
    _free_likeliest(examples, guess, n_free, free)
    while 2 * np.count_nonzero(free) < len(free):
        duals = np.where(free, 0.0, guess.duals)
        fixed = _Fixed(duals.sum(), examples.pull(duals))
        part = _solve_part(examples.take(np.flatnonzero(free)), cone, fixed, guess.weights)
        n_steps += part.n_steps
        shortfalls = examples.shortfalls(part.weights)
        losses = examples.costs * np.maximum(shortfalls, 0)
        objective = float(losses.sum() + 0.5 * np.square(part.weights).sum())
        excess = losses - duals * shortfalls  # What each fixed row adds to the gap.
        excess[free] = 0
        solution = Solution(part.weights, objective, part.gap + float(excess.sum()), n_steps)
        wrong = excess > _GOAL * objective / len(free)
        n_wrong = np.count_nonzero(wrong)
        if solution.converged and excess.sum() <= max(100 * _GOAL * objective, part.gap):
            return solution
        if 0 < n_wrong <= n_free and retries < 4:
            free, retries = free | wrong, retries + 1
        else:
            n_free, retries = 3 * n_free, 0
            _free_likeliest(examples, guess, n_free, free)
    solution = _solve_exactly(examples, cone)
    return replace(solution, n_steps=n_steps + solution.n_steps)


def _free_likeliest(examples: Examples, guess: Guess, count: int, free: Flags) -> None:
    """Free the rows nearest the margin. Of a crowd that lies on it, an even sample can speak for all."""
    undecided = np.flatnonzero((guess.duals > 0) & (guess.duals < examples.costs))
    if len(undecided) > count:
        free[undecided[spread(len(undecided), count)]] = True
    else:
        count = min(count, len(free))
        free[np.argpartition(np.abs(guess.shortfalls), count - 1)[:count]] = True


def _solve_exactly(examples: Examples, cone: Cone) -> Solution:
    zeros = np.zeros(examples.width)
    return _solve_part(examples, cone, _Fixed(0.0, zeros), zeros)


def _solve_part(examples: Examples, cone: Cone, fixed: _Fixed, start: Floats) -> Solution:
    """Run the interior-point method until its certified gap reaches the goal or stops shrinking."""
    best = Solution(np.zeros(examples.width), fixed.total + float(examples.costs.sum()), np.inf, 0)
    n_steps = idle = 0
    for n_steps, iterate in enumerate(iterates(examples, cone, fixed.pull, start)):
        progress.report(n_steps / (n_steps + 10))
        goal = _GOAL * abs(fixed.total + iterate.objective)
        if iterate.products > (goal if n_steps < 25 else 1e4 * goal) and not idle:
            continue
        found = _certify(examples, cone, fixed, iterate)
        idle = 1 if found.gap < 0.5 * best.gap else idle + 1
        best = found if found.gap < best.gap else best
        if best.gap <= 10 * goal or idle > _PATIENCE:
            break
    return replace(best, n_steps=n_steps)


def _certify(examples: Examples, cone: Cone, fixed: _Fixed, iterate: Iterate) -> Solution:
    """Turn an iterate into exactly feasible weights, with equality where a link binds, and their gap."""
    duals = np.minimum(iterate.point.duals[: len(examples.y)], examples.costs)
    bound = fixed.total + duals.sum() - 0.5 * np.square(cone.project(fixed.pull + examples.pull(duals))).sum()
    found = []
    for trend in (3.0, 0.3, 0.0):  # Try first with every link that might bind, last with none.
        weights = cone.project(iterate.point.weights, iterate.link_trends < trend)
        losses = examples.costs * np.maximum(examples.shortfalls(weights), 0)
        objective = float(fixed.total + losses.sum() + (weights * (0.5 * weights - fixed.pull)).sum())
        found.append(Solution(weights, objective, max(objective - float(bound), 0.0), 0))
        if found[-1].gap <= 10 * _GOAL * abs(objective):
            break
    least = min(solution.gap for solution in found)
    return next((solution for solution in found if solution.gap <= 10 * least), found[-1])
