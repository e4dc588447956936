"""The worst wrong-way moves on given rows' curves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.data.spread import Spread
from upslope.explain.curves import Curves, trace
from upslope.kernels.parallel import run_tasks
from upslope.model.claim import Claim
from upslope.model.estimator import Model
from upslope.model.signs import FREE, Sign


def claim_on(model: Model, matrix: Floats, feature: int, sign: Sign) -> Claim:
    """A peak or a valley without a turn gets the one that these rows' curves break least, if at all."""
    claim = Claim.of(model.schema_.columns[feature], sign)
    if not claim.lacks_turn:
        return claim
    costs = np.zeros(1)
    for span in model.structure().row_spans(len(matrix), feature):
        curves = trace(model, matrix[span], feature)
        costs = costs + curves.turn_costs(sign)
    learned = model.signs_.get(claim.column.name, FREE).turn
    return claim._replace(turn=curves.cheapest_turn(costs, learned))


def largest_moves(
    curves: Curves, rows: Ints, claim: Claim, real: Callable[[Floats], Floats] = np.asarray
) -> tuple[Floats, Floats]:
    """These rows' worst move between any two values, in `real` units, and its (rows, 2) ends, lower first."""
    heights, each = real(curves.individual[rows]), np.arange(len(rows))
    sizes, ends = [], []
    for points, direction in claim.stretches(curves.borders):
        rising, values = direction * heights[:, points], curves.points[points]
        drops = np.maximum.accumulate(rising, axis=1) - rising
        last, places = drops.argmax(axis=1), np.arange(len(values))
        first = np.where((drops == 0) & (places <= last[:, None]), places, 0).max(axis=1)
        sizes.append(drops[each, last])
        ends.append(values[np.column_stack([first, last])])
    for code, rank in claim.sign.ranked.items():
        beyond = rank * (heights - real(curves.apart([code])[rows]))
        sizes.append(beyond.max(axis=1))
        ends.append(np.column_stack([np.full(len(rows), code), curves.points[beyond.argmax(axis=1)]]))
    worst = np.argmax(sizes, axis=0), each
    return np.array(sizes)[worst], np.sort(np.array(ends)[worst])


@dataclass(frozen=True, eq=False)
class Counterexample:
    """Two inputs that differ in one feature, lower value first, whose responses go against the sign."""

    inputs: Floats  # (2, features) encoded
    responses: Floats  # (2,)
    row: int | None = None  # the position of the real row that supplies the other features
    own: int | None = None  # which of the two is that row as it stands, if either
    # Against a concave or convex rule: an input with a still lower value, and its response.
    earlier: tuple[Floats, float] | None = None

    @property
    def all_inputs(self) -> Floats:
        return self.inputs if self.earlier is None else np.vstack([self.earlier[0], self.inputs])

    @property
    def all_responses(self) -> Floats:
        return self.responses if self.earlier is None else np.append(self.earlier[1], self.responses)

    @property
    def from_start(self) -> tuple[Floats, Floats]:
        """The inputs and responses, with the row as it stands first."""
        order = -1 if self.own else 1
        return self.inputs[::order], self.responses[::order]

    def __repr__(self) -> str:
        return "Counterexample(row={}, responses=[{:.6g}, {:.6g}])".format(self.row, *self.responses)

    @property
    def size(self) -> float:
        return float(abs(self.responses[1] - self.responses[0]))


class Findings(NamedTuple):
    worst: tuple[Counterexample, ...]  # at most one a row, worst first
    affected: Flags  # (rows,) whose curve goes the wrong way somewhere


def inspect_rows(model: Model, matrix: Floats, feature: int, claim: Claim, most: int) -> Findings:
    """Moves from a row's own value to one that other rows have are the most telling, so they rank first."""
    own, function = matrix[:, feature], model.structure()
    low, high = model.form_.inputs.ordinary_spans.get(feature, (-np.inf, np.inf))
    is_covered = ((low <= own) & (own <= high)) | np.isin(own, claim.column.codes)
    usual = Spread.of_column(claim.column, own).within()[0].clip(low, high)
    affected, sizes, moves = np.empty(len(own), bool), np.zeros(len(own)), np.zeros((len(own), 2))
    from_own = np.zeros(len(own), bool)

    def ends_of(rows: Ints | slice) -> tuple[Floats, Floats]:
        """Both inputs of each row's move, and how much of it may be the source's rounding."""
        inputs = np.repeat(matrix[rows], 2, axis=0)
        inputs[:, feature] = moves[rows].ravel()
        return inputs, function.slack(model.form_.output, inputs).reshape(-1, 2).sum(axis=1)

    def inspect(span: slice) -> None:
        curves = trace(model, matrix[span], feature)
        affected[span] = curves.breaking(claim)
        if not len(wrong := np.flatnonzero(affected[span])):
            return
        sizes[span][wrong], moves[span][wrong] = _from_own_value(model, curves, wrong, feature, usual, claim)
        from_own[span] = (sizes[span] > function.noise + ends_of(span)[1]) & is_covered[span]
        elsewhere = np.flatnonzero(affected[span] & ~from_own[span])
        sizes[span][elsewhere], moves[span][elsewhere] = largest_moves(curves, elsewhere, claim)

    run_tasks(inspect, function.row_spans(len(own), feature))
    rows = np.lexsort((-sizes, ~from_own, ~affected))[: min(most, affected.sum())]
    inputs, slack = ends_of(rows)
    responses = model.response(inputs).reshape(-1, 2) if len(rows) else np.empty((0, 2))
    pairs = inputs.reshape(-1, 2, matrix.shape[1])
    ways = claim.directions(*moves[rows].T)
    real = (ways * np.diff(responses)[:, 0] < -slack) & function.confirms(model.link, pairs, responses, ways)
    worst = (
        Counterexample(two, both, int(row), int(two[1, feature] == own[row]) if from_own[row] else None)
        for row, two, both in zip(rows[real], pairs[real], responses[real], strict=True)
    )
    return Findings(tuple(worst), affected)


def _from_own_value(
    model: Model, curves: Curves, rows: Ints, feature: int, usual: Floats, claim: Claim
) -> tuple[Floats, Floats]:
    """These rows' worst move between their own value and a usual one, the nearest of equals, and its ends."""
    matrix = curves.rows[rows]
    own = matrix[:, feature]
    if curves.edges is None:
        stops = model.structure().stops(curves.points, usual)
        current = model.response(matrix)
    else:
        _, firsts, counts = np.unique(curves.edges.searchsorted(usual), return_index=True, return_counts=True)
        stops = usual[firsts + counts // 2]
        current = curves.individual[rows, curves.edges.searchsorted(own)]
    heights, ranked = curves.at(stops, curves.individual[rows]), list(claim.sign.ranked)
    if ranked:
        stops, heights = np.append(stops, ranked), np.hstack([heights, curves.apart(ranked)[rows]])
        current = np.where(np.isin(own, ranked), model.response(matrix), current)
    wrong = (current[:, None] - heights) * claim.directions(own[:, None], stops)
    sizes, distances = wrong.max(axis=1), np.abs(stops - np.nan_to_num(own)[:, None])
    chosen = np.where(wrong == sizes[:, None], distances, np.inf).argmin(axis=1)
    return sizes, np.sort(np.column_stack([own, stops[chosen]]))
