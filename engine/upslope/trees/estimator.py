"""What the forest and boosting estimators share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from upslope import progress
from upslope.arrays import Bytes, Floats, Ints
from upslope.errors import InputError
from upslope.model.column_blocks import ColumnBlocks
from upslope.model.estimator import Model
from upslope.model.schema import Rows
from upslope.model.signs import Sign, Turn
from upslope.trees.binning import Bins
from upslope.trees.ensemble import Ensemble
from upslope.trees.format import SPLIT
from upslope.trees.histogram import MAX_ROWS

COUNT = Interval(Integral, 1, None, closed="left")
MAX_FEATURES = int(np.iinfo(SPLIT["feature"]).max)


class Training(NamedTuple):
    """A table as the growers read it."""

    bins: Bins
    binned: Bytes  # (rows, features)
    y: Floats
    weights: Floats | None  # all above zero

    @classmethod
    def of(
        cls,
        table: ColumnBlocks | Floats,
        categorical: ArrayLike,
        y: Floats,
        weights: Floats | None,
        n_jobs: int | None = None,
        codes: Sequence[Sequence[float]] = (),
    ) -> "Training":
        """Bin encoded rows. Those of weight zero are left out, as if they were not there."""
        table, categorical = ColumnBlocks.of(table), np.asarray(categorical, bool)
        if len(table) > MAX_ROWS or len(categorical) > MAX_FEATURES:
            raise InputError(
                f"Trees take up to {MAX_ROWS:,} rows and {MAX_FEATURES:,} features, and X has "
                f"{len(table):,} and {len(categorical):,}. Train on a sample."
            )
        if weights is not None and not weights.all():
            table, y, weights = table.take(weights > 0), y[weights > 0], weights[weights > 0]
        bins = Bins.fit(table, categorical, n_jobs, codes)
        return cls(bins, bins.apply(table, n_jobs), y, weights)

    def take(self, rows: Ints) -> "Training":
        weights = None if self.weights is None else self.weights[rows]
        return Training(self.bins, self.binned[rows], self.y[rows], weights)


class TreeModel(Model):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_estimators": [COUNT],
        "max_depth": [COUNT, None],
        "min_samples_leaf": [COUNT],
        "monotonic_cst": "no_validation",
        "codes": "no_validation",
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }
    n_jobs: int | None
    ensemble_: Ensemble
    turns_: dict[str, Turn]  # of the peaks and valleys that were given none

    def structure(self) -> Ensemble:
        check_is_fitted(self)
        return self.ensemble_

    def _raw(self, X: Rows) -> Floats:
        return self.structure().raw(self.schema_.blocks(X, type(self).__name__), self.n_jobs)

    def _binned(
        self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Training, dict[int, Sign]]:
        table, target, weights, signs = self._training_data(X, y, sample_weight)
        categorical = [column.kind == "category" for column in self.schema_.columns]
        codes = [column.codes for column in self.schema_.columns]
        with progress.unreported():
            return Training.of(table, categorical, target, weights, self.n_jobs, codes), signs
