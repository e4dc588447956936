"""The rows that an explanation looks at."""

import numpy as np

from upslope.arrays import Floats, Ints

CURVE_ROWS = 300


def sample_rows(n_rows: int, size: int = CURVE_ROWS, weights: Floats | None = None) -> Ints:
    """Positions of at most `size` rows, always the same ones, shuffled so that any prefix is a fair sample.

    Rows of weight zero count for nothing, and are never drawn.
    """
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    return np.random.default_rng(0).choice(rows, min(size, len(rows)), replace=False)
