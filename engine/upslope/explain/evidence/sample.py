"""The rows that advice is drawn from, and the cross-validated boosted fits on them that price each sign."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from upslope import progress
from upslope.arrays import Bytes, Floats, Ints
from upslope.data.assigning import likely_codes
from upslope.data.spread import CURVE_ROWS, sample_rows
from upslope.errors import InputError, listed
from upslope.explain.cost import numbered
from upslope.explain.curves import dependences
from upslope.kernels.parallel import run_tasks
from upslope.model.codes import Codes
from upslope.model.frames import as_column
from upslope.model.ordered import order_of, ranks_in
from upslope.model.schema import Column, Rows, Schema
from upslope.trees.boosted.booster import Booster, BoostSettings, boost
from upslope.trees.boosted.estimators import BoostedClassifier, BoostedRegressor
from upslope.trees.boosted.folds import Fold as Split
from upslope.trees.boosted.folds import deal_folds
from upslope.trees.boosted.losses import LOSSES, LossName
from upslope.trees.boosted.tuning import validation_curve
from upslope.trees.ensemble import Ensemble
from upslope.trees.estimator import Training
from upslope.trees.prediction import sum_trees

LEAST_CLASS_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Sample:
    schema: Schema
    loss: LossName
    matrix: Floats
    y: Floats
    weights: Floats
    groups: Ints  # from 0

    @classmethod
    def of(
        cls,
        X: Rows,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        loss: LossName,
        groups: ArrayLike | None,
        codes: Codes = None,
    ) -> Self:
        """Check the input as a boosted fit would, and leave out rows of weight zero."""
        if loss not in LOSSES:
            raise InputError(f"There is no loss {loss!r}. Choose from {listed(LOSSES)}.")
        y = as_column(y)
        if (order := order_of(y)) is not None and loss in ("squared_error", "log_loss"):
            y, loss = ranks_in(y), "squared_error" if len(order) > 2 else loss
        checker = _estimator(BoostSettings(loss=LOSSES[loss]))
        table, target, weights, _ = checker._training_data(X, y, sample_weight)
        matrix = table.matrix()
        weights = np.ones(len(target)) if weights is None else weights
        schema = checker.schema_.with_codes(codes)
        sample = cls(schema, loss, matrix, target, weights, numbered(groups, len(target)))
        sample = sample if weights.all() else sample._take(np.flatnonzero(weights))
        LOSSES[loss].check(sample.y)
        return sample

    def spotted_codes(self) -> dict[str, tuple[float, ...]]:
        """The numbers that look like special codes and are not declared."""
        spotted = {
            column.name: likely_codes(column.ordinary(values))
            for column, values in zip(self.schema.columns, self.matrix.T, strict=True)
            if column.kind == "number"
        }
        return {name: codes for name, codes in spotted.items() if codes}

    def with_codes(self, more: Mapping[str, tuple[float, ...]]) -> Self:
        columns = (
            replace(each, codes=(*each.codes, *more.get(each.name, ()))) for each in self.schema.columns
        )
        return replace(self, schema=Schema(tuple(columns)))

    @cached_property
    def ordinary(self) -> Floats:
        """The matrix, with special codes as missing values."""
        if not any(column.codes for column in self.schema.columns):
            return self.matrix
        return np.column_stack(list(map(Column.ordinary, self.schema.columns, self.matrix.T)))

    @property
    def informative_rows(self) -> int:
        """The number of rows, but at most three for each case of a rare outcome."""
        if not LOSSES[self.loss].counts_events:
            return len(self.y)
        n_events = int(np.count_nonzero(self.y))
        return min(len(self.y), 3 * n_events, 3 * (len(self.y) - n_events * (self.loss == "log_loss")))

    def by_group(self) -> Self:
        return self._take(np.argsort(self.groups, kind="stable"))

    def thinned(self, most: int) -> Self:
        """At most this many rows. A rare outcome gets up to half of them, and is weighted back down."""
        if len(self.y) <= most:
            return self
        if not LOSSES[self.loss].counts_events:
            return self._take(np.sort(sample_rows(len(self.y), most)))
        rare, common = sorted((np.flatnonzero(self.y > 0), np.flatnonzero(self.y == 0)), key=len)
        n_rare = min(len(rare), most // 2)
        weights, kept = self.weights.copy(), []
        for rows, size in ((rare, n_rare), (common, most - n_rare)):
            weights[rows] *= len(rows) / max(size, 1)
            kept.append(rows[sample_rows(len(rows), size)])
        return replace(self, weights=weights)._take(np.sort(np.concatenate(kept)))

    def balanced(self) -> Self:
        """With a rare class weighted up, which steadies boosting's steps and reverses no effect."""
        share = np.average(self.y, weights=self.weights)
        rare = min(share, 1 - share)
        if self.loss != "log_loss" or rare >= LEAST_CLASS_SHARE:
            return self
        factor = LEAST_CLASS_SHARE / (1 - LEAST_CLASS_SHARE) * (1 - rare) / rare
        return replace(self, weights=self.weights * np.where(self.y == (share < 0.5), factor, 1))

    def most_telling(self, most: int, include: Sequence[str]) -> Ints:
        """The features whose average effect in one boosted fit varies most, with those in `include` first."""
        estimator, weights = _estimator(small_trees(len(self.y), self.loss)), self.balanced().weights
        model = estimator.fit(self.schema.decode(self.ordinary), self.y, weights)
        rows = self.ordinary[sample_rows(len(self.y), CURVE_ROWS)]
        sizes = [
            np.where(np.isnan(values), effect.missing_average, effect.at(np.nan_to_num(values))).std()
            for effect, values in zip(
                dependences(model, self.schema.decode(rows)).values(), self.ordinary.T, strict=True
            )
        ]
        return np.sort(np.lexsort((sizes, np.isin(self.schema.names, include)))[-most:])

    def only(self, kept: Ints) -> Self:
        schema = Schema(tuple(self.schema.columns[index] for index in kept))
        return replace(self, schema=schema, matrix=np.ascontiguousarray(self.matrix[:, kept]))

    def training(self) -> Training:
        categorical = [column.kind == "category" for column in self.schema.columns]
        return Training.of(self.ordinary, categorical, self.y, self.weights if np.ptp(self.weights) else None)

    def _take(self, rows: Ints) -> Self:
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return replace(
            self, matrix=self.matrix[rows], y=self.y[rows], weights=self.weights[rows], groups=groups
        )


def _estimator(settings: BoostSettings) -> BoostedClassifier | BoostedRegressor:
    loss = settings.loss.name
    model = BoostedClassifier() if loss == "log_loss" else BoostedRegressor(loss=loss)
    return model.set_params(
        n_estimators=settings.n_trees,
        learning_rate=settings.learning_rate,
        max_leaf_nodes=settings.max_leaves,
        min_samples_leaf=settings.min_rows,
        fading=settings.fading,
    )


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
    """Boosted fits that are alike in everything but one feature's sign.

    In each fold, one unconstrained fit learns every effect. A feature is averaged out of it, and boosting
    goes on from there with that feature free, forced up and forced down. Whole refits would differ by chance,
    and a sign's bounds slow the learning of the other effects, which would count against a right sign.
    """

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
