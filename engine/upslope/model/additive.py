"""A function that is an intercept plus one piecewise-linear term for each feature."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from upslope.arrays import Floats
from upslope.model.form import Inputs
from upslope.model.function import Answer, Function, Grid, Inquiry, Trace
from upslope.model.language import Language, Value
from upslope.model.schema import Column


class Additive(Function):
    """A subclass gives its terms and where they bend. Curves, counterexamples and contributions follow."""

    intercept: float

    @abstractmethod
    def term(self, feature: int, values: Floats) -> Floats:
        """For any encoded values: levels, special codes and missing ones too."""

    @abstractmethod
    def emit_term(self, do: Language[Value], feature: int, value: Value) -> Value:
        """`term`, written in SQL or ONNX."""

    @abstractmethod
    def grid(self, feature: int, column: Column, values: Floats) -> Floats:
        """Ordinary numbers across these values, between which the term is straight."""

    @abstractmethod
    def telling_values(self, feature: int, column: Column) -> Floats:
        """Numbers whose curves show any wrong move of the term, too large for rounding to hide."""

    def raw(self, matrix: Floats) -> Floats:
        """Every row is summed in the same order, so rounding cannot break a sign."""
        total = np.full(len(matrix), self.intercept)
        for feature in range(matrix.shape[1]):
            total += self.term(feature, matrix[:, feature])
        return total

    def emit(self, do: Language[Value], features: Sequence[Value]) -> Value:
        return do.total([self.intercept, *(self.emit_term(do, *each) for each in enumerate(features))])

    def trace(self, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
        raw = self.raw(matrix)
        for feature in features:
            own, column = matrix[:, feature], inputs.schema.columns[feature]
            grid = (
                Grid.of_levels(column) if column.has_levels else Grid(self.grid(feature, column, own), None)
            )
            others, values = raw - self.term(feature, own), np.array([*grid.points, *column.codes, np.nan])
            yield Trace(grid, others[:, None] + self.term(feature, values))

    def row_spans(self, n_rows: int, feature: int) -> list[slice]:
        return [slice(0, n_rows)]  # The grid depends on the rows' values, so they are traced together.

    def usual_value(self, feature: int) -> float:
        """One at which the term is small, so that it hides no move of another."""
        return 0.0

    def search(self, inquiry: Inquiry) -> Answer:
        """A term that goes the wrong way does so for every row, so any made-up one shows it."""
        columns, feature = inquiry.form.inputs.schema.columns, inquiry.feature
        column = columns[feature]
        values = Grid.of_levels(column).points if column.has_levels else self.telling_values(feature, column)
        others = [
            np.nan if other.has_levels and not other.levels else self.usual_value(place)
            for place, other in enumerate(columns)
        ]
        rows = np.tile(others, (len(values), 1))
        rows[:, feature] = values
        claim = inquiry.claim_on(rows)
        found = inquiry.worst_of(rows, claim)
        return Answer(claim, found, complete=found is not None)

    def shapley(self, matrix: Floats, background: Floats) -> Floats:
        values = np.empty(matrix.shape)
        for feature in range(matrix.shape[1]):
            usual = self.term(feature, background[:, feature]).mean()
            values[:, feature] = self.term(feature, matrix[:, feature]) - usual
        return values
