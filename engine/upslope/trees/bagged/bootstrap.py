"""The rows that a forest's tree is given."""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import helper, kernel
from upslope.kernels.random_bits import random_below
from upslope.trees.histogram import WEIGHT_RANGE


class Bootstrap(NamedTuple):
    """Draws with replacement, by Walker's alias method if rows have weights. Without draws, all count."""

    n_draws: int
    keep: Floats  # (rows,) the chance that a drawn row is kept, or empty
    alias: Ints  # (rows,) the row that otherwise takes its place
    weights: Ints  # (rows,) in fixed point, for when there are no draws

    @classmethod
    def of(cls, n_rows: int, weights: Floats | None, n_draws: int) -> Self:
        keep, alias, fixed = np.empty(0), np.empty(0, np.int64), np.ones(n_rows, np.int64)
        if weights is not None:
            shares = weights / weights.max()
            shares /= shares.sum()
            if n_draws:
                keep, alias = shares * n_rows, np.arange(n_rows)
                _pair_aliases(keep, alias, np.argsort(keep, kind="stable"))
            else:
                fixed = np.ceil(shares * WEIGHT_RANGE).astype(np.int64)
        return cls(n_draws, keep, alias, fixed)


@helper
def draw_rows(bootstrap: Bootstrap, state: Ints, weights: Ints) -> None:
    """Give each row its weight in one tree."""
    n_draws, keep, alias, fixed = bootstrap
    for row in range(len(weights)):
        weights[row] = 0 if n_draws else fixed[row]
    for _ in range(n_draws):
        drawn = np.uint64(random_below(state, len(weights)))
        if len(keep) and random_below(state, 1 << 31) >= keep[drawn] * (1 << 31):
            drawn = np.uint64(alias[drawn])
        weights[drawn] += 1


@kernel
def _pair_aliases(keep: Floats, alias: Ints, ascending: Ints) -> None:
    """Top up each row whose chance `keep` is below 1 from the heaviest row that has some to spare."""
    light, heavy = 0, len(keep) - 1
    while light < heavy:
        donor = ascending[heavy]
        if keep[donor] < 1:
            heavy -= 1
            needy = donor
        else:
            needy = ascending[light]
            light += 1
        alias[needy] = ascending[heavy]
        keep[ascending[heavy]] -= 1 - keep[needy]
