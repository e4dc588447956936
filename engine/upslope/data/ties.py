"""Columns that are tied to others: sums, ratios and products, and near copies."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Floats
from upslope.data.assigning import likely_codes
from upslope.data.dataset import Dataset
from upslope.data.kinds import words_of
from upslope.data.spread import sample_rows
from upslope.model.codes import without_codes
from upslope.model.schema import Schema

ROWS, FEWEST_ROWS, MOST_TERMS = 2000, 30, 12
NEAR_COPY = 0.95  # the least rank correlation
# A sum holds if this share of the rows is within this share of the column's standard deviation of it.
KEPT, TOLERANCE = 0.95, 0.005
# A ratio is often rounded. So half of the rows, and nine in ten, may miss a product by these shares of the
# smallest standard deviation among its columns' logarithms.
PRODUCT_TOLERANCES = 0.025, 0.125
_PROPORTIONAL = 0.999  # the least correlation of logarithms
_RATIO_WORDS = {"ratio", "per", "pct", "percent", "share", "util", "utilisation", "utilization"}


class Link(NamedTuple):
    """A partner's factor is its coefficient in a sum, its power in a product, or its rank correlation."""

    feature: str
    kind: Literal["sum", "product", "copy"]
    factors: dict[str, float]
    constant: float = 0.0  # added to a sum, or the first factor of a product
    derived: str = ""  # the column of a product that seems to be worked out from the others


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
    logs: _Centred  # of the values above zero
    summable: Flags  # (features,) Levels are not amounts.

    @classmethod
    def of(cls, train: Dataset) -> Self:
        """At least one feature must have a direction."""
        signable = set(train.roles.signable)
        rows = train.take(sample_rows(len(train), ROWS)).ordinary
        schema = Schema.infer(rows[[name for name in rows.columns if name in signable]])
        values = np.array(schema.encode(rows))
        summable = np.array([not column.has_levels for column in schema.columns])
        # Undeclared codes in the same rows would make any two columns look alike.
        for place in np.flatnonzero(summable):
            values[:, place] = without_codes(values[:, place], likely_codes(values[:, place]))
        frame = pd.DataFrame(values)
        centred = _Centred.of(frame), _Centred.of(frame.rank()), _Centred.of(pd.DataFrame(_logs(values)))
        return cls(schema.names, values, 1.0 - np.isnan(values), *centred, summable)


def _logs(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


def links_of(sample: Sample, feature: str) -> tuple[Link, ...]:
    """Its sum and its product, and then its near copies that are in neither."""
    place = sample.names.index(feature)
    found = [*filter(None, (_sum(sample, place), _product(sample, place)))] if sample.summable[place] else []
    alike, terms = _rank_correlations(sample, place), {name for link in found for name in link.factors}
    copies = {
        sample.names[other]: float(alike[other])
        for other in np.argsort(-np.abs(alike), kind="stable")
        if abs(alike[other]) >= NEAR_COPY and sample.names[other] not in terms
    }
    return (*found, Link(feature, "copy", copies)) if copies else tuple(found)


def _rank_correlations(sample: Sample, place: int) -> Floats:
    """With each other feature, on the rows that have both."""
    (ranks, squares), present = sample.ranks, sample.present
    has, own = present[:, place].copy(), ranks[:, place].copy()
    counts = np.maximum(has @ present, 1)
    own_sums, sums = own @ present, has @ ranks
    spreads = (own**2 @ present - own_sums**2 / counts) * (has @ squares - sums**2 / counts)
    usable = (counts >= FEWEST_ROWS) & (spreads > 1e-12) & (np.arange(len(counts)) != place)
    return usable * (own @ ranks - own_sums * sums / counts) / np.sqrt(spreads.clip(1e-12))


def _likely_terms(sample: Sample, columns: _Centred, place: int) -> Iterator[int]:
    """In turn, the column that explains most of what those before it leave (forward selection)."""
    (amounts, squares), has = columns, sample.present[:, place].copy()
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
    values, chosen = sample.values, []
    for other in _likely_terms(sample, sample.amounts, place):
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
    # A column can help an equation by its gaps alone, which take away rows that break it. It is no term.
    least = TOLERANCE * np.nanstd(values[:, place])
    terms = {
        sample.names[other]: float(factor)
        for other, factor in zip(chosen, factors, strict=False)
        if abs(factor) * (np.nanmax(values[:, other]) - np.nanmin(values[:, other])) > least
    }
    if len(terms) < 2 and (kept < 1 or len(terms) < len(chosen)):
        return None  # A column that equals one other in most rows is its near copy.
    return Link(sample.names[place], "sum", terms, float(factors[-1]) if abs(factors[-1]) > least else 0.0)


def _product(sample: Sample, place: int) -> Link | None:
    """A sum of logarithms whose coefficients are whole numbers or halves."""
    columns = [place]
    for other in _likely_terms(sample, sample.logs, place):
        columns.append(other)
        logs = _logs(sample.values[:, columns])
        logs = logs[~np.isnan(logs).any(axis=1)]
        if len(logs) < max(FEWEST_ROWS, 5 * len(columns)) or _repeats(logs):
            columns.pop()
            continue
        centred = logs - logs.mean(axis=0)
        powers = np.round(2 * np.linalg.lstsq(centred[:, 1:], centred[:, 0])[0]) / 2
        rest, used = logs[:, 0] - logs[:, 1:] @ powers, np.append(True, powers != 0)
        misses = np.quantile(np.abs(rest - np.median(rest)), [0.5, 0.9])
        spread = logs[:, used].std(axis=0).min()
        if used.sum() > 2 and spread > 1e-9 and (misses < spread * np.array(PRODUCT_TOLERANCES)).all():
            own, *names = (sample.names[each] for each in np.compress(used, columns))
            factors = dict(zip(names, powers[used[1:]].tolist(), strict=True))
            derived = _derived(sample, {own: -1.0} | factors)
            return Link(own, "product", factors, float(np.exp(np.median(rest))), derived)
    return None


def _repeats(logs: Floats) -> bool:
    """Whether the last column is a multiple or a power of an earlier one. Any product could take in both."""
    with np.errstate(all="ignore"):
        return bool((np.abs(np.atleast_2d(np.corrcoef(logs.T))[-1, :-1]) > _PROPORTIONAL).any())


def _derived(sample: Sample, powers: dict[str, float]) -> str:
    """Which column of a product was worked out from the others. The equation itself cannot tell.

    It is the one that is named like a ratio, or else looks like a share, has the most decimals, or stands
    alone on its side of the equation.
    """
    least = min(map(abs, powers.values()))

    def likelihood(name: str) -> tuple[object, ...]:
        values = sample.values[:, sample.names.index(name)]
        values = values[values > 0]
        decimals = sum(not np.allclose(values, values.round(places), 1e-12, 0) for places in range(6))
        is_named = not _RATIO_WORDS.isdisjoint(words_of(name))
        is_share = decimals > 0 and np.median(values) < 1.5
        is_alone = sum(power * powers[name] > 0 for power in powers.values()) == 1
        return is_named, is_share, decimals, is_alone, name

    return max((name for name, power in powers.items() if abs(power) == least), key=likelihood)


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


def matching(own: Floats, theirs: Floats, values: Floats, rising: bool) -> Floats:
    """The partner's value at the same rank as each of these."""
    both = ~np.isnan(own) & ~np.isnan(theirs)
    own, theirs = np.sort(own[both]), np.sort(theirs[both])[:: 1 if rising else -1]
    middles = (own.searchsorted(values) + own.searchsorted(values, "right")) // 2
    return theirs[middles.clip(max=len(own) - 1)]
