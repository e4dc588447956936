"""The made-up rows that contributions and reasons compare a row with."""

from functools import lru_cache

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.model.column_blocks import ColumnBlocks
from upslope.model.schema import Schema

ROWS = 100
HIDDEN_EXTREMES = 2  # A feature's lowest and highest values point to single rows.

_SAMPLED_ROWS = 1000


def background_of(table: ColumnBlocks | Floats, schema: Schema, weights: Floats | None = None) -> Floats:
    table = ColumnBlocks.of(table)
    if weights is not None or len(table) > _SAMPLED_ROWS:
        table = table.take(drawn_rows(len(table), weights, _SAMPLED_ROWS))
    return made_up(table.matrix(), schema)


def drawn_rows(n_rows: int, weights: Floats | None, size: int) -> Ints:
    """The same rows every time: all of them or `size`, or `size` draws in proportion to the weights."""
    if weights is None:
        return _even_draw(n_rows, min(n_rows, size))
    return np.random.default_rng(0).choice(n_rows, size, p=weights / weights.sum())


def made_up(matrix: Floats, schema: Schema) -> Floats:
    """Each feature's rounded percentiles, missing values among them, shuffled apart from the others'."""
    if not len(matrix):
        return matrix
    values = np.sort(matrix, axis=0).take(_ranks(len(matrix)), axis=0)
    is_exact = np.tile([column.has_levels for column in schema.columns], (ROWS, 1))
    for feature, column in enumerate(schema.columns):
        if column.codes:
            is_exact[:, feature] = np.isin(values[:, feature], column.codes)
    rounded = _rounded(np.where(is_exact | np.isinf(values), np.nan, values))
    values = np.sort(np.where(np.isfinite(rounded), rounded, values), axis=0)
    return np.take_along_axis(values, _shuffles(len(schema.columns)), axis=0)


def _rounded(values: Floats) -> Floats:
    """To three digits, or to a hundredth of the column's span where that is finer, as for years.

    A percentile is some row's own value, such as a salary to the cent. Zeros and constants give NaN.
    """
    with np.errstate(all="ignore"):
        span = np.fmax.reduce(values, axis=0) - np.fmin.reduce(values, axis=0)
        decimals = 2 - np.floor(np.log10(np.minimum(np.abs(values), span)))
        # Only a positive power of ten is exact.
        up, down = 10 ** np.maximum(decimals, 0), 10 ** np.maximum(-decimals, 0)
        return np.round(values * up / down) * down / up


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


def _ranks(n_rows: int) -> Ints:
    """Where the percentiles lie in a sorted column."""
    hidden = min(HIDDEN_EXTREMES, (n_rows - 1) // 2)
    return ((2 * np.arange(ROWS) + 1) * n_rows // (2 * ROWS)).clip(hidden, n_rows - 1 - hidden)


@lru_cache(maxsize=8)
def _shuffles(n_features: int) -> Ints:
    """(ROWS, features). RandomState's stream is frozen, so a saved background is known under any NumPy."""
    return np.random.RandomState(0).random_sample((n_features, ROWS)).argsort().T
