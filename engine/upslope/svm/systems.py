"""The linear system of an interior-point step, solved on whichever side of it is smaller.

With B the rows of A and then of G, and D the stiffness of each of those rows, a step (dw, dα) satisfies

    dw − Bᵀ·dα = imbalance        B·dw + dα / D = wanted
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import kernel
from upslope.kernels.lanes import WIDTH, lane_numbers
from upslope.svm.cone import Cone
from upslope.svm.dense import Factor, add_product, factorise, load_where, padded, sum_of, zeros
from upslope.svm.examples import BATCH_ROWS, Examples, add_gram

_TRUSTED_PIVOT = 1e-11
_WIDE_FROM = 200

_substitute = partial(solve_triangular, lower=True, check_finite=False)


class Stack(NamedTuple):
    """B, over the rows that have any cost."""

    A: Floats
    costs: Floats
    places: Ints  # (links, 2) the columns of G's entries
    factors: Floats  # (links, 2)
    chain: Ints

    @classmethod
    def of(cls, examples: Examples, cone: Cone) -> Self:
        costs, (signs, signed, chain, n_links) = examples.costs, cone
        A = np.column_stack([examples.X, np.full(len(costs), examples.bias)])[costs > 0]
        A *= 2 * examples.target[costs > 0, None] - 1
        places = np.column_stack([np.append(signed, chain[1:]), np.append(signed, chain[:-1])])
        factors = np.tile([1.0, -1.0], (n_links, 1))
        factors[: len(signed)] = np.outer(signs[signed], [1, 0])
        return cls(A, costs[costs > 0], places, factors, chain)

    def link_values(self, weights: Floats) -> Floats:
        """G·w."""
        return (self.factors * weights[self.places]).sum(axis=1)

    def link_pull(self, duals: Floats) -> Floats:
        """Gᵀ·λ."""
        forces = (duals[:, None] * self.factors).ravel()
        return np.bincount(self.places.ravel(), forces, self.A.shape[1]).astype(np.float64)

    def values(self, weights: Floats) -> Floats:
        """B·w."""
        return np.append(times(self.A, weights), self.link_values(weights))

    def pull(self, duals: Floats) -> Floats:
        """Bᵀ·α."""
        return combination(self.A, duals[: len(self.A)]) + self.link_pull(duals[len(self.A) :])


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
        if (
            _factorise(self.matrix, np.arange(n_rows), stiffness, batch, factor, np.empty(size))
            < _TRUSTED_PIVOT
        ):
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
        self.roots, self.link_stiffness = np.sqrt(stiffness[: len(A)]), stiffness[len(A) :]
        n_signs = len(places) - len(chain[1:])
        self.pivots, self.carries = np.ones(A.shape[1]), self.link_stiffness[n_signs:].copy()
        self.pivots[places[:n_signs, 0]] += self.link_stiffness[:n_signs]
        _factor_chain(chain, self.pivots, self.carries)
        self.whitened = self._whiten(A * self.roots[:, None])
        self.lower, self.basis = StackedQR.of(self.whitened)

    def solve(self, imbalance: Floats, wanted: Floats) -> tuple[Floats, Floats]:
        """dw and dα."""
        n_rows, stack = len(self.roots), self.stack
        pushed = imbalance + stack.link_pull(self.link_stiffness * wanted[n_rows:])
        both = np.concatenate([self._whiten(pushed[None])[0], np.zeros(n_rows)])
        whitened_step, scaled = both[:-n_rows], both[-n_rows:]
        for _ in range(2):  # The second round mends the first one's rounding.
            remaining = self.roots * wanted[:n_rows] - times(self.whitened, whitened_step) - scaled
            both += combination(self.basis, _substitute(self.lower, remaining))
        weights = whitened_step / np.sqrt(self.pivots)
        _carry(stack.chain[::-1].copy(), self.carries[::-1].copy(), weights[None])
        link_duals = self.link_stiffness * (wanted[n_rows:] - stack.link_values(weights))
        return weights, np.append(self.roots * scaled, link_duals)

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
