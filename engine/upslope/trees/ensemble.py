"""A fitted sum of trees."""

from dataclasses import dataclass

from upslope import progress
from upslope.arrays import Floats
from upslope.model.column_blocks import ColumnBlocks
from upslope.trees.binning import Bins
from upslope.trees.format import Trees
from upslope.trees.prediction import sum_trees


@dataclass(frozen=True, eq=False)
class Ensemble:
    """base + Σ trees. A forest's values are already divided by its number of trees."""

    bins: Bins
    trees: Trees
    base: float

    @property
    def n_trees(self) -> int:
        return len(self.trees.starts) - 1

    def raw(self, table: ColumnBlocks | Floats, n_jobs: int | None = None) -> Floats:
        with progress.unreported():
            columns = self.bins.apply_by_column(table, n_jobs)
        return self.base + sum_trees(self.trees, columns.T, n_jobs)
