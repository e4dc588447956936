"""The weights that signs and an order allow, written as G·w ≥ 0."""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.jit import helper, kernel
from upslope.svm.dense import cholesky


class Links(NamedTuple):
    """The rows of G, which have two entries at most: first each sign, then each step of the order."""

    places: Ints  # (links, 2) columns
    factors: Floats  # (links, 2)


class Cone(NamedTuple):
    low: Floats  # (width,) 0 or −∞
    high: Floats  # (width,) 0 or ∞
    chain: Ints  # the ordered weights, smallest first
    links: Links

    @classmethod
    def of(cls, signs: Ints, chain: Ints) -> Self:
        """The cone over the features and a free intercept. No feature may be pinned: see `implied_signs`."""
        signed = np.flatnonzero(signs)
        count = len(signed) + len(chain[1:])
        places, factors = np.empty((count, 2), np.intp), np.zeros((count, 2))
        places[: len(signed)], factors[: len(signed), 0] = signed[:, None], signs[signed]
        places[len(signed) :, 0], places[len(signed) :, 1] = chain[1:], chain[:-1]
        factors[len(signed) :] = 1, -1
        low, high = np.full(len(signs) + 1, -np.inf), np.full(len(signs) + 1, np.inf)
        low[:-1][signs > 0] = high[:-1][signs < 0] = 0
        return cls(low, high, chain, Links(places, factors))

    @property
    def n_links(self) -> int:
        return len(self.links.places)

    def project(self, weights: Floats, tight: Flags | None = None) -> Floats:
        """The nearest allowed weights, with equality on the `tight` links. All links hold exactly."""
        nearest = weights.copy()
        tight = np.zeros(self.n_links, np.bool_) if tight is None else tight
        _project(self, tight, np.empty((len(self.chain), 5)), self.low.copy(), self.high.copy(), nearest)
        return nearest


def implied_signs(signs: Ints, chain: Ints) -> tuple[Ints, Flags]:
    """Carry signs along the order. Returns every sign that follows, and the features pinned at zero.

    A weight ranked above a positive one is positive, and one ranked below a negative one is negative.
    """
    rising, falling = signs > 0, signs < 0
    rising[chain] = np.logical_or.accumulate(rising[chain])
    falling[chain[::-1]] = np.logical_or.accumulate(falling[chain[::-1]])
    return rising.astype(np.int8) - falling, rising & falling


@helper
def link_value(links: Links, link: int, weights: Floats) -> float:
    """(G·w)[link]."""
    places, factors = links
    return factors[link, 0] * weights[places[link, 0]] + factors[link, 1] * weights[places[link, 1]]


@helper
def add_link(links: Links, link: int, amount: float, total: Floats) -> None:
    """total += amount × G[link]."""
    total[links.places[link, 0]] += amount * links.factors[link, 0]
    total[links.places[link, 1]] += amount * links.factors[link, 1]


@kernel
def factorise(gram: Floats, links: Links, stiffness: Floats, lower: Floats) -> float:
    """Put the Cholesky factor of gram + Gᵀ·diag(stiffness)·G in `lower`. Returns what `cholesky` does."""
    for row in range(len(lower)):
        for column in range(row + 1):
            lower[row, column] = gram[row, column]
    for link in range(len(stiffness)):
        for end in range(2):
            add_link(links, link, stiffness[link] * links.factors[link, end], lower[links.places[link, end]])
    return cholesky(lower)


_SUM, _SIZE, _LOW, _HIGH, _VALUE = range(5)


@kernel
def _project(cone: Cone, tight: Flags, blocks: Floats, low: Floats, high: Floats, weights: Floats) -> None:
    """Pool adjacent violators along the chain, each block clipped to its members' bounds."""
    chain = cone.chain
    n_signs = len(tight) - max(len(chain) - 1, 0)
    for link in range(n_signs):
        if tight[link]:
            low[cone.links.places[link, 0]] = high[cone.links.places[link, 0]] = 0.0
    n_blocks = 0
    for rank in range(len(chain)):
        total, size, floor, ceiling = weights[chain[rank]], 1.0, low[chain[rank]], high[chain[rank]]
        value = min(max(total, floor), ceiling)
        tied = rank > 0 and tight[n_signs + rank - 1]
        while tied or (n_blocks > 0 and blocks[n_blocks - 1, _VALUE] > value):
            n_blocks, tied = n_blocks - 1, False
            below = blocks[n_blocks]
            total, size = total + below[_SUM], size + below[_SIZE]
            floor, ceiling = max(floor, below[_LOW]), min(ceiling, below[_HIGH])
            value = min(max(total / size, floor), ceiling)
        block = blocks[n_blocks]
        block[_SUM], block[_SIZE], block[_LOW], block[_HIGH] = total, size, floor, ceiling
        block[_VALUE] = value
        n_blocks += 1
    for place in range(len(weights)):
        weights[place] = min(max(weights[place], low[place]), high[place])
    rank = 0
    for index in range(n_blocks):
        for _ in range(int(blocks[index, _SIZE])):
            weights[chain[rank]] = blocks[index, _VALUE]
            rank += 1
