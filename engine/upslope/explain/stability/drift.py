"""The population stability index (PSI): how far a column's values have moved from the training rows'."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from upslope.arrays import Floats, Ints
from upslope.model.schema import Column

BINS, MOST_LEVELS = 10, 20
SOME, MUCH = 0.1, 0.25  # The customary marks of a shift.
EMPTY_BIN = 0.5  # Rows, since the logarithm of none is infinite.
_CHANCE = 0.01


class Shift(NamedTuple):
    """One column's PSI in all the later rows, and then in each of their periods."""

    psi: Floats
    chance: Floats  # that so few rows would differ as much if nothing had changed
    tells_time: bool  # whether each period has one value of it, like a year of sale

    @property
    def marked(self) -> Floats:
        """The PSI where it counts as a shift, and 0 elsewhere."""
        return self.marked_among(1)

    def marked_among(self, n_comparisons: int) -> Floats:
        """`marked`, allowing for the largest of many shifts having been picked (Bonferroni)."""
        return np.where((self.chance < _CHANCE / n_comparisons) & (self.psi >= SOME), self.psi, 0.0)


def shift_of(before: "pd.Series[Any]", after: "pd.Series[Any]", periods: Ints, n_periods: int) -> Shift:
    """`periods` gives each later row's, or -1. Every row counts alike."""
    baseline, bins = _binned(before, after)
    size = len(baseline)
    counts = np.bincount((periods.astype(np.intp) + 1) * size + bins, minlength=(n_periods + 1) * size)
    counts = counts.reshape(-1, size)
    counts[0] = counts.sum(axis=0)
    used = (baseline > 0) | (counts > 0)
    rows = counts.sum(axis=1)
    old, new = np.maximum(baseline, EMPTY_BIN) / len(before), np.maximum(counts, EMPTY_BIN) / rows[:, None]
    psi = np.where(used, (new - old) * np.log(new / old), 0).sum(axis=1)
    # A G-test. The PSI itself is near chi-squared only with many rows in every bin.
    g = 2 * (_log_likelihood(baseline) + _log_likelihood(counts) - _log_likelihood(baseline + counts))
    chance = chdtrc(np.maximum(used.sum(axis=1) - 1, 1), np.maximum(g, 0))
    one_value = n_periods > 0 and bool(np.all(np.count_nonzero(counts[1:], axis=1) == 1))
    return Shift(psi, chance, one_value)


def _log_likelihood(counts: Ints) -> Floats:
    return xlogy(counts, counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1)


def _binned(before: "pd.Series[Any]", after: "pd.Series[Any]") -> tuple[Ints, Ints]:
    """The earlier rows' count in each bin, and each later row's bin. The last bin is for missing values."""
    if isinstance(before.dtype, pd.CategoricalDtype):
        size = len(before.cat.categories)
        counts = np.bincount(before.cat.codes.to_numpy(np.intp) + 1, minlength=size + 1)
        places = np.full(size + 1, MOST_LEVELS + 1)
        places[1:] = np.minimum(np.argsort(np.argsort(-counts[1:], kind="stable")), MOST_LEVELS)
        baseline = np.bincount(places, counts).astype(np.intp)
        return baseline, places[after.cat.codes.to_numpy(np.intp) + 1]
    old, new = (Column.infer("", values).encode(values) for values in (before, after))
    ordered = np.sort(old[~np.isnan(old)])
    deciles = ordered[-(-len(ordered) * np.arange(1, BINS) // BINS) - 1] if len(ordered) else ordered
    # A bin includes the decile that ends it. A value at several deciles gets a bin to itself.
    edges = np.union1d(deciles, np.nextafter(deciles[1:][np.diff(deciles) == 0], -np.inf))
    ends = np.append(np.searchsorted(ordered, edges, side="right"), [len(ordered), len(old)])
    return np.diff(ends, prepend=0), np.where(np.isnan(new), len(edges) + 1, np.searchsorted(edges, new))
