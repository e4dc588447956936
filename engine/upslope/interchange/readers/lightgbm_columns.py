"""A LightGBM model's columns.

The file lists the levels of each pandas category in turn, but does not say whose they are. An ordered one
is trained on as a number, and a column of codes can be a category without being on that list.
"""

import json
from typing import Any

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.errors import listed
from upslope.interchange.limits import require, within_limit
from upslope.interchange.nodes import Nodes, codes_by_feature, column_names, number_codes
from upslope.interchange.source_schema import Conventions, SourceSchema
from upslope.model.schema import Column, Level

_MOST_PAIRS = 4_000_000  # of a list and a column, to weigh


def read_columns(header: dict[str, str], tail: bytes, nodes: Nodes) -> tuple[SourceSchema, tuple[str, ...]]:
    """The schema, and notes. The level sets of `nodes` are numbered to match it."""
    count = int(header["max_feature_idx"]) + 1
    within_limit(count, "columns")
    given, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    named = given != [f"Column_{index}" for index in range(count)]
    names = column_names(given if named else [], count)
    require(len(ranges) == count, "it lacks the range of a column")
    within_limit(header["feature_infos"].count(":") - count, "category levels")
    codes = _codes(ranges, codes_by_feature(nodes))
    lists = _pandas_levels(tail)
    owners = _owners(lists, ranges, codes)
    levels = {owner: own for owner, own in zip(owners, lists, strict=True) if owner is not None and own}
    spare = tuple(own for owner, own in zip(owners, lists, strict=True) if owner is None and own)
    coded = {index: own for index, own in codes.items() if index not in levels}
    number_codes(nodes, coded)
    levels |= {index: tuple(own.tolist()) for index, own in coded.items()}
    columns = tuple(
        Column(name, "category" if index in codes or ranges[index] == "none" else "ordered", levels[index])
        if index in levels
        else Column(name)
        for index, name in enumerate(names)
    )
    conventions = Conventions(tuple(coded), arrays_hold_codes=True, underscores=True, spare_levels=spare)
    notes = tuple(
        f"The file does not say which column has the levels {listed(own)}. It is taken to be the one that "
        "holds them as text or as a category."
        for own in spare[:10]
    )
    return SourceSchema(columns, named, conventions), notes


def _codes(ranges: list[str], in_splits: dict[int, Ints]) -> dict[int, Ints]:
    """A number's range reads [low:high], a category's lists its codes, and an unused column's is "none"."""
    codes = {}
    for index, text in enumerate(ranges):
        if text != "none" and not text.startswith("["):
            own = np.array([int(code) for code in text.split(":")], np.int64)
            codes[index] = np.union1d(own[own >= 0], in_splits.get(index, np.zeros(0, np.int64)))
    return {index: own for index, own in codes.items() if len(own)}


def _pandas_levels(tail: bytes) -> list[tuple[Level, ...]]:
    text = tail.partition(b"\npandas_categorical:")[2]
    within_limit(text.count(b",") + text.count(b"["), "category levels")
    lists: Any = json.loads(text.strip() or b"null") or []
    plain = all(isinstance(own, list) and all(isinstance(level, Level) for level in own) for own in lists)
    require(plain, "its categories' levels are not text or numbers")
    return [tuple(own) for own in lists]


def _owners(lists: list[tuple[Level, ...]], ranges: list[str], codes: dict[int, Ints]) -> list[int | None]:
    """Each list's column, if all the ways of giving them out in order that fit best agree on it."""
    if not lists or len(lists) * len(ranges) > _MOST_PAIRS:
        return [None] * len(lists)
    is_category = np.isin(np.arange(len(ranges)), list(codes))
    highest = np.array([codes[i][-1] if i in codes else _highest_code(text) for i, text in enumerate(ranges)])
    last = np.array([len(own) - 1 for own in lists])[:, None]
    fits = np.where(
        highest > last, -np.inf, np.where(is_category, 2 + (highest == last), 2 * (highest == last))
    )
    totals = _best_before(fits) + fits + _best_before(fits[::-1, ::-1])[::-1, ::-1]
    best = np.isfinite(totals) & (totals == totals.max())
    return [int(row.argmax()) if row.sum() == 1 else None for row in best]


def _highest_code(text: str) -> float:
    """The top of a number's range if its ends could be codes, -1 for an unused column, and otherwise inf."""
    if not text.startswith("["):
        return -1.0
    low, high = map(float, text.strip("[]").split(":"))
    return high if low >= 0 and low.is_integer() and high.is_integer() else np.inf


def _best_before(fits: Floats) -> Floats:
    """At [list, column], the best total fit of the earlier lists to earlier columns."""
    best = np.full(fits.shape, -np.inf)
    best[0] = 0.0
    for index in range(1, len(fits)):
        best[index, 1:] = np.maximum.accumulate(best[index - 1] + fits[index - 1])[:-1]
    return best
