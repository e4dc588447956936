"""A fitted sum of trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.model.claim import Claim
from upslope.model.column_blocks import ColumnBlocks
from upslope.model.form import Inputs
from upslope.model.function import Answer, Function, Inquiry, Trace
from upslope.model.language import Language, Value
from upslope.model.output import Link, Output
from upslope.model.schema import Rows
from upslope.trees.binning import Bins, WideBins
from upslope.trees.format import LEVEL_SET, Trees
from upslope.trees.prediction import sum_trees


@dataclass(frozen=True, eq=False)
class Ensemble(Function):
    """base + Σ trees. A forest's values are already divided by its number of trees.

    The kernels that explain it are in `exact`. Each loads when first used, so that predicting starts quickly.
    """

    bins: Bins | WideBins
    trees: Trees
    base: float
    # For another library's trees: the type that it sums them in, and the largest difference between two raw
    # outputs that may be due to nothing but the rounding of their values.
    source_type: type[np.float32] | type[np.float64] | None = None
    noise: float = 0.0

    @property
    def n_trees(self) -> int:
        return len(self.trees.starts) - 1

    @cached_property
    def set_tested(self) -> Flags:
        """(features,): those that a split tests with a level set."""
        splits, tested = self.trees.joined.splits, np.zeros(len(self.bins.counts), bool)
        if len(self.trees.joined.level_sets):
            tested[splits["feature"][splits["kind"] == LEVEL_SET]] = True
        return tested

    def raw(self, table: ColumnBlocks | Floats, n_jobs: int | None = None) -> Floats:
        with progress.unreported():
            columns = self.bins.apply_by_column(table, n_jobs)
        return self.base + sum_trees(self.trees, columns.T, n_jobs)

    def reads(self, feature: int) -> bool:
        return any(
            feature in tests["feature"] for tests in (self.trees.joined.splits, self.trees.joined.steps)
        )

    def raw_for(self, inputs: Inputs, X: Rows) -> Floats:
        return self.raw(inputs.blocks(X))

    def emit(self, do: Language[Value], features: Sequence[Value]) -> Value:
        return do.total([self.base, *do.sum_trees(self, features)])

    def trace(self, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
        from upslope.trees.exact.tracing import traces

        return traces(self, inputs, matrix, features)

    def n_points(self, feature: int) -> int:
        return int(self.bins.counts[feature]) + 1

    def row_spans(self, n_rows: int, feature: int) -> list[slice]:
        from upslope.trees.exact.tracing import row_blocks

        return row_blocks(n_rows, self.n_points(feature))

    def plainly_holds(self, inputs: Inputs, feature: int, claim: Claim) -> bool:
        from upslope.trees.exact.proving import doubted_moves

        return not claim.lacks_turn and not doubted_moves(self, inputs, feature, claim)

    def search(self, inquiry: Inquiry) -> Answer:
        from upslope.trees.exact.proving import search

        return search(self, inquiry)

    def confirms(self, link: Link, pairs: Floats, responses: Floats, ways: Ints) -> Flags:
        from upslope.trees.exact.proving import source_confirms

        if self.source_type is None or not len(pairs):
            return np.ones(len(pairs), bool)
        return source_confirms(self, link, pairs, ways)

    def slack(self, output: Output, matrix: Floats) -> Floats:
        if not (self.source_type and output.steps and len(matrix)):
            return super().slack(output, matrix)
        raw = self.raw(matrix)
        doubt = self.noise + 16 * np.finfo(self.source_type).eps * (1 + np.abs(raw))
        return output.respond(raw + doubt) - output.respond(raw - doubt)

    def coverage(self, link: Link, by_parts: bool) -> str:
        from upslope.trees.exact.proving import coverage

        return coverage(self, link, by_parts) if self.source_type else ""

    def shapley(self, matrix: Floats, background: Floats) -> Floats:
        from upslope.trees.exact.tree_shapley import tree_shapley

        return tree_shapley(self, matrix, background)

    def importances(self, background: Floats) -> Floats:
        if not len(background):
            raise AttributeError("Importances are measured on rows. Give the model some with set_background.")
        return total_effects(self, background)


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
