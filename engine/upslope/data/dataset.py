"""A table made ready for fitting: typed features, a target, weights, and how to show them."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Floats, Ints
from upslope.data.copies import equal_rows, find_originals
from upslope.data.roles import FEATURE_ROLES, MOST_LEVELS, SINGLE_ROLES, Roles, require_columns
from upslope.data.table import Table
from upslope.data.units import Labels, Quantity, labelled
from upslope.data.values import as_levels, as_numbers, matched, position_of
from upslope.errors import InputError, listed, suggestion
from upslope.model.background import drawn_rows, made_up
from upslope.model.codes import without_codes
from upslope.model.ordered import sides_of
from upslope.model.schema import Schema

FEWEST_ROWS = 20
_DRAWN_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table made ready for fitting. `load_dataset` and `Dataset.build` make one.

    `X` and `y` are indexed by row number in `table`. Rows without a usable target or weight are left out, as
    the `notes` say.
    """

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
    originals: "pd.Series[int] | None" = None  # by row number: equal for copies; None if there are none
    ordered: "pd.Series[str] | None" = None  # each row's ordered class, if `y` is 1 for one class or higher
    _unlabelled: Self | None = field(default=None, init=False, repr=False)
    _any_class: Self | None = field(default=None, init=False, repr=False)

    @classmethod
    def build(
        cls,
        table: Table,
        roles: Roles,
        log_target: bool = False,
        threshold: float | Literal["median"] | None = None,
    ) -> Self:
        """Type a table's features, and work out its target and weights.

        Parameters
        ----------
        table : Table
        roles : Roles
            What each column is for, as from `guess_roles`.
        log_target : bool, default=False
            Whether `y` is the natural logarithm of a numeric target.
        threshold : float or "median", optional
            In real units. It turns a numeric target into yes/no: whether it is above the threshold.

        Returns
        -------
        Dataset

        Examples
        --------
        >>> dataset = Dataset.build(table, guess_roles(table))  # doctest: +SKIP
        """
        require_columns(table.frame, roles.named(*SINGLE_ROLES, *FEATURE_ROLES))
        outcome = _read_outcome(table, roles).finished(log_target, threshold)
        _require_levels(table, roles)
        X = roles.apply(table.frame)
        X = X if outcome.usable.all() else X[outcome.usable]
        y = pd.Series(outcome.values, X.index, name=roles.target)
        quantities = {
            name: table.quantity(name).describing(X[name], roles[name].codes) for name in roles.features
        }
        described = outcome.quantity, quantities, outcome.classes, outcome.notes, outcome.threshold
        drawn = X.take(drawn_rows(len(X), outcome.weights, _DRAWN_ROWS))
        originals = _originals(table, X, y, outcome.weights)
        built = cls(table, roles, X, y, outcome.weights, *described, drawn=drawn, originals=originals)
        if not roles.order:
            return built
        ordered = pd.Categorical.from_codes(y.astype(int), pd.Index(roles.order), ordered=True)
        return replace(built, ordered=pd.Series(ordered, X.index))._for_class(str(roles.positive))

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
    def records(self) -> Ints:
        """A number from 0 for each row, which only copies of one record share."""
        if self.originals is None:
            return np.arange(len(self))
        return np.asarray(pd.factorize(self.originals.loc[self.X.index])[0], np.intp)

    @property
    def n_copies(self) -> int:
        """How many of these rows are copies of an earlier one."""
        return len(self) - 1 - int(self.records.max())

    @property
    def cache_key(self) -> object:
        return weakref.ref(self.unlabelled), self.labels

    @property
    def unlabelled(self) -> Self:
        """This dataset before `with_labels`. Results cached for it survive a change of labels."""
        return self if self._unlabelled is None else self._unlabelled

    @property
    def any_class(self) -> Self:
        """This dataset before `with_labels` and `at_least`. A fit to all its ordered classes serves each."""
        return self.unlabelled._any_class or self.unlabelled

    @property
    def ranks(self) -> Ints:
        """Each row's place among the ordered classes, or else its 0 or 1."""
        return np.asarray(self.y if self.ordered is None else self.ordered.cat.codes, np.intp)

    def at_least(self, name: str) -> Self:
        """The same rows, with this ordered class or higher as the yes."""
        chosen = self.unlabelled._for_class(name)
        object.__setattr__(chosen, "_any_class", self.any_class)
        return chosen

    def _for_class(self, name: str) -> Self:
        roles, rank = replace(self.roles, positive=name), self.roles.order.index(name)
        y = pd.Series(self.ranks >= rank, self.X.index, float, roles.target)
        classes = sides_of(roles.order, rank)
        target = _chance_of(self.table.quantity(roles.target), classes[1])
        return replace(self, roles=roles, y=y, target=target, classes=classes)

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
        amount, classes = _amount_of(named.quantity, plain.roles), plain.classes
        if plain.threshold is not None:
            target, classes = _cut_at(amount, plain.threshold)
        else:
            target = (
                _chance_of(amount, classes[1]) if classes else replace(amount, logged=plain.target.logged)
            )
        named = replace(named, target=target, classes=classes)
        object.__setattr__(named, "_unlabelled", plain)
        return named

    def background(self, schema: Schema) -> Floats:
        """Made-up average rows for a model's explanations, the same however the rows were split."""
        return made_up(schema.encode(self.X if self.drawn is None else self.drawn), schema)

    def take(self, rows: Ints) -> Self:
        """The rows at these positions."""
        weights = None if self.weights is None else self.weights[rows]
        ordered = None if self.ordered is None else self.ordered.take(rows)
        return replace(self, X=self.X.take(rows), y=self.y.take(rows), weights=weights, ordered=ordered)

    def select(self, features: Sequence[str]) -> Self:
        """Only these features, in this order."""
        for name in features:
            if name not in self.quantities:
                raise InputError(f"There is no feature {name!r}. {suggestion(name, self.features)}")
        quantities = {name: self.quantities[name] for name in features}
        return replace(self, X=self.X[list(features)], quantities=quantities)


def _originals(
    table: Table, X: pd.DataFrame, y: "pd.Series[float]", weights: Floats | None
) -> "pd.Series[int] | None":
    """Copies may differ in an ignored column, such as a row number. Or only such a key may reveal them."""
    used = [y, *(X[name] for name in X), *([] if weights is None else [pd.Series(weights)])]
    if equal_rows(used) is None:
        return None
    found = find_originals(used)
    if found is None:
        others = table.frame.columns.difference([*X.columns, str(y.name)])
        cells = (table.frame[name].take(X.index.to_numpy()) for name in others)
        keys = [each.astype("str") if each.dtype == object else each for each in cells]
        found = find_originals([*used, *keys]) if keys else None
    return None if found is None else pd.Series(found, X.index)


def _require_levels(table: Table, roles: Roles) -> None:
    for name in (*roles.named("ordered", "category"), *([roles.target] if roles.order else [])):
        distinct = table.frame[name].drop_duplicates()
        if len(distinct) > MOST_LEVELS:
            raise InputError(
                f"{name!r} has {len(distinct):,} different values, and a category can have {MOST_LEVELS:,}. "
                "Make it a number, or ignore it."
            )
        # A level left out of the order would silently count as missing.
        if roles[name].role != "category" and (unplaced := roles[name].unplaced(distinct)):
            raise InputError(
                f"The order of {name!r} leaves out {listed(unplaced)}. "
                "Give every level a place, or declare it a missing-value code."
            )


@dataclass(frozen=True)
class _Outcome:
    """The target and the weights of the rows that are `usable`, which has a flag for each row."""

    usable: Flags
    values: Floats
    weights: Floats | None
    quantity: Quantity
    classes: tuple[str, str] | None
    notes: tuple[str, ...]
    threshold: float | None = None  # in real units, if a number was cut into yes and no

    def finished(self, log: bool, threshold: float | Literal["median"] | None) -> Self:
        """A numeric outcome cut at a threshold, or else logged."""
        if self.classes is None and threshold is not None:
            return self._above(self._median() if threshold == "median" else threshold)
        return self._logged() if self.classes is None and log else self

    def _median(self) -> float:
        """The real median, or the next value down if no row is above it."""
        middle, top = np.median(self.values), self.values.max()
        if middle == top:
            middle = self.values[self.values < top].max(initial=self.values.min())
        return float(self.quantity.real(middle))

    def _above(self, threshold: float) -> Self:
        real, shown = self.quantity.real(self.values), self.quantity.format(threshold)
        # A value equal to the threshold must not end up above it through the rounding of its scale.
        above = (real > threshold) & ~np.isclose(real, threshold, rtol=1e-14, atol=0)
        if above.all() or not above.any():
            low, high = self.quantity.format(real.min()), self.quantity.format(real.max())
            raise InputError(
                f"{'Every' if above.all() else 'No'} row has {self.quantity.name!r} above {shown}. "
                f"Choose a threshold between {low} and {high}."
            )
        chance, classes = _cut_at(self.quantity, threshold)
        return replace(
            self, values=above.astype(np.float64), quantity=chance, classes=classes, threshold=threshold
        )

    def _logged(self) -> Self:
        if self.quantity.logged:
            return self
        if count := np.count_nonzero(self.values <= 0):
            raise InputError(
                f"{self.quantity.name!r} is zero or negative in {count:,} row(s), which have no logarithm. "
                "Use the target as it is or, if they mean 'not known', declare them missing-value codes."
            )
        return replace(self, values=np.log(self.values), quantity=replace(self.quantity, logged=True))


def _read_outcome(table: Table, roles: Roles) -> _Outcome:
    values, quantity, classes = _numeric(table, roles) if roles.positive is None else _yes_no(table, roles)
    usable = ~np.isnan(values)
    notes = _left_out(~usable, f"have no {roles.target!r}")
    amounts = {name: _amounts(table, roles, name) for name in roles.named("weight", "exposure")}
    for name, amount in amounts.items():
        notes += _left_out(usable & ~(amount > 0), f"have an empty or zero {name!r}")
        usable &= amount > 0
    require_rows(int(usable.sum()), () if usable.all() else (roles.target, *amounts))
    values = values[usable]
    if values.min() == values.max():
        value = (roles.order or classes)[int(values[0])] if classes else quantity.show(values[0])
        raise InputError(
            f"The target {roles.target!r} is constant: it is {value} in every row, so there is nothing to "
            "predict. Choose another target."
        )
    weights = np.prod([amount[usable] for amount in amounts.values()], axis=0) if amounts else None
    if roles.exposure is not None:
        values = values / amounts[roles.exposure][usable]
    return _Outcome(usable, values, weights, quantity, classes, notes)


def require_rows(count: int, needed: tuple[str, ...] = ()) -> None:
    if count < FEWEST_ROWS:
        which = f" with a usable {' and '.join(map(repr, needed))}" if needed else ""
        raise InputError(
            f"The table has only {count} row(s){which}, too few to train on some and test on the others. "
            f"Give it at least {FEWEST_ROWS}."
        )


def _numeric(table: Table, roles: Roles) -> tuple[Floats, Quantity, tuple[str, str] | None]:
    column, missing = table.frame[roles.target], roles[roles.target].missing
    try:
        return as_numbers(column, missing), _amount_of(table.quantity, roles), None
    except InputError as error:
        levels = as_levels(column, missing).categories
        raise InputError(
            f"{roles.target!r} is not a number: it has {len(levels):,} class(es) ({listed(levels, 4)}). "
            "Choose one as the positive class, to predict it against the rest."
        ) from error


def _yes_no(table: Table, roles: Roles) -> tuple[Floats, Quantity, tuple[str, str] | None]:
    levels = as_levels(table.frame[roles.target], roles[roles.target].missing)
    if roles.order:  # `Dataset.build` makes a yes and a no of these ranks.
        ranks, rank = matched(levels, roles.order, True).codes, roles.order.index(roles.positive)
        return np.where(ranks < 0, np.nan, ranks), table.quantity(roles.target), sides_of(roles.order, rank)
    names = levels.categories
    yes = position_of(str(roles.positive), names)
    if yes < 0:
        raise InputError(
            f"{roles.target!r} has no class {roles.positive!r}. {suggestion(roles.positive, names)}"
        )
    classes = (names[1 - yes] if len(names) == 2 else f"not {names[yes]}", names[yes])
    chance = _chance_of(table.quantity(roles.target), names[yes])
    return np.where(levels.codes < 0, np.nan, levels.codes == yes), chance, classes


def _amounts(table: Table, roles: Roles, name: str) -> Floats:
    amounts = as_numbers(table.frame[name], roles[name].missing)
    if len(negative := np.flatnonzero(amounts < 0)):
        raise InputError(
            f"The {roles[name].role} {name!r} is negative in {len(negative):,} row(s), such as "
            f"{amounts[negative[0]]:g}. Correct them, or declare that value a missing-value code."
        )
    return amounts


def _amount_of(quantity_of: Callable[[str], Quantity], roles: Roles) -> Quantity:
    """A numeric target, as a rate if it has an exposure."""
    amount = quantity_of(roles.target)
    if roles.exposure is None:
        return amount
    return replace(amount, label=f"{amount.label} per unit of {quantity_of(roles.exposure).label}")


def _chance_of(target: Quantity, yes: str) -> Quantity:
    return Quantity(target.name, f"Chance that {target.label} is {yes}", kind="share")


def _cut_at(amount: Quantity, threshold: float) -> tuple[Quantity, tuple[str, str]]:
    """The chance of being above a threshold, and the names of the two classes."""
    shown = amount.format(threshold)
    return _chance_of(amount, f"above {shown}"), (f"{shown} or less", f"above {shown}")


def _left_out(rows: Flags, why: str) -> tuple[str, ...]:
    count = np.count_nonzero(rows)
    return (f"{count:,} row(s) {why} and are left out.",) if count else ()
