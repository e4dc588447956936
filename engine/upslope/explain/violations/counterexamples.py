"""The worst wrong-way moves on given rows' curves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.data.describe.spread import Spread
from upslope.explain.curves import Curves, row_spans, trace
from upslope.explain.violations.rounding import noise_of, source_confirms
from upslope.interchange.any_model import GridModel
from upslope.kernels.parallel import run_tasks
from upslope.model.estimator import Model


@dataclass(frozen=True, eq=False)
class Counterexample:
    """Two inputs that differ in one feature, lower value first, whose responses go against the sign."""

    inputs: Floats  # (2, features) encoded
    responses: Floats  # (2,)
    row: int | None = None  # the position of the real row that supplies the other features
    own: int | None = None  # which of the two is that row as it stands, if either

    @property
    def from_start(self) -> tuple[Floats, Floats]:
        """The inputs and responses, with the row as it stands first."""
        order = -1 if self.own else 1
        return self.inputs[::order], self.responses[::order]

    @property
    def size(self) -> float:
        return float(abs(self.responses[1] - self.responses[0]))


class Findings(NamedTuple):
    worst: tuple[Counterexample, ...]  # at most one a row, worst first
    affected: Flags  # (rows,) whose curve goes the wrong way somewhere


def inspect_rows(model: Model, matrix: Floats, feature: int, sign: int, most: int) -> Findings:
    """Moves from a row's own value to one that other rows have are the most telling, so they rank first."""
    own = matrix[:, feature]
    usual = Spread.of(own, model.schema_.columns[feature].has_levels).within()[0]
    affected, sizes, moves = np.empty(len(own), bool), np.empty(len(own)), np.empty((len(own), 2))
    from_own = np.empty(len(own), bool)

    def inspect(span: slice) -> None:
        curves = trace(model, matrix[span], feature)
        affected[span] = curves.falls if sign > 0 else curves.rises
        sizes[span], moves[span] = _from_own_value(model, curves, own[span], usual, sign)
        from_own[span] = sizes[span] > noise_of(model)
        elsewhere = np.flatnonzero(affected[span] & ~from_own[span])
        sizes[span][elsewhere], moves[span][elsewhere] = _anywhere(curves, elsewhere, sign)

    run_tasks(inspect, row_spans(model, len(own), feature))
    rows = np.lexsort((-sizes, ~from_own, ~affected))[: min(most, affected.sum())]
    inputs = np.repeat(matrix[rows], 2, axis=0)
    inputs[:, feature] = moves[rows].ravel()
    responses = model.response(inputs).reshape(-1, 2) if len(rows) else np.empty((0, 2))
    pairs = inputs.reshape(-1, 2, matrix.shape[1])
    real = (sign * np.diff(responses)[:, 0] < 0) & source_confirms(model, pairs, responses, sign)
    worst = (
        Counterexample(two, both, int(row), int(two[1, feature] == own[row]) if from_own[row] else None)
        for row, two, both in zip(rows[real], pairs[real], responses[real], strict=True)
    )
    return Findings(tuple(worst), affected)


def _from_own_value(
    model: Model, curves: Curves, own: Floats, usual: Floats, sign: int
) -> tuple[Floats, Floats]:
    """Each row's worst move between its own value and a usual one, the nearest of equals, and its ends."""
    if curves.edges is None:
        stops = curves.points if isinstance(model, GridModel) else usual[[0, -1]]
        current = model.response(curves.rows)
    else:
        _, firsts, counts = np.unique(curves.edges.searchsorted(usual), return_index=True, return_counts=True)
        stops = usual[firsts + counts // 2]
        current = curves.individual[np.arange(len(own)), curves.edges.searchsorted(own)]
    offsets = np.nan_to_num(stops - own[:, None], nan=0.0)
    wrong = (current[:, None] - curves.at(stops, curves.individual)) * np.sign(offsets) * sign
    sizes = wrong.max(axis=1)
    chosen = np.where(wrong == sizes[:, None], np.abs(offsets), np.inf).argmin(axis=1)
    return sizes, np.sort(np.column_stack([own, stops[chosen]]))


def _anywhere(curves: Curves, rows: Ints, sign: int) -> tuple[Floats, Floats]:
    """These rows' worst move between any two points of the grid, and its ends."""
    rising = sign * curves.individual[rows]
    peaks = np.maximum.accumulate(rising, axis=1)
    ends = (peaks - rising).argmax(axis=1)
    at_end = np.arange(len(ends)), ends
    places = np.arange(rising.shape[1])
    starts = np.maximum.accumulate(np.where(rising == peaks, places, 0), axis=1)[at_end]
    return peaks[at_end] - rising[at_end], curves.points[np.column_stack([starts, ends])]
