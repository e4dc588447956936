"""Features that predict the target so well alone that they were probably recorded after it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Floats, Ints
from upslope.data.dataset import Dataset

_ROWS = 4000
_SUSPICIOUS = 0.98


def ranks_of(values: Floats) -> Floats:
    """Each value's rank, counted from 1. Equal values share their mean rank."""
    return np.asarray(pd.Series(values).rank(), np.float64)


def auc_of(ranks: Floats, members: Flags) -> float:
    """The chance that a member outranks another row (the Mann-Whitney statistic). Rows have no weights."""
    others = len(ranks) - members.sum()
    return float((ranks[members].mean() - (members.sum() + 1) / 2) / others) if others else 0.5


@dataclass(frozen=True)
class Giveaway:
    feature: str
    score: float  # on rows that it was not fitted to: AUC for yes/no, else R² of the target's ranks
    sentence: str


def find_giveaways(dataset: Dataset) -> list[Giveaway]:
    """The features that give the target away, the worst first: by value, by level or by being missing."""
    sample, found = dataset.take(_sample(dataset)), []
    y, yes_no = np.asarray(sample.y, np.float64), sample.classes is not None
    target = y if yes_no else ranks_of(y)
    for name in sample.features if np.ptp(y) else ():
        score = _score(sample.X[name], target, yes_no)
        if score >= _SUSPICIOUS:
            sentence = (
                f"{name!r} alone predicts {dataset.roles.target!r} almost perfectly "
                f"({'AUC' if sample.classes else 'R² of ranks'} {score:.3f}). If it is only known "
                "afterwards, or is worked out from the target, it gives the answer away: ignore it."
            )
            found.append(Giveaway(name, score, sentence))
    return sorted(found, key=lambda giveaway: -giveaway.score)


def gives_away(values: "pd.Series[Any]", dataset: Dataset) -> bool:
    """The same test for any column, with a value for each of the dataset's rows."""
    rows = _sample(dataset)
    y, yes_no = np.asarray(dataset.y, np.float64)[rows], dataset.classes is not None
    return bool(np.ptp(y)) and _score(values.take(rows), y if yes_no else ranks_of(y), yes_no) >= _SUSPICIOUS


def _sample(dataset: Dataset) -> Ints:
    """Shuffled rows. Classes get equal room, so that a rare one is well represented."""
    random, y = np.random.default_rng(0), dataset.y.to_numpy()
    groups = [np.flatnonzero(y == label) for label in (0, 1)] if dataset.classes else [np.arange(len(y))]
    room = _ROWS // len(groups)
    return np.concatenate([random.choice(rows, min(room, len(rows)), replace=False) for rows in groups])


def _score(values: "pd.Series[Any]", target: Floats, yes_no: bool) -> float:
    """Predict each row by the mean of the other rows in its bin."""
    bins = bins_of(values)
    others = np.bincount(bins)[bins] - 1
    sums = np.bincount(bins, target)[bins] - target
    predicted = np.where(others > 0, sums / np.maximum(others, 1), target.mean())
    if not yes_no:
        return float(1 - np.mean((predicted - target) ** 2) / target.var())
    return auc_of(ranks_of(predicted), target == 1)


def bins_of(values: "pd.Series[Any]", most: int = 200) -> Ints:
    """Bin 0 is for missing values. Each level has a bin; numbers share theirs with a few neighbours."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.codes.to_numpy(np.intp) + 1
    codes, found = pd.factorize(values, sort=True)
    n_bins = min(most, max(2, len(values) // 4))
    if len(found) <= n_bins:
        return codes + 1
    counts = np.bincount(codes[codes >= 0])
    # By the middle of each value's rows, so that a very common value, such as zero, has a bin to itself.
    middles = (np.cumsum(counts) - counts / 2) / counts.sum()
    return np.append((middles * n_bins).astype(np.intp) + 1, 0)[codes]
