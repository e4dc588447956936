"""Rows in a few groups by any column of the table: its levels, bands of its numbers, or periods."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from upslope.arrays import Floats, Ints
from upslope.data.dataset import Dataset
from upslope.data.kinds import CODES, words_of
from upslope.data.roles import MOST_LEVELS
from upslope.data.spread import as_typed, power_of_ten
from upslope.data.units import Quantity
from upslope.data.values import as_dates, as_levels, as_numbers, is_text
from upslope.errors import InputError
from upslope.model.codes import without_codes

Period = Literal["day", "week", "month", "quarter", "year"]

PERIODS: tuple[Period, ...] = ("day", "week", "month", "quarter", "year")
BANDS = 5
MOST_VALUES = 14  # A number with more values than this is banded. A date gets no more periods unasked.
MOST_GROUPS = 40  # that are shown. Every level is searched.
FEWEST_ROWS = 5  # Nothing that fewer rows of a private table share is shown.
_ROWS_A_PERIOD = 100  # Unasked, periods are long enough to hold about this many.
# Whole numbers whose column's name ends in one of these words stand for places, and are no amounts.
_PLACES = CODES | {"tract", "district", "ward", "precinct", "borough", "county", "region", "zone", "branch"}
_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_NAMES = {"day": "%Y-%m-%d", "week": "Week of %Y-%m-%d", "month": "%b %Y", "year": "%Y"}


@dataclass(frozen=True, eq=False)
class Grouping:
    quantity: Quantity
    kind: Literal["levels", "bands", "periods"]
    names: tuple[str, ...]  # in plain text and in order; every group has rows
    codes: Ints  # (rows,) each row's place in `names`, or -1 if its group is withheld
    period: Period | None = None

    @property
    def withheld(self) -> int:
        """The number of rows in groups that are too small to show."""
        return int(np.count_nonzero(self.codes < 0))

    def members(self, order: Ints | None = None) -> list[Ints]:
        """Each group's rows, in the `order` given."""
        codes = self.codes if order is None else self.codes[order]
        rows = np.argsort(codes, kind="stable")
        starts = np.bincount(codes + 1, minlength=len(self.names) + 1).cumsum()[:-1]
        return np.split(rows if order is None else order[rows], starts)[1:]

    def ranked(self, places: Ints) -> Self:
        """With the groups in this order, and those too many to show together at the end."""
        shown = places if len(places) <= MOST_GROUPS else places[: MOST_GROUPS - 1]
        names, moved = [self.names[place] for place in shown], np.full(len(places) + 1, len(shown))
        moved[shown], moved[-1] = np.arange(len(shown)), -1
        if len(shown) < len(places):
            names.append(f"{len(places) - len(shown):,} other levels")
        return replace(self, names=tuple(names), codes=moved[self.codes])


def group_columns(rows: Dataset) -> list[str]:
    """The columns to group by, dates first. The target is not one: any model overrates its lowest values."""
    sample, roles = rows.table.sample, rows.roles

    def useful(name: str) -> bool:
        if name in rows.quantities:
            return True
        distinct = sample[name].nunique()
        identifies = is_text(sample[name]) and distinct > min(len(sample) / 2, MOST_LEVELS)
        return name != roles.target and distinct > 1 and not identifies

    names = [column.name for column in roles.columns if column.name in sample and useful(column.name)]
    return sorted(names, key=lambda name: not is_date(rows, name))


def is_date(rows: Dataset, name: str) -> bool:
    role = rows.roles[name].role
    return role == "date" or (role == "ignored" and rows.table.frame[name].dtype.kind == "M")


def group_rows(
    rows: Dataset,
    name: str,
    period: Period | None = None,
    in_time: bool = False,
    bands: tuple[float, ...] = (),
    is_private: bool = False,
) -> Grouping:
    """A date is cut into periods, of a fitting length unless one is given. So is a number `in_time`.

    `bands` are the real values at which a number is cut. `is_private` withholds small groups of any table.
    """
    values = _numbers(rows, name) if bands else cells_of(rows, name, in_time)
    quantity = rows.quantity(name)
    kind: Literal["levels", "bands", "periods"]
    if values.dtype.kind == "M":
        kind, (period, names, codes) = "periods", _periods(values, period, quantity)
    elif isinstance(values.dtype, pd.CategoricalDtype):
        kind, period = "levels", None
        names, codes = list(values.cat.categories), values.cat.codes.to_numpy(np.intp)
    else:
        kind, period = "periods" if in_time else "bands", None
        codes_of = quantity.codes or rows.roles[name].codes
        names, codes = _bands_and_codes(values.to_numpy(), quantity.describing(values, codes_of), bands)
    names, codes = [*names, "missing"], np.where(codes < 0, len(names), codes)
    kept = np.bincount(codes, minlength=len(names)) >= (
        FEWEST_ROWS if is_private or rows.table.private else 1
    )
    places = np.where(kept, kept.cumsum() - 1, -1).astype(np.int32)
    shown = tuple(each for each, keep in zip(names, kept, strict=True) if keep)
    return Grouping(quantity, kind, shown, places[codes], period)


def cells_of(rows: Dataset, name: str, in_time: bool = False) -> "pd.Series[Any]":
    """Any column of the table, as numbers, dates or levels."""
    values = _typed(rows, name, in_time)
    return pd.Series(as_levels(values, ())) if not in_time and is_place_code(name, values) else values


def is_place_code(name: str, values: "pd.Series[Any]") -> bool:
    is_named = not _PLACES.isdisjoint(words_of(name)[-1:])
    return is_named and values.dtype.kind in "iuf" and not (values % 1).any()


def _typed(rows: Dataset, name: str, in_time: bool) -> "pd.Series[Any]":
    if name in rows.quantities:
        return rows.X[name]
    column, cells = rows.roles[name], rows.table.frame[name].take(rows.X.index.to_numpy())
    if column.role in ("number", "date", "ordered", "category"):
        return pd.Series(column.typed(cells))
    if cells.dtype.kind in "iuf":
        return _numbers(rows, name)
    return pd.Series((as_dates if in_time or cells.dtype.kind == "M" else as_levels)(cells, column.missing))


def _numbers(rows: Dataset, name: str) -> "pd.Series[Any]":
    cells = rows.table.frame[name].take(rows.X.index.to_numpy())
    return pd.Series(as_numbers(cells, rows.roles[name].missing))


def _bands_and_codes(encoded: Floats, quantity: Quantity, bands: tuple[float, ...]) -> tuple[list[str], Ints]:
    """A special code is no amount, so it is a group of its own."""
    names, places = _bands(without_codes(encoded, [code.value for code in quantity.codes]), quantity, bands)
    for code in quantity.codes:
        places[encoded == code.value] = len(names)
        names.append(str(code))
    return names, places


def _bands(encoded: Floats, quantity: Quantity, given: tuple[float, ...] = ()) -> tuple[list[str], Ints]:
    """The bands that are given, each of a few values, or bands of about equal size between round numbers."""
    real = quantity.real(encoded)
    ordered = np.sort(real[~np.isnan(real)])
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    if len(starts) <= MOST_VALUES and not given:
        edges, names = ordered[starts[1:]], [quantity.format(as_typed(each), 12) for each in ordered[starts]]
    else:
        edges = np.array(given) if given else _round_edges(ordered, starts)
        shown = [quantity.format(edge, 12) for edge in edges]
        inner = (f"{low.removesuffix(f' {quantity.unit}')} to {high}" for low, high in pairwise(shown))
        names = [f"under {shown[0]}", *inner, f"{shown[-1]} or more"]
        edges = edges - np.abs(edges) * 1e-13  # A value on an edge stays there through a logarithm.
    return names, np.where(np.isnan(real), -1, np.searchsorted(edges, real, side="right"))


def _round_edges(ordered: Floats, starts: Ints) -> Floats:
    """`starts` are the places at which the ordered values change."""
    cuts = ordered[len(ordered) * np.arange(1, BANDS) // BANDS]
    # Where the lowest value is that of most rows, such as no basement, the others are set apart from it.
    cuts = np.unique(np.maximum(cuts, ordered[starts[1]]))
    unit = power_of_ten(np.diff(cuts, prepend=ordered[0]).min() / 4)
    if not np.any(ordered[starts[:1000]] % 1):
        unit = max(unit, 1.0)
    return np.array([as_typed(np.floor(as_typed(cut / unit)) * unit) for cut in cuts])


def _periods(
    dates: "pd.Series[Any]", wanted: Period | None, quantity: Quantity
) -> tuple[Period, list[str], Ints]:
    places, days = pd.factorize(dates.dt.floor("D"), sort=True)
    most = MOST_GROUPS if wanted else int(np.clip(len(dates) // _ROWS_A_PERIOD, 4, MOST_VALUES))
    for period in [wanted] if wanted else PERIODS[:1] + PERIODS[2:]:
        codes, found = pd.factorize(pd.DatetimeIndex(days).to_period(_FREQUENCIES[period]))
        if len(found) <= most:
            break
    if len(found) > MOST_GROUPS and period != "year":
        raise InputError(
            f"{quantity.label} covers {len(found):,} {period}s, and at most {MOST_GROUPS} groups are shown. "
            "Choose a longer period."
        )
    if len(found) > MOST_GROUPS:
        years = pd.DatetimeIndex(days).year.to_numpy(np.float64)
        names, bands = _bands(years, Quantity("year", grouped=False))
        return period, names, np.append(bands, -1)[places]
    if period == "quarter":
        names = [f"Q{each.quarter} {each.year}" for each in found]
    else:
        names = [each.asfreq("D", "start").strftime(_NAMES[period]) for each in found]
    return period, names, np.append(codes, -1)[places]
