"""The operations in which a model writes itself out, once for both SQL and ONNX."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, Literal, TypeVar

from upslope.arrays import Floats

Value = TypeVar("Value")  # a number or a boolean for each row

# As ONNX names and defines them. A missing value is NaN or NULL: it spreads, and passes no comparison.
Operation = Literal[
    "Add", "Sub", "Mul", "Div", "Floor", "Log", "Exp", "Abs",
    "Less", "LessOrEqual", "Equal", "IsNaN", "And", "Or", "Where",
]  # fmt: skip


class Language(ABC, Generic[Value]):
    """`do("Add", a, b)` writes an operation down, and returns the value that stands for its result."""

    @abstractmethod
    def __call__(self, operation: Operation, *arguments: Value | float) -> Value: ...

    @abstractmethod
    def lookup(self, position: Value, table: Floats, missing: float) -> Value:
        """The table's entry at the position, or `missing` if that is missing."""

    @abstractmethod
    def sum_trees(self, ensemble: Any, features: Sequence[Value]) -> list[Value]:
        """Terms that add up to the sum of an `Ensemble`'s trees."""

    def kept(self, value: Value) -> Value:
        """The same value, computed only once however often it is used."""
        return value

    def total(self, terms: Sequence[Value | float]) -> Value:
        """The sum of two or more terms. Halves are added apart, since parsers limit an expression's depth."""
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
