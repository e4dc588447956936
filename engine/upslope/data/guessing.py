"""A first guess at each column's role, from its name and a sample of its cells."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upslope.data.orders import NO_WORDS, YES_WORDS, first_order, has_plain_order
from upslope.data.roles import FEATURE_ROLES, MOST_LEVELS, MOST_ORDERED_LEVELS, ColumnRole, Roles
from upslope.data.table import Table
from upslope.data.target import require_rows
from upslope.data.values import as_dates, as_levels, as_numbers, folded, is_text, parse_numbers
from upslope.errors import InputError

MOST_CLASSES = 100

_IDENTIFIERS = {"id", "uuid", "guid", "key", "index", "idx", "rownames", "unnamed", "ref", "reference"}
_SERIALS = {"no", "nr", "num", "number"}  # identifiers only as a last word: "policy no", not "no of rooms"
_CODES = {"zip", "zipcode", "postcode", "postal", "code", "fips"}
_WEIGHTS = {"sampleweight", "sampleweights", "caseweight", "samplingweight", "surveyweight", "rowweight"}
_UNKNOWN = {"unknown", "notknown", "missing", "notstated", "don'tknow", "n/a", "na", "?"}
_EVENTS = {"bad", "default", "defaulted", "fraud", "churn", "churned", "chargedoff", "claim"}
# Words that name a target, the surest first.
_TARGETS = (
    {"target", "label", "outcome", "response"},
    {"default", "defaulted", "churn", "churned", "fraud", "bad", "survived", "approved"},
    {"price", "saleprice", "claims", "claim"},
    {
        "class",
        "y",
        "value",
        "cost",
        "charges",
        "loss",
        "sales",
        "salary",
        "rent",
        "quality",
        "risk",
        "status",
    },
)


def guess_roles(table: Table) -> Roles:
    """Roles to start from. They build a Dataset whenever the table has a usable target and enough rows."""
    require_rows(len(table.frame))
    columns = {name: guess_column(table, name) for name in table.frame.columns}
    if len(columns) < 2:
        raise InputError(
            "The table has one column. It needs one to predict and at least one to predict from."
        )
    if sum(column.role != "ignored" for column in columns.values()) < 2:
        columns = _with_counters(table, columns)
    target = _guess_target(table, list(columns.values()))
    columns[target] = ColumnRole(target, "target", missing=columns[target].missing)
    positive = guess_positive(table, columns[target])
    for role, name in _guess_amounts(table, columns, target).items():
        columns[name] = replace(columns[name], role=role)
        positive = None if role == "exposure" else positive
    return Roles(tuple(columns.values()), positive)


def guess_column(table: Table, name: str) -> ColumnRole:
    """The column's role if it is not the target, a weight or an exposure."""
    if why_ignored(table, name):
        return ColumnRole(name, "ignored")
    values, sample = table.frame[name], table.sample[name]
    if values.dtype.kind == "M":
        return ColumnRole(name, "date")
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        return _ordered(name, tuple(as_levels(values).categories))
    if not is_text(values) and values.dtype.kind != "b":
        is_code = {*_words(name)[-1:]} & (_CODES | _IDENTIFIERS) and _whole(as_numbers(sample))
        return ColumnRole(name, "category" if is_code and 2 < values.nunique() <= MOST_LEVELS else "number")
    if retyped := _retyped(table, name):
        return retyped
    if sample.nunique() <= MOST_ORDERED_LEVELS and _plainly_ordered(sample):
        return _plainly_ordered(values) or ColumnRole(name, "category")
    return ColumnRole(name, "category")


def why_ignored(table: Table, name: str) -> str | None:
    """Why a column makes a poor feature, as a phrase, or None if it looks useful."""
    known = table.sample[name].dropna()
    distinct = known.nunique()
    if distinct < 2 and table.frame[name].nunique(dropna=False) < 2:
        return "a constant: it is the same in every row" if distinct else "an empty column"
    if known.dtype.kind in "Mb" or distinct < 10:
        return None
    words = _words(name)
    if is_text(known):
        if distinct > len(known) / 2 and not _retyped(table, name):
            return "an identifier or free text: most rows differ"
        if distinct > 1000 and table.frame[name].nunique() > MOST_LEVELS and not _retyped(table, name):
            return "an identifier: it has too many different values"
        wordy = known.head(200).astype("str").str.count(" ").mean() >= 8
        if wordy and distinct > MOST_ORDERED_LEVELS:
            return "free text"
    elif not _whole(as_numbers(known)):
        return None
    elif _counts_rows(table.frame[name]):
        return "a row number"
    named = {*words[:1], *words[-1:]} & _IDENTIFIERS and distinct > min(len(known) / 2, 250)
    serial = {*words[-1:]} & (_SERIALS | _CODES) and distinct > 0.9 * len(known)
    # "Price index" is a measurement; an index that identifies rows never repeats.
    measured = words[-1:] == ["index"] and distinct < len(known)
    return "an identifier" if (named or serial) and not measured else None


def guess_positive(table: Table, target: ColumnRole) -> str | None:
    """The class to predict, or None for a target that is a number."""
    values = table.frame[target.name]
    if not is_text(values) and table.sample[target.name].nunique() > 2 + len(target.missing):
        return None
    levels = as_levels(values, target.missing)
    names, counts = levels.categories, levels.value_counts().to_numpy()
    numbers = parse_numbers(names)
    if not np.isnan(numbers).any():
        nominal = isinstance(values.dtype, pd.CategoricalDtype) and 2 < len(names) <= MOST_CLASSES
        return names[numbers.argmax()] if len(names) == 2 or nominal else None
    words = folded(names)
    for telling in (words.isin(YES_WORDS), words.isin(_EVENTS), ~words.isin(NO_WORDS)):
        if telling.sum() == 1:
            return names[telling.argmax()]
    # Of two classes the rarer is usually the event; of many, the commonest is surest to have enough rows.
    return names[counts.argmin() if len(names) == 2 else counts.argmax()]


def _guess_target(table: Table, columns: list[ColumnRole]) -> str:
    """The source's own choice, else the best name, else the last column, else the first."""
    if table.target in table.frame.columns:
        return str(table.target)
    usable = [column.name for column in columns if _could_be_target(table, column)]
    by_word = {_joined(column.name): column.name for column in columns if column.name.isalpha()}
    if "x" not in by_word and by_word.get("y") in usable:  # beside an x, it may be a coordinate
        return by_word["y"]
    for hints in _TARGETS:
        named = [column.name for column in columns if hints & set(_words(column.name))]
        # The bare word beats "price per sq ft", and is the target even if it is constant.
        exact = [
            name for name in named if len(_words(name)) == 1 and (name in usable or _constant(table, name))
        ]
        edges = {columns[0].name, columns[-1].name, *usable[:1], *usable[-1:]}
        if hints is _TARGETS[-1]:
            named, exact = (
                [name for name in named if name in edges],
                [name for name in exact if name in edges],
            )
        if found := exact or [name for name in named if name in usable]:
            return found[-1]
    if not usable:
        raise InputError(
            "No column can be predicted: each is constant, a date, an identifier or free text. "
            "Add a column of numbers or classes that varies from row to row."
        )
    last = columns[-1].name
    if _constant(table, last) and sum(column.role != "ignored" for column in columns) == 1:
        return last  # the only useful column must be the feature, so the fault to report is this one's
    return usable[0] if last not in usable and columns[0].name in usable else usable[-1]


def _could_be_target(table: Table, column: ColumnRole) -> bool:
    if _joined(column.name) in {*_WEIGHTS, "exposure"} or column.role not in (
        "number",
        "ordered",
        "category",
    ):
        return False
    distinct = table.sample[column.name].nunique()
    return distinct > 1 and (column.role == "number" or distinct <= 10)


def _guess_amounts(table: Table, columns: dict[str, ColumnRole], target: str) -> dict[Any, str]:
    """The weight and the exposure. Only an unmistakable name counts: a car's "weight" is a feature."""
    found = {}
    for name, column in columns.items():
        joined = _joined(name)
        if column.role != "number" or joined not in {*_WEIGHTS, "exposure"}:
            continue
        if not np.nanmin(as_numbers(table.frame[name], column.missing)) >= 0:
            continue
        if joined in _WEIGHTS:
            found["weight"] = name
        elif _is_claims(table, target):
            found["exposure"] = name
    features = sum(column.role in FEATURE_ROLES for column in columns.values())
    return found if len(found) < features else {}


def _is_claims(table: Table, name: str) -> bool:
    """Whether a target adds up over time. Beside a yes/no default, "exposure" is money at risk instead."""
    values = table.sample[name]
    if values.dtype.kind not in "iuf" or not values.min() >= 0:
        return False
    return values.nunique() > 2 or "claims" in _words(name)


def _retyped(table: Table, name: str) -> ColumnRole | None:
    """The role of text that is really dates, or numbers with a few words such as "unknown" among them."""
    labels = as_levels(table.sample[name].head(2000)).categories
    if len(labels) <= 10 or isinstance(table.frame[name].dtype, pd.CategoricalDtype):
        return None
    if np.isnan(parse_numbers(labels)).sum() <= 3 and not labels.str.match(r"0\d").any():
        labels = as_levels(table.frame[name]).categories
        strays = labels[np.isnan(parse_numbers(labels))]
        # A stray with a digit in it, such as "<5" or "10+", says something that "missing" would lose.
        if 0 < len(strays) <= 3 and not strays.str.contains(r"\d").any():
            return ColumnRole(name, "number", missing=tuple(strays))
    if labels.str.match(r"\d{4}-\d\d-\d\d|\d{8}T").all():
        try:
            as_dates(table.frame[name])
        except InputError:
            return None
        return ColumnRole(name, "date")
    return None


def _plainly_ordered(values: "pd.Series[Any]") -> ColumnRole | None:
    """A level such as "unknown" has no place in an order, so it becomes a missing-value code."""
    levels = as_levels(values).categories
    unknown = folded(levels).isin(_UNKNOWN)
    if not has_plain_order(known := list(levels[~unknown])):
        return None
    return ColumnRole(str(values.name), "ordered", first_order(known), tuple(levels[unknown]))


def _with_counters(table: Table, columns: dict[str, ColumnRole]) -> dict[str, ColumnRole]:
    """In a table with nothing else, a column that counts up is the x of a lesson, not a row number."""
    counters = (name for name in columns if _counts_rows(table.frame[name]))
    return columns | {name: ColumnRole(name) for name in counters}


def _ordered(name: str, order: tuple[str, ...]) -> ColumnRole:
    return ColumnRole(name, "ordered", order) if order else ColumnRole(name, "ignored")


def _constant(table: Table, name: str) -> bool:
    return table.sample[name].nunique() < 2


def _counts_rows(values: "pd.Series[Any]") -> bool:
    if values.dtype.kind not in "iuf" or values.head(1).isin([0, 1]).sum() == 0:
        return False
    return bool(np.all(np.diff(as_numbers(values.head(1000))) == 1))


def _whole(numbers: Any) -> bool:
    return bool(np.all(numbers[~np.isnan(numbers)] % 1 == 0))


def _words(name: str) -> list[str]:
    """ "SalePrice", "sale_price" and "Sale price" have the same words, and "IDpol" starts with "id"."""
    return [word.lower() for word in re.findall(r"ID|[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _joined(name: str) -> str:
    return "".join(_words(name))
