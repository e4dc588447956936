"""Rows that are copies of one another, told apart from rows that merely coincide."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Ints

MANY = 0.01  # From this share of the rows, copies affect tuning and intervals, and are worth a caution.

_FEWEST_DISTINCT = 50
_OVER_CHANCE, _OVER_NEAR_MISSES = 10, 3  # Repeated rows must outnumber each of these by this factor.

Columns = Sequence["pd.Series[Any]"]


def find_originals(columns: Columns) -> Ints | None:
    """Each row's first equal, by position. None if rows repeat only by chance, or never."""
    if (kinds := equal_rows(columns)) is None:
        return None
    _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
    distinct = [_codes(column.take(firsts)) for column in columns]
    return None if _may_coincide(distinct, int(np.count_nonzero(counts > 1))) else firsts[kinds]


def equal_rows(columns: Columns) -> Ints | None:
    """A number from 0 for each row, which equal rows share. None if no two are equal."""
    size = len(columns[0])
    rows, kinds = np.arange(size), np.zeros(size, np.intp)
    for column in columns:
        # A row that already differs from all the others needs no further look.
        kinds = pd.factorize(kinds * size + _codes(column.take(rows)))[0]
        shared = np.bincount(kinds)[kinds] > 1
        if not shared.any():
            return None
        rows, kinds = rows[shared], kinds[shared]
    numbers = np.arange(size) + size
    numbers[rows] = kinds
    return pd.factorize(numbers)[0]


def _codes(column: "pd.Series[Any]") -> Ints:
    return pd.factorize(column, use_na_sentinel=False)[0]


def _may_coincide(distinct: list[Ints], n_repeated: int) -> bool:
    """Whether chance could explain that this many of the distinct rows occur more than once.

    It could if independent columns would match about as often. Columns are seldom independent, so it also
    could if many rows match in all columns but one: chance makes such near misses, and copying does not.
    """
    size, counts = len(distinct[0]), [np.bincount(codes) for codes in distinct]
    matching_pairs = size**2 / 2 * np.prod([np.sum((each / size) ** 2) for each in counts])
    if size < _FEWEST_DISTINCT or n_repeated <= _OVER_CHANCE * matching_pairs:
        return True
    few = n_repeated / _OVER_NEAR_MISSES
    if any(size - len(each) < few for each in counts):
        return False  # One column all but identifies a row, as an exact amount or a key does.
    # Random factors hash each row as a sum, from which one column at a time can be taken out.
    factors = np.random.default_rng(0).integers(2**62, size=len(distinct))
    whole = sum(factor * codes for factor, codes in zip(factors, distinct, strict=True))
    without_one = (whole - factor * codes for factor, codes in zip(factors, distinct, strict=True))
    return any(size - len(pd.unique(hashes)) >= few for hashes in without_one)
