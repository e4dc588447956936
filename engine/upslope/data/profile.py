"""A column's profile on the Data page: its distribution, its gaps, and anything that looks amiss."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.assigning import likely_codes
from upslope.data.kinds import why_ignored
from upslope.data.roles import FEATURE_ROLES, ColumnRole, Role
from upslope.data.table import Table
from upslope.data.units import ColumnLabel, Quantity
from upslope.data.values import as_numbers, folded, is_text
from upslope.errors import InputError, listed
from upslope.model.codes import code_text

BARS = 32


@dataclass(frozen=True)
class Profile:
    """`labels` and `shares` are the bars of the distribution. On a large table they come from a sample."""

    name: str
    summary: str
    labels: tuple[str, ...]
    shares: tuple[float, ...]
    missing: float  # the share of all rows
    remarks: tuple[str, ...] = ()
    likely_codes: tuple[str, ...] = ()  # values that look like special codes, and are not declared


def profile_column(table: Table, column: ColumnRole, label: ColumnLabel | None = None) -> Profile:
    shown = column if column.role in FEATURE_ROLES else replace(column, role=_as_feature(table, column))
    sample, missing = _typed_sample(table, shown)
    declared = column.codes if column.role == "number" else ()
    quantity = (label or ColumnLabel()).applied(table.quantity(column.name).describing(sample, declared))
    known = sample.dropna()
    coded = known.isin([code.value for code in declared])
    n_known, code_bars, known = len(known), known[coded].value_counts().sort_index(), known[~coded]
    if known.empty:
        summary, bars = "Only special codes" if n_known else "No values", pd.Series(dtype=float)
    elif quantity.has_levels:
        summary, bars = _levels(known, quantity)
    else:
        values = quantity.encoded(known.to_numpy()) if quantity.kind == "date" else known.to_numpy()
        summary, bars = _spread(values, quantity)
    if coded.any():
        bars = pd.concat([code_bars.rename(quantity.show), bars])
    codes = tuple(map(code_text, likely_codes(known.to_numpy()))) if quantity.kind == "number" else ()
    return Profile(
        column.name,
        summary,
        tuple(bars.index),
        tuple(bars / max(n_known, 1)),
        missing,
        _remarks(table, column, shown, codes),
        codes,
    )


def _as_feature(table: Table, column: ColumnRole) -> Role:
    """The way to show a column that is not a feature."""
    values = table.frame[column.name]
    if values.dtype.kind == "M":
        return "date"
    if column.order:
        return "ordered"
    if values.dtype.kind == "b" or (is_text(values) and column.role == "ignored"):
        return "category"
    try:
        as_numbers(values, column.missing)
    except InputError:
        return "category"
    return "number"


def _typed_sample(table: Table, column: ColumnRole) -> tuple["pd.Series[Any]", float]:
    """The sampled cells, with the lowest and highest of all rows, and the missing share of all rows."""
    values = table.frame[column.name]
    if column.role == "category" and not column.missing:
        # Only the sample is typed, since the column may hold two million identifiers.
        return pd.Series(column.typed(table.sample[column.name])), float(values.isna().mean())
    typed, rows = pd.Series(column.typed(values)), table.sample.index
    if column.role != "category" and typed.notna().any():
        rows = rows.union(pd.Index([typed.argmin(), typed.argmax()]).unique())
    return typed.loc[rows], float(typed.isna().mean())


def _levels(known: "pd.Series[Any]", quantity: Quantity) -> tuple[str, "pd.Series[Any]"]:
    if quantity.kind == "ordered":
        return " → ".join(quantity.levels), known.value_counts(sort=False)
    counts = known.value_counts()
    names = ", ".join(name[:40] for name in counts.index[:6]) + (", …" if len(counts) > 6 else "")
    noun = "levels" if len(counts) > 1 else "level"
    return f"{len(counts):,} {noun}: {names}", counts.head(BARS)


def _spread(values: Floats, quantity: Quantity) -> tuple[str, "pd.Series[Any]"]:
    found, counts = np.unique(values, return_counts=True)
    low, median, high = (quantity.show(value) for value in (found[0], np.median(values), found[-1]))
    summary = f"{low} or {high}" if len(found) == 2 else f"{low} to {high}, median {median}"
    if len(found) <= BARS:
        return low if len(found) == 1 else summary, pd.Series(counts, [quantity.show(one) for one in found])
    edges = _edges(values)
    counts = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0]
    # The end bars take in the outliers, which would otherwise squash the rest.
    ends = [quantity.show(edge) for edge in (found[0], *edges[1:-1], found[-1])]
    return summary, pd.Series(counts, [f"{start} to {end}" for start, end in pairwise(ends)])


def _edges(values: Floats) -> Floats:
    """Even steps over all but the outliers. Whole numbers get whole steps, or the bars would be jagged."""
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    if np.all(values % 1 == 0) and high - low < 1e9:
        step = np.ceil((high - low + 1) / BARS)
        return low + step * np.arange((high - low) // step + 2)
    return np.unique(np.linspace(low, high, BARS + 1))


def _remarks(table: Table, column: ColumnRole, shown: ColumnRole, codes: tuple[str, ...]) -> tuple[str, ...]:
    values = table.sample[column.name]
    if column.role == "ignored":
        reason = why_ignored(table, column.name)
        return (f"Looks like {reason}.",) if reason else ()
    remarks = [f"Read as missing: {listed(column.missing)}."] if column.missing else []
    if column.codes and column.role == "number":
        remarks.append(f"Kept apart from the numbers: {', '.join(map(str, column.codes))}.")
    if codes:
        remarks.append(f"{listed(codes)} may be a special code. If so, declare it under Edit.")
    if values.dtype.kind == "f" and np.isinf(values.to_numpy(np.float64, na_value=np.nan)).any():
        remarks.append("Infinite values are read as missing.")
    if shown.role in ("ordered", "category") and is_text(values):
        spellings = pd.Index(values.dropna().unique()).astype("str")
        if len(merged := spellings[folded(spellings).duplicated(keep=False)]):
            alike = merged[folded(merged) == folded(merged)[0]]
            remarks.append(f"Spellings that differ only in case or spaces are one level: {listed(alike, 3)}.")
    return tuple(remarks)
