"""Changes to a table's roles, orders and special codes, each with what must change along with it."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.guessing import as_target, guess_positive, needs_choice
from upslope.data.kinds import guess_column
from upslope.data.roles import MOST_ORDERED_LEVELS, SINGLE_ROLES, ColumnRole, Role, Roles
from upslope.data.table import Table
from upslope.data.values import (
    as_levels,
    as_numbers,
    as_text,
    first_order,
    folded,
    has_plain_order,
    is_text,
    parse_numbers,
    position_of,
)
from upslope.errors import InputError
from upslope.model.codes import Code, code_text, plain_codes
from upslope.model.ordered import MOST_CLASSES
from upslope.questions import Choice, Question

_USUAL_CODES = (-99999, -9999, -999, -99, -9, -8, -7, -1, 99, 999, 9999, 99999, 999999)
_THOUSANDS = re.compile(r"[-−]?\d{1,3}(,\d{3})+")


def split_codes(typed: str) -> list[str]:
    """One code or several, such as "-7, -8, -9" or "-7 -8". Words are not parted by spaces."""
    typed = typed.strip().replace("–", "-")
    if _THOUSANDS.fullmatch(typed):
        raise InputError(
            f"{typed!r} could be one code or several. Leave out the comma, or put a space after it."
        )
    parts = [part.strip() for part in re.split("[,;]", typed) if part.strip()]
    words = [word for part in parts for word in part.split()]
    return parts if np.isnan(parse_numbers(words)).any() else words


def with_codes(roles: Roles, codes: Any) -> Roles:
    """Declare special codes: the same for all numeric features, or a mapping from columns to theirs.

    A column's codes are a list, text such as "-7, -8", or a mapping from each code to its label. They take
    the place of those that it had. Words, and the codes of a column that is no numeric feature, cannot have
    an effect of their own, and are read as missing.
    """
    if codes is None:
        return roles
    by_column = codes if isinstance(codes, Mapping) else dict.fromkeys(roles.named("number"), codes)
    return roles.replacing(*(_declared(roles[str(name)], given) for name, given in by_column.items()))


def with_code_label(roles: Roles, name: str, code: float, label: str) -> Roles:
    """Label a code, here and in each column that had the same label for it, or none."""
    old = {Code(code), *(each for each in roles[name].codes if each.value == code)}
    new = Code(code, label.strip())
    return roles.replacing(
        *(
            replace(column, codes=tuple(new if each in old else each for each in column.codes))
            for column in roles.columns
        )
    )


def likely_codes(values: Floats) -> tuple[float, ...]:
    """Usual codes, such as -9 or 999, that stand well apart from the other values."""
    is_code = np.isin(values, _USUAL_CODES)
    rest = values[~is_code & ~np.isnan(values)]
    if not is_code.any() or len(np.unique(rest)) < 3:
        return ()
    low, high = rest.min(), rest.max()
    codes, counts = np.unique(values[is_code], return_counts=True)
    apart = (codes > 2 * high - low) | (codes < 2 * low - high) | ((codes < 0) & (low >= 0))
    # A rare -1 next to zero is as likely to be real.
    common = counts > np.where(codes == -1, (len(rest) + counts.sum()) / 100, 1)
    return tuple(codes[apart & common].tolist())


def spotted_codes(table: Table, roles: Roles) -> dict[str, tuple[float, ...]]:
    """The likely codes of each numeric feature that has some undeclared."""
    spotted, declared = {}, roles.codes
    for name in roles.named("number"):
        found = likely_codes(as_numbers(table.sample[name], roles[name].missing))
        if new := tuple(code for code in found if code not in declared.get(name, ())):
            spotted[name] = new
    return spotted


def with_spotted(roles: Roles, spotted: Mapping[str, tuple[float, ...]]) -> Roles:
    """Add these codes to those that are declared."""
    declared = roles.codes
    return with_codes(roles, {name: (*declared.get(name, ()), *codes) for name, codes in spotted.items()})


def _declared(column: ColumnRole, given: Any) -> ColumnRole:
    """One column with the special codes given, in any of the forms that `with_codes` takes."""
    if not isinstance(given, Mapping):
        many = isinstance(given, Collection) and not isinstance(given, str)
        given = dict.fromkeys(given if many else [given])
    labels = {
        typed: label
        for entry, label in given.items()
        for typed in (split_codes(entry) if isinstance(entry, str) else [code_text(plain_codes(entry)[0])])
    }
    numbers = parse_numbers(list(labels)).tolist()
    if column.role not in ("number", "ignored"):
        if column.role == "category":  # Each of its levels has an effect of its own already.
            return column
        return replace(column, missing=tuple(dict.fromkeys((*column.missing, *labels))))
    known = {code.value: code.label for code in column.codes}
    named = {
        number: label for number, label in zip(numbers, labels.values(), strict=True) if np.isfinite(number)
    }
    words = [typed for typed, number in zip(labels, numbers, strict=True) if np.isnan(number)]
    kept = ~np.isin(parse_numbers(column.missing), list(named))
    return replace(
        column,
        codes=tuple(
            Code(code, known.get(code, "") if named[code] is None else str(named[code]).strip())
            for code in plain_codes(list(named))
        ),
        missing=tuple(dict.fromkeys((*compress(column.missing, kept), *words))),
    )


def possible_roles(table: Table, name: str) -> tuple[Role, ...]:
    """The roles that make sense for what a column holds."""
    values = table.frame[name]
    if values.dtype.kind == "M":
        return ("date", "ignored")
    if is_text(values):
        return ("target", "number", "date", "ordered", "category", "weight", "exposure", "ignored")
    return ("target", "number", "ordered", "category", "weight", "exposure", "ignored")


def with_role(table: Table, roles: Roles, name: str, role: Role) -> Roles:
    """Give a column a role. A displaced target, weight or exposure goes back to its guessed role."""
    column = roles[name]
    if role == column.role:
        return roles
    order = known_order(table, roles, name) if role == "ordered" else ()
    if order is None:
        raise InputError(f"The levels of {name!r} do not say which is lowest. Give their order.")
    changed = replace(column, role=role, order=order)
    displaced = list(roles.named(role)) if role in SINGLE_ROLES else []
    positive, is_open = roles.positive, roles.positive_is_open
    if role == "target":
        changed = replace(as_target(column), codes=column.codes)
        _require_few_classes(table, changed)
        positive = guess_positive(table, changed)
        is_open = needs_choice(table, changed, positive)
        if positive is not None and roles.exposure not in (None, name):
            displaced += roles.named("exposure")
    elif role == "exposure" and table.frame[roles.target].dtype.kind in "iuf":
        positive, is_open = None, False  # With an exposure, 0 and 1 are counts.
    released = (_released(table, roles[old]) for old in displaced)
    return roles.replacing(changed, *released, positive=positive, positive_is_open=is_open)


def as_feature(table: Table, roles: Roles, name: str, signed: bool) -> Roles:
    """Make a column that the user named a feature, whatever role was guessed for it."""
    role, kind = roles[name].role, table.frame[name].dtype.kind
    if role == "exposure":  # Without it, 0 and 1 are no longer counts.
        roles = with_role(table, roles, name, "number")
        return roles.replacing(positive=guess_positive(table, roles[roles.target]))
    if (role in ("ignored", "weight") or (signed and role == "category")) and kind in "biufM":
        return with_role(table, roles, name, "date" if kind == "M" else "number")
    return roles


def with_missing(table: Table, roles: Roles, name: str, codes: Sequence[str]) -> Roles:
    """Declare which of a column's values mean "not known".

    The column's order, and the target's positive class, follow the levels that are left.

    Parameters
    ----------
    table : Table
    roles : Roles
    name : str
        The column.
    codes : sequence of str
        The values, as text. They replace those that were declared before.

    Returns
    -------
    Roles

    Examples
    --------
    >>> roles = with_missing(table, roles, "years_employed", ["-9"])  # doctest: +SKIP
    """
    missing = tuple(dict.fromkeys(code for typed in codes for code in _entries(table, roles[name], typed)))
    numbers = parse_numbers(missing)
    special = tuple(code for code in roles[name].codes if code.value not in numbers)
    column = replace(roles[name], missing=missing, codes=special)
    if column.order:
        column = replace(column, order=levels_to_order(table, column))
    positive, is_open = roles.positive, roles.positive_is_open
    if column.role == "target" and roles.exposure is None:
        guesses = guess_positive(table, roles[name]), guess_positive(table, column)
        is_guess = positive == guesses[0] and (is_open or not needs_choice(table, roles[name], positive))
        if is_guess or positive not in (column.order[1:] or classes_of(table, column)):
            positive, is_open = guesses[1], needs_choice(table, column, guesses[1])
    return roles.replacing(column, positive=positive, positive_is_open=is_open)


def _entries(table: Table, column: ColumnRole, typed: str) -> list[str]:
    """Split a typed list such as "-7, -8, -9", unless a cell of the column holds that very text."""
    values, whole = table.frame[column.name], typed.strip()
    is_cell = is_text(values) and folded([whole])[0] in folded(as_text(pd.Index(values.dropna().unique())))
    return [whole] if whole and is_cell else split_codes(whole)


def with_order(roles: Roles, name: str, order: Sequence[str]) -> Roles:
    """Make a column an ordered category, so that it can take a sign, or give the target ordered classes.

    Parameters
    ----------
    roles : Roles
    name : str
        The column.
    order : sequence of str
        All of its levels, from lowest to highest.

    Returns
    -------
    Roles

    Examples
    --------
    >>> roles = with_order(roles, "grade", ["C", "B", "A"])  # doctest: +SKIP
    """
    if name != roles.target:
        return roles.replacing(replace(roles[name], role="ordered", order=tuple(order)))
    if not 2 < len(order) <= MOST_CLASSES:
        raise InputError(
            f"A target can have 3 to {MOST_CLASSES} ordered classes, and {name!r} has {len(order)}."
        )
    positive = roles.positive if roles.order and roles.positive in order[1:] else order[len(order) // 2]
    return roles.replacing(replace(roles[name], order=tuple(order)), positive=positive)


def with_positive(roles: Roles, positive: str | None, ordered: bool = False) -> Roles:
    """Predict one class against the rest, or with None the number.

    If `ordered`, a target with an order keeps it, and that class or higher is predicted.
    """
    target = roles[roles.target]
    if ordered and positive is not None and (rank := position_of(positive, target.order)) > 0:
        return roles.replacing(positive=target.order[rank])
    return roles.replacing(replace(target, order=()), positive=positive)


def known_order(table: Table, roles: Roles, name: str, earlier: Sequence[str] = ()) -> tuple[str, ...] | None:
    """The column's levels in an order that is no guess, if there is one.

    That is an `earlier` order, or that of numbers or of plain words such as low and high, or else the one on
    which the ordered columns that have all these levels agree.
    """
    levels = levels_to_order(table, roles[name])
    if own := _arranged(levels, earlier):
        return own
    if not is_text(table.frame[name]) or has_plain_order(levels) or not np.isnan(parse_numbers(levels)).any():
        return levels
    others = {_arranged(levels, column.order) for column in roles.columns} - {()}
    return others.pop() if len(others) == 1 else None


def orderable_alike(
    table: Table, roles: Roles, name: str, order: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """The other columns that could take this order, each with its own levels in it.

    They are the unordered categories whose levels are all in it, and the columns ordered as this one is now.
    """
    found = {}
    for column in roles.columns:
        follows = column.order and _arranged(column.order, roles[name].order) == column.order
        few = column.role == "category" and 1 < table.sample[column.name].nunique() <= 3 * len(order)
        if column.name not in (name, roles.target) and (follows or few):
            with suppress(InputError):
                found[column.name] = _arranged(levels_to_order(table, column), order)
    return {name: levels for name, levels in found.items() if levels}


def classes_of(table: Table, target: ColumnRole) -> tuple[str, ...]:
    """The classes that could be the positive one: none if the target has too many values."""
    if table.sample[target.name].nunique() > 3 * MOST_CLASSES:
        return ()
    levels = as_levels(table.frame[target.name].drop_duplicates(), target.missing).categories
    return tuple(levels) if len(levels) <= MOST_CLASSES else ()


def class_question(table: Table, roles: Roles) -> Question:
    """What to ask while `roles.positive_is_open`."""
    classes = classes_of(table, roles[roles.target])
    cause = (
        f"{roles.target!r} has {len(classes)} classes with no known order. Choose one to predict against the "
        "rest, or give them an order."
    )
    return Question("positive", cause, [Choice(name, f"The chance of {name}") for name in classes])


def levels_to_order(table: Table, column: ColumnRole) -> tuple[str, ...]:
    """The column's levels in its own order, with new ones last. Without one, in a guessed order."""
    distinct = table.frame[column.name].drop_duplicates()
    levels = as_levels(distinct.head(10 * MOST_ORDERED_LEVELS), column.missing).categories
    if not 0 < len(levels) <= MOST_ORDERED_LEVELS or len(distinct) > 10 * MOST_ORDERED_LEVELS:
        raise InputError(
            f"An ordered category has 1 to {MOST_ORDERED_LEVELS} levels, and {column.name!r} has "
            f"{len(distinct) if len(levels) else 0:,}. Give it another role."
        )
    if not column.order:
        return first_order(list(levels)) if is_text(distinct) else tuple(levels)
    kept = _among(list(levels), column.order)
    return (*kept, *levels[~levels.isin(kept)])


def _among(levels: Sequence[str], order: Sequence[str]) -> tuple[str, ...]:
    """Those of the levels that the order lists, in that order."""
    places = folded(levels).get_indexer(folded(order)).tolist()
    return tuple(levels[place] for place in places if place >= 0)


def _arranged(levels: Sequence[str], order: Sequence[str]) -> tuple[str, ...]:
    """The levels in that order, or none if it lacks one."""
    kept = _among(levels, order) if order else ()
    return kept if len(kept) == len(levels) else ()


def _released(table: Table, column: ColumnRole) -> ColumnRole:
    guessed = guess_column(table, column.name)
    return replace(guessed, missing=tuple(dict.fromkeys(column.missing + guessed.missing)))


def _require_few_classes(table: Table, target: ColumnRole) -> None:
    if guess_positive(table, target) is not None and not classes_of(table, target):
        raise InputError(
            f"{target.name!r} is text with more than {MOST_CLASSES} different values, so it is neither a "
            "number nor a set of classes. Choose another target."
        )
