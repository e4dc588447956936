"""The rows and features that advice is drawn from: all of them, or as many as its time allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from upslope.arrays import Floats, Ints
from upslope.data.describe.sampling import CURVE_ROWS, sample_rows
from upslope.errors import InputError, listed
from upslope.explain.cost import numbered
from upslope.explain.curves import dependences
from upslope.explain.evidence.signed_fits import small_trees
from upslope.model.estimator import Model
from upslope.model.schema import Rows, Schema
from upslope.trees.boosted.booster import BoostSettings
from upslope.trees.boosted.estimators import BoostedClassifier, BoostedRegressor
from upslope.trees.boosted.losses import LOSSES, LossName
from upslope.trees.estimator import Training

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
        cls, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None, loss: LossName, groups: ArrayLike | None
    ) -> Self:
        """Check the input as a boosted fit would, and leave out rows of weight zero."""
        if loss not in LOSSES:
            raise InputError(f"There is no loss {loss!r}. Choose from {listed(LOSSES)}.")
        checker = _estimator(BoostSettings(loss=LOSSES[loss]))
        table, target, weights, _ = checker._training_data(X, y, sample_weight)
        matrix = table.matrix()
        weights = np.ones(len(target)) if weights is None else weights
        sample = cls(checker.schema_, loss, matrix, target, weights, numbered(groups, len(target)))
        sample = sample if weights.all() else sample._take(np.flatnonzero(weights))
        LOSSES[loss].check(sample.y)
        return sample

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
        """A rare class weighted up, which steadies boosting's steps and turns no effect round."""
        share = np.average(self.y, weights=self.weights)
        rare = min(share, 1 - share)
        if self.loss != "log_loss" or rare >= LEAST_CLASS_SHARE:
            return self
        factor = LEAST_CLASS_SHARE / (1 - LEAST_CLASS_SHARE) * (1 - rare) / rare
        return replace(self, weights=self.weights * np.where(self.y == (share < 0.5), factor, 1))

    def narrowed(self, most: int, include: Sequence[str]) -> Self:
        """The features whose average effect in one boosted fit varies most, with those in `include` first."""
        model = self.balanced().fitted(small_trees(len(self.y), self.loss))
        rows = self.matrix[sample_rows(len(self.y), CURVE_ROWS)]
        sizes = [
            np.where(np.isnan(values), effect.missing_average, effect.at(np.nan_to_num(values))).std()
            for effect, values in zip(
                dependences(model, self.schema.decode(rows)).values(), self.matrix.T, strict=True
            )
        ]
        kept = np.sort(np.lexsort((sizes, np.isin(self.schema.names, include)))[-most:])
        schema = Schema(tuple(self.schema.columns[index] for index in kept))
        return replace(self, schema=schema, matrix=np.ascontiguousarray(self.matrix[:, kept]))

    def training(self) -> Training:
        categorical = [column.kind == "category" for column in self.schema.columns]
        return Training.of(self.matrix, categorical, self.y, self.weights if np.ptp(self.weights) else None)

    def fitted(self, settings: BoostSettings) -> Model:
        """An unconstrained model of all the rows."""
        return _estimator(settings).fit(self.schema.decode(self.matrix), self.y, self.weights)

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
