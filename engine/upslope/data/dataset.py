"""A table made ready for fitting: typed features, a target, weights, and how to show them."""

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Self

import pandas as pd

from upslope.arrays import Floats, Ints
from upslope.data.columns.labels import Labels, labelled
from upslope.data.roles import FEATURE_ROLES, MOST_LEVELS, SINGLE_ROLES, Roles, require_columns
from upslope.data.table import Table
from upslope.data.target import amount_of, chance_of, cut_at, read_outcome
from upslope.data.units import Quantity
from upslope.data.values import as_levels, folded
from upslope.errors import InputError, listed, suggestion
from upslope.model.background import drawn_rows, made_up
from upslope.model.codes import without_codes

if TYPE_CHECKING:
    from upslope.model.schema import Schema

_DRAWN_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """`X` and `y` are indexed by row number in `table`, whose unusable rows are left out (see `notes`)."""

    table: Table
    roles: Roles
    X: pd.DataFrame
    y: "pd.Series[float]"  # 0 or 1 for yes/no; else the target, over its exposure, then logged if asked
    weights: Floats | None  # weight times exposure
    target: Quantity  # `target.real(prediction)` is in real units; for yes/no, the chance of a yes
    quantities: Mapping[str, Quantity]  # by feature
    classes: tuple[str, str] | None  # the names of 0 and 1
    notes: tuple[str, ...] = ()
    threshold: float | None = None  # in real units, if a numeric target was cut into yes and no
    labels: Labels = field(default_factory=dict)  # the user's, which `target` and `quantities` already carry
    drawn: pd.DataFrame | None = None  # a sample of the whole `X`, which its parts keep
    _unlabelled: Self | None = field(default=None, init=False, repr=False)

    @classmethod
    def build(
        cls,
        table: Table,
        roles: Roles,
        log_target: bool = False,
        threshold: float | Literal["median"] | None = None,
    ) -> Self:
        """With a `threshold`, in real units, a numeric target becomes yes/no: whether it is above it.

        A yes/no target takes no notice of `log_target` or `threshold`.
        """
        require_columns(table.frame, roles.named(*SINGLE_ROLES, *FEATURE_ROLES))
        outcome = read_outcome(table, roles).finished(log_target, threshold)
        _require_levels(table, roles)
        X = roles.apply(table.frame)
        X = X if outcome.usable.all() else X[outcome.usable]
        y = pd.Series(outcome.values, X.index, name=roles.target)
        quantities = {
            name: table.quantity(name).describing(X[name], roles[name].codes) for name in roles.features
        }
        described = outcome.quantity, quantities, outcome.classes, outcome.notes, outcome.threshold
        drawn = X.take(drawn_rows(len(X), outcome.weights, _DRAWN_ROWS))
        return cls(table, roles, X, y, outcome.weights, *described, drawn=drawn)

    def __len__(self) -> int:
        return len(self.X)

    @property
    def task(self) -> Literal["regression", "classification"]:
        return "regression" if self.classes is None else "classification"

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(self.X.columns)

    @property
    def codes(self) -> dict[str, tuple[float, ...]]:
        """The special codes of the features, as estimators take them."""
        return {name: codes for name, codes in self.roles.codes.items() if name in self.quantities}

    @property
    def ordinary(self) -> pd.DataFrame:
        """`X` with its special codes emptied, for work that takes every number as an amount."""
        X = self.X.copy(deep=False)
        for name, codes in self.codes.items():
            X[name] = without_codes(X[name].to_numpy(), codes)
        return X

    @property
    def cache_key(self) -> object:
        return weakref.ref(self.unlabelled), self.labels

    @property
    def unlabelled(self) -> Self:
        """What `with_labels` was called on. Work that is cached for it outlasts a change of labels."""
        return self if self._unlabelled is None else self._unlabelled

    def quantity(self, name: str) -> Quantity:
        """How to show any column of the table."""
        return self.quantities.get(name) or labelled(self.table.quantity(name), self.labels)

    def with_labels(self, labels: Labels) -> Self:
        """The same rows under the user's labels and units. Nothing is copied."""
        plain = self.unlabelled
        if not labels:
            return plain
        quantities = {name: labelled(quantity, labels) for name, quantity in plain.quantities.items()}
        named = replace(plain, quantities=quantities, labels=labels)
        amount, classes = amount_of(named.quantity, plain.roles), plain.classes
        if plain.threshold is not None:
            target, classes = cut_at(amount, plain.threshold)
        else:
            target = chance_of(amount, classes[1]) if classes else replace(amount, logged=plain.target.logged)
        named = replace(named, target=target, classes=classes)
        object.__setattr__(named, "_unlabelled", plain)
        return named

    def background(self, schema: "Schema") -> Floats:
        """For any model of this table, so that "average" means the same however its rows were split."""
        return made_up(schema.encode(self.X if self.drawn is None else self.drawn))

    def take(self, rows: Ints) -> Self:
        """The rows at these positions."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=self.X.take(rows), y=self.y.take(rows), weights=weights)

    def select(self, features: Sequence[str]) -> Self:
        """Only these features, in this order."""
        for name in features:
            if name not in self.quantities:
                raise InputError(f"There is no feature {name!r}. {suggestion(name, self.features)}")
        quantities = {name: self.quantities[name] for name in features}
        return replace(self, X=self.X[list(features)], quantities=quantities)


def _require_levels(table: Table, roles: Roles) -> None:
    for name in roles.named("ordered", "category"):
        distinct = table.frame[name].drop_duplicates()
        if len(distinct) > MOST_LEVELS:
            raise InputError(
                f"{name!r} has {len(distinct):,} different values, and a category can have {MOST_LEVELS:,}. "
                "Make it a number, or ignore it."
            )
        if roles[name].role == "ordered":
            # A level left out of the order would silently count as missing.
            levels = as_levels(distinct, roles[name].missing).categories
            if len(unplaced := levels[~folded(levels).isin(folded(roles[name].order))]):
                raise InputError(
                    f"The order of {name!r} leaves out {listed(unplaced)}. "
                    "Give every level a place, or declare it a missing-value code."
                )
