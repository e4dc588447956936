"""What a model is to predict, and how much each row counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from upslope.arrays import Flags, Floats
from upslope.data.roles import Roles
from upslope.data.table import Table
from upslope.data.units import Quantity
from upslope.data.values import as_levels, as_numbers, folded
from upslope.errors import InputError, listed, suggestion

FEWEST_ROWS = 20


@dataclass(frozen=True)
class Outcome:
    """`usable` has a flag for each row of the table; `values` and `weights` cover the usable rows."""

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
        chance, classes = cut_at(self.quantity, threshold)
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


def read_outcome(table: Table, roles: Roles) -> Outcome:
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
        value = classes[int(values[0])] if classes else quantity.show(values[0])
        raise InputError(
            f"The target {roles.target!r} is constant: it is {value} in every row, so there is nothing to "
            "predict. Choose another target."
        )
    weights = np.prod([amount[usable] for amount in amounts.values()], axis=0) if amounts else None
    if roles.exposure is not None:
        values = values / amounts[roles.exposure][usable]
    return Outcome(usable, values, weights, quantity, classes, notes)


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
        return as_numbers(column, missing), amount_of(table.quantity, roles), None
    except InputError as error:
        levels = as_levels(column, missing).categories
        raise InputError(
            f"{roles.target!r} is not a number: it has {len(levels):,} class(es) ({listed(levels, 4)}). "
            "Choose one as the positive class, to predict it against the rest."
        ) from error


def _yes_no(table: Table, roles: Roles) -> tuple[Floats, Quantity, tuple[str, str] | None]:
    levels = as_levels(table.frame[roles.target], roles[roles.target].missing)
    names = levels.categories
    yes = int(folded(names).get_indexer(folded([str(roles.positive)]))[0])
    if yes < 0:
        raise InputError(
            f"{roles.target!r} has no class {roles.positive!r}. {suggestion(roles.positive, names)}"
        )
    classes = (names[1 - yes] if len(names) == 2 else f"not {names[yes]}", names[yes])
    chance = chance_of(table.quantity(roles.target), names[yes])
    return np.where(levels.codes < 0, np.nan, levels.codes == yes), chance, classes


def _amounts(table: Table, roles: Roles, name: str) -> Floats:
    amounts = as_numbers(table.frame[name], roles[name].missing)
    if len(negative := np.flatnonzero(amounts < 0)):
        raise InputError(
            f"The {roles[name].role} {name!r} is negative in {len(negative):,} row(s), such as "
            f"{amounts[negative[0]]:g}. Correct them, or declare that value a missing-value code."
        )
    return amounts


def amount_of(quantity_of: Callable[[str], Quantity], roles: Roles) -> Quantity:
    """A numeric target, as a rate if it has an exposure."""
    amount = quantity_of(roles.target)
    if roles.exposure is None:
        return amount
    return replace(amount, label=f"{amount.label} per unit of {quantity_of(roles.exposure).label}")


def chance_of(target: Quantity, yes: str) -> Quantity:
    return Quantity(target.name, f"Chance that {target.label} is {yes}", kind="share")


def cut_at(amount: Quantity, threshold: float) -> tuple[Quantity, tuple[str, str]]:
    """The chance of being above a threshold, and the names of the two classes."""
    shown = amount.format(threshold)
    return chance_of(amount, f"above {shown}"), (f"{shown} or less", f"above {shown}")


def _left_out(rows: Flags, why: str) -> tuple[str, ...]:
    count = np.count_nonzero(rows)
    return (f"{count:,} row(s) {why} and are left out.",) if count else ()
