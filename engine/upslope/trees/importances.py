"""How much of an ensemble's variation each feature takes part in."""

import numpy as np

from upslope.arrays import Floats
from upslope.trees.ensemble import Ensemble
from upslope.trees.prediction import sum_trees

_SHIFTS = 20


def total_effects(ensemble: Ensemble, background: Floats) -> Floats:
    """Sobol's total effects on the raw output (by Jansen's estimator), scaled to add up to 1.

    That is the mean squared change when a row takes one feature's value from another row.
    """
    n_rows, joined = len(background), ensemble.trees.joined
    shifts = np.unique(np.linspace(1, max(n_rows - 1, 1), min(_SHIFTS, n_rows)).astype(np.intp))
    donors = (shifts[:, None] + np.arange(n_rows)).ravel() % n_rows
    binned = ensemble.bins.apply(background)
    rows = np.asfortranarray(np.tile(binned, (len(shifts), 1)))
    usual, effects = sum_trees(ensemble.trees, rows, None), np.zeros(background.shape[1])
    for feature in np.union1d(joined.splits["feature"], joined.steps["feature"]):
        own = rows[:, feature].copy()
        rows[:, feature] = binned[donors, feature]
        effects[feature] = np.mean((sum_trees(ensemble.trees, rows, None) - usual) ** 2)
        rows[:, feature] = own
    return effects / (effects.sum() or 1)
