"""Declaring special codes: reading them as people type them, spotting them, and giving them to columns."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.columns.values import as_numbers, parse_numbers
from upslope.data.roles import ColumnRole, Roles
from upslope.data.table import Table
from upslope.errors import InputError
from upslope.model.codes import Code, code_text, plain_codes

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
    return parts if np.isnan(parse_numbers(pd.Index(words))).any() else words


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
    if not isinstance(given, Mapping):
        many = isinstance(given, Collection) and not isinstance(given, str)
        given = dict.fromkeys(given if many else [given])
    labels = {
        typed: label
        for entry, label in given.items()
        for typed in (split_codes(entry) if isinstance(entry, str) else [code_text(plain_codes(entry)[0])])
    }
    numbers = parse_numbers(pd.Index(list(labels))).tolist()
    if column.role not in ("number", "ignored"):
        if column.role == "category":  # Each of its levels has an effect of its own already.
            return column
        return replace(column, missing=tuple(dict.fromkeys((*column.missing, *labels))))
    known = {code.value: code.label for code in column.codes}
    named = {
        number: label for number, label in zip(numbers, labels.values(), strict=True) if np.isfinite(number)
    }
    words = [typed for typed, number in zip(labels, numbers, strict=True) if np.isnan(number)]
    kept = ~np.isin(parse_numbers(pd.Index(column.missing)), list(named))
    return replace(
        column,
        codes=tuple(
            Code(code, known.get(code, "") if named[code] is None else str(named[code]).strip())
            for code in plain_codes(list(named))
        ),
        missing=tuple(dict.fromkeys((*compress(column.missing, kept), *words))),
    )
