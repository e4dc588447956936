"""Cross-validated boosted fits, alike in everything but one feature's sign.

In each fold, one unconstrained fit learns every effect. A feature is then averaged out of it, and boosting
goes on from there three times: with the feature free, forced up and forced down. Whole refits would say less.
Each differs from the next by chance, and a sign's bounds slow the learning of the *other* features' effects,
which would count against a sign that is right.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from upslope import progress
from upslope.arrays import Bytes, Floats, Ints
from upslope.errors import InputError
from upslope.kernels.parallel import run_tasks
from upslope.trees.boosted.booster import Booster, BoostSettings, boost
from upslope.trees.boosted.folds import Fold as Split
from upslope.trees.boosted.folds import deal_folds
from upslope.trees.boosted.losses import LOSSES, LossName
from upslope.trees.boosted.tuning import validation_curve
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training
from upslope.trees.prediction import sum_trees

LARGE = 5000  # Rows from which three folds are enough, and trees are larger.
SMALL, REPEATS = 1500, 3  # Below this many rows, the folds are dealt several times, to average out the deal.
MOST_TREES, PATIENCE = 150, 15
FEWEST_TREES = 10  # With fewer, the trees never split on the weaker features.
QUANTILES = (0.125, 0.375, 0.625, 0.875)  # A feature is averaged out over these of its values.
TRIED_SIGNS = (0, 1, -1)


class TooFewRows(InputError):
    pass


def small_trees(n_rows: int, loss: LossName) -> BoostSettings:
    """Boosting settings that fit quickly and seldom overfit."""
    leaves = 12 if n_rows >= LARGE else 6 if n_rows >= 1000 else 4
    return BoostSettings(MOST_TREES, LOSSES[loss], 0.2, leaves, min_rows=min(20, max(2, n_rows // 25)))


class Fold(NamedTuple):
    training: Training
    fitted: Ints  # the rows of `training`
    scored: Ints  # the others
    ensemble: Ensemble  # unconstrained


@dataclass(frozen=True, eq=False)
class Trials:
    binned: Bytes
    folds: list[Fold]
    settings: BoostSettings
    repeats: int  # how many folds score each row

    @classmethod
    def prepare(cls, training: Training, groups: Ints, loss: LossName) -> Self:
        """Make each fold's unconstrained fit, with the number of trees that does best over all folds."""
        repeats, settings = REPEATS if len(groups) < SMALL else 1, small_trees(len(groups), loss)
        splits = [split for seed in range(repeats) for split in dealt_folds(training.y, groups, loss, seed)]
        free = np.zeros(training.binned.shape[1], np.int8)
        with progress.stage(0, 0.5):
            best = int(validation_curve(training, free, settings, splits, PATIENCE).argmin()) + 1
        settings = settings._replace(n_trees=max(best, FEWEST_TREES))

        def fit(split: Split) -> Fold:
            part = training.take(split[0])
            return Fold(part, *split, boost(part, free, settings, n_jobs=1))

        with progress.stage(0.5, 1):
            return cls(training.binned, run_tasks(fit, splits), settings, repeats)

    @property
    def regrowth(self) -> BoostSettings:
        """Enough trees to learn one feature's effect again, and to see it change direction with another."""
        n_trees, leaves = (30, 4) if len(self.binned) >= LARGE else (15, 3)
        return self.settings._replace(n_trees=n_trees, learning_rate=0.3, max_leaves=leaves)

    def run(self, feature: int) -> Floats:
        """(4, rows): out-of-fold raw outputs without the feature, and then with it free, up and down."""
        raw = np.zeros((1 + len(TRIED_SIGNS), len(self.binned)))
        for fold in self.folds:
            start, scored = self.without(feature, fold), self.binned[fold.scored]
            raw[:, fold.scored] += start[fold.scored]
            for outputs, sign in zip(raw[1:], TRIED_SIGNS, strict=True):
                signs = np.zeros(scored.shape[1], np.int8)
                signs[feature] = sign
                booster = Booster(fold.training, signs, self.regrowth, n_jobs=1)
                booster.start_from(start[fold.fitted])
                outputs[fold.scored] += booster.unit * sum_trees(
                    booster.grow(self.regrowth.n_trees), scored, 1
                )
        return raw / self.repeats

    def without(self, feature: int, fold: Fold) -> Floats:
        """Every row's raw output from the fold's unconstrained fit, with the feature averaged out."""
        usual = np.quantile(fold.training.binned[:, feature], QUANTILES, method="nearest")
        binned, raw = self.binned.copy(), np.full(len(self.binned), fold.ensemble.base)
        for bin_, count in zip(*np.unique(usual, return_counts=True), strict=True):
            binned[:, feature] = bin_
            raw += count / len(usual) * sum_trees(fold.ensemble.trees, binned, 1)
        return raw


def dealt_folds(y: Floats, groups: Ints, loss: LossName, seed: int) -> list[Split]:
    order = np.random.default_rng(seed).permutation(groups.max() + 1)
    folds = deal_folds(y, groups, order, LOSSES[loss], 3 if len(y) >= LARGE else 5)
    if not folds:
        raise TooFewRows(
            "There is too little to cross-validate: advice needs at least five training rows or groups, and "
            "two of each outcome. Add rows, or hold out fewer."
        )
    return folds
