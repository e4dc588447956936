"""Folds for cross-validation."""

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.trees.boosted.losses import Loss

FEWEST_GROUPS = 5


def deal_folds(y: Floats, groups: Ints, shuffled: Ints, loss: Loss, n_folds: int) -> list[tuple[Ints, Ints]]:
    """Each fold's rows to fit and to score, or no folds if there is too little to hold some out.

    The `shuffled` groups are dealt in turn, sorted by outcome so that each fold has its share of a rare one.
    """
    enough = len(shuffled) >= FEWEST_GROUPS
    if loss in ("log_loss", "poisson"):
        events, others = (np.bincount(groups, kind) > 0 for kind in (y > 0, y == 0))
        shuffled = shuffled[np.lexsort((others[shuffled], events[shuffled]))]
        enough &= events.sum() >= 2 and (loss == "poisson" or others.sum() >= 2)
    if not enough:
        return []
    fold_of_group = np.empty(len(shuffled), np.intp)
    fold_of_group[shuffled] = np.arange(len(shuffled)) % n_folds
    fold_of = fold_of_group[groups]
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(n_folds)]
