"""The rows and features that advice is drawn from: all of them, or as many as its time allows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from upslope.arrays import Floats, Ints
from upslope.data.assigning import likely_codes
from upslope.data.spread import CURVE_ROWS, sample_rows
from upslope.errors import InputError, listed
from upslope.explain.cost import numbered
from upslope.explain.curves import dependences
from upslope.explain.evidence.signed_fits import small_trees
from upslope.model.codes import Codes
from upslope.model.schema import Column, Rows, Schema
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
