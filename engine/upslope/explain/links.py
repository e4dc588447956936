"""Sums and near copies of a signed column, and what the constrained model does when they move with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Floats
from upslope.data.dataset import Dataset
from upslope.data.spread import Spread, ValueInput, power_of_ten, sample_rows
from upslope.data.units import Quantity
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.settings import Experiment
from upslope.explain.pair.comparison import rows_to_check, sample_of
from upslope.model.claim import Claim
from upslope.model.estimator import Model
from upslope.model.schema import Column, Schema
from upslope.model.signs import Sign

ROWS, FEWEST_ROWS, MOST_TERMS = 2000, 30, 12
NEAR_COPY = 0.95  # the least rank correlation
# A sum holds if this share of the rows is within this share of the column's standard deviation of it.
KEPT, TOLERANCE = 0.95, 0.005


class Link(NamedTuple):
    """A partner's factor is its coefficient in the sum, or its rank correlation with the feature."""

    feature: str
    kind: Literal["sum", "copy"]
    factors: dict[str, float]
    constant: float = 0.0  # of the sum


class _Centred(NamedTuple):
    """Columns less their means, and zero where missing, so that sums over shared rows are products."""

    values: Floats  # (rows, features)
    squares: Floats

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        scaled = frame / frame.abs().max()
        values = (scaled - scaled.mean()).fillna(0.0).to_numpy()
        return cls(values, values**2)


@dataclass(frozen=True, eq=False)
class Sample:
    """The features that have a direction, encoded, with NaN for missing values and special codes."""

    names: list[str]
    values: Floats  # (rows, features)
    present: Floats  # 1 where there is a value, and else 0
    amounts: _Centred
    ranks: _Centred
    summable: Flags  # (features,) Levels are not amounts.

    @classmethod
    def of(cls, train: Dataset) -> Self:
        """At least one feature must have a direction."""
        signable = set(train.roles.signable)
        rows = train.take(sample_rows(len(train), ROWS)).ordinary
        schema = Schema.infer(rows[[name for name in rows.columns if name in signable]])
        frame = pd.DataFrame(values := schema.encode(rows))
        summable = np.array([not column.has_levels for column in schema.columns])
        centred = _Centred.of(frame), _Centred.of(frame.rank())
        return cls(schema.names, values, 1.0 - np.isnan(values), *centred, summable)


def links_of(sample: Sample, feature: str) -> tuple[Link, ...]:
    """Its sum, and then its near copies that are not in the sum."""
    place = sample.names.index(feature)
    found = _sum(sample, place)
    alike = _rank_correlations(sample, place)
    copies = {
        sample.names[other]: float(alike[other])
        for other in np.argsort(-np.abs(alike), kind="stable")
        if abs(alike[other]) >= NEAR_COPY and not (found and sample.names[other] in found.factors)
    }
    return tuple(filter(None, [found, Link(feature, "copy", copies) if copies else None]))


def _rank_correlations(sample: Sample, place: int) -> Floats:
    """With each other feature, on the rows that have both."""
    (ranks, squares), present = sample.ranks, sample.present
    has, own = present[:, place].copy(), ranks[:, place].copy()
    counts = np.maximum(has @ present, 1)
    own_sums, sums = own @ present, has @ ranks
    spreads = (own**2 @ present - own_sums**2 / counts) * (has @ squares - sums**2 / counts)
    usable = (counts >= FEWEST_ROWS) & (spreads > 1e-12) & (np.arange(len(counts)) != place)
    return usable * (own @ ranks - own_sums * sums / counts) / np.sqrt(spreads.clip(1e-12))


def _likely_terms(sample: Sample, place: int) -> Iterator[int]:
    """In turn, the column that explains most of what those before it leave (forward selection)."""
    (amounts, squares), has = sample.amounts, sample.present[:, place].copy()
    sizes, explained = has @ squares, amounts[:, place] @ amounts
    candidates = sample.summable & (np.arange(len(sizes)) != place) & (has @ sample.present >= FEWEST_ROWS)
    left, directions = sizes, np.empty((0, len(sizes)))
    while len(directions) < MOST_TERMS and (candidates := candidates & (left > 1e-10 * sizes)).any():
        best = int(np.argmax(np.where(candidates, explained**2, -1) / np.where(candidates, left, 1)))
        yield best
        direction = ((has * amounts[:, best]) @ amounts - directions[:, best] @ directions) / np.sqrt(
            left[best]
        )
        explained, left = explained - direction[place] * direction, left - direction**2
        directions = np.vstack([directions, direction])


def _sum(sample: Sample, place: int) -> Link | None:
    """Add likely terms until an equation holds, and then drop the idle ones."""
    if not sample.summable[place]:
        return None
    values, chosen = sample.values, []
    for other in _likely_terms(sample, place):
        chosen.append(other)
        if _equation(values, place, chosen, kept=1.0) is not None:
            break
    # An equation for every row comes first, lest a part that is usually zero be taken for errors.
    kept = next((share for share in (1.0, KEPT) if _equation(values, place, chosen, share) is not None), None)
    if kept is None:
        return None
    for other in chosen[::-1]:
        fewer = [each for each in chosen if each != other]
        chosen = chosen if _equation(values, place, fewer, kept) is None else fewer
    factors = _equation(values, place, chosen, kept)
    assert factors is not None
    terms = {sample.names[other]: float(factor) for other, factor in zip(chosen, factors, strict=False)}
    is_idle = abs(factors[-1]) <= TOLERANCE * np.nanstd(values[:, place])
    return Link(sample.names[place], "sum", terms, 0.0 if is_idle else float(factors[-1]))


def _equation(values: Floats, place: int, others: list[int], kept: float) -> Floats | None:
    """The coefficients, and then the constant, that give a column from others in a share of the rows."""
    rows = values[:, [*others, place]]
    rows = rows[~np.isnan(rows).any(axis=1)]
    if not others or len(rows) < max(FEWEST_ROWS, 5 * len(others)):
        return None
    with np.errstate(all="ignore"):
        means, scales = rows.mean(axis=0), rows.std(axis=0)
        standard = (rows - means) / scales
    if not np.isfinite(standard).all():
        return None
    terms, total = np.column_stack([standard[:, :-1], np.ones(len(rows))]), standard[:, -1]
    fitting = np.ones(len(rows), bool)
    for _ in range(1 if kept == 1 else 4):
        found = np.linalg.lstsq(terms[fitting], total[fitting])[0]
        misses = np.abs(terms @ found - total)
        fitting = misses <= np.quantile(misses, kept)
    if not misses[fitting].max() < TOLERANCE * total[fitting].std() - 1e-9:
        return None
    factors = found[:-1] * scales[-1] / scales[:-1]
    return np.append(factors, means[-1] + found[-1] * scales[-1] - factors @ means[:-1])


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
    found, signs = [], pair.signs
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
                groups = [(other,) for other in needed] if link.kind == "sum" else [tuple(ways)]
                moves = (
                    call(
                        _joint_move,
                        pair.constrained,
                        pair.test.unlabelled,
                        sample,
                        name,
                        signs[name],
                        link.kind,
                        group,
                        pair.response,
                    )
                    for group in groups
                )
                found.append(OpenLink(link, signs[name], needed, max(moves, key=lambda move: move.n_wrong)))
    return sorted(found, key=lambda each: -each.move.n_wrong)


def _movers(link: Link) -> dict[str, float]:
    """A part grows with its total. That another part might shrink instead is a different question."""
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
    before = model.encode(sample_of(test, rows_to_check(test)).X)
    place, own = schema.index(feature), sample.values[:, sample.names.index(feature)]
    step, after = _step(test, feature, own), before.copy()
    after[:, place] = _shifted(schema.columns[place], before[:, place], step)
    for name in partners:
        other, factor = schema.index(name), link.factors[name]
        if kind == "sum":
            shift = np.full(len(before), step / factor)
        else:
            theirs = sample.values[:, sample.names.index(name)]
            start, end = (_matching(own, theirs, rows[:, place], factor > 0) for rows in (before, after))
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


def _matching(own: Floats, theirs: Floats, values: Floats, rising: bool) -> Floats:
    """The partner's value at the same rank as each of these."""
    both = ~np.isnan(own) & ~np.isnan(theirs)
    own, theirs = np.sort(own[both]), np.sort(theirs[both])[:: 1 if rising else -1]
    middles = (own.searchsorted(values) + own.searchsorted(values, "right")) // 2
    return theirs[middles.clip(max=len(own) - 1)]


def _shifted(column: Column, values: Floats, shift: Floats | float) -> Floats:
    """A special code stays as it is, and nothing turns into one or into a level that does not exist."""
    moved = np.clip(values + shift, 0, len(column.levels) - 1) if column.has_levels else values + shift
    return np.where(np.isin(values, column.codes) | np.isin(moved, column.codes), values, moved)
