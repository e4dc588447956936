"""The weights that signs and an order allow, written as G·w ≥ 0, and a bound on the optimum among them.

Each row of G is one constraint, with two entries at most. First comes each sign, then each step of the order.
"""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.jit import helper, kernel

_SUM, _MASS, _LOW, _HIGH, _VALUE, _OWN_LOW, _OWN_HIGH, _END = range(8)
_NONE_TIGHT, _EQUAL_MASSES = np.empty(0, np.bool_), np.empty(0)


class Cone(NamedTuple):
    signs: Ints  # (features,) int8
    signed: Ints  # the features that have a sign
    chain: Ints  # the ordered features, smallest weight first
    n_constraints: int

    @classmethod
    def of(cls, signs: Ints, chain: Ints) -> Self:
        """The intercept is free. No feature may be pinned: see `implied_signs`."""
        (signed,) = signs.nonzero()
        return cls(signs, signed, chain, len(signed) + max(len(chain) - 1, 0))

    def project(self, weights: Floats, tight: Flags | None = None, masses: Floats | None = None) -> Floats:
        """The nearest allowed weights, with equality on the `tight` constraints. All hold exactly.

        Where weights must be made equal, those with more mass move less.
        """
        nearest = weights.copy()
        if self.n_constraints:
            tight = _NONE_TIGHT if tight is None else tight
            masses = _EQUAL_MASSES if masses is None else masses
            _project(*self[:3], tight, masses, np.empty((len(self.signs), 8)), nearest)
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
def constraint_entries(cone: Cone, constraint: int) -> tuple[int, float, int, float]:
    """G[constraint] as a column and its factor, twice."""
    step = constraint - len(cone.signed)
    if step < 0:
        return (
            cone.signed[constraint],
            float(cone.signs[cone.signed[constraint]]),
            cone.signed[constraint],
            0.0,
        )
    return cone.chain[step + 1], 1.0, cone.chain[step], -1.0


@helper
def constraint_value(cone: Cone, constraint: int, weights: Floats) -> float:
    """(G·w)[constraint]."""
    first, first_factor, second, second_factor = constraint_entries(cone, constraint)
    return first_factor * weights[first] + second_factor * weights[second]


@kernel
def _project(
    signs: Ints, signed: Ints, chain: Ints, tight: Flags, masses: Floats, table: Floats, weights: Floats
) -> None:
    """Pool adjacent violators along the chain, each block clipped to its members' bounds."""
    for place in range(len(signs)):
        table[place, _OWN_LOW] = 0.0 if signs[place] > 0 else -np.inf
        table[place, _OWN_HIGH] = 0.0 if signs[place] < 0 else np.inf
    for constraint in range(len(signed)):
        if len(tight) and tight[constraint]:
            table[signed[constraint], _OWN_LOW] = table[signed[constraint], _OWN_HIGH] = 0.0
    top = 0
    for rank in range(len(chain)):
        place = chain[rank]
        mass = masses[place] if len(masses) else 1.0
        total, floor, ceiling = weights[place] * mass, table[place, _OWN_LOW], table[place, _OWN_HIGH]
        value = min(max(weights[place], floor), ceiling)
        tied = rank > 0 and len(tight) > 0 and tight[len(signed) + rank - 1]
        while tied or (top > 0 and table[top - 1, _VALUE] > value):
            top, tied = top - 1, False
            total, mass = total + table[top, _SUM], mass + table[top, _MASS]
            floor, ceiling = max(floor, table[top, _LOW]), min(ceiling, table[top, _HIGH])
            value = min(max(total / mass, floor), ceiling)
        table[top, _SUM], table[top, _MASS], table[top, _VALUE] = total, mass, value
        table[top, _LOW], table[top, _HIGH] = floor, ceiling
        table[top, _END] = rank
        top += 1
    for place in range(len(signs)):
        weights[place] = min(max(weights[place], table[place, _OWN_LOW]), table[place, _OWN_HIGH])
    rank = 0
    for block in range(top):
        while rank <= table[block, _END]:
            weights[chain[rank]] = table[block, _VALUE]
            rank += 1


TOLERANCE = 1e-7  # The largest relative gap that counts as converged.


class Solution(NamedTuple):
    """An answer, with a proof of how close it is."""

    weights: Floats  # the coefficients, then the intercept; every constraint holds exactly
    objective: float
    bound: float  # the optimum is no lower
    n_steps: int

    @property
    def gap(self) -> float:
        return max(self.objective - self.bound, 0.0)

    @property
    def converged(self) -> bool:
        return bool(self.gap <= TOLERANCE * self.objective < np.inf)


def half_square(vector: Floats) -> float:
    return 0.5 * float(np.add.reduce(vector * vector))


def lower_bound(cone: Cone, total: float, pull: Floats) -> float:
    """Σα − ½‖project(Aᵀ·α)‖², from `total` and `pull`. If 0 ≤ αᵢ ≤ costᵢ, the optimum is no lower."""
    return total - half_square(cone.project(pull))
