"""Mehrotra's primal-dual interior-point method: slow, but sure where rounding defeats Newton's method.

Each row has a dual α in (0, cost), a surplus s > 0 beyond the margin and a loss ξ > 0, with
A·w + ξ − s = 1. Each constraint has a dual λ and a surplus, with G·w − s = 0. At the optimum
w = Aᵀ·α + Gᵀ·λ, and every product s·α and ξ·(cost − α) is zero.

With B the rows of A and then of G, and D the stiffness of each of those rows, a step (dw, dα) solves the
system below, on whichever side of it is smaller.

    dw − Bᵀ·dα = imbalance        B·dw + dα / D = wanted
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.kernels.jit import kernel
from upslope.kernels.lanes import WIDTH, lane_numbers
from upslope.svm.cone import TOLERANCE, Cone, Solution, half_square, lower_bound
from upslope.svm.dense import Factor, add_product, factorise, load_where, padded, sum_of, zeros
from upslope.svm.examples import BATCH_ROWS, ROUNDING, Examples, add_gram

_TRUSTED_PIVOT = 1e-11  # Below this, Cholesky's factor is mostly rounding error, and QR takes over.
_WIDE_FROM = 200

_substitute = partial(solve_triangular, lower=True, check_finite=False)


class Stack(NamedTuple):
    """B, over the rows that have any cost."""

    A: Floats
    costs: Floats
    places: Ints  # (constraints, 2) the columns of G's entries
    factors: Floats  # (constraints, 2)
    chain: Ints

    @classmethod
    def of(cls, examples: Examples, cone: Cone) -> Self:
        costs, (signs, signed, chain, n_constraints) = examples.costs, cone
        A = np.column_stack([examples.X, np.full(len(costs), examples.bias)])[costs > 0]
        A *= 2 * examples.target[costs > 0, None] - 1
        places = np.column_stack([np.append(signed, chain[1:]), np.append(signed, chain[:-1])])
        factors = np.tile([1.0, -1.0], (n_constraints, 1))
        factors[: len(signed)] = np.outer(signs[signed], [1, 0])
        return cls(A, costs[costs > 0], places, factors, chain)

    def constraint_values(self, weights: Floats) -> Floats:
        """G·w."""
        return (self.factors * weights[self.places]).sum(axis=1)

    def constraint_pull(self, duals: Floats) -> Floats:
        """Gᵀ·λ."""
        forces = (duals[:, None] * self.factors).ravel()
        return np.bincount(self.places.ravel(), forces, self.A.shape[1]).astype(np.float64)

    def values(self, weights: Floats) -> Floats:
        """B·w."""
        return np.append(times(self.A, weights), self.constraint_values(weights))

    def pull(self, duals: Floats) -> Floats:
        """Bᵀ·α."""
        return combination(self.A, duals[: len(self.A)]) + self.constraint_pull(duals[len(self.A) :])


def system_for(stack: Stack) -> "TallSystem | WideSystem":
    n_rows, width = stack.A.shape
    return WideSystem(stack) if width > max(_WIDE_FROM, 2 * n_rows) else TallSystem(stack)


class TallSystem:
    """Eliminate dα, which leaves I + Bᵀ·D·B: one equation a weight."""

    def __init__(self, stack: Stack) -> None:
        self.matrix = np.vstack(
            [stack.A, (np.eye(stack.A.shape[1])[stack.places] * stack.factors[..., None]).sum(1)]
        )

    def prepare(self, stiffness: Floats) -> None:
        (n_rows, width), size = self.matrix.shape, padded(self.matrix.shape[1])
        factor, batch = Factor(np.eye(size), np.zeros((size, size))), np.zeros((2, BATCH_ROWS, size))
        self.stiffness, self.basis = stiffness, None
        least_pivot = _factorise(self.matrix, np.arange(n_rows), stiffness, batch, factor, np.empty(size))
        if least_pivot < _TRUSTED_PIVOT:
            self.lower, self.basis = StackedQR.of(self.matrix.T * np.sqrt(stiffness))
        else:
            self.lower = factor.scaled[:width, :width].T / np.sqrt(factor.scaled.diagonal()[:width])

    def solve(self, imbalance: Floats, wanted: Floats) -> tuple[Floats, Floats]:
        """dw and dα."""
        if self.basis is None:
            pushed = imbalance + combination(self.matrix, self.stiffness * wanted)
            weights = _substitute(self.lower, _substitute(self.lower, pushed), trans="T")
            return weights, self.stiffness * (wanted - times(self.matrix, weights))
        # The same step as a least-squares problem, whose residual is dα / √D.
        roots = np.sqrt(self.stiffness)
        target = np.concatenate([roots * wanted, imbalance])
        overlaps = times(self.basis, target)
        residual = target - combination(self.basis, overlaps)
        return _substitute(self.lower, overlaps, trans="T"), roots * residual[: len(roots)]


class WideSystem:
    """Eliminate dw, which leaves 1 / D + A·M⁻¹·Aᵀ: one equation a row.

    M = I + Gᵀ·D·G is tridiagonal along the chain, so its factor L costs time linear in the width.
    """

    def __init__(self, stack: Stack) -> None:
        self.stack = stack

    def prepare(self, stiffness: Floats) -> None:
        A, _, places, _, chain = self.stack
        self.roots, self.constraint_stiffness = np.sqrt(stiffness[: len(A)]), stiffness[len(A) :]
        n_signs = len(places) - len(chain[1:])
        self.pivots, self.carries = np.ones(A.shape[1]), self.constraint_stiffness[n_signs:].copy()
        self.pivots[places[:n_signs, 0]] += self.constraint_stiffness[:n_signs]
        _factor_chain(chain, self.pivots, self.carries)
        self.whitened = self._whiten(A * self.roots[:, None])
        self.lower, self.basis = StackedQR.of(self.whitened)

    def solve(self, imbalance: Floats, wanted: Floats) -> tuple[Floats, Floats]:
        """dw and dα."""
        n_rows, stack = len(self.roots), self.stack
        pushed = imbalance + stack.constraint_pull(self.constraint_stiffness * wanted[n_rows:])
        both = np.concatenate([self._whiten(pushed[None])[0], np.zeros(n_rows)])
        whitened_step, scaled = both[:-n_rows], both[-n_rows:]
        for _ in range(2):  # The second round mends the first one's rounding.
            remaining = self.roots * wanted[:n_rows] - times(self.whitened, whitened_step) - scaled
            both += combination(self.basis, _substitute(self.lower, remaining))
        weights = whitened_step / np.sqrt(self.pivots)
        _carry(stack.chain[::-1].copy(), self.carries[::-1].copy(), weights[None])
        constraint_duals = self.constraint_stiffness * (wanted[n_rows:] - stack.constraint_values(weights))
        return weights, np.append(self.roots * scaled, constraint_duals)

    def _whiten(self, vectors: Floats) -> Floats:
        """L⁻¹·v for each row v, which is overwritten."""
        _carry(self.stack.chain, self.carries, vectors)
        return vectors / np.sqrt(self.pivots)


@kernel
def _factorise(
    B: Floats, rows: Ints, stiffness: Floats, batch: Floats, factor: Factor, scratch: Floats
) -> float:
    """Add Bᵀ·D·B to the matrix in `factor`, and return what `factorise` does."""
    add_gram(B, 0.0, rows, stiffness, rows, len(rows), batch, factor.scaled)
    return factorise(factor, B.shape[1], scratch)


@kernel
def _factor_chain(chain: Ints, pivots: Floats, carries: Floats) -> None:
    """Turn a diagonal and the chain's stiffnesses into M's pivots and multipliers, without subtracting."""
    for step in range(len(carries)):
        own = pivots[chain[step]]
        pivots[chain[step]] += carries[step]
        carries[step] /= pivots[chain[step]]
        pivots[chain[step + 1]] += carries[step] * own


@kernel
def _carry(chain: Ints, carries: Floats, vectors: Floats) -> None:
    """Substitute along the chain, in each row of `vectors`."""
    for row in range(len(vectors)):
        for step in range(len(carries)):
            vectors[row, chain[step + 1]] += carries[step] * vectors[row, chain[step]]


class StackedQR(NamedTuple):
    """[V I] = L·Qᵀ, so that L·Lᵀ = I + V·Vᵀ, without rounding the I away as that sum would."""

    lower: Floats  # L
    basis: Floats  # Qᵀ, whose rows are orthonormal

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        """Gram-Schmidt, repeated on a row for as long as most of it cancels."""
        count, length = vectors.shape
        lower, basis = np.zeros((count, count)), np.zeros((count, length + count))
        basis[:, :length], basis[:, length:] = vectors, np.eye(count)
        for index, row in enumerate(basis):
            before, size = np.inf, np.sqrt(np.square(row).sum())
            while size < 0.5 * before:
                overlaps = times(basis[:index], row)
                row -= combination(basis[:index], overlaps)
                lower[index, :index] += overlaps
                before, size = size, np.sqrt(np.square(row).sum())
            lower[index, index] = size
            row /= size
        return cls(lower, basis)


def times(rows: Floats, vector: Floats) -> Floats:
    """rows·vector, without BLAS."""
    found = np.empty(len(rows))
    _times(rows, vector, found)
    return found


def combination(rows: Floats, amounts: Floats) -> Floats:
    """rowsᵀ·amounts, without BLAS."""
    total = np.zeros(rows.shape[1])
    _combine(rows, amounts, total)
    return total


@kernel
def _times(rows: Floats, vector: Floats, out: Floats) -> None:
    size = len(vector)
    for row in range(len(rows)):
        total = zeros()
        for column in range(0, size, WIDTH):
            inside = lane_numbers() < size - column
            entries = load_where(rows, row * size + column, inside, zeros())
            total = add_product(total, entries, load_where(vector, column, inside, zeros()))
        out[row] = sum_of(total)


@kernel
def _combine(rows: Floats, amounts: Floats, total: Floats) -> None:
    for row in range(len(rows)):
        amount = amounts[row]
        for column in range(len(total)):
            total[column] += amount * rows[row, column]


_MAX_STEPS = 200
_REFINEMENTS = 4
_GOAL = 1e-11  # The relative gap at which work stops.
_PATIENCE = 8  # Work stops after this many steps without a better gap, which rounding error then prevents.
_FAR = 1e6  # How much further from the boundaries a second attempt starts.


class _Point(NamedTuple):
    """An iterate, or a step. `slacks[i] × duals[i]` is the i-th product to drive to zero."""

    weights: Floats  # (width,)
    slacks: Floats  # the rows' surpluses, the constraints' surpluses, the rows' losses
    duals: Floats  # the rows' duals, the constraints' duals, the rows' cost − α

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
    """Improve on `known`. If steps stall, as when columns share a large offset, restart further inside."""
    stack = Stack.of(examples, cone)
    with progress.stage(0, 0.8):
        known = _improve(stack, cone, known, 1.0)
    with progress.stage(0.8, 1):
        return known if known.converged else _improve(stack, cone, known, _FAR)


def _improve(stack: Stack, cone: Cone, known: Solution | None, distance: float) -> Solution:
    """Improve on what is `known` until the certified gap reaches the goal or stops shrinking."""
    best, least = np.zeros(stack.A.shape[1]), float(stack.costs.sum())
    bound, n_steps, idle = -np.inf, 0, 0
    for n_steps, (point, constraint_trends) in enumerate(_iterates(stack, distance)):
        progress.report(n_steps / (n_steps + 10))
        if point.products > TOLERANCE * _objective(stack, point.weights) and not idle:
            continue
        gap, duals = least - bound, np.minimum(point.duals[: len(stack.A)], stack.costs)
        bound = max(bound, lower_bound(cone, float(duals.sum()), combination(stack.A, duals)))
        for weights in _candidates(cone, point.weights, constraint_trends, stalled=idle > 2):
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


def _candidates(cone: Cone, weights: Floats, constraint_trends: Floats, stalled: bool) -> Iterator[Floats]:
    """Exactly feasible weights near an iterate's, first with equality on every constraint that might bind."""
    for trend in (3.0, 0.3, 0.03, 0.0) if stalled else (3.0, 0.3, 0.03):
        allowed = cone.project(weights, constraint_trends < trend)
        yield allowed
        # Where classes separate, a margin that rounds to just under 1 can cost more than all the rest.
        yield allowed * (1 + 1e-12)
        yield allowed * (1 + 1e-9)


def _iterates(stack: Stack, distance: float) -> Iterator[tuple[_Point, Floats]]:
    """The iterates, each with a trend for each constraint: towards 0 if it binds, and ∞ if it does not."""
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
        shortfalls = (np.arange(size) < n_rows) - stack.values(point.weights)
        ease = point.slacks / point.duals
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
    # Steps stall unless the constraints' duals start above the pull that they will have to resist.
    product = distance * costs.sum() * (disparity if len(places) else 0.2 / len(A))
    ease = product / costs
    surpluses = ease + ease**2 / (np.hypot(ease, 0.5) + 0.5)
    slacks = np.concatenate([surpluses, distance / sizes[places[:, 0]], surpluses + 1])
    return _Point(np.zeros(A.shape[1]), slacks, product / slacks)
