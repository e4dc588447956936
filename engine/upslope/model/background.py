"""The made-up rows that contributions and reasons compare a row with."""

from functools import lru_cache

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.model.column_blocks import ColumnBlocks

ROWS = 100
HIDDEN_EXTREMES = 2  # A feature's lowest and highest values point to single rows.

_SAMPLED_ROWS = 1000


def background_of(table: ColumnBlocks | Floats, weights: Floats | None = None) -> Floats:
    table = ColumnBlocks.of(table)
    if weights is not None or len(table) > _SAMPLED_ROWS:
        table = table.take(drawn_rows(len(table), weights, _SAMPLED_ROWS))
    return made_up(table.matrix())


def drawn_rows(n_rows: int, weights: Floats | None, size: int) -> Ints:
    """The same rows every time: all of them or `size`, or `size` draws in proportion to the weights."""
    if weights is None:
        return _even_draw(n_rows, min(n_rows, size))
    return np.random.default_rng(0).choice(n_rows, size, p=weights / weights.sum())


def made_up(matrix: Floats) -> Floats:
    """Each feature's percentiles, missing values among them, shuffled apart from the other features'."""
    return np.sort(matrix, axis=0).take(_places(*matrix.shape))


def is_made_up(background: Floats) -> bool:
    """Whether these are rows that `made_up` gave, which real rows are only by a wild chance."""
    if len(background) != ROWS:
        return False
    again = np.take_along_axis(np.sort(background, axis=0), _shuffles(background.shape[1]), axis=0)
    return np.array_equal(again, background, equal_nan=True)


# Cached, since seeding a generator would take a tenth of a small SVM's fit.
@lru_cache(maxsize=8)
def _even_draw(n_rows: int, size: int) -> Ints:
    return np.random.default_rng(0).choice(n_rows, size, replace=False)


@lru_cache(maxsize=8)
def _places(n_rows: int, n_features: int) -> Ints:
    """Where the background's cells lie in the flattened matrix of sorted columns."""
    hidden = min(HIDDEN_EXTREMES, (n_rows - 1) // 2)
    ranks = ((2 * np.arange(ROWS) + 1) * n_rows // (2 * ROWS)).clip(hidden, n_rows - 1 - hidden)
    return ranks[_shuffles(n_features)] * n_features + np.arange(n_features)


def _shuffles(n_features: int) -> Ints:
    """(ROWS, features). RandomState's stream is frozen, so a saved background is known under any NumPy."""
    return np.random.RandomState(0).random_sample((n_features, ROWS)).argsort().T
