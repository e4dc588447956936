"""Values to bins for another library's trees, which keep every threshold and level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.parallel import run_tasks
from upslope.model.column_blocks import ColumnBlocks, transposed
from upslope.trees.binning import THREADED_ROWS
from upslope.trees.format import WIDE_MISSING


@dataclass(frozen=True, eq=False)
class WideBins:
    """As `Bins`, with uint32 bins and any number of them. A category's level has the bin of its position."""

    edges: Sequence[Floats]  # ascending, and then +inf
    counts: Ints
    categorical: Flags

    def apply(self, table: ColumnBlocks | Floats, n_jobs: int | None = None) -> Ints:
        """The (rows, features) bins."""
        return transposed(self.apply_by_column(table, n_jobs))

    def apply_by_column(self, table: ColumnBlocks | Floats, n_jobs: int | None = None) -> Ints:
        """The (features, rows) bins."""
        columns = ColumnBlocks.of(table).columns()
        bins = np.empty((len(columns), len(table)), np.uint32)

        def find(feature: int) -> None:
            found = self.edges[feature].searchsorted(columns[feature])  # NaN sorts last.
            bins[feature] = np.where(found < self.counts[feature], found, WIDE_MISSING)

        run_tasks(find, range(len(columns)), n_jobs if len(table) > THREADED_ROWS else 1)
        return bins
