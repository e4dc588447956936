"""A first guess at what a table is for: its target, positive class, weight and exposure."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from upslope.data.dataset import require_rows
from upslope.data.kinds import counts_rows, guess_column, words_of
from upslope.data.roles import FEATURE_ROLES, ColumnRole, Roles
from upslope.data.table import Table
from upslope.data.values import (
    NO_WORDS,
    YES_WORDS,
    as_levels,
    as_numbers,
    folded,
    is_text,
    matched,
    parse_numbers,
)
from upslope.errors import InputError, listed
from upslope.model.ordered import MOST_CLASSES, middle_rank

_WEIGHTS = {"sampleweight", "sampleweights", "caseweight", "samplingweight", "surveyweight", "rowweight"}
_EVENTS = {"bad", "default", "defaulted", "fraud", "churn", "churned", "chargedoff", "claim"}
_PER = {"per", "pro", "je", "par", "por", "au", "za"}
_PRICES = {"preis", "kaufpreis", "verkaufspreis", "prix", "precio", "prezzo", "prijs", "cena"}
_AMOUNTS = {"value", "cost", "charges", "loss", "sales", "salary", "rent"}
# These words name a target only in a column at the start or the end of the table.
_VAGUE = {"class", "y", "quality", "risk", "status", *_AMOUNTS}
# Words that name a target, the surest first.
_TARGETS = (
    {"target", "label", "outcome", "response", "loanstatus", "zielvariable", "cible"},
    {"default", "defaulted", "churn", "churned", "fraud", "bad", "survived", "approved", "ausfall", "impago"},
    {"price", "saleprice", "soldprice", "claims", "claim", *_PRICES},
    _VAGUE,
)


def guess_roles(table: Table) -> Roles:
    """Guess each column's role from its name and its cells.

    Parameters
    ----------
    table : Table
        Its `target`, if it has one, is the column to predict.

    Returns
    -------
    Roles
        They build a `Dataset` whenever the table has a usable target and enough rows.

    Examples
    --------
    >>> import pandas as pd
    >>> from upslope.data.table import Table
    >>> frame = pd.DataFrame({"rooms": [2, 3, 5] * 10, "price": [90, 140, 230] * 10})
    >>> guess_roles(Table(frame, "Flats")).target
    'price'
    """
    require_rows(len(table.frame))
    columns = {name: guess_column(table, name) for name in table.frame.columns}
    if len(columns) < 2:
        raise InputError(
            f"The table has one column, {listed(columns)}. It needs one to predict and at least one to "
            "predict from. If it is several columns run together, save them with commas between them."
        )
    if sum(column.role != "ignored" for column in columns.values()) < 2:
        columns = _with_counters(table, columns)
    target = _guess_target(table, list(columns.values()))
    columns[target] = as_target(columns[target])
    positive = guess_positive(table, columns[target])
    for role, name in _guess_amounts(table, columns, target).items():
        columns[name] = replace(columns[name], role=role)
        positive = None if role == "exposure" else positive
    return Roles(tuple(columns.values()), positive, needs_choice(table, columns[target], positive))


def needs_choice(table: Table, target: ColumnRole, positive: str | None) -> bool:
    """Whether a guess of the positive class is one among three or more that have no order."""
    if positive is None or len(target.order) > 2:
        return False
    return len(as_levels(table.frame[target.name].drop_duplicates(), target.missing).categories) > 2


def as_target(column: ColumnRole) -> ColumnRole:
    """An ordered category of three or more levels keeps its order, and is predicted as ordered classes."""
    order = column.order if 2 < len(column.order) <= MOST_CLASSES else ()
    return ColumnRole(column.name, "target", order, column.missing)


def guess_positive(table: Table, target: ColumnRole) -> str | None:
    """The class to predict, or None for a target that is a number."""
    values = table.frame[target.name]
    if len(target.order) > 2:
        levels = matched(as_levels(values, target.missing), target.order, ordered=True)
        return target.order[middle_rank(levels.value_counts().to_numpy())]
    if not is_text(values) and table.sample[target.name].nunique() > 2 + len(target.missing):
        return None
    levels = as_levels(values, target.missing)
    names, counts = levels.categories, levels.value_counts().to_numpy()
    numbers = parse_numbers(names)
    if not np.isnan(numbers).any():
        nominal = isinstance(values.dtype, pd.CategoricalDtype) and 2 < len(names) <= MOST_CLASSES
        return names[int(numbers.argmax())] if len(names) == 2 or nominal else None
    words = folded(names)
    for telling in (words.isin(YES_WORDS), words.isin(_EVENTS), ~words.isin(NO_WORDS)):
        if telling.sum() == 1:
            return names[int(telling.argmax())]
    # Of two classes the rarer is usually the event; of many, the commonest stands in until one is chosen.
    return names[int(counts.argmin() if len(names) == 2 else counts.argmax())]


def _guess_target(table: Table, columns: list[ColumnRole]) -> str:
    """The source's own choice, else the best name, else the last column, else the first."""
    if table.target in table.frame.columns:
        return str(table.target)
    usable = [column.name for column in columns if _could_be_target(table, column)]
    by_word = {_joined(column.name): column.name for column in columns if column.name.isalpha()}
    if "x" not in by_word and by_word.get("y") in usable:  # beside an x, it may be a coordinate
        return by_word["y"]
    candidates = [column.name for column in columns if _PER.isdisjoint(words_of(column.name))]
    edges = {columns[0].name, columns[-1].name, *usable[:1], *usable[-1:]}
    for hints in _TARGETS:
        named = [name for name in candidates if hints & {*words_of(name), _joined(name)}]
        if hints is _VAGUE:
            named = [name for name in named if name in edges]
        # "Price" beats "list price". If it is constant, the user is told so, not given another target.
        exact = [
            name for name in named if _joined(name) in hints and (name in usable or _constant(table, name))
        ]
        if found := exact or [name for name in named if name in usable]:
            return found[-1]
    if not usable:
        raise InputError(
            "No column can be predicted: each is constant, a date, an identifier or free text. "
            "Add a column of numbers or classes that varies from row to row."
        )
    last = columns[-1].name
    if _constant(table, last) and sum(column.role != "ignored" for column in columns) == 1:
        return last  # The one useful column must be the feature, so report that this target is constant.
    return usable[0] if last not in usable and columns[0].name in usable else usable[-1]


def _could_be_target(table: Table, column: ColumnRole) -> bool:
    is_amount = _joined(column.name) in {*_WEIGHTS, "exposure"}
    if is_amount or column.role not in ("number", "ordered", "category"):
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
    return values.nunique() > 2 or bool({"claims", "count", "nb", "num", "number"} & {*words_of(name)})


def _with_counters(table: Table, columns: dict[str, ColumnRole]) -> dict[str, ColumnRole]:
    """In a table with no other features, a column that counts up is a feature, not a row number."""
    counters = (name for name in columns if counts_rows(table.frame[name]))
    return columns | {name: ColumnRole(name) for name in counters}


def _constant(table: Table, name: str) -> bool:
    return table.sample[name].nunique() < 2


def _joined(name: str) -> str:
    return "".join(words_of(name))
