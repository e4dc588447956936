"""Folds for cross-validation, which keep groups whole and never learn from later dates."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from upslope.arrays import Floats, Ints
from upslope.errors import InputError
from upslope.trees.boosted.losses import LogLoss, Loss

FOLDS = 5
FEWEST_GROUPS = 5
DATE_CUTS = ((0.8, np.inf), (0.6, 0.8), (0.4, 0.6))  # Each fold scores these shares of the rows, by date.


class Fold(NamedTuple):
    fitted: Ints
    scored: Ints


class RowOrigins(NamedTuple):
    """Each row's group and its place in time, as whole numbers from 0."""

    groups: Ints | None = None
    dates: Ints | None = None

    @classmethod
    def of(cls, groups: ArrayLike | None, dates: ArrayLike | None, n_rows: int) -> "RowOrigins":
        """A row without a group is a group of its own."""
        group_codes, date_codes = _codes(groups, "groups", n_rows), _codes(dates, "dates", n_rows)
        if date_codes is not None and date_codes.min() < 0:
            raise InputError(
                f"dates is missing in row {date_codes.argmin()}, which is then neither early nor late. "
                "Fill it in, or leave the row out."
            )
        if group_codes is not None:
            group_codes = np.where(group_codes < 0, n_rows + np.arange(n_rows), group_codes)
        return cls(group_codes, date_codes)

    def take(self, rows: Ints) -> "RowOrigins":
        return RowOrigins(*(None if codes is None else codes[rows] for codes in self))

    def folds(self, y: Floats, loss: Loss, random: np.random.RandomState) -> list[Fold]:
        """Up to five folds, or none if there is too little to hold some out."""
        rows = np.arange(len(y))
        if self.groups is None and self.dates is not None:
            folds = [Fold(rows, rows)] * len(DATE_CUTS)
        else:
            groups = rows if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
            folds = deal_folds(y, groups, random.permutation(groups.max() + 1), loss, FOLDS)
        if self.dates is None:
            return folds
        counts = np.bincount(self.dates)
        shares = ((counts.cumsum() - counts) / len(y))[self.dates]  # of the rows that are earlier
        shares *= max(1, DATE_CUTS[0][0] / (shares.max() or 1) + 1e-9)  # The last date is always scored.
        dated = []
        for index, (fitted, scored) in enumerate(folds):
            start, end = DATE_CUTS[index % len(DATE_CUTS)]
            fold = Fold(
                fitted[shares[fitted] < start], scored[(shares[scored] >= start) & (shares[scored] < end)]
            )
            if len(fold.fitted) and len(fold.scored) and loss.takes(y[fold.fitted]):
                dated.append(fold)
        return dated


def enough_folds(folds: list[Fold], n_rows: int) -> list[Fold]:
    """The first folds, until they score this many rows."""
    return folds[: 1 + int(np.searchsorted(np.cumsum([len(fold.scored) for fold in folds]), n_rows))]


def deal_folds(y: Floats, groups: Ints, shuffled: Ints, loss: Loss, n_folds: int) -> list[Fold]:
    """Each fold's rows to fit and to score, or no folds if there is too little to hold some out.

    The `shuffled` groups are dealt in turn, sorted by outcome so that each fold has its share of a rare one.
    """
    enough = len(shuffled) >= FEWEST_GROUPS
    if loss.counts_events:
        events, others = (np.bincount(groups, kind) > 0 for kind in (y > 0, y == 0))
        shuffled = shuffled[np.lexsort((others[shuffled], events[shuffled]))]
        enough &= events.sum() >= 2 and (not isinstance(loss, LogLoss) or others.sum() >= 2)
    if not enough:
        return []
    fold_of_group = np.empty(len(shuffled), np.intp)
    fold_of_group[shuffled] = np.arange(len(shuffled)) % n_folds
    fold_of = fold_of_group[groups]
    return [Fold(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(n_folds)]


def _codes(labels: ArrayLike | None, name: str, n_rows: int) -> Ints | None:
    """Labels as their ranks, and missing ones as -1."""
    if labels is None:
        return None
    if np.shape(labels) != (n_rows,):
        raise InputError(
            f"{name} has shape {np.shape(labels)}. Give one value for each of the {n_rows} rows."
        )
    values = pd.Series(labels)
    if name == "dates" and pd.api.types.infer_dtype(np.asarray(values.dropna())) in ("string", "mixed"):
        try:
            values = pd.to_datetime(values.astype(object), format="ISO8601", utc=True)
        except (ValueError, TypeError) as error:
            raise InputError(
                "dates holds text that is not of the form 2024-01-31, so its order is unclear. "
                "Convert it with pandas.to_datetime."
            ) from error
    elif name == "dates" and isinstance(values.dtype, pd.CategoricalDtype):
        values = pd.Series(np.asarray(values))
    return pd.factorize(values, sort=name == "dates")[0]
