"""What SQL and ONNX must each provide, so that the way from a row to its prediction is written once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, Literal, NamedTuple, TypeVar

from upslope.arrays import Floats
from upslope.export.portable.inputs import Input
from upslope.interchange.from_ensemble import Flat

Value = TypeVar("Value")  # a number, or a truth, for each row

# As ONNX names and defines them. A missing value is NaN or NULL: it spreads, and passes no comparison.
Operation = Literal[
    "Add", "Sub", "Mul", "Div", "Floor", "Log", "Exp", "Abs",
    "Less", "LessOrEqual", "Equal", "IsNaN", "And", "Or", "Where",
]  # fmt: skip


class Moment(NamedTuple, Generic[Value]):
    """All missing for an empty cell. The month is 0 for text that is no date."""

    year: Value
    month: Value
    day: Value
    minutes: Value  # since midnight, less the time zone's offset
    seconds: Value


class Language(ABC, Generic[Value]):
    @abstractmethod
    def __call__(self, operation: Operation, *arguments: Value | float) -> Value: ...

    @abstractmethod
    def number(self, column: Input) -> Value:
        """Missing for NaN and the column's absent words."""

    @abstractmethod
    def level(self, column: Input) -> Value:
        """The level's position, or missing."""

    @abstractmethod
    def moment(self, column: Input) -> Moment[Value]: ...

    @abstractmethod
    def lookup(self, position: Value, table: Floats, missing: float) -> Value: ...

    @abstractmethod
    def sum_trees(self, flat: Flat, features: Sequence[Value]) -> list[Value]:
        """Terms that add up to the sum of the trees."""

    def kept(self, value: Value) -> Value:
        """The same value, computed only once however often it is used."""
        return value

    def total(self, terms: Sequence[Value | float]) -> Value:
        """Of two terms or more. Halves are added apart, since parsers limit an expression's depth."""
        halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
        return self("Add", *(half[0] if len(half) == 1 else self.total(half) for half in halves))

    def any_of(self, truths: Sequence[Value]) -> Value:
        if len(truths) == 1:
            return truths[0]
        return self("Or", self.any_of(truths[: len(truths) // 2]), self.any_of(truths[len(truths) // 2 :]))

    def clip(self, value: Value, low: float, high: float) -> Value:
        """Infinite bounds are left out."""
        result = self("Where", self("Less", value, low), low, value) if low > -float("inf") else value
        return self("Where", self("Less", high, value), high, result) if high < float("inf") else result
