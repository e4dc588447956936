"""A column's cells as numbers, dates or levels, and a first order for levels from their wording."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from upslope.arrays import Floats
from upslope.errors import InputError, listed

MIDNIGHT = " 00:00:00"  # A date without a time can end like this when it is made text.
# A two-level column of these words is yes/no.
NO_WORDS = ("no", "n", "false", "f", "none", "off", "absent", "negative", "neg", "0", "non", "nein")
YES_WORDS = ("yes", "y", "true", "t", "on", "present", "positive", "pos", "1", "oui", "ja")

_NO_DATE = np.datetime64("NaT", "s")  # The coarsest unit that pandas has, so that dates keep their own.
# The white space that `folded` drops, for exports, which cannot ask Python.
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
TRUTHS = dict.fromkeys(set(NO_WORDS) - {"none"}, 0.0) | dict.fromkeys(YES_WORDS, 1.0)


def as_text(values: "pd.Index[Any]") -> "pd.Index[str]":
    """Values that are not missing, as the text that names them: 2.0 is "2"."""
    values = pd.Index(values.to_numpy()) if isinstance(values, pd.CategoricalIndex) else values
    text = values.astype("str")
    return text.str.removesuffix(".0") if types.is_float_dtype(values) else text


def folded(labels: "pd.Index[str] | Sequence[str]") -> "pd.Index[str]":
    """Labels without letter case and spaces. Labels that fold to the same text are one level."""
    return pd.Index(pd.Series(labels, dtype="str")).str.replace("[\\s\u00a0]+", "", regex=True).str.lower()


def position_of(label: str, levels: "pd.Index[str] | Sequence[str]") -> int:
    """Where a label is among distinct levels, whatever its case and spacing, or -1."""
    return int(folded(levels).get_indexer(folded([label]))[0])


def left_out_of(order: Sequence[str], levels: "pd.Index[str] | Sequence[str]") -> list[str]:
    """The levels that have no place in an order, whatever their case and spacing."""
    return list(compress(levels, ~folded(levels).isin(folded(order))))


def loose_name(name: str) -> str:
    """A column's name without letter case, spaces and underscores."""
    return "".join(name.casefold().replace("_", " ").split())


def is_text(values: "pd.Series[Any]") -> bool:
    return not (types.is_numeric_dtype(values) or types.is_datetime64_any_dtype(values))


def are_words(levels: Sequence[object]) -> bool:
    """Whether levels were text in the training file, rather than numbers or dates that name them."""
    if not levels or not all(isinstance(level, str) for level in levels):
        return False
    names = as_text(pd.Index(levels))
    are_dates = names.str.match(r"\d{4}-\d\d-\d\d").all()
    return not (are_dates or as_text(pd.Index(parse_numbers(names))).equals(names))


def without_zone(dates: "pd.Series[Any]") -> "pd.Series[Any]":
    return dates if dates.dt.tz is None else dates.dt.tz_convert(None)


def as_numbers(values: "pd.Series[Any]", missing: Sequence[str] = ()) -> Floats:
    """Floats, with NaN for what is empty, infinite or a missing-value code."""
    if types.is_numeric_dtype(values):
        numbers = values.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, labels = _labels(values, missing)
        parsed = parse_numbers(labels)
        _refuse(values, labels[np.isnan(parsed) & labels.notna()], "numbers")
        numbers = np.append(parsed, np.nan)[codes]
    absent = np.isinf(numbers)
    if missing:
        absent |= np.isin(numbers, parse_numbers(missing))
    return np.where(absent, np.nan, numbers) if absent.any() else numbers


def as_dates(values: "pd.Series[Any]", missing: Sequence[str] = ()) -> Any:
    """A datetime64 array. Text must be in year-month-day order, the only one that cannot be misread."""
    if types.is_datetime64_any_dtype(values):
        dates = without_zone(values).to_numpy()
        empty = parse_dates(missing)
        return np.where(np.isin(dates, empty), _NO_DATE, dates) if missing else dates
    codes, labels = _labels(values, missing)
    parsed = parse_dates(labels)
    _refuse(values, labels[np.isnat(parsed) & labels.notna()], "dates such as 2024-12-31")
    return np.append(parsed, _NO_DATE)[codes]


def as_levels(values: "pd.Series[Any]", missing: Sequence[str] = ()) -> "pd.Categorical[str]":
    """Unordered levels, each under its commonest spelling, in the order of their values."""
    codes, labels = _labels(values, missing)
    counts = np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
    level, _ = pd.factorize(folded(labels))
    by_count = np.lexsort((-counts, level))
    known, first = np.unique(level[by_count], return_index=True)
    names = labels[by_count[first[known >= 0]]].str.strip()
    return pd.Categorical.from_codes(np.append(level, -1)[codes], names)


def matched(levels: "pd.Categorical[str]", known: Sequence[str], ordered: bool) -> "pd.Categorical[str]":
    """Levels respelled and arranged as `known`. Any other level becomes missing.

    Where all known levels are numbers, or yes and no, their meaning counts too: 02139 is 2139, and Y is true.
    """
    found, wanted = folded(levels.categories), folded(known)
    position = wanted.get_indexer(found)
    if (position < 0).any():
        yes_no = set(_meanings(wanted, TRUTHS)) == {0, 1}
        meant, offered = (_meanings(labels, TRUTHS if yes_no else {}) for labels in (wanted, found))
        if meant.is_unique and not meant.hasnans:
            position = np.where(position < 0, meant.get_indexer(offered), position)
    return pd.Categorical.from_codes(np.append(position, -1)[levels.codes], pd.Index(known), ordered=ordered)


def _meanings(labels: "pd.Index[str]", words: dict[str, float]) -> "pd.Index[float]":
    numbers = parse_numbers(labels)
    exact = np.abs(numbers) < 2**53  # Longer codes would be rounded into each other.
    return pd.Index(np.where(exact, numbers, labels.map(words).to_numpy(np.float64)), dtype=float)


def _labels(values: "pd.Series[Any]", missing: Sequence[str]) -> tuple[Any, "pd.Index[str]"]:
    """Each row's position among the sorted labels, or -1. Blank labels and missing-value codes are NaN."""
    codes, found = pd.factorize(values, sort=True)
    labels = as_text(found)
    absent = folded(labels).isin(["", *folded(missing)])
    code_numbers = parse_numbers(missing)
    if not np.isnan(code_numbers).all():
        absent |= np.isin(parse_numbers(labels), code_numbers)
    return codes, labels.where(~absent)


def parse_numbers(labels: "pd.Index[Any] | Sequence[str]") -> Floats:
    """The labels as floats, with NaN for each that is not a number."""
    text = pd.Series(labels, dtype="str").str.strip().str.replace("−", "-")
    return pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def parse_dates(labels: "pd.Index[Any] | Sequence[str]") -> NDArray[np.datetime64]:
    """NaT where a label is not a date in year-month-day order."""
    dates = pd.to_datetime(pd.Index(labels).astype("str"), format="ISO8601", errors="coerce", utc=True)
    return dates.tz_convert(None).to_numpy()


def _refuse(values: "pd.Series[Any]", strays: "pd.Index[str]", wanted: str) -> None:
    if len(strays):
        raise InputError(
            f"{values.name!r} should hold {wanted}, but it has {listed(strays, 4)}. "
            "Declare those as missing-value codes, correct them, or give the column another role."
        )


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
_PERIOD = re.compile(r"(?:19|20)\d\d-\d\d")  # 2014-15 and 2020-01 are periods, not falling ranges.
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
    """Each level's rank on the first known scale that has them all, or an empty list."""
    words = folded(levels).str.replace("[-_]", "", regex=True).tolist()
    return next(([ranks[word] for word in words] for ranks in _RANKS if ranks.keys() >= set(words)), [])


def _is_band(level: str) -> bool:
    return bool(
        _AMOUNT.search(level) and (_BELOW.search(level) or _ABOVE.search(level) or _SPAN.search(level))
    )


def _is_amount(level: str) -> bool:
    return _is_band(level) or bool(_AMOUNT.match(level.lstrip("$€£")))


def _bands(levels: Sequence[str]) -> list[_Band]:
    """The levels sorted by their start: "under 5", "5 to 10", "over 5". One without an amount is first."""
    units = {unit.lower() for level in levels for *_, unit in _AMOUNT.findall(level)}
    several_periods = len({_MINUTES[unit] for unit in units & _MINUTES.keys()}) > 1
    factors = _MULTIPLES | (_MINUTES if several_periods else {})
    bands = (_Band(_amounts(level, factors), _side(level), level) for level in levels)
    return sorted(bands, key=lambda band: (band.amounts[:1], band.side, band.level))


def _amounts(level: str, factors: Mapping[str, float]) -> list[float]:
    """A level's first two amounts. The second's unit applies to both in "10-20k", but not in "500-1k"."""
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
