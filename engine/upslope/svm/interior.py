"""Mehrotra's primal-dual interior-point method, for the rows whose duals are free.

Each row has a dual α in (0, cost), a surplus s > 0 beyond the margin and a loss ξ > 0, with
A·w + ξ − s = 1. Each link has a dual and a surplus, with G·w − s = 0. At the optimum w = Aᵀ·α + Gᵀ·λ + the
fixed rows' pull, and every product s·α and ξ·(cost − α) is zero.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.jit import kernel, routine
from upslope.svm.cone import Cone, Links, add_link, link_value
from upslope.svm.dense import add_product, dot
from upslope.svm.examples import Examples, accumulate, multiply
from upslope.svm.smoothing import Guess
from upslope.svm.systems import system_for

_MAX_STEPS = 200
_REFINEMENTS = 4


class Point(NamedTuple):
    """An iterate, or a step. `slacks[i] × duals[i]` is the i-th product to drive to zero."""

    weights: Floats  # (width,)
    slacks: Floats  # the rows' surpluses, the links' surpluses, the rows' losses
    duals: Floats  # the rows' duals, the links' duals, the rows' cost − α


class Iterate(NamedTuple):
    point: Point
    products: float  # Σ slacks × duals: the duality gap once the equations hold
    objective: float  # less the fixed rows' constant
    link_trends: Floats  # (links,) towards 0 where a link binds, ∞ where it does not, 1 if barely


class _Equations(NamedTuple):
    imbalance: Floats  # (width,)
    wanted: Floats  # (rows + links,)
    stiffness: Floats  # (rows + links,)
    aims: Floats  # for each slack, the product aimed at over its dual


def iterates(examples: Examples, cone: Cone, fixed_pull: Floats, guess: Guess | None) -> Iterator[Iterate]:
    """Yield ever better points, in the same arrays, until the caller has enough or rounding takes over."""
    system, point = system_for(examples, cone), _centred(examples, cone, guess)
    step = Point(*(np.zeros_like(part) for part in point))
    size = len(examples.y) + cone.n_links
    equations = _Equations(np.empty(examples.width), np.empty(size), np.empty(size), step.duals.copy())
    trends, leftover, step_duals = np.ones(cone.n_links), np.empty(examples.width), step.duals[:size]
    for count in range(_MAX_STEPS):
        products, objective = _linearise(examples, cone.links, fixed_pull, point, equations)
        if not 0 < products + abs(objective) < np.inf:
            return
        yield Iterate(point, products, objective, trends)
        system.prepare(equations.stiffness)
        system.solve(equations.imbalance, equations.wanted, step.weights, step_duals)
        _aim(point, step, equations, products)
        system.solve(equations.imbalance, equations.wanted, step.weights, step_duals)
        for _ in range(_REFINEMENTS):
            # An imbalance adds half its square to the gap.
            if not _leftover(examples, cone.links, step, equations.imbalance, leftover) > 1e-4 * products:
                break
            weights, duals = np.empty(examples.width), np.empty(size)
            system.solve(leftover, np.zeros(size), weights, duals)
            step.weights[:] += weights
            step_duals += duals
        # Bold steps can cycle, so they are shortened once the method is slow to finish.
        _advance(point, step, equations, 0.995 if count < 40 else 0.9, trends)


def _centred(examples: Examples, cone: Cone, guess: Guess | None) -> Point:
    """A point whose products are all equal: near the guess, or else far from every boundary."""
    n_rows, total_cost, (places, factors) = len(examples.y), examples.costs.sum(), cone.links
    weights = np.zeros(examples.width) if guess is None else guess.weights.copy()
    shortfalls = examples.shortfalls(weights)
    distances = np.abs(shortfalls)
    reach = max(distances.sum() / n_rows, 1e-3)
    product = 0.2 * reach * total_cost / n_rows
    sizes = np.sqrt(np.einsum("ij,ij->j", examples.X, examples.X) / n_rows + 1 / total_cost)
    ranked, disparity = sizes[cone.chain], 1.0
    if len(ranked):
        sizes[cone.chain], disparity = ranked.min(), ranked.max() / ranked.min()
    surpluses = reach / sizes[places[:, 0]]  # Each would move the margins by about `reach`.
    if guess is not None:
        surpluses = 1 / (1 / surpluses + guess.link_duals / product) + (factors * weights[places]).sum(axis=1)
    elif cone.n_links:
        # Steps stall unless the links' duals start above the pull that they will have to resist.
        product = total_cost * disparity
    ease = product / examples.costs
    smaller = ease + ease**2 / (np.hypot(ease, distances / 2) + distances / 2)
    losses = smaller + np.maximum(shortfalls, 0)
    slacks = np.concatenate([smaller - np.minimum(shortfalls, 0), surpluses, losses])
    return Point(weights, slacks, product / slacks)


@kernel
def _linearise(
    examples: Examples, links: Links, fixed_pull: Floats, point: Point, equations: _Equations
) -> tuple[float, float]:
    """Set the equations of the step that aims at zero products. Returns their sum and the objective."""
    weights, slacks, duals = point
    imbalance, wanted, stiffness, aims = equations
    n_rows, size, objective = len(examples.y), len(wanted), 0.0
    for place in range(len(weights)):
        imbalance[place] = fixed_pull[place] - weights[place]
        objective += weights[place] * (0.5 * weights[place] - fixed_pull[place])
    accumulate(examples, duals, imbalance)
    multiply(examples, weights, wanted)
    for row in range(n_rows):
        wanted[row] = 1 - wanted[row]
        stiffness[row] = 1 / (slacks[row] / duals[row] + slacks[size + row] / duals[size + row])
        objective += examples.costs[row] * max(wanted[row], 0.0)
    for row in range(n_rows, size):
        add_link(links, row - n_rows, duals[row], imbalance)
        wanted[row] = -link_value(links, row - n_rows, weights)
        stiffness[row] = duals[row] / slacks[row]
    for pair in range(len(aims)):
        aims[pair] = 0.0
    return dot(slacks, duals, len(duals)), objective


@kernel
def _leftover(examples: Examples, links: Links, step: Point, imbalance: Floats, leftover: Floats) -> float:
    """The imbalance that rounding leaves after a whole step. Returns its squared length."""
    for place in range(len(leftover)):
        leftover[place] = imbalance[place] - step.weights[place]
    accumulate(examples, step.duals, leftover)
    for link in range(len(links.places)):
        add_link(links, link, step.duals[len(examples.y) + link], leftover)
    return dot(leftover, leftover, len(leftover))


@routine
def _complete(point: Point, step: Point, equations: _Equations) -> float:
    """Fill in the rest of a solved step. Returns 1 / the length at which it would leave the interior."""
    size, steepest = len(equations.wanted), 0.0
    for row in range(len(step.duals) - size):
        step.duals[size + row] = -step.duals[row]
    for pair in range(len(step.duals)):
        slack, growth = point.slacks[pair], step.duals[pair] / point.duals[pair]
        step.slacks[pair] = equations.aims[pair] - slack * (1 + growth)
        steepest = max(steepest, max(-growth, -step.slacks[pair] / slack))
    return steepest


@kernel
def _aim(point: Point, step: Point, equations: _Equations, products: float) -> None:
    """Correct the equations: the less the trial step would gain, the more the real one aims at the centre."""
    length, left = 1 / max(_complete(point, step, equations), 1.0), 0.0
    n_pairs, size = len(point.duals), len(equations.wanted)
    for pair in range(n_pairs):
        slack, dual = point.slacks[pair], point.duals[pair]
        left = add_product(left, slack + length * step.slacks[pair], dual + length * step.duals[pair])
    share = min(left / products, 1.0)
    centre = share * share * share * products / n_pairs
    trust = 1.0 if length > 0.1 else length
    for pair in range(n_pairs):
        equations.aims[pair] = (centre - trust * step.slacks[pair] * step.duals[pair]) / point.duals[pair]
    for row in range(size):
        equations.wanted[row] += equations.aims[row]
    for row in range(n_pairs - size):
        equations.wanted[row] -= equations.aims[size + row]


@kernel
def _advance(point: Point, step: Point, equations: _Equations, boldness: float, trends: Floats) -> None:
    """Take the step, or that share `boldness` of the way to the boundary."""
    length = min(boldness / _complete(point, step, equations), 1.0)
    first_link = len(equations.wanted) - len(trends)
    for link in range(len(trends)):
        pair = first_link + link
        slack_ratio = 1 + length * step.slacks[pair] / point.slacks[pair]
        trends[link] = slack_ratio / (1 + length * step.duals[pair] / point.duals[pair])
    for place in range(len(point.weights)):
        point.weights[place] += length * step.weights[place]
    for pair in range(len(point.duals)):
        point.slacks[pair] += length * step.slacks[pair]
        point.duals[pair] += length * step.duals[pair]
