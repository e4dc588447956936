"""Guesses about single columns: their role, why one is no feature, and which to hold out rows by."""

import re
from typing import Any

import numpy as np
import pandas as pd

from upslope.data.roles import MOST_LEVELS, MOST_ORDERED_LEVELS, ColumnRole, Roles
from upslope.data.table import Table
from upslope.data.values import (
    as_dates,
    as_levels,
    as_numbers,
    first_order,
    folded,
    has_plain_order,
    is_text,
    parse_numbers,
)
from upslope.errors import InputError

IDENTIFIERS = {"id", "uuid", "guid", "key", "index", "idx", "rownames", "unnamed", "ref", "reference"}
# These name an identifier only as the last word: "policy no", but not "no of rooms".
_SERIALS = {"no", "nr", "num", "number", "parcel", "apn", "pin", "account", "policy"}
# These name no identifier as the first word: "reference price".
_QUALIFIERS = {"key", "index", "ref", "reference"}
CODES = {"zip", "zipcode", "postcode", "postal", "code", "fips"}
# Text that points to a person, however often it repeats: by the end of its column's name, or by its form.
_PERSONAL_NAME = re.compile(
    r"(.* )?(e?mail|(tele)?phone|mobile|ssn|iban|passport|address|surname|username)( (no|nr|number))?"
    r"|((first|last|full|user|customer|client|employee|patient|applicant|borrower|owner|student) ?)?name"
)
_PERSONAL_CELL = (
    r"[^@]*[^@\s]@[^@\s]+\.[^@\s]+"  # an e-mail address
    r"|\+\d[\d ()-]{8,}|\(?\d{3}\)?[ .-]\d{2,3}[ .-]\d{4}"  # a telephone or social security number
    r"|[A-Z]{2}\d\d( ?[A-Z\d]){11,30}"  # a bank account
    r"|(\d{1,3}\.){3}\d{1,3}"  # an IP address
)
_PERSONAL = "an identifier: it points to a person"
_UNKNOWN = {"unknown", "notknown", "missing", "notstated", "don'tknow", "n/a", "na", "?"}
_PERIODS = {"date", "year", "yr", "month", "quarter", "period", "vintage"}
_NOT_THE_ROWS_OWN = {
    "birth",
    "born",
    "dob",
    "built",
    "renovated",
    "remod",
    "remodelled",
    "remodeled",
    "blt",
    "per",
    "since",
    "income",
    "amount",
}
_FEWEST_GROUPS = 10
_OFTEN = 0.05  # A column's values repeat often if more than this share of the rows are repeats.


def guess_column(table: Table, name: str) -> ColumnRole:
    """The column's role if it is not the target, a weight or an exposure."""
    if why_ignored(table, name):
        return ColumnRole(name, "ignored")
    values, sample = table.frame[name], table.sample[name]
    if values.dtype.kind == "M":
        return ColumnRole(name, "date")
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        order = tuple(as_levels(values).categories)
        return ColumnRole(name, "ordered" if order else "ignored", order)
    if not is_text(values) and values.dtype.kind != "b":
        is_code = _is_named_like_code(name) and _whole(as_numbers(sample))
        return ColumnRole(name, "category" if is_code and 2 < values.nunique() <= MOST_LEVELS else "number")
    if retyped := _retyped(table, name):
        return retyped
    if sample.nunique() <= MOST_ORDERED_LEVELS and _plainly_ordered(sample):
        return _plainly_ordered(values) or ColumnRole(name, "category")
    return ColumnRole(name, "category")


def why_ignored(table: Table, name: str) -> str | None:
    """Why a column makes a poor feature, as a phrase, or None if it looks useful."""
    if name in table.unfit:
        return table.unfit[name]
    known = table.sample[name].dropna()
    distinct = known.nunique()
    if distinct < 2 and table.frame[name].nunique(dropna=False) < 2:
        return "a constant: it is the same in every row" if distinct else "an empty column"
    if is_text(known) and _is_personal(known):
        return _PERSONAL
    if known.dtype.kind in "Mb" or distinct < 10:
        return None
    words = words_of(name)
    if is_text(known):
        if _PERSONAL_NAME.fullmatch(" ".join(words)) and not _retyped(table, name):
            return _PERSONAL
        if distinct > len(known) / 2 and not _retyped(table, name):
            return "an identifier or free text: most rows differ"
        if distinct > 1000 and table.frame[name].nunique() > MOST_LEVELS and not _retyped(table, name):
            return "an identifier: it has too many different values"
        wordy = known.head(200).astype("str").str.count(" ").mean() >= 8
        if wordy and distinct > MOST_ORDERED_LEVELS:
            return "free text"
    elif not _whole(as_numbers(known)):
        return None
    elif counts_rows(table.frame[name]):
        return "a row number"
    hints = {*words[:1]} - _QUALIFIERS | {*words[-1:]}
    named = hints & IDENTIFIERS and distinct > min(len(known) / 2, 250)
    serial = {*words[-1:]} & (_SERIALS | CODES) and distinct > 0.9 * len(known)
    # "Price index" is a measurement; an index that identifies rows never repeats.
    measured = words[-1:] == ["index"] and distinct < len(known)
    return "an identifier" if (named or serial) and not measured else None


def is_identifier(table: Table, name: str) -> bool:
    """Whether a column's values name their rows. A count of the rows adds nothing to their numbers."""
    return (why_ignored(table, name) or "").startswith("an identifier")


def _is_personal(cells: "pd.Series[Any]") -> bool:
    """Whether most of the different values look like ways to reach a person."""
    values = pd.Series(cells.unique()[:200]).astype("str").str.strip()
    return bool(values.str.fullmatch(_PERSONAL_CELL).mean() > 0.5)


def counts_rows(values: "pd.Series[Any]") -> bool:
    """Whether the values count up by one, from 0 or 1."""
    if values.dtype.kind not in "iuf" or values.head(1).isin([0, 1]).sum() == 0:
        return False
    return bool(np.all(np.diff(as_numbers(values.head(1000))) == 1))


def words_of(name: str) -> list[str]:
    """Lower-case words, the same for "SalePrice", "sale_price" and "Sale price". "IDpol" has two."""
    return [word.lower() for word in re.findall(r"ID|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _retyped(table: Table, name: str) -> ColumnRole | None:
    """The role of text that is really dates, or numbers, perhaps with a few words such as "unknown"."""
    labels = as_levels(table.sample[name].head(2000)).categories
    if len(labels) <= 10 or isinstance(table.frame[name].dtype, pd.CategoricalDtype):
        return None
    if np.isnan(parse_numbers(labels)).sum() <= 3 and not labels.str.match(r"0\d").any():
        labels = as_levels(table.frame[name]).categories
        strays = labels[np.isnan(parse_numbers(labels))]
        # A stray with a digit in it, such as "<5" or "10+", says something that "missing" would lose.
        is_code = strays.empty and (_is_named_like_code(name) or labels.str.fullmatch(r"\d{16,}").any())
        if len(strays) <= 3 and not strays.str.contains(r"\d").any() and not is_code:
            return ColumnRole(name, "number", missing=tuple(strays))
    if labels.str.match(r"\d{4}-\d\d-\d\d|\d{8}T").all():
        try:
            as_dates(table.frame[name])
        except InputError:
            return None
        return ColumnRole(name, "date")
    return None


def _plainly_ordered(values: "pd.Series[Any]") -> ColumnRole | None:
    """An ordered role, if the wording shows one. A level such as "unknown" becomes a missing value."""
    levels = as_levels(values).categories
    unknown = folded(levels).isin(_UNKNOWN)
    if not has_plain_order(known := list(levels[~unknown])):
        return None
    return ColumnRole(str(values.name), "ordered", first_order(known), tuple(levels[unknown]))


def _is_named_like_code(name: str) -> bool:
    return not (CODES | IDENTIFIERS).isdisjoint(words_of(name)[-1:])


def _whole(numbers: Any) -> bool:
    return bool(np.all(numbers[~np.isnan(numbers)] % 1 == 0))


def guess_date_column(table: Table, roles: Roles) -> str | None:
    """The only column, mostly filled in, of dates or of whole numbers named like a year. None means ask."""
    sample = table.sample
    names = [
        name
        for name in _varied(table, roles)
        if sample[name].notna().mean() > 0.5 and _NOT_THE_ROWS_OWN.isdisjoint(words_of(name))
    ]
    dates = [name for name in names if sample[name].dtype.kind == "M" or roles[name].role == "date"]
    periods = [
        name
        for name in names
        if _PERIODS.intersection(words_of(name))
        and sample[name].dtype.kind in "iuf"
        and not (sample[name].dropna() % 1).any()
        and sample[name].max() > 12  # A month or a quarter alone does not say which rows are the latest.
    ]
    return _only({*dates, *periods})


def guess_group_column(table: Table, roles: Roles) -> str | None:
    """The only identifier whose values repeat, or else the only such code or text. None means ask."""
    sample = table.sample
    names = [
        name
        for name in _varied(table, roles)
        if sample[name].nunique() >= _FEWEST_GROUPS
        and (is_text(sample[name]) or (sample[name].dtype.kind in "iuf" and _whole(as_numbers(sample[name]))))
    ]
    # An index that repeats is a measure, such as a price index.
    identifiers = [name for name in names if (IDENTIFIERS - {"index", "idx"}).intersection(words_of(name))]
    others = [name for name in names if CODES.intersection(words_of(name)) or is_text(sample[name])]
    # A few repeats in a row's own identifier may be only duplicated rows.
    for candidates, least in ((identifiers, _OFTEN), (identifiers, 0.0), (others, _OFTEN)):
        if found := {name for name in candidates if repeats(table, name) > least}:
            return _only(found)
    return None


def _only(names: set[str]) -> str | None:
    return min(names) if len(names) == 1 else None


def repeats(table: Table, name: str) -> float:
    """The share of all rows whose value an earlier row has."""
    cells = table.frame[name]
    return (cells.count() - cells.nunique()) / len(cells)


def _varied(table: Table, roles: Roles) -> list[str]:
    distinct = table.sample.drop(columns=roles.target).nunique()
    return [str(name) for name in distinct.index[distinct > 1]]
