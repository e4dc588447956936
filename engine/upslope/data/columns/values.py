"""A column's cells as numbers, dates or levels, with the user's missing-value codes emptied."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from upslope.arrays import Floats
from upslope.errors import InputError, listed

MIDNIGHT = " 00:00:00"  # how the text of a day can end
# A two-level column of these words is yes/no.
NO_WORDS = ("no", "n", "false", "f", "none", "off", "absent", "negative", "neg", "0", "non", "nein")
YES_WORDS = ("yes", "y", "true", "t", "on", "present", "positive", "pos", "1", "oui", "ja")

_NO_DATE = np.datetime64("NaT", "s")  # The coarsest unit that pandas has, so that dates keep their own.
TRUTHS = dict.fromkeys(set(NO_WORDS) - {"none"}, 0.0) | dict.fromkeys(YES_WORDS, 1.0)


def as_text(values: "pd.Index[Any]") -> "pd.Index[str]":
    """Values that are not missing, as the text that names them: 2.0 is "2"."""
    values = pd.Index(values.to_numpy()) if isinstance(values, pd.CategoricalIndex) else values
    text = values.astype("str")
    return text.str.removesuffix(".0") if types.is_float_dtype(values) else text


def folded(labels: "pd.Index[str] | Sequence[str]") -> "pd.Index[str]":
    """What is left of labels without letter case and spaces. Labels that fold alike are one level."""
    return pd.Index(pd.Series(labels, dtype="str")).str.replace("[\\s\u00a0]+", "", regex=True).str.lower()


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
        absent |= np.isin(numbers, parse_numbers(pd.Index(missing)))
    return np.where(absent, np.nan, numbers) if absent.any() else numbers


def as_dates(values: "pd.Series[Any]", missing: Sequence[str] = ()) -> Any:
    """A datetime64 array. Text must be in year-month-day order, the only one that cannot be misread."""
    if types.is_datetime64_any_dtype(values):
        dates = without_zone(values).to_numpy()
        empty = parse_dates(pd.Index(missing))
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
    code_numbers = parse_numbers(pd.Index(missing))
    if not np.isnan(code_numbers).all():
        absent |= np.isin(parse_numbers(labels), code_numbers)
    return codes, labels.where(~absent)


def parse_numbers(labels: "pd.Index[Any]") -> Floats:
    """NaN where a label is not a number."""
    text = pd.Series(labels, dtype="str").str.strip().str.replace("−", "-")
    return pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def parse_dates(labels: "pd.Index[Any]") -> NDArray[np.datetime64]:
    dates = pd.to_datetime(labels.astype("str"), format="ISO8601", errors="coerce", utc=True)
    return dates.tz_convert(None).to_numpy()


def _refuse(values: "pd.Series[Any]", strays: "pd.Index[str]", wanted: str) -> None:
    if len(strays):
        raise InputError(
            f"{values.name!r} should hold {wanted}, but it has {listed(strays, 4)}. "
            "Declare those as missing-value codes, correct them, or give the column another role."
        )
