"""The linear system of an interior-point step, solved on whichever side of it is smaller.

With B the rows of A and then of G, and D the stiffness of each of those rows, a step (dw, dα) satisfies

    dw − Bᵀ·dα = imbalance        B·dw + dα / D = wanted
"""

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.jit import kernel
from upslope.svm.cone import Cone, Links, add_link, factorise, link_value
from upslope.svm.dense import solve_lower, solve_transposed
from upslope.svm.examples import Examples, GramSpace, accumulate, multiply, weighted_gram
from upslope.svm.orthogonal import StackedQR, combination, products

_TRUSTED_PIVOT = 1e-11
_WIDE_FROM = 200


def system_for(examples: Examples, cone: Cone) -> "TallSystem | WideSystem":
    wide = examples.width > max(_WIDE_FROM, 2 * len(examples.y))
    return WideSystem(examples, cone) if wide else TallSystem(examples, cone)


class TallSystem:
    """Eliminate dα, which leaves I + Bᵀ·D·B: one equation a weight."""

    def __init__(self, examples: Examples, cone: Cone) -> None:
        self.examples, self.links = examples, cone.links
        self.space = GramSpace.of(examples.width)
        self.lower = np.zeros((examples.width, examples.width))
        self.stable: StackedQR | None = None

    def prepare(self, stiffness: Floats) -> None:
        examples, (places, factors) = self.examples, self.links
        self.stiffness, self.stable = stiffness, None
        weighted_gram(examples, stiffness, self.space)
        if factorise(self.space.gram, self.links, stiffness[len(examples.y) :], self.lower) < _TRUSTED_PIVOT:
            links = np.zeros((len(places), examples.width))
            np.add.at(links, (np.arange(len(places))[:, None], places), factors)
            self.stable = StackedQR.of(np.vstack([examples.matrix(), links]).T * np.sqrt(stiffness))

    def solve(self, imbalance: Floats, wanted: Floats, weights: Floats, duals: Floats) -> None:
        stiffness = self.stiffness
        if self.stable is None:
            _solve_tall(self.examples, self.links, self.lower, stiffness, imbalance, wanted, weights, duals)
            return
        # The same step as a least-squares problem, whose residual is dα / √D.
        (lower, basis), roots = self.stable, np.sqrt(stiffness)
        target = np.concatenate([roots * wanted, imbalance])
        weights[:] = products(basis, target)
        duals[:] = roots * (target - combination(basis, weights))[: len(roots)]
        solve_transposed(lower, weights)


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
        self.lower, self.basis = StackedQR.of(self.whitened)

    def solve(self, imbalance: Floats, wanted: Floats, weights: Floats, duals: Floats) -> None:
        n_rows, (places, factors) = len(self.roots), self.links
        forces = (self.link_stiffness * wanted[n_rows:])[:, None] * factors
        pushed = imbalance + np.bincount(places.ravel(), forces.ravel(), len(imbalance))
        both = np.concatenate([self._whiten(pushed[None])[0], np.zeros(n_rows)])
        whitened_step, scaled = both[:-n_rows], both[-n_rows:]
        for _ in range(2):  # The second round mends the first one's rounding.
            remaining = self.roots * wanted[:n_rows] - products(self.whitened, whitened_step) - scaled
            solve_lower(self.lower, remaining)
            both += combination(self.basis, remaining)
        weights[:] = whitened_step / np.sqrt(self.pivots)
        _carry(self.chain[::-1].copy(), self.carries[::-1].copy(), weights[None])
        duals[:n_rows] = self.roots * scaled
        duals[n_rows:] = self.link_stiffness * (wanted[n_rows:] - (factors * weights[places]).sum(axis=1))

    def _whiten(self, vectors: Floats) -> Floats:
        """L⁻¹·v for each row v, which is overwritten."""
        _carry(self.chain, self.carries, vectors)
        return vectors / np.sqrt(self.pivots)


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
    solve_lower(lower, weights)
    solve_transposed(lower, weights)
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
