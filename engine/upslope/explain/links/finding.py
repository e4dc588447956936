"""Sums and near copies of a column, found on a sample of the rows."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Floats
from upslope.data.dataset import Dataset
from upslope.data.describe.sampling import sample_rows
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


@dataclass(frozen=True, eq=False)
class Sample:
    """The features that have a direction, encoded, with NaN for missing values and special codes."""

    names: list[str]
    values: Floats  # (rows, features)
    ranks: Floats
    summable: Flags  # (features,) Levels are not amounts.

    @classmethod
    def of(cls, train: Dataset) -> Self:
        signable = set(train.roles.signable)
        rows = train.take(sample_rows(len(train), ROWS)).ordinary
        if not (names := [name for name in rows.columns if name in signable]):
            return cls([], np.empty((0, 0)), np.empty((0, 0)), np.empty(0, bool))
        schema = Schema.infer(rows[names])
        values = schema.encode(rows)
        summable = np.array([not column.has_levels for column in schema.columns])
        return cls(names, values, pd.DataFrame(values).rank(pct=True).to_numpy(), summable)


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
    both = ~np.isnan(sample.ranks) & ~np.isnan(sample.ranks[:, [place]])
    counts = both.sum(axis=0)
    own, others = (np.where(both, ranks, 0.0) for ranks in (sample.ranks[:, [place]], sample.ranks))
    own, others = (both * (ranks - ranks.sum(axis=0) / counts.clip(1)) for ranks in (own, others))
    scales = np.sqrt((own**2).sum(axis=0) * (others**2).sum(axis=0))
    usable = (counts >= FEWEST_ROWS) & (scales > 1e-9) & (np.arange(len(counts)) != place)
    return np.divide((own * others).sum(axis=0), scales, out=np.zeros(len(counts)), where=usable)


def _sum(sample: Sample, place: int) -> Link | None:
    """Add the column that explains most of what is left, until an equation holds. Then drop the idle ones."""
    values = sample.values[~np.isnan(sample.values[:, place])]
    if not sample.summable[place] or len(values) < FEWEST_ROWS:
        return None
    present = ~np.isnan(values)
    scales = np.abs(np.nan_to_num(values)).max(axis=0).clip(1e-300)
    scaled = np.nan_to_num(values) / scales
    left = present * (scaled - scaled.sum(axis=0) / present.sum(axis=0).clip(1))
    sizes, chosen = np.linalg.norm(left, axis=0), []
    candidates = sample.summable & (np.arange(len(sizes)) != place) & (present.sum(axis=0) >= FEWEST_ROWS)
    for _ in range(MOST_TERMS):
        norms = np.linalg.norm(left, axis=0)
        candidates &= norms > 1e-9 * sizes
        if not candidates.any():
            break
        best = int(np.argmax(np.where(candidates, np.abs(left[:, place] @ left) / norms.clip(1e-300), -1)))
        chosen.append(best)
        direction = left[:, best] / norms[best]
        left = left - np.outer(direction, direction @ left)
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
    is_idle = abs(factors[-1]) <= TOLERANCE * values[:, place].std()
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
