"""What the constrained model does when a signed column moves with those that it is tied to."""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.spread import Spread, ValueInput, power_of_ten
from upslope.data.ties import Link, Sample, links_of, matching
from upslope.data.units import Quantity
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.settings import Experiment
from upslope.explain.pair.comparison import checked_rows
from upslope.model.claim import Claim
from upslope.model.estimator import Model
from upslope.model.schema import Column
from upslope.model.signs import Sign, without_bends


class JointMove(NamedTuple):
    """The feature rises by `step` (encoded), and these partners move with it."""

    partners: tuple[str, ...]
    step: float
    n_rows: int
    n_wrong: int
    worst: float  # in real units


class OpenLink(NamedTuple):
    link: Link
    sign: Sign  # the feature's
    needed: dict[str, int]  # for each partner that is open, the direction that closes it; 0 if none does
    move: JointMove  # the one that goes wrong for the most rows

    def signable(self, experiment: Experiment) -> dict[str, int]:
        """The signs that close it, unless one would replace a sign that the user has chosen."""
        possible = all(way and not experiment.sign(name) for name, way in self.needed.items())
        return self.needed if possible else {}

    def removable(self, experiment: Experiment) -> bool:
        return not (experiment.reference and self.needed.keys() & set(experiment.reference.columns))


def open_links(pair: Pair, call: Call = directly, feature: str | None = None) -> list[OpenLink]:
    """Of one signed feature or of all: the links whose partners' signs do not carry its rule, worst first."""
    pair = pair.unpinned
    found, signs = [], without_bends(pair.signs)
    for name in signs if feature is None else signs.keys() & {feature}:
        sample = call(Sample.of, pair.train.unlabelled)
        for link in call(links_of, sample, name):
            ways = {
                other: signs[name].direction * int(np.sign(factor)) for other, factor in _movers(link).items()
            }
            needed = {
                other: way for other, way in ways.items() if not way or pair.sign(other).direction != way
            }
            if needed:
                groups = [tuple(ways)] if link.kind == "copy" else [(other,) for other in needed]
                shared = pair.constrained, pair.test.unlabelled, sample, name, signs[name], link.kind
                moves = (call(_joint_move, *shared, group, pair.response) for group in groups)
                found.append(OpenLink(link, signs[name], needed, max(moves, key=lambda move: move.n_wrong)))
    return sorted(found, key=lambda each: -each.move.n_wrong)


def _movers(link: Link) -> dict[str, float]:
    """A part grows with its total. That another part might shrink instead is a different question.

    A ratio or a product follows each column that it is worked out from, while the others stay as they are.
    """
    if link.derived in link.factors:
        return {link.derived: link.factors[link.derived]}
    growing = {name: factor for name, factor in link.factors.items() if factor > 0}
    return growing if link.kind == "sum" and growing else link.factors


def _joint_move(
    model: Model,
    test: Dataset,
    sample: Sample,
    feature: str,
    sign: Sign,
    kind: str,
    partners: tuple[str, ...],
    response: Quantity,
) -> JointMove:
    schema, (link,) = model.schema_, (each for each in links_of(sample, feature) if each.kind == kind)
    before = model.encode(checked_rows(test).X)
    place, own = schema.index(feature), sample.values[:, sample.names.index(feature)]
    step, after = _step(test, feature, own), before.copy()
    after[:, place] = _shifted(schema.columns[place], before[:, place], step)
    for name in partners:
        other, factor = schema.index(name), link.factors[name]
        if kind == "sum":
            shift = np.full(len(before), step / factor)
        elif kind == "product":
            start, end = before[:, place], after[:, place]
            growth = np.divide(end, start, out=np.ones(len(start)), where=start > 0)
            shift = before[:, other] * (growth ** (1 / factor) - 1)
        else:
            theirs = sample.values[:, sample.names.index(name)]
            start, end = (matching(own, theirs, rows[:, place], factor > 0) for rows in (before, after))
            shift = end - start
        after[:, other] = _shifted(schema.columns[other], before[:, other], shift)
    ways = Claim.of(schema.columns[place], sign).directions(before[:, place], after[:, place])
    wrong = ways * (response.real(model.response(before)) - response.real(model.response(after)))
    return JointMove(partners, step, len(before), int((wrong > 0).sum()), float(wrong.max(initial=0)))


def _step(test: Dataset, feature: str, values: Floats) -> float:
    """A round tenth or so of the standard deviation, and at least the step between the values."""
    quantity, tenth = test.quantities[feature], float(np.nanstd(values)) / 10
    nearest = min(
        (factor * power_of_ten(tenth) for factor in (1, 2, 5, 10)), key=lambda size: abs(size - tenth)
    )
    if quantity.logged:
        return nearest
    return max(nearest, ValueInput.of(quantity, Spread.of(values)).step / quantity.scale)


def _shifted(column: Column, values: Floats, shift: Floats | float) -> Floats:
    """A special code stays as it is, and nothing turns into one or into a level that does not exist."""
    moved = np.clip(values + shift, 0, len(column.levels) - 1) if column.has_levels else values + shift
    return np.where(np.isin(values, column.codes) | np.isin(moved, column.codes), values, moved)
