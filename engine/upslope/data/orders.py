"""A first order for a category's levels, from their wording alone."""

import re
from collections.abc import Sequence

from upslope.data.values import NO_WORDS, YES_WORDS, folded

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

_NUMBER = r"\d[\d,]*(?:\.\d+)?"
_AMOUNT = re.compile(rf"((?<![\w)])[-−])?({_NUMBER})\s*([km]\b)?", re.IGNORECASE)
_BELOW = re.compile(r"^\D*(?:<|≤|under|below|less|up to)|(?:or|and) (?:less|under|fewer)", re.IGNORECASE)
_ABOVE = re.compile(r">|≥|\+|over|above|more", re.IGNORECASE)
_SPAN = re.compile(rf"{_NUMBER}\s*[km]?\s*(?:[-–;]|to|, |<=?\s*\w*\s*<=?)\s*\D?{_NUMBER}", re.IGNORECASE)


def first_order(levels: Sequence[str]) -> tuple[str, ...]:
    """A known scale's order, else by the amounts in the levels, else as a person would alphabetise them."""
    if ranks := _scale(levels):
        return tuple(level for _, level in sorted(zip(ranks, levels, strict=True)))
    if 2 * sum(map(_is_amount, levels)) > len(levels):
        return tuple(sorted(levels, key=_amount))
    return tuple(sorted(levels, key=_alphabetical))


def has_plain_order(levels: Sequence[str]) -> bool:
    """Whether the wording leaves no doubt: low/medium/high, no/yes, or bands such as 18-25 and over 65."""
    if len(levels) < 2:
        return False
    return bool(_scale(levels)) or (all(map(_is_amount, levels)) and any(map(_is_band, levels)))


def _scale(levels: Sequence[str]) -> list[int]:
    words = folded(levels).str.replace("[-_]", "", regex=True).tolist()
    return next(([ranks[word] for word in words] for ranks in _RANKS if ranks.keys() >= set(words)), [])


def _is_band(level: str) -> bool:
    return bool(
        _AMOUNT.search(level) and (_BELOW.search(level) or _ABOVE.search(level) or _SPAN.search(level))
    )


def _is_amount(level: str) -> bool:
    return _is_band(level) or bool(_AMOUNT.match(level.lstrip("$€£")))


def _amount(level: str) -> tuple[float, int]:
    """Where a band starts: "under 5", then "5 to 10", then "over 5". A level without one comes first."""
    if not (found := _AMOUNT.search(level)):
        return -float("inf"), 0
    minus, digits, suffix = found.groups("")
    size = float(digits.replace(",", "")) * {"k": 1e3, "m": 1e6}.get(suffix.lower(), 1)
    side = 0 if _SPAN.search(level) else bool(_ABOVE.search(level)) - bool(_BELOW.search(level))
    return -size if minus else size, side


def _alphabetical(level: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", level.casefold())]
