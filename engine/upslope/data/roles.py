"""What each column of a table is for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

import pandas as pd

from upslope.data.reading.options import GUARD
from upslope.data.values import as_dates, as_levels, as_numbers, folded, left_out_of, loose_name, matched
from upslope.errors import InputError, listed, suggestion
from upslope.model.codes import Code, plain_codes
from upslope.model.schema import Column, Schema
from upslope.model.signs import Sign

Role = Literal["target", "number", "date", "ordered", "category", "weight", "exposure", "ignored"]
FEATURE_ROLES: tuple[Role, ...] = ("number", "date", "ordered", "category")
SINGLE_ROLES: tuple[Role, ...] = ("target", "weight", "exposure")
MOST_LEVELS = 50_000
MOST_ORDERED_LEVELS = 250


@dataclass(frozen=True)
class ColumnRole:
    """One column's role. `order` and `missing` are text, and match cells in any case or spacing."""

    name: str
    role: Role = "number"
    order: tuple[str, ...] = ()  # the levels of an ordered category or target, lowest first
    missing: tuple[str, ...] = ()  # values that mean "not known", such as "unknown"
    codes: tuple[Code, ...] = ()  # a number's special codes, ascending. Each has an effect of its own

    def __post_init__(self) -> None:
        if self.role not in get_args(Role):
            raise InputError(f"There is no role {self.role!r}. {suggestion(self.role, get_args(Role))}")
        if (self.role == "ordered" or self.order) and not (self.order and folded(self.order).is_unique):
            raise InputError(f"The order of {self.name!r} must list each of its levels once, lowest first.")
        if tuple(code.value for code in self.codes) != plain_codes([code.value for code in self.codes]):
            raise InputError(f"The special codes of {self.name!r} must be listed once each, lowest first.")

    @property
    def column(self) -> Column:
        """The feature as a model's column. An unordered category's levels are known only after fitting."""
        kind: Any = self.role
        codes = tuple(code.value for code in self.codes if kind == "number")
        return Column(self.name, kind, self.order if kind == "ordered" else (), codes)

    def fitting(self, sign: Sign) -> Sign:
        """The sign without any turn or ranked code that this feature does not have."""
        column = self.column
        try:
            column.check(sign.unranked)
        except InputError:
            sign = replace(sign, turn=None)
        for code in sign.ranked.keys() - set(column.codes):
            sign = sign.with_rank(code, 0)
        return sign

    def unplaced(self, values: "pd.Series[Any]") -> list[str]:
        """The levels among these cells that are neither in the `order` nor missing."""
        return left_out_of(self.order, as_levels(values.drop_duplicates(), self.missing).categories)

    def typed(self, values: "pd.Series[Any]") -> Any:
        """A feature's cells as an array of floats, dates or categories."""
        if self.role == "date":
            return as_dates(values, self.missing)
        if self.role == "category":
            return as_levels(values, self.missing)
        if self.role == "ordered":
            return matched(as_levels(values, self.missing), self.order, ordered=True)
        return as_numbers(values, self.missing)


@dataclass(frozen=True)
class Roles:
    """The role of each column. With a `positive` class, the target is that class against the rest.

    If the target has an `order`, it is that class or higher.
    """

    columns: tuple[ColumnRole, ...]
    positive: str | None = None
    positive_is_open: bool = False  # It only stands in for one of several classes until the user chooses.

    def __post_init__(self) -> None:
        if len({column.name for column in self.columns}) < len(self.columns):
            raise InputError("A column has more than one role. Give each column one.")
        for role in SINGLE_ROLES:
            if len(names := self.named(role)) > 1:
                raise InputError(f"Only one column can be the {role}, not {listed(names)}. Choose one.")
        if not self.named("target"):
            raise InputError("No column is the target. Choose the column to predict.")
        if not self.features:
            raise InputError("No column is left to predict from. Make at least one a number or a category.")
        if self.exposure is not None and self.positive is not None:
            raise InputError(
                f"An exposure turns a count or an amount into a rate, but {self.target!r} is yes/no. "
                f"Make {self.exposure!r} a weight instead, or predict a number."
            )

    def __getitem__(self, name: str) -> ColumnRole:
        for column in self.columns:
            if column.name == name:
                return column
        raise InputError(f"There is no column {name!r}. {suggestion(name, (c.name for c in self.columns))}")

    def named(self, *roles: Role) -> tuple[str, ...]:
        """The columns that have one of these roles."""
        return tuple(column.name for column in self.columns if column.role in roles)

    @property
    def target(self) -> str:
        return self.named("target")[0]

    @property
    def order(self) -> tuple[str, ...]:
        """The target's ordered classes, lowest first, if "`positive` or higher" is what is predicted."""
        order = self[self.target].order
        return order if len(order) > 2 and self.positive in order[1:] else ()

    @property
    def outcome(self) -> tuple[str, str | tuple[str, ...] | None]:
        """What a sign is about. It means the same for each of several ordered classes."""
        return self.target, self.order or self.positive

    @property
    def weight(self) -> str | None:
        return next(iter(self.named("weight")), None)

    @property
    def exposure(self) -> str | None:
        return next(iter(self.named("exposure")), None)

    @property
    def features(self) -> tuple[str, ...]:
        return self.named(*FEATURE_ROLES)

    @property
    def signable(self) -> tuple[str, ...]:
        """The features that have a direction, and so can take a sign."""
        return self.named("number", "date", "ordered")

    @property
    def codes(self) -> dict[str, tuple[float, ...]]:
        """The special codes in effect, by feature. A column keeps its own while it has another role."""
        coded = (column for column in self.columns if column.codes and column.role == "number")
        return {column.name: tuple(code.value for code in column.codes) for column in coded}

    def replacing(self, *changed: ColumnRole, **fields: Any) -> Self:
        """These roles with some columns' roles, and perhaps `positive`, replaced."""
        by_name = {self[column.name].name: column for column in changed}
        if "positive" in fields:
            fields.setdefault("positive_is_open", False)
        return replace(self, columns=tuple(by_name.get(old.name, old) for old in self.columns), **fields)

    def apply(self, frame: pd.DataFrame, schema: Schema | None = None) -> pd.DataFrame:
        """The typed features of any frame that has their columns.

        With a fitted model's `schema`, only its features are needed, and levels are spelled as it knows them.
        """
        names = schema.names if schema else self.features
        require_columns(frame, names)
        typed = {name: self[name].typed(frame[name]) for name in names}
        for column in schema.columns if schema else ():
            if column.kind == "category":
                known = [str(level) for level in column.levels]
                typed[column.name] = matched(typed[column.name], known, ordered=False)
        return pd.DataFrame(typed, index=frame.index, copy=False)


def heading_key(name: str) -> str:
    """What the headings that name one column have in common."""
    return loose_name(name.removeprefix(GUARD))


def under_names(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The frame with these names for its headings. An exact one wins over one in another case or spacing."""
    alike = defaultdict(list)
    for heading in frame.columns.difference(list(names)):
        alike[heading_key(heading)].append(heading)
    renamed: dict[str, str] = {}
    for name in names:
        candidates = [] if name in frame.columns else alike[heading_key(name)]
        if len(candidates) > 1:
            raise InputError(
                f"Any of {listed(candidates)} could be the column {name!r}. Rename the right one."
            )
        renamed |= dict.fromkeys(candidates, name)
    return frame.rename(columns=renamed)


def require_columns(frame: pd.DataFrame, names: Iterable[str]) -> None:
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError(
            f"The table lacks the column(s) {listed(absent)}. It has {listed(frame.columns)}. "
            "Add or rename them."
        )
