"""A model as a function of more columns than it reads, so that it can share its rows with another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from upslope.arrays import Floats
from upslope.model.claim import Claim
from upslope.model.form import Form, Inputs
from upslope.model.function import Answer, Function, Grid, Inquiry, Trace
from upslope.model.schema import Schema


@dataclass(frozen=True, eq=False)
class Widened(Function):
    """The function of `form`, whose columns are at these `places` of a wider row. It is flat in the rest."""

    form: Form
    places: list[int]

    def raw(self, matrix: Floats) -> Floats:
        return self.form.function.raw(self._narrow(matrix))

    def trace(self, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
        own = [self.places.index(feature) for feature in features if feature in self.places]
        traces = self.form.function.trace(self.form.inputs, self._narrow(matrix), own)
        for feature in features:
            if feature in self.places:
                yield next(traces)
                continue
            column = inputs.schema.columns[feature]
            grid = Grid.of_levels(column) if column.has_levels else Grid(np.zeros(1), np.empty(0))
            yield Trace(grid, np.tile(self.raw(matrix)[:, None], len(grid.points) + len(column.codes) + 1))

    def n_points(self, feature: int) -> int:
        return self.form.function.n_points(self.places.index(feature)) if feature in self.places else 1

    def row_spans(self, n_rows: int, feature: int) -> list[slice]:
        if feature not in self.places:
            return [slice(0, n_rows)]
        return self.form.function.row_spans(n_rows, self.places.index(feature))

    def stops(self, points: Floats, usual: Floats) -> Floats:
        return self.form.function.stops(points, usual)

    def plainly_holds(self, inputs: Inputs, feature: int, claim: Claim) -> bool:
        if feature not in self.places:
            return True
        return self.form.function.plainly_holds(self.form.inputs, self.places.index(feature), claim)

    def keeps_bend(self, feature: int, bend: int) -> bool:
        return feature not in self.places or self.form.function.keeps_bend(self.places.index(feature), bend)

    def standard_errors(self, feature: int, values: Floats) -> Floats | None:
        if feature not in self.places:
            return None
        return self.form.function.standard_errors(self.places.index(feature), values)

    def search(self, inquiry: Inquiry) -> Answer:
        def wide(rows: Floats) -> Floats:
            filled = np.tile(inquiry.form.inputs.background[0], (len(rows), 1))
            filled[:, self.places] = rows
            return filled

        def worst_of(rows: Floats, claim: Claim) -> Floats | None:
            ends = inquiry.worst_of(wide(rows), claim)
            return None if ends is None else self._narrow(ends)

        own = inquiry._replace(
            form=self.form,
            feature=self.places.index(inquiry.feature),
            like=None if inquiry.like is None else self._narrow(inquiry.like),
            claim_on=lambda rows: inquiry.claim_on(wide(rows)),
            worst_of=worst_of,
        )
        answer = self.form.function.search(own)
        return answer if answer.found is None else answer._replace(found=wide(answer.found))

    def shapley(self, matrix: Floats, background: Floats) -> Floats:
        values = np.zeros(matrix.shape)
        values[:, self.places] = self.form.function.shapley(self._narrow(matrix), self._narrow(background))
        return values

    def _narrow(self, matrix: Floats) -> Floats:
        return np.ascontiguousarray(matrix[:, self.places])


def widened(form: Form, schema: Schema, background: Floats) -> Form:
    """The form on a schema that has all its columns, and perhaps others."""
    places = [schema.index(name) for name in form.inputs.schema.names]
    wide = form.with_inputs(schema=schema, background=background)
    return replace(wide, function=Widened(form, places))
