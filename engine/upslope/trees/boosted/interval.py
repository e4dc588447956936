"""A prediction interval whose two ends obey the signs.

Each end is a boosted quantile plus a constant. Trees fit their own rows too closely, so the constants are set
on rows that were held out (conformalised quantile regression). Adding a constant, undoing a logarithm and
taking the least or the greatest of two models all keep a sign, a peak and a valley.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.model.codes import Codes
from upslope.model.schema import Signs
from upslope.trees.boosted.estimators import BoostedRegressor
from upslope.trees.boosted.folds import RowOrigins, enough_folds
from upslope.trees.boosted.losses import Quantile, weighted_quantile

COVERAGE = 0.8
FEWEST_ROWS = 50
ROWS_SCORED = 3000  # They set the coverage to within about 0.7 points.


class Interval(NamedTuple):
    models: tuple[BoostedRegressor, BoostedRegressor]
    shifts: tuple[float, float]
    logged: bool  # whether the models predict the target's logarithm
    floor: float

    @classmethod
    def fit(
        cls,
        X: pd.DataFrame,
        y: Floats,
        weights: Floats | None,
        signs: Signs,
        codes: Codes = None,
        groups: ArrayLike | None = None,
        dates: ArrayLike | None = None,
    ) -> Self | None:
        """None if there is too little to hold rows out. Peaks and valleys must have their turns."""
        folds = RowOrigins.of(groups, dates, len(y)).folds(y, Quantile(), np.random.RandomState(0))
        if len(y) < FEWEST_ROWS or not (folds := enough_folds(folds, ROWS_SCORED)):
            return None
        logged, floor = bool(y.min() > 0), 0.0 if y.min() == 0 else -np.inf
        target = np.log(y) if logged else y

        def fit_ends(rows: Ints, step: int) -> tuple[BoostedRegressor, BoostedRegressor]:
            progress.report(step / (len(folds) + 1))
            part = X.take(rows), target[rows], None if weights is None else weights[rows]
            with progress.unreported():
                shares = (1 - COVERAGE) / 2, (1 + COVERAGE) / 2
                low, high = (_model(share, len(y), signs, codes).fit(*part) for share in shares)
            return low, high

        fits = [fit_ends(fold.fitted, step) for step, fold in enumerate(folds)]
        unseen = [
            [model.predict(X.take(fold.scored)) for model in fit]
            for fit, fold in zip(fits, folds, strict=True)
        ]
        scored = np.concatenate([fold.scored for fold in folds])
        misses = target[scored] - np.hstack(unseen)
        misses[1, y[scored] == floor] = -np.inf  # No upper end lies below the floor.
        shifts = _shifts(misses, None if weights is None else weights[scored])
        # The shifts were measured for the folds' fits, so keep the first. With dates, refit on the latest.
        return cls(
            fits[0] if dates is None else fit_ends(np.arange(len(y)), len(folds)), shifts, logged, floor
        )

    def ends(self, matrix: Floats) -> Floats:
        """(2, rows): the lower and the upper end for encoded rows."""
        ends = [model.response(matrix) + shift for model, shift in zip(self.models, self.shifts, strict=True)]
        return np.sort(np.exp(ends) if self.logged else np.maximum(ends, self.floor), axis=0)


def _model(share: float, n_rows: int, signs: Signs, codes: Codes) -> BoostedRegressor:
    return BoostedRegressor(
        120,
        loss="quantile",
        quantile=share,
        learning_rate=0.15,
        max_leaf_nodes=int(np.clip(np.sqrt(n_rows) / 5, 3, 24)),
        min_samples_leaf=min(20, n_rows // 10),
        subsample=0.7,
        monotonic_cst=signs,
        codes=codes,
    )


def _shifts(misses: Floats, weights: Floats | None) -> tuple[float, float]:
    """The constants for both ends. If ties leave too few rows below the interval, more may lie above it."""
    low = weighted_quantile(misses[0], (1 - COVERAGE) / 2, weights)
    below = float(np.average(misses[0] < low, weights=weights))
    return low, weighted_quantile(misses[1], COVERAGE + below, weights)
