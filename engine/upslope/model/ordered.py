"""Ordered classes, such as low < medium < high, as one score with rising cut-points.

The chance of class k or higher is expit(score − cuts[k − 1]). It never falls as the score rises, so a
monotone score makes it monotone for every class. A class's *rank* is its place in the order, from 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from upslope.arrays import Floats
from upslope.errors import InputError, listed

MOST_CLASSES = 100
LEAST_GAP = 1e-6  # between two cut-points
UNSEEN_ROWS = 0.1  # A class without rows counts as this many, which keeps its cut-points finite.

_STEP = 1 / 16  # Scores are counted on a grid this fine.
_REACH = 20.0  # Logistic noise goes further than this for about one row in a billion.
_LARGEST_SCORE = 200.0
_NOISE = np.diff(expit(np.arange(-_REACH - _STEP / 2, _REACH + _STEP, _STEP)))


@dataclass(frozen=True, eq=False)
class OrderedClasses:
    """One of the `cuts` is 0. So the score is the log-odds of one class or higher: the *chosen* class."""

    classes: NDArray[Any]  # lowest first
    cuts: Floats  # (classes − 1,), strictly rising

    @property
    def chosen(self) -> int:
        """The chosen class's rank."""
        return int(np.searchsorted(self.cuts, 0.0)) + 1

    @property
    def sides(self) -> tuple[str, str]:
        return sides_of([str(name) for name in self.classes], self.chosen)

    def rank_of(self, name: Any) -> int:
        """For any class but the lowest, which every row reaches."""
        higher = self.classes[1:].tolist()
        if name not in higher:
            raise InputError(f"{name!r} is not a class above the lowest. Choose one of {listed(higher)}.")
        return higher.index(name) + 1

    def ranks(self, y: Any) -> NDArray[np.intp]:
        """For labels. Any other value gets -1."""
        return pd.Index(self.classes).get_indexer(pd.Index(np.asarray(y)))

    def chances(self, score: Floats) -> Floats:
        """(rows, classes): the chance of each class."""
        at_least = expit(score[:, None] - self.cuts)
        return -np.diff(at_least, axis=1, prepend=1.0, append=0.0) + 0.0

    def likeliest(self, score: Floats) -> NDArray[Any]:
        return self.classes[self.chances(score).argmax(axis=1)]


def sides_of(classes: Sequence[str], rank: int) -> tuple[str, str]:
    """The names of no and yes, where yes is the class of this rank or higher."""
    no = classes[0] if rank == 1 else f"below {classes[rank]}"
    return no, classes[rank] if rank == len(classes) - 1 else f"{classes[rank]} or higher"


def middle_rank(counts: NDArray[Any]) -> int:
    """The class that, with those above it, comes nearest to half of the rows. It is never the lowest."""
    return int(np.abs(np.cumsum(counts)[:-1] / np.sum(counts) - 0.5).argmin()) + 1


def best_cuts(score: Floats, ranks: Floats, weights: Floats | None, n_classes: int) -> Floats:
    """The cut-points at which each class's chances add up to its number of rows.

    They are the quantiles of the score plus logistic noise, at the classes' cumulative shares.
    """
    weights = np.ones(len(score)) if weights is None else weights
    score = score.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    places = (score - (lowest := score.min())) / _STEP
    below = places.astype(np.intp)
    upper = weights * (places - below)
    mass = np.append(np.bincount(below, weights - upper), 0.0) + np.bincount(below + 1, upper)
    shares = np.cumsum(np.convolve(mass, _NOISE)) / mass.sum()
    ends = lowest - _REACH + _STEP * (np.arange(len(shares)) + 0.5)

    counts = np.bincount(ranks.astype(np.intp), weights, n_classes)
    counts[counts == 0] = UNSEEN_ROWS * weights[weights > 0].mean()
    cuts = np.interp(np.cumsum(counts)[:-1] / counts.sum(), shares, ends)
    return cuts + LEAST_GAP * np.arange(len(cuts))


def ranked_probability_errors(ranks: Floats, score: Floats, cuts: Sequence[float] | Floats) -> Floats:
    """Each row's ranked probability score: its mean squared miss over all "this class or higher" chances."""
    misses = ((expit(score - cut) - (ranks > rank)) ** 2 for rank, cut in enumerate(cuts))
    return sum(misses, np.zeros(1)) / len(cuts)


def order_of(y: Any) -> NDArray[Any] | None:
    """The classes of an ordered pandas Categorical, lowest first. None for any other target."""
    dtype = getattr(y, "dtype", None)
    return dtype.categories.to_numpy() if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else None


def ranks_in(y: Any) -> Floats:
    """The ranks of an ordered pandas Categorical's rows."""
    ranks = pd.Categorical(y).codes
    if ranks.min(initial=0) < 0:
        raise InputError(f"y is missing in row {ranks.argmin()}. Give it a class, or leave the row out.")
    return ranks.astype(np.float64)
