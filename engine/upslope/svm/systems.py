"""The linear system of an interior-point step, solved on whichever side of it is smaller.

With B the rows of A and then of G, and D the stiffness of each of those rows, a step (dw, dα) satisfies

    dw − Bᵀ·dα = imbalance        B·dw + dα / D = wanted
"""

import numpy as np
from scipy.linalg import cho_solve

from upslope.arrays import Floats, Ints
from upslope.jit import kernel
from upslope.svm.cone import Cone, Links, add_link, factorise, link_value
from upslope.svm.dense import cholesky_solve
from upslope.svm.examples import Examples, accumulate, gram_space, multiply, weighted_gram

_TRUSTED_PIVOT = 1e-11
_WIDE_FROM = 200


def system_for(examples: Examples, cone: Cone) -> "TallSystem | WideSystem":
    wide = examples.width > max(_WIDE_FROM, 2 * len(examples.y))
    return WideSystem(examples, cone) if wide else TallSystem(examples, cone)


class TallSystem:
    """Eliminate dα, which leaves I + Bᵀ·D·B: one equation a weight."""

    def __init__(self, examples: Examples, cone: Cone) -> None:
        self.examples, self.links = examples, cone.links
        self.panel, self.gram = gram_space(examples.width)
        self.lower = np.zeros((examples.width, examples.width))

    def prepare(self, stiffness: Floats) -> None:
        self.stiffness, n_rows = stiffness, len(self.examples.y)
        weighted_gram(self.examples, stiffness, self.panel, self.gram)
        if factorise(self.gram, self.links, stiffness[n_rows:], self.lower) < _TRUSTED_PIVOT:
            places, factors = self.links
            links = np.zeros((len(places), self.examples.width))
            np.add.at(links, (np.arange(len(places))[:, None], places), factors)
            rows = np.vstack([self.examples.matrix(), links])
            self.lower[:] = _stable_factor(rows * np.sqrt(stiffness)[:, None])

    def solve(self, imbalance: Floats, wanted: Floats, weights: Floats, duals: Floats) -> None:
        _solve_tall(self.examples, self.links, self.lower, self.stiffness, imbalance, wanted, weights, duals)


class WideSystem:
    """Eliminate dw, which leaves 1 / D + A·M⁻¹·Aᵀ: one equation a row.

    M = I + Gᵀ·D·G is tridiagonal along the chain, so its factor L costs time linear in the width.
    """

    def __init__(self, examples: Examples, cone: Cone) -> None:
        self.matrix, self.links, self.chain = examples.matrix(), cone.links, cone.chain

    def prepare(self, stiffness: Floats) -> None:
        n_rows, width = self.matrix.shape
        self.roots, self.link_stiffness = np.sqrt(stiffness[:n_rows]), stiffness[n_rows:]
        n_signs = len(self.link_stiffness) - len(self.chain[1:])
        self.pivots, self.carries = np.ones(width), self.link_stiffness[n_signs:].copy()
        self.pivots[self.links.places[:n_signs, 0]] += self.link_stiffness[:n_signs]
        _factor_chain(self.chain, self.pivots, self.carries)
        self.whitened = self._whiten(self.matrix * self.roots[:, None])
        self.lower = _stable_factor(self.whitened.T)

    def solve(self, imbalance: Floats, wanted: Floats, weights: Floats, duals: Floats) -> None:
        n_rows, (places, factors) = len(self.roots), self.links
        forces = (self.link_stiffness * wanted[n_rows:])[:, None] * factors
        pushed = imbalance + np.bincount(places.ravel(), forces.ravel(), len(imbalance))
        start = self._whiten(pushed[None])[0]
        remaining = self.roots * wanted[:n_rows] - self.whitened @ start
        scaled = cho_solve((self.lower, True), remaining, check_finite=False)
        weights[:] = (start + scaled @ self.whitened) / np.sqrt(self.pivots)
        _carry(self.chain[::-1].copy(), self.carries[::-1].copy(), weights[None])
        duals[:n_rows] = self.roots * scaled
        duals[n_rows:] = self.link_stiffness * (wanted[n_rows:] - (factors * weights[places]).sum(axis=1))

    def _whiten(self, vectors: Floats) -> Floats:
        """L⁻¹·v for each row v, which is overwritten."""
        _carry(self.chain, self.carries, vectors)
        return vectors / np.sqrt(self.pivots)


def _stable_factor(rows: Floats) -> Floats:
    """The Cholesky factor of I + rowsᵀ·rows by QR, which keeps the I that forming the product rounds away."""
    return np.linalg.qr(np.vstack([rows, np.eye(rows.shape[1])]), mode="r").T


@kernel
def _solve_tall(
    examples: Examples,
    links: Links,
    lower: Floats,
    stiffness: Floats,
    imbalance: Floats,
    wanted: Floats,
    weights: Floats,
    duals: Floats,
) -> None:
    n_rows = len(examples.y)
    for place in range(len(weights)):
        weights[place] = imbalance[place]
    for row in range(len(duals)):
        duals[row] = stiffness[row] * wanted[row]
    accumulate(examples, duals, weights)
    for link in range(len(links.places)):
        add_link(links, link, duals[n_rows + link], weights)
    cholesky_solve(lower, weights)
    multiply(examples, weights, duals)
    for link in range(len(links.places)):
        duals[n_rows + link] = link_value(links, link, weights)
    for row in range(len(duals)):
        duals[row] = stiffness[row] * (wanted[row] - duals[row])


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
