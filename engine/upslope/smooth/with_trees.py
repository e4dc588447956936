"""Curves for the features with a rule, and boosted trees for the rest.

Curves fitted alone take some credit for what only trees can explain, such as location. So quick trees are
fitted first, and the curves are fitted again to what those leave on rows that they have not seen. The final
trees then start from the curves.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.kernels.parallel import run_tasks
from upslope.model.output import inverse_link
from upslope.trees.binning import Bins
from upslope.trees.boosted.booster import Booster, BoostSettings
from upslope.trees.boosted.folds import Fold, deal_folds
from upslope.trees.boosted.losses import Loss
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training

PILOT_TREES, PILOT_RATE = 40, 0.3
FURTHER = 2.0  # The final trees have twice the rows and smaller steps, so they may go this much further.
FEWEST_TREES, MOST_TREES, FINAL_RATE = 60, 300, 0.06
ROWS_ROOT_A_LEAF = 4  # A tree has √rows / this many leaves.


class FreeTrees(NamedTuple):
    """The free features as the tree grower reads them."""

    training: Training  # of the free features alone
    features: Ints
    loss: Loss
    n_jobs: int | None

    @classmethod
    def of(cls, training: Training, features: Ints, loss: Loss, n_jobs: int | None) -> Self:
        bins = training.bins
        bins = Bins(bins.edges[features], bins.counts[features], bins.categorical[features])
        free = training._replace(bins=bins, binned=training.binned.take(features, axis=1))
        return cls(free, features, loss, n_jobs)

    def take(self, rows: Ints) -> Self:
        return self._replace(training=self.training.take(rows))

    def _booster(self, start: Floats, n_trees: int, rate: float, n_jobs: int | None) -> Booster:
        n_rows = len(self.training.y)
        is_small = n_rows < 3000
        settings = BoostSettings(
            n_trees,
            self.loss,
            rate,
            max_leaves=int(np.clip(np.sqrt(n_rows) / ROWS_ROOT_A_LEAF, 4, 48)),
            min_rows=5 if self.loss.link == "identity" else 10,
            subsample=0.85,
            max_features=0.65,
            l2=2.0,
            max_thresholds=4 if is_small else 12,
        )
        booster = Booster(self.training, np.zeros(len(self.features), np.int8), settings, n_jobs)
        booster.start_from(start)
        return booster

    def pilot(self, start: Floats) -> tuple[Floats, float]:
        """What quick trees add to `start` on rows that they have not seen, and how far they should go."""
        y, rows = self.training.y, np.arange(len(start))
        folds = deal_folds(y, rows, np.random.RandomState(0).permutation(rows), self.loss, 2)
        weights = np.ones(len(y)) if self.training.weights is None else self.training.weights
        added = np.zeros(len(y))

        def follow(fold: Fold) -> int:
            order, scored = np.concatenate(fold), fold.scored
            idle = np.append(weights[fold.fitted], np.zeros(len(scored)))
            part = self._replace(training=self.training.take(order)._replace(weights=idle))
            booster = part._booster(start[order], PILOT_TREES, PILOT_RATE, 1)
            best, least = 0, np.inf
            for n_trees in range(4, PILOT_TREES + 1, 4):
                booster.grow(4)
                raw = booster.raw[len(fold.fitted) :]
                error = float(
                    weights[scored] @ booster.loss.errors(y[scored], inverse_link(self.loss.link, raw))
                )
                if error >= least:
                    break
                best, least, added[scored] = n_trees, error, raw - start[scored]
            return best

        return added, PILOT_RATE * max(run_tasks(follow, folds, self.n_jobs), default=4)

    def fit(self, start: Floats, distance: float, bins: Bins) -> Ensemble:
        """The trees to add to `start`. They test the whole table, whose `bins` these are."""
        n_trees = int(np.clip(FURTHER * distance / FINAL_RATE, FEWEST_TREES, MOST_TREES))
        booster = self._booster(start, n_trees, FURTHER * distance / n_trees, self.n_jobs)
        ensemble = booster.finish()
        splits = ensemble.trees.joined.splits
        splits["feature"] = self.features[splits["feature"]]
        return replace(ensemble, bins=bins, base=ensemble.base - booster.base)
