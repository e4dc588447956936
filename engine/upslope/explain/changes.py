"""The smallest change to one feature that takes a prediction to a target, or across a cut-off."""

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from upslope.arrays import Flags, Floats
from upslope.data.spread import ValueInput
from upslope.data.units import Quantity
from upslope.explain.curves import trace
from upslope.kernels.parallel import run_tasks
from upslope.model.estimator import Model
from upslope.model.schema import Column
from upslope.model.signs import Sign, SignLike

_OUTWARD = 2.0 ** np.arange(-2, 60)  # A curve is followed to these multiples of its width beyond each end.
_PARTS, _ROUNDS = 256, 6  # Each round divides the stretch that holds a crossing into this many parts.
_TESTS = {"at least": operator.ge, "at most": operator.le, "below": operator.lt}


@dataclass(frozen=True)
class Goal:
    """What the prediction should be. `level` is in the real units of `response`."""

    response: Quantity
    test: Literal["at least", "at most", "below"]
    level: float

    @classmethod
    def flip(cls, response: Quantity, now: float, cutoff: float) -> Self:
        """The other side of the cut-off from the real prediction `now`. The cut-off itself counts as high."""
        return cls(response, "below" if now >= cutoff else "at least", cutoff)

    @classmethod
    def reach(cls, response: Quantity, now: float, target: float) -> Self:
        return cls(response, "at most" if now > target else "at least", target)

    def met(self, responses: Floats) -> Flags:
        return self.holds(self.response.real(responses))

    def holds(self, real: Any) -> Any:
        return _TESTS[self.test](real, self.level)

    def __str__(self) -> str:
        return f"{self.test} {self.response.format(self.level, 8)}"


@dataclass(frozen=True, eq=False)
class Change:
    """`before` and `after` are encoded, and `prediction`, which the change leads to, is in real units."""

    column: Column
    value_input: ValueInput
    goal: Goal
    before: float
    after: float
    prediction: float

    @property
    def feature(self) -> str:
        return self.value_input.quantity.name

    @property
    def outside(self) -> bool:
        return self.value_input.outside(self.after)

    @property
    def effort(self) -> float:
        """The share of the data's rows that the change moves past, which compares across features."""
        if math.isnan(self.before):
            return 1.0
        spread = self.value_input.spread
        ranks = np.interp(
            [self.before, self.after], spread.values, spread.shares.cumsum() - spread.shares / 2
        )
        return float(abs(ranks[1] - ranks[0]))

    def against(self, sign: SignLike) -> bool:
        """Whether the change works only because the model breaks this sign."""
        sign, (low, high) = Sign.of(sign), sorted((self.before, self.after))
        turn = np.inf if sign.turn is None else self.column.position(sign.turn)
        way = int(sign.directions(low, high, turn))
        return way * (self.after - self.before) * (1 if self.goal.test == "at least" else -1) < 0

    def __str__(self) -> str:
        value_input, after = self.value_input, self.value_input.show(self.after, exact=True)
        if math.isnan(self.before):
            return f"{value_input.quantity.label}: from missing to {after}"
        before = value_input.show(self.before, exact=value_input.show(self.before) == after)
        way = "up" if self.after > self.before else "down"
        return f"{value_input.quantity.label}: {way} from {before} to {after}"


def smallest_changes(
    model: Model, row: Floats, goal: Goal, value_inputs: Mapping[str, ValueInput], features: Iterable[str]
) -> list[Change]:
    """For each feature that alone can take an encoded row to the goal, the smallest change that does.

    The easiest come first, and those that leave the data's range last. There are none if the goal is met.
    A special code records a fact that nobody can choose, so no change starts or ends at one.
    """
    if goal.met(model.response(row[None]))[0]:
        return []
    found = run_tasks(lambda name: _smallest(model, row, goal, value_inputs[name]), list(features))
    return sorted(filter(None, found), key=lambda change: (change.outside, change.effort))


def _smallest(model: Model, row: Floats, goal: Goal, value_input: ValueInput) -> Change | None:
    feature = model.schema_.index(value_input.quantity.name)
    column = model.schema_.columns[feature]
    if row[feature] in column.codes:
        return None
    origin = value_input.typical if math.isnan(row[feature]) else row[feature]
    crossings = _crossings(model, row, feature, goal)
    nearest = [*crossings[crossings < origin][-1:], *crossings[crossings >= origin][:1]]
    if not nearest and math.isnan(row[feature]):
        nearest = [origin]  # If any value will do, suggest a typical one.

    changes = []
    for crossing in nearest:
        # The model itself is asked about the very values that would be typed, so the answer really works.
        candidates = value_input.around(crossing)
        edited = np.repeat(row[None], candidates.size, axis=0)
        edited[:, feature] = candidates.ravel()
        responses = model.response(edited).reshape(candidates.shape)
        works = goal.met(responses) & np.isfinite(column.ordinary(candidates))
        if works.any():
            coarsest = works.any(axis=1).argmax()
            best = coarsest, np.where(works, np.abs(candidates - crossing), np.inf)[coarsest].argmin()
            prediction = float(goal.response.real(responses[best]))
            changes.append(
                Change(column, value_input, goal, float(row[feature]), float(candidates[best]), prediction)
            )
    return min(
        changes, key=lambda change: _distance(value_input.quantity, origin, change.after), default=None
    )


def _crossings(model: Model, row: Floats, feature: int, goal: Goal) -> Floats:
    """The ascending encoded values at which a row's curve enters or leaves the goal."""
    curve = trace(model, row[None], feature)
    if curve.edges is not None:
        return curve.edges[np.diff(goal.met(curve.individual[0]))]

    def around_crossings(values: Floats) -> Floats:
        """(crossings, 2): the neighbours among these values between which the curve crosses."""
        values = np.setdiff1d(values, curve.column.codes)
        rows = np.repeat(row[None], len(values), axis=0)
        rows[:, feature] = values
        with np.errstate(over="ignore"):
            places = np.flatnonzero(np.diff(goal.met(model.response(rows))))
        return np.column_stack([values[places], values[places + 1]])

    points = curve.points
    reach = np.ptp(points) * _OUTWARD if model.structure().is_exact else np.zeros(1)
    ends = around_crossings(np.concatenate([points[0] - reach, points, points[-1] + reach]))
    for _ in range(_ROUNDS if len(ends) else 0):
        ends = around_crossings(np.linspace(ends[:, 0], ends[:, 1], _PARTS + 1))
    return ends.mean(axis=1)


def _distance(quantity: Quantity, first: float, second: float) -> float:
    return abs(quantity.real(first) - quantity.real(second) if quantity.logged else first - second)
