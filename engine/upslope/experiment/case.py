"""One row of the table, perhaps edited, as an experiment's two models see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.kinds import is_identifier
from upslope.data.split import seen_rows
from upslope.data.spread import ValueInput, spreads
from upslope.data.units import Quantity, Scale
from upslope.data.values import as_text, folded
from upslope.errors import InputError, listed
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.experiment.pair import Call, Pair, directly
from upslope.model.estimator import Model

ValueInputs = Mapping[str, ValueInput]

LARGEST = 1e100  # Leaves a linear model room to multiply.


@dataclass(frozen=True, eq=False)
class Case:
    """`number` counts the table's rows from 0. `edits` are encoded values, with None for missing."""

    pair: Pair
    number: int
    edits: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def cache_key(self) -> object:
        return self.pair.models, self.pair.signs, self.pair.dataset.labels, self.number, self.edits

    @cached_property
    def original(self) -> dict[str, float]:
        """The encoded values that the table holds."""
        features = self.pair.dataset.X.loc[[self.number]]
        return dict(zip(features.columns, self.pair.constrained.encode(features)[0].tolist(), strict=True))

    @cached_property
    def values(self) -> dict[str, float]:
        edited = {name: self.edits.get(name, value) for name, value in self.original.items()}
        return {name: np.nan if value is None else value for name, value in edited.items()}

    @property
    def matrix(self) -> Floats:
        return np.array([list(self.values.values())])

    @property
    def scales(self) -> dict[ModelLabel, Scale]:
        return {name: Scale.of(model, self.pair.response) for name, model in self.pair.models.items()}

    def unedited(self) -> "Case":
        return Case(self.pair, self.number)

    def edits_to(self, row: Floats) -> dict[str, float | None]:
        """The edits that turn the table's row into this encoded one."""
        return {
            name: None if np.isnan(value) else value
            for (name, own), value in zip(self.original.items(), row.tolist(), strict=True)
            if not np.array_equal(own, value, equal_nan=True)
        }

    def cell(self, name: str) -> str:
        """Any column of the table, as text."""
        return _texts(self.pair.dataset.table.frame[name].iloc[[self.number]])[0]

    @property
    def outcome(self) -> str:
        """What really happened."""
        dataset = self.pair.dataset
        actual = dataset.y.loc[self.number]
        if dataset.classes is None:
            return dataset.target.show(actual)
        return str(dataset.classes[int(actual)] if dataset.ordered is None else dataset.ordered[self.number])

    def description(self, call: Call = directly) -> str:
        dataset = self.pair.dataset
        target = dataset.target if dataset.classes is None else dataset.quantity(dataset.roles.target)
        if self.number in self.pair.train.X.index:
            seen = "trained on"
        elif self.number in copied_rows(self.pair, call):
            seen = "trained on a copy of"
        else:
            seen = "never saw"
        who = CONSTRAINED.subject if self.pair.is_review else "The models"
        return (
            f"{who} {seen} row {self.number + 1:,}. What really happened: {target.label} was {self.outcome}."
        )


def copied_rows(pair: Pair, call: Call) -> "pd.Index[int]":
    """The numbers of the held-out rows that are copies of training rows."""
    return call(seen_rows, *(part.unlabelled for part in (pair.dataset, pair.train, pair.test)))


def dials_of(model: Model, train: Dataset) -> dict[str, ValueInput]:
    return {
        name: ValueInput.of(train.quantities[name], spread)
        for name, spread in spreads(model, train.X).items()
    }


def identifiers_of(dataset: Dataset) -> list[str]:
    """The unused columns by which a row can be found, such as a parcel or an account."""
    return [name for name in dataset.roles.named("ignored") if is_identifier(dataset.table, name)]


def find_row(dataset: Dataset, identifiers: Sequence[str], typed: str) -> int:
    """The number of the one row with this identifier, whatever its case, spaces and leading zeros."""
    wanted, found = folded([typed]).str.lstrip("0")[0], np.zeros(len(dataset.table.frame), bool)
    for name in identifiers if typed.strip() else ():
        cells = dataset.table.frame[name]
        found |= (folded(_texts(cells)).str.lstrip("0") == wanted) & cells.notna().to_numpy()
    if not len(numbers := np.flatnonzero(found)):
        raise InputError(
            f"No row has {typed.strip()!r} in {listed(identifiers)}. Check it, or give a row number."
        )
    if len(numbers) > 1:
        first = ", ".join(str(number + 1) for number in numbers[:5])
        raise InputError(f"{len(numbers):,} rows have {typed.strip()!r}. Choose one by its number: {first}.")
    require_row(dataset, int(numbers[0]))
    return int(numbers[0])


def _texts(cells: "pd.Series[Any]") -> "pd.Index[str]":
    return as_text(pd.Index(cells)).fillna("")


def row_in_use(dataset: Dataset, number: int, current: int) -> int:
    """The row that a viewer asks for. A step of one from the `current` row skips rows that are not in use."""
    step = number - current
    if abs(step) == 1 and len(onward := dataset.X.index[(dataset.X.index - number) * step >= 0]):
        number = int(onward.min() if step > 0 else onward.max())
    require_row(dataset, number)
    return number


def require_row(dataset: Dataset, number: int) -> None:
    n_rows = len(dataset.table.frame)
    if not 0 <= number < n_rows:
        raise InputError(f"The table has no row {number + 1:,}. Choose one from 1 to {n_rows:,}.")
    if number not in dataset.X.index:
        raise InputError(f"Row {number + 1:,} is not in use. {' '.join(dataset.notes)} Choose another.")


def require_value(quantity: Quantity, value: float | None) -> None:
    """Refuse an encoded value that no row could have."""
    if value is None:
        return
    if quantity.logged and value == -np.inf:
        raise InputError(f"The model uses the logarithm of {quantity.label}, so give a number above zero.")
    if quantity.has_levels:
        possible = value in range(len(quantity.levels))
    elif quantity.kind == "date":
        possible = quantity.encoded(date.min) <= value <= quantity.encoded(date.max)
    else:
        possible = abs(value) <= LARGEST and abs(quantity.real(value)) <= LARGEST
    if not possible:
        raise InputError(f"{quantity.label} cannot have that value. Give one nearer to the table's own.")
