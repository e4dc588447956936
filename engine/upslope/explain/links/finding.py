"""Sums and near copies of a column, found on a sample of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Floats
from upslope.data.dataset import Dataset
from upslope.data.spread import sample_rows
from upslope.model.schema import Schema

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
