"""An imported model's columns, which take a table as the library that trained it does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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


@dataclass(frozen=True)
class SourceSchema(Schema):
    conventions: Conventions = Conventions()

    def blocks(self, X: Rows, owner: str = "the model") -> ColumnBlocks:
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame):
            places = self.places(X, owner)
            return ColumnBlocks.of_columns([self._encode(i, X.iloc[:, at]) for i, at in enumerate(places)])
        if not self.conventions.arrays_hold_codes or not any(column.has_levels for column in self.columns):
            return super().blocks(X, owner)
        numbers = Schema(tuple(Column(name) for name in self.names)).encode(X, owner)
        return ColumnBlocks.of_columns([self.from_codes(*item) for item in enumerate(numbers.T)])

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
            return positions(levels, self.columns[index].levels)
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
        given = Column.infer(self.names[index], values)
        if given.has_levels:
            by_order = self.conventions.arrays_hold_codes and isinstance(values.dtype, pd.CategoricalDtype)
            known = np.append(self.encode_levels(index, given.levels, by_order), np.nan)
            return known[np.nan_to_num(given.encode(values), nan=-1).astype(np.intp)]
        if self.has_names(index):
            codes, found = pd.factorize(values)
            return np.append(positions(found.tolist(), self.columns[index].levels), np.nan)[codes]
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
