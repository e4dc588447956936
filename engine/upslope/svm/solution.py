"""An answer, with a proof of how close it is.

For any duals with 0 ≤ αᵢ ≤ costᵢ, Σα − ½‖project(Aᵀ·α)‖² is a lower bound on the optimum.
"""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.svm.cone import Cone

TOLERANCE = 1e-7  # The largest relative gap that counts as converged.


class Solution(NamedTuple):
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
    """From Σα and Aᵀ·α."""
    return total - half_square(cone.project(pull))
