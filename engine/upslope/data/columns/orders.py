"""A first order for a category's levels, from their wording alone."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from upslope.data.columns.values import NO_WORDS, YES_WORDS, folded

_SCALES = (
    ", ".join(NO_WORDS + YES_WORDS),
    "none, lowest, very low, vlow, low, lower, medium low, med, mid, middle, medium, moderate, normal, "
    "average, medium high, upper, higher, high, very high, vhigh, highest, extreme, critical",
    "terrible, very bad, very poor, bad, poor, below average, fair, average, ok, acceptable, satisfactory, "
    "above average, good, very good, vgood, great, excellent, premium, outstanding, ideal, perfect",
    "tiny, xs, very small, s, small, m, med, medium, l, big, large, very large, xl, xxl, huge",
    "none, minimal, slight, minor, light, mild, moderate, heavy, major, serious, severe, very severe",
    "never, rarely, seldom, occasionally, sometimes, often, frequently, usually, very often, always",
    "strongly disagree, disagree, somewhat disagree, neutral, somewhat agree, agree, strongly agree",
    "very dissatisfied, dissatisfied, neutral, satisfied, very satisfied",
    "first, second, third, fourth, fifth, sixth, seventh, eighth, ninth, tenth",
    "zero, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve",
    "bronze, silver, gold, platinum",
)
_RANKS = [{word: rank for rank, word in enumerate(folded(scale.split(", ")))} for scale in _SCALES]

_MULTIPLES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_HOUR, _DAY, _WEEK, _MONTH, _YEAR = 60, 24 * 60, 7 * 24 * 60, 730 * 60, 365 * 24 * 60
_MINUTES = {"min": 1, "minute": 1, "h": _HOUR, "hr": _HOUR, "hour": _HOUR, "d": _DAY, "day": _DAY}
_MINUTES |= {"wk": _WEEK, "week": _WEEK, "mo": _MONTH, "mth": _MONTH, "month": _MONTH}
_MINUTES |= {"y": _YEAR, "yr": _YEAR, "year": _YEAR}

_GROUPED = r"[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?(?!\d)"  # Any other comma is a decimal one.
_NUMBER = rf"(?:{_GROUPED}|\d+(?:[.,]\d+)?)"
_UNIT = rf"(?:\+?\s*({'|'.join(_MULTIPLES | _MINUTES)})s?\b)?"
_AMOUNT = re.compile(rf"((?<![\w)])[-−])?({_NUMBER}){_UNIT}", re.IGNORECASE)
_PERIOD = re.compile(r"(?:19|20)\d\d-\d\d")  # 2014-15 and 2020-01 do not end below their start.
_BELOW = re.compile(r"^\D*(?:<|≤|under|below|less|up to)|(?:or|and) (?:less|under|fewer)", re.IGNORECASE)
_ABOVE = re.compile(r">|≥|\+|over|above|more", re.IGNORECASE)
_SPAN = re.compile(rf"{_NUMBER}{_UNIT}\s*(?:[-–;]|to|, |<=?\s*\w*\s*<=?)\s*\D?{_NUMBER}", re.IGNORECASE)


class _Band(NamedTuple):
    amounts: list[float]  # in the order written
    side: int  # -1 for "under 5", 1 for "over 5", else 0
    level: str


def first_order(levels: Sequence[str]) -> tuple[str, ...]:
    """A known scale's order, else by the amounts in the levels, else as a person would alphabetise them."""
    if ranks := _scale(levels):
        return tuple(level for _, level in sorted(zip(ranks, levels, strict=True)))
    if 2 * sum(map(_is_amount, levels)) > len(levels):
        return tuple(band.level for band in _bands(levels))
    return tuple(sorted(levels, key=_alphabetical))


def has_plain_order(levels: Sequence[str]) -> bool:
    """Whether the wording leaves no doubt: low/medium/high, no/yes, or bands such as 18-25 and over 65."""
    if len(levels) < 2:
        return False
    if _scale(levels):
        return True
    if not (all(map(_is_amount, levels)) and any(map(_is_band, levels))):
        return False
    # Bands that overlap have been misread, as when their units differ.
    bands = _bands(levels)
    amounts, sides = [amount for band in bands for amount in band.amounts], [band.side for band in bands]
    return amounts == sorted(amounts) and sides == sorted(sides)


def _scale(levels: Sequence[str]) -> list[int]:
    words = folded(levels).str.replace("[-_]", "", regex=True).tolist()
    return next(([ranks[word] for word in words] for ranks in _RANKS if ranks.keys() >= set(words)), [])


def _is_band(level: str) -> bool:
    return bool(
        _AMOUNT.search(level) and (_BELOW.search(level) or _ABOVE.search(level) or _SPAN.search(level))
    )


def _is_amount(level: str) -> bool:
    return _is_band(level) or bool(_AMOUNT.match(level.lstrip("$€£")))


def _bands(levels: Sequence[str]) -> list[_Band]:
    """By where each starts: "under 5", then "5 to 10", then "over 5". A level without one comes first."""
    units = {unit.lower() for level in levels for *_, unit in _AMOUNT.findall(level)}
    several_periods = len({_MINUTES[unit] for unit in units & _MINUTES.keys()}) > 1
    factors = _MULTIPLES | (_MINUTES if several_periods else {})
    bands = (_Band(_amounts(level, factors), _side(level), level) for level in levels)
    return sorted(bands, key=lambda band: (band.amounts[:1], band.side, band.level))


def _amounts(level: str, factors: Mapping[str, float]) -> list[float]:
    """The first two. The second lends its unit in "10-20k", but not in "500-1k"."""
    found = _AMOUNT.findall(level)[: 1 if _PERIOD.fullmatch(level) else 2]
    sizes = [
        float(digits.replace(",", "" if re.fullmatch(_GROUPED, digits) else ".")) * (-1 if minus else 1)
        for minus, digits, _ in found
    ]
    units = [unit.lower() for *_, unit in found]
    if len(found) == 2 and not units[0] and sizes[0] < sizes[1]:
        units[0] = units[1]
    return [size * factors.get(unit, 1) for size, unit in zip(sizes, units, strict=True)]


def _side(level: str) -> int:
    return 0 if _SPAN.search(level) else bool(_ABOVE.search(level)) - bool(_BELOW.search(level))


def _alphabetical(level: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", level.casefold())]
