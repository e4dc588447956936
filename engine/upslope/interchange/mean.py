"""The mean of several models' responses, as a classifier that was calibrated on folds gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, cast

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.model.claim import Claim
from upslope.model.form import Inputs
from upslope.model.function import Answer, Function, Grid, Inquiry, Trace
from upslope.model.output import Link, Output

if TYPE_CHECKING:
    from upslope.interchange.terms import Terms


@dataclass(frozen=True, eq=False)
class Mean(Function):
    """Each response rises with its function, so the mean keeps any sign that all the functions keep."""

    members: tuple[tuple[Function, Output], ...]
    noise: float = 1e-13

    def raw(self, matrix: Floats) -> Floats:
        return self._mean([function.raw(matrix) for function, _ in self.members])

    def trace(self, inputs: Inputs, matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
        from upslope.trees.exact.tracing import grid_between

        every = zip(*(function.trace(inputs, matrix, features) for function, _ in self.members), strict=True)
        for feature, traces in zip(features, every, strict=True):
            column, edges = inputs.schema.columns[feature], [each.grid.edges for each in traces]
            if column.has_levels:
                yield Trace(traces[0].grid, self._mean([each.raw for each in traces]))
            elif any(own is None for own in edges):  # Only linear models have lines.
                points = reduce(np.union1d, [each.grid.points for each in traces])
                values = np.array([*points, *column.codes, np.nan])
                raws = [
                    cast("Terms", function).along(matrix, feature, values) for function, _ in self.members
                ]
                yield Trace(Grid(points, None), self._mean(raws))
            else:
                joint = np.unique(np.concatenate(cast(list[Floats], edges)))
                grid = grid_between(joint, column, inputs.ordinary_spans.get(feature))
                total = np.zeros((len(matrix), len(grid.points) + len(column.codes) + 1))
                for (own, raw), (_, output) in zip(traces, self.members, strict=True):
                    places = np.r_[
                        cast(Floats, own.edges).searchsorted(grid.points), -len(column.codes) - 1 : 0
                    ]
                    total += output.respond(raw)[:, places]
                yield Trace(grid, total / len(self.members))

    def reads(self, feature: int) -> bool:
        return any(function.reads(feature) for function, _ in self.members)

    def n_points(self, feature: int) -> int:
        return sum(function.n_points(feature) for function, _ in self.members)

    def row_spans(self, n_rows: int, feature: int) -> list[slice]:
        whole = self.members[0][0].row_spans(n_rows, feature)
        return whole if len(whole) == 1 else super().row_spans(n_rows, feature)

    def stops(self, points: Floats, usual: Floats) -> Floats:
        return self.members[0][0].stops(points, usual)

    def plainly_holds(self, inputs: Inputs, feature: int, claim: Claim) -> bool:
        return all(function.plainly_holds(inputs, feature, claim) for function, _ in self.members)

    def search(self, inquiry: Inquiry) -> Answer:
        """Where one member goes the wrong way, the mean may too. If it does not, nothing is decided."""
        answers = []
        for function, _ in self.members:
            if (answer := function.search(inquiry)).found is not None:
                return answer
            answers.append(answer)
        complete = all(each.complete and each.claim.turn == answer.claim.turn for each in answers)
        return Answer(answer.claim, None, complete, all(each.by_parts for each in answers))

    def confirms(self, link: Link, pairs: Floats, responses: Floats, ways: Ints) -> Flags:
        confirmed = [
            function.confirms(output.link, pairs, responses, ways) for function, output in self.members
        ]
        return np.any(confirmed, axis=0)

    def slack(self, output: Output, matrix: Floats) -> Floats:
        return np.mean([function.slack(own, matrix) for function, own in self.members], axis=0)

    def coverage(self, link: Link, by_parts: bool) -> str:
        function, output = self.members[0]
        return (
            f"It holds in each of the {len(self.members)} folds. {function.coverage(output.link, by_parts)}"
        )

    def shapley(self, matrix: Floats, background: Floats) -> Floats:
        """Exact in each member's raw output, and rescaled to its response for each background row.

        This is the rescale rule of Chen, Lundberg and Lee (2022). The values add up exactly.
        """
        total = np.zeros(matrix.shape)
        for function, output in self.members:
            raw = function.raw(matrix)
            for row, start in zip(background, function.raw(background), strict=True):
                gaps = np.where(np.abs(raw - start) < _TINY, _TINY, raw - start)
                slopes = (output.respond(start + gaps) - output.respond(np.array([start]))) / gaps
                total += slopes[:, None] * function.shapley(matrix, row[None])
        return total / (len(self.members) * len(background))

    def _mean(self, raws: list[Floats]) -> Floats:
        responses = [output.respond(raw) for raw, (_, output) in zip(raws, self.members, strict=True)]
        return sum(responses[1:], responses[0]) / len(responses)


_TINY = 1e-10  # Two raw outputs this near give the response's slope, in place of a ratio of zeros.
