"""An imported model's columns, which take a table as the library that trained it does."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from clickhouse_cityhash.cityhash import CityHash64

from upslope.arrays import Floats
from upslope.errors import InputError, listed
from upslope.model.column_blocks import ColumnBlocks
from upslope.model.frames import as_pandas
from upslope.model.schema import Column, Feature, Level, Rows, Schema


@dataclass(frozen=True)
class Conventions:
    coded: tuple[int, ...] = ()  # the categories whose levels have no names, only the codes that they list
    arrays_hold_codes: bool = False  # and not the levels themselves
    last_code_is_any_other: bool = False  # Otherwise a code that is not listed counts as missing.
    underscores: bool = False  # stand for the spaces in names
    spare_levels: tuple[tuple[Level, ...], ...] = ()  # of columns that the file does not identify
    hashed: tuple[int, ...] = ()  # the categories whose levels CatBoost knows by their hashes
    # What a pipeline's steps make of cells that are out of the ordinary, by column.
    open_ended: tuple[int, ...] = ()  # Their last level stands for any that was not seen.
    closed: tuple[int, ...] = ()  # They refuse a level that was not seen.
    required: tuple[int, ...] = ()  # They refuse a missing value.
    bounded: tuple[tuple[int, float, float], ...] = ()  # They refuse numbers beyond these ends.
    # XGBoost's thresholds are its training values, so the last digit that float32 cells change decides.
    doubles: tuple[int, ...] = ()

    def without(self, columns: Collection[int]) -> Self:
        """For when these columns get other levels."""
        kept: Any = {
            name: tuple(at for at in getattr(self, name) if at not in columns) for name in _OF_LEVELS
        }
        return replace(self, underscores=False, **kept)

    def moved(self, places: Mapping[int, int]) -> Self:
        """For when these columns are the only ones left, and have new places."""
        lists = {name: getattr(self, name) for name in (*_OF_LEVELS, "required", "doubles")}
        kept: Any = {name: tuple(places[at] for at in own if at in places) for name, own in lists.items()}
        bounded = tuple((places[at], low, high) for at, low, high in self.bounded if at in places)
        return replace(self, bounded=bounded, **kept)


_OF_LEVELS = ("coded", "hashed", "open_ended", "closed")


@dataclass(frozen=True)
class SourceSchema(Schema):
    conventions: Conventions = Conventions()

    def blocks(self, X: Rows, owner: str = "the model") -> ColumnBlocks:
        X, has_levels = as_pandas(X), any(column.has_levels for column in self.columns)
        if not isinstance(X, pd.DataFrame) and has_levels and not self.conventions.arrays_hold_codes:
            cells = self._check_width(np.atleast_2d(np.asarray(X, object)), owner)
            X = pd.DataFrame(cells, columns=self.names).infer_objects()
        if isinstance(X, pd.DataFrame):
            X = X.iloc[:, self.places(X, owner)]
            self.require_taken(X)
            return ColumnBlocks.of_columns([self._encode(i, cells) for i, (_, cells) in enumerate(X.items())])
        numbers = Schema(tuple(Column(name) for name in self.names)).encode(X, owner)
        self.require_taken(pd.DataFrame(X if isinstance(X, np.ndarray) else numbers, copy=False))
        if not has_levels:
            return ColumnBlocks.of(numbers)
        return ColumnBlocks.of_columns([self.from_codes(*item) for item in enumerate(numbers.T)])

    def require_taken(self, cells: pd.DataFrame) -> None:
        """Refuse the cells, in the model's columns, that its source would. They get no prediction of ours."""
        remedy, names = "Correct those cells, or leave out their rows.", self.names
        for at in self.conventions.required:
            if n_gaps := cells.iloc[:, at].isna().sum():
                cause = f"The model takes no missing value in {names[at]!r}, and {n_gaps:,} row(s) have one."
                raise InputError(f"{cause} {remedy}")
        for at in self.conventions.closed:
            found = cells.iloc[:, at].dropna().unique().tolist()
            if new := list(compress(found, np.isnan(positions(found, self.columns[at].levels)))):
                cause = f"The model refuses levels of {names[at]!r} that it has not seen: {listed(new, 4)}."
                raise InputError(f"{cause} {remedy}")
        if single := [names[at] for at in self.conventions.doubles if is_single(cells.dtypes.iloc[at])]:
            raise InputError(
                f"The model's steps round float32 numbers, as in {listed(single, 3)}, in their own way. "
                "Import it with like=your_table, or give float64 numbers."
            )
        for at, low, high in self.conventions.bounded:
            values = pd.to_numeric(cells.iloc[:, at], errors="coerce").astype(np.float64)
            if len(beyond := values[(values < low) | (values > high)]):
                cause = f"The model's steps are not defined for {beyond.iloc[0]:g} in {names[at]!r}."
                raise InputError(f"{cause} {remedy}")

    def places(self, X: pd.DataFrame, owner: str = "the model") -> list[int]:
        """Where each of the model's columns is in a table."""
        if not self.named:
            return list(range(self._check_width(X, owner).shape[1]))
        given = set(map(str, X.columns))
        names = (own if (own := self._spelled(name)) not in given else str(name) for name in X.columns)
        return self._places(X.set_axis(list(names), axis=1))

    def index(self, feature: Feature) -> int:
        """A name may also have underscores for its spaces, as LightGBM reports it, or the reverse."""
        alike = [name for name in self.names if name.replace(" ", "_") == str(feature).replace(" ", "_")]
        if isinstance(feature, str) and self._spelled(feature) in self._positions:
            return super().index(self._spelled(feature))
        return super().index(alike[0] if len(alike) == 1 else feature)

    def decode(self, matrix: Floats) -> pd.DataFrame:
        frame = super().decode(matrix)
        return frame.astype({self.names[index]: np.float64 for index in self.conventions.coded})

    def takes_gap(self, index: int) -> bool:
        return index not in self.conventions.required

    def has_names(self, index: int) -> bool:
        """Whether the model knows a column's levels by name."""
        return self.columns[index].has_levels and index not in self.conventions.coded

    def spare_for(self, levels: Sequence[Level]) -> tuple[Level, ...] | None:
        """The list of levels, among those that the file gives no column for, that best covers these."""
        known = {level_key(level) for level in levels}
        scores = [
            (spare == tuple(levels), sum(level_key(level) in known for level in spare), -len(spare))
            for spare in self.conventions.spare_levels
        ]
        return self.conventions.spare_levels[scores.index(max(scores))] if scores and max(scores)[1] else None

    def encode_levels(self, index: int, levels: Sequence[Level], by_order: bool) -> Floats:
        """A table's levels, encoded. If the model has no names for them, by their order or their value."""
        if self.has_names(index):
            own = self.columns[index].levels
            if index in self.conventions.hashed:
                levels, own = tuple(map(hashed, levels)), tuple(map(hashed, own))
            found = positions(levels, own)
            return np.nan_to_num(found, nan=len(own) - 1) if index in self.conventions.open_ended else found
        if spare := self.spare_for(levels):
            return self.from_codes(index, positions(levels, spare))
        first = self.first_code(index, len(levels))
        values = np.arange(len(levels), dtype=np.float64) + first if by_order else level_values(levels)
        if values is None:
            raise InputError(
                f"The model takes numbers in {self.names[index]!r}, not {listed(levels, 3)}. Give the codes "
                "that it was trained on, or a pandas category with the levels in that order."
            )
        return self.from_codes(index, values)

    def spelled_out(self, index: int, levels: Sequence[Level]) -> Column:
        """A column, with any of these levels in place of its hash."""
        column = self.columns[index]
        if index not in self.conventions.hashed:
            return column
        names = {hashed(level): _text(level) for level in levels}
        return replace(column, levels=tuple(names.get(str(level), level) for level in column.levels))

    def first_code(self, index: int, n_levels: int) -> int:
        """R numbers a factor's levels from 1, which shows in the codes that a LightGBM file lists."""
        codes = self.columns[index].levels if index in self.conventions.coded else ()
        return int(bool(codes) and 0 not in codes and codes[-1] == n_levels)

    def _spelled(self, name: object) -> str:
        """As the model has it. LightGBM can also lose an equals sign at the end of its list of names."""
        if str(name) in self._positions or not self.conventions.underscores:
            return str(name)
        spelled = str(name).replace(" ", "_")
        return spelled if spelled in self._positions else spelled.strip("=")

    def _encode(self, index: int, values: "pd.Series[Any]") -> Floats:
        if self.has_names(index):
            codes, found = pd.factorize(values)
            levels = [each if isinstance(each, Level) else str(each) for each in found.tolist()]
            return np.append(self.encode_levels(index, levels, False), np.nan)[codes]
        given = Column.infer(self.names[index], values)
        if given.has_levels:
            by_order = self.conventions.arrays_hold_codes and isinstance(values.dtype, pd.CategoricalDtype)
            known = np.append(self.encode_levels(index, given.levels, by_order), np.nan)
            return known[np.nan_to_num(given.encode(values), nan=-1).astype(np.intp)]
        return self.from_codes(index, Column(self.names[index]).encode(values))

    def from_codes(self, index: int, codes: Floats) -> Floats:
        column = self.columns[index]
        if not column.has_levels:
            return codes
        is_coded = index in self.conventions.coded
        known = pd.Index(column.levels if is_coded else range(len(column.levels)), dtype=np.float64)
        found = known.get_indexer(pd.Index(np.trunc(codes)))
        other = len(known) - 1 if is_coded and self.conventions.last_code_is_any_other else np.nan
        return np.where(np.isnan(codes), np.nan, np.where(found < 0, other, found))


def conventions_of(schema: Schema) -> Conventions | None:
    """None unless the schema takes a table as another library does."""
    return schema.conventions if isinstance(schema, SourceSchema) else None


def is_single(dtype: object) -> bool:
    return str(dtype).lower() == "float32"


def hashed(level: Level) -> str:
    """CatBoost's name for a level: the low half of the CityHash64 of its text."""
    text = _text(level)
    return text if re.fullmatch(r"#\d{5,10}", text) else f"#{CityHash64(text) % 2**32}"


def _text(level: Level) -> str:
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def level_key(level: Level) -> float | str:
    """What two spellings of one level share, such as 7 and "7.0", or True and "true"."""
    text = str(level).strip()
    if text.isalpha():
        return {"true": 1.0, "false": 0.0}.get(text.lower(), text)
    try:
        return float(text)
    except ValueError:
        return text


def level_values(levels: Sequence[Level]) -> Floats | None:
    """The levels as numbers, if they all are."""
    keys = [level_key(level) for level in levels]
    return None if any(isinstance(key, str) for key in keys) else np.array(keys, np.float64)


def positions(levels: Sequence[Level], among: Sequence[Level]) -> Floats:
    """Each level's position, or NaN. Its own spelling counts before any other."""
    exact = {level: place for place, level in enumerate(among)}
    alike = {level_key(level): place for level, place in exact.items()}
    return np.array([exact.get(level, alike.get(level_key(level), np.nan)) for level in levels], np.float64)
