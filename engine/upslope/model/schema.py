"""A model's columns: how a table becomes the matrix that kernels read, and which signs it can take."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from narwhals.stable.v2.typing import IntoFrame
from numpy.typing import ArrayLike
from pandas.api import types
from sklearn.utils import check_array

from upslope.arrays import Floats, Ints
from upslope.errors import InputError, listed, suggestion
from upslope.model.codes import Codes, code_text, plain_codes, without_codes
from upslope.model.column_blocks import ColumnBlocks
from upslope.model.dates import from_days, to_days
from upslope.model.frames import as_pandas
from upslope.model.signs import Sign, SignLike, Turn

Level = str | int | float | bool
Feature = str | int
Rows = pd.DataFrame | ArrayLike | IntoFrame
Signs = Mapping[Any, SignLike] | Sequence[SignLike] | Ints | None

_DAY = pd.Timedelta(days=1)
_DATES = ("datetime64", "datetime", "date")
_NUMBER_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


@dataclass(frozen=True)
class Column:
    """One feature. Encoded, a date is days since 1970, a duration days, a level its position, missing NaN."""

    name: str
    kind: Literal["number", "date", "ordered", "category"] = "number"
    levels: tuple[Level, ...] = ()
    codes: tuple[float, ...] = ()  # a number's special codes, ascending

    @classmethod
    def infer(cls, name: str, values: "pd.Series[Any]") -> Self:
        if isinstance(values.dtype, pd.CategoricalDtype):
            kind: Literal["ordered", "category"] = "ordered" if values.dtype.ordered else "category"
            return cls(name, kind, tuple(_plain(values.dtype.categories)))
        holds = types.infer_dtype(values)
        if holds in _DATES:
            return cls(name, "date")
        if types.is_complex_dtype(values):
            raise InputError(f"Complex data not supported: give {name!r} real numbers.")
        if types.is_numeric_dtype(values) or holds in _NUMBER_OBJECTS or values.dtype.kind == "m":
            return cls(name)
        return cls(name, "category", tuple(sorted(_plain(pd.Index(values.dropna().unique())), key=str)))

    @property
    def has_levels(self) -> bool:
        return self.kind in ("ordered", "category")

    def encode(self, values: "pd.Series[Any]") -> Floats:
        """A level that the model has not seen counts as missing."""
        if self.has_levels:
            codes, found = pd.factorize(values)
            position = {level: index for index, level in enumerate(self.levels)}
            return np.array([position.get(level, np.nan) for level in _plain(found)] + [np.nan])[codes]
        try:
            if self.kind == "date":
                return to_days(pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy())
            if values.dtype.kind == "m":
                values = pd.to_timedelta(values) / _DAY
            elif values.dtype.kind == "M" and values.notna().any():
                raise TypeError("it holds dates")
            if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
                return values.to_numpy(np.float64)
            return values.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The model needs a {self.kind} in {self.name!r} ({error}). Correct or empty that cell."
            ) from error

    def ordinary(self, encoded: Floats) -> Floats:
        """The values, with NaN in place of the special codes."""
        return without_codes(encoded, self.codes)

    def position(self, turn: Turn) -> float:
        """A peak's or a valley's turn, encoded."""
        spelled = {str(level): level for level in self.levels}
        position = np.nan
        if self.has_levels or isinstance(turn, str) == (self.kind == "date"):
            with suppress(InputError):
                position = float(self.encode(pd.Series([spelled.get(str(turn), turn)]))[0])
        if np.isnan(position) or position in self.codes:
            wanted = {"date": "a date", "number": "a number that is not a special code"}
            raise InputError(
                f"{self.name!r} cannot turn at {turn!r}. "
                f"Give {wanted.get(self.kind, f'one of its levels: {listed(self.levels)}')}."
            )
        return position

    def value(self, position: float) -> Turn:
        """The inverse of `position`."""
        if self.has_levels:
            return self.levels[int(position)] if self.levels else ""
        if self.kind == "date":
            return str(self.decode(np.array([position]))[0]).removesuffix(" 00:00:00")
        return int(position) if float(position).is_integer() and abs(position) < 2**53 else float(position)

    def check(self, sign: Sign) -> None:
        """Refuse a sign that this feature cannot take."""
        if sign and self.kind == "category":
            raise InputError(
                f"{self.name!r} is an unordered category, so it has no direction and cannot take a "
                f"sign. Order its levels ({listed(self.levels)}) first: make it an ordered category."
            )
        if sign.turn is not None:
            self.position(sign.turn)
        for code in (*sign.lowest, *sign.highest):
            if code not in self.codes:
                raise InputError(
                    f"{code_text(code)} is ranked, but is no special code of {self.name!r}. Declare it."
                )

    def decode(self, encoded: Floats) -> Any:
        if self.has_levels:
            codes = np.nan_to_num(encoded, nan=-1).astype(np.int64)
            return pd.Categorical.from_codes(codes, pd.Index(self.levels), ordered=self.kind == "ordered")
        if self.kind == "date":
            return pd.DatetimeIndex(from_days(encoded))
        return encoded


@dataclass(frozen=True)
class Schema:
    """The features in order. If `named`, a DataFrame's columns are matched by name, else by position."""

    columns: tuple[Column, ...]
    named: bool = True

    @classmethod
    def infer(cls, X: Rows) -> Self:
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            return cls(_unnamed_columns(_numbers(X).shape[1]), named=False)
        names = [str(name) for name in X.columns]
        if not names or X.empty:
            raise InputError(f"The table has {len(X)} rows and {len(names)} features. Give it some of each.")
        _refuse_repeats(names)
        return cls(tuple(Column.infer(name, X.iloc[:, index]) for index, name in enumerate(names)))

    def with_codes(self, codes: Codes) -> Self:
        """With special codes: a list for all numeric columns, or a `{feature: list}` mapping."""
        if codes is None:
            return self
        columns = list(self.columns)
        numeric = {column.name: codes for column in columns if column.kind == "number"}
        for feature, given in (codes if isinstance(codes, Mapping) else numeric).items():
            column = columns[index := self.index(feature)]
            columns[index] = replace(column, codes=plain_codes(given))
            if columns[index].codes and column.kind != "number":
                raise InputError(f"Only numbers have special codes. Drop those of {column.name!r}.")
        return replace(self, columns=tuple(columns))

    @property
    def names(self) -> list[str]:
        return list(self._positions)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: index for index, column in enumerate(self.columns)}

    def encode(self, X: Rows, owner: str = "the model") -> Floats:
        """Return a C-ordered (rows, features) matrix, which may be X itself."""
        return self.blocks(X, owner).matrix()

    def blocks(self, X: Rows, owner: str = "the model") -> ColumnBlocks:
        X = as_pandas(X, self._positions if self.named else ())
        if not isinstance(X, pd.DataFrame):
            if all(column.kind == "number" for column in self.columns):
                return ColumnBlocks.of(self._check_width(_numbers(X), owner))
            X = pd.DataFrame(
                self._check_width(np.atleast_2d(np.asarray(X, object)), owner), columns=self.names
            )
        places = self._places(X) if self.named else range(self._check_width(X, owner).shape[1])
        found = [values for _, values in X.items()]
        encoded = [column.encode(found[place]) for column, place in zip(self.columns, places, strict=True)]
        return ColumnBlocks.of_columns(encoded)

    def decode(self, matrix: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {column.name: column.decode(matrix[:, index]) for index, column in enumerate(self.columns)}
        )

    def takes_gap(self, index: int) -> bool:
        return True

    def index(self, feature: Feature) -> int:
        """The position of a feature given by name or position. An integer that names a column is a name."""
        if str(feature) in self._positions:
            return self._positions[str(feature)]
        if isinstance(feature, Integral) and 0 <= int(feature) < len(self.columns):
            return int(feature)
        raise InputError(f"There is no feature {feature!r}. {suggestion(feature, self.names)}")

    def rules(self, monotonic_cst: Signs) -> dict[int, Sign]:
        """The signed features by position, from a `{feature: sign}` mapping or one sign a column."""
        rules = {}
        for index, given in self._pairs(monotonic_cst):
            column = self.columns[index]
            rules[index] = Sign.of(given, column.name)
            column.check(rules[index])
        return {index: rules[index] for index in sorted(rules) if rules[index]}

    def signs(self, monotonic_cst: Signs) -> Ints:
        """One int8 direction a feature: -1, 0 or 1."""
        directions = np.zeros(len(self.columns), np.int8)
        for index, sign in self.rules(monotonic_cst).items():
            if sign != sign.direction:
                raise InputError(f"{self.names[index]!r} can only take 1, -1 or 0 here, and not {sign}.")
            directions[index] = sign.direction
        return directions

    def _pairs(self, monotonic_cst: Signs) -> list[tuple[int, Any]]:
        if monotonic_cst is None:
            return []
        if isinstance(monotonic_cst, Mapping | pd.Series):
            return [(self.index(feature), sign) for feature, sign in dict(monotonic_cst).items()]
        listed_already = isinstance(monotonic_cst, list | tuple)
        signs: Any = monotonic_cst if listed_already else np.atleast_1d(np.asarray(monotonic_cst, object))
        if len(signs) != len(self.columns):
            raise InputError(
                f"monotonic_cst has {len(signs)} sign(s) for {len(self.columns)} columns "
                f"({listed(self.names)}). Give one sign a column, or a dict of names and signs."
            )
        return list(enumerate(signs))

    def _places(self, X: pd.DataFrame) -> list[int]:
        found = {str(name): place for place, name in enumerate(X.columns)}
        if absent := [name for name in self.names if name not in found]:
            raise InputError(f"The table lacks the column(s) {listed(absent)}. Add or rename them.")
        if len(found) < X.shape[1]:
            _refuse_repeats([name for name in map(str, X.columns) if name in self._positions])
        return [found[name] for name in self.names]

    def _check_width(self, X: Any, owner: str) -> Any:
        if X.shape[1] != len(self.columns):
            raise InputError(
                f"X has {X.shape[1]} features, but {owner} is expecting {len(self.columns)} features "
                "as input. Give it the columns that it was trained on."
            )
        return X


@lru_cache(maxsize=8)
def _unnamed_columns(count: int) -> tuple[Column, ...]:
    return tuple(Column(f"x{index}") for index in range(count))


def _refuse_repeats(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is named {listed(repeated)}. Give each its own name.")


def _numbers(X: ArrayLike) -> Floats:
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return np.ascontiguousarray(X)
    if isinstance(X, np.ndarray) and X.dtype == object:  # As `to_numpy` gives for nullable columns.
        X = np.where(pd.isna(X), np.nan, X)
    return check_array(X, dtype=np.float64, order="C", ensure_all_finite=False, input_name="X")


def _plain(levels: "pd.Index[Any]") -> list[Level]:
    """Levels as values that a model file can hold."""
    values = (level.item() if isinstance(level, np.generic) else level for level in levels)
    return [value if isinstance(value, Level) else str(value) for value in values]
