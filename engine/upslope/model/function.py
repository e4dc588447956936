"""The middle of a model's form: the raw output, and how to trace, prove and apportion it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.parallel import spans
from upslope.model.claim import Claim
from upslope.model.language import Language, Value
from upslope.model.output import Link, Output
from upslope.model.schema import Column, Rows
from upslope.model.signs import Sign

if TYPE_CHECKING:
    from upslope.model.form import Form, Inputs

BLOCK_POINTS = 3_000_000  # in the curves of one block of rows


class Grid(NamedTuple):
    """The ordinary values at which a feature's curves are traced: ascending, encoded, and no special code."""

    points: Floats
    edges: Floats | None  # Point j stands for (edges[j - 1], edges[j]]. None if lines join the points.

    @classmethod
    def of_levels(cls, column: Column) -> "Grid":
        points = np.arange(len(column.levels), dtype=np.float64)
        return cls(points, points[:-1] + 0.5)

    def within(self, span: tuple[float, float] | None) -> "Grid":
        """A grid of levels, without those beyond the span: one that stands for unseen ones has no order."""
        points = self.points if span is None else self.points[self.points <= span[1]]
        return Grid(points, points[:-1] + 0.5)


class Trace(NamedTuple):
    grid: Grid
    raw: Floats  # (rows, k + codes + 1): the raw output at each point and code, and with the feature missing


class Inquiry(NamedTuple):
    """Does any input break a sign? A function proposes rows, and the two callables judge their curves."""

    form: "Form"
    feature: int
    sign: Sign
    like: Floats | None  # rows that a counterexample should resemble
    budget: int
    claim_on: Callable[[Floats], Claim]  # the claim, with the turn that suits these rows best
    worst_of: Callable[[Floats, Claim], Floats | None]  # the (2, features) ends of their worst wrong move


class Answer(NamedTuple):
    """If nothing is `found`, `complete` says whether nothing exists or the search gave up."""

    claim: Claim
    found: Floats | None = None  # (2, features) inputs that go against the claim, lower value first
    complete: bool = True
    by_parts: bool = False  # whether each tree or term keeps the sign by itself


class Function(ABC):
    """A raw output for each encoded row. It is immutable, and any thread may call it."""

    is_exact: ClassVar[bool] = True  # Otherwise it is known only by its predictions, and cannot be proved.
    noise: float = 0.0  # A move of the raw output that is no larger than this may be rounding.

    @abstractmethod
    def raw(self, matrix: Floats, /) -> Floats: ...

    def raw_for(self, inputs: "Inputs", X: Rows) -> Floats:
        """`raw` for a user's table."""
        return self.raw(inputs.encode(X))

    def recorded(self, rows: Any) -> Floats | None:
        """The responses for these row numbers of its table, if it is no more than a record of them."""
        return None

    def own_classes(self, X: Rows) -> NDArray[Any] | None:
        """The classes that it predicts, if it chooses them by a rule of its own."""
        return None

    @abstractmethod
    def trace(self, inputs: "Inputs", matrix: Floats, features: Sequence[int]) -> Iterator[Trace]:
        """Every row's curve, for each of the features in turn."""

    @abstractmethod
    def n_points(self, feature: int) -> int:
        """About how many points a feature's curves have."""

    def row_spans(self, n_rows: int, feature: int) -> list[slice]:
        """Blocks of rows to trace in turn, so that their curves take little memory. All have one grid."""
        return spans(n_rows, max(BLOCK_POINTS // self.n_points(feature), 1))

    def stops(self, points: Floats, usual: Floats) -> Floats:
        """Where lines join a curve's `points`: the values to which a move from a row's own may be worst."""
        return points

    @abstractmethod
    def plainly_holds(self, inputs: "Inputs", feature: int, claim: Claim) -> bool:
        """Whether the claim is proved without a search."""

    def reads(self, feature: int) -> bool:
        """False only if the feature plainly cannot change the output."""
        return True

    def part_with(self, feature: int) -> "Function":
        """The part that reads this feature, if it is a sum of parts that share none. Otherwise itself."""
        return self

    def keeps_bend(self, feature: int, bend: int) -> bool:
        """Whether it is plainly concave (-1) or convex (1) in the feature, for every input."""
        return False

    def standard_errors(self, feature: int, values: Floats) -> Floats | None:
        """Of the feature's effect at these values, measured from its mean. None if they are not known."""
        return None

    @abstractmethod
    def search(self, inquiry: Inquiry) -> Answer:
        """Look among all inputs for one that breaks the sign."""

    def confirms(self, link: Link, pairs: Floats, responses: Floats, ways: Ints) -> Flags:
        """Whether (pairs, 2, features) inputs go against their `ways` in the source's arithmetic too."""
        return np.ones(len(pairs), bool)

    def slack(self, output: Output, matrix: Floats) -> Floats:
        """How far the output's steps, such as a steep calibrator, can carry the source's rounding."""
        return np.zeros(len(matrix))

    def coverage(self, link: Link, by_parts: bool) -> str:
        """What a proof says of the source's own rounded predictions. Nothing for a model of Upslope's."""
        return ""

    @abstractmethod
    def shapley(self, matrix: Floats, background: Floats) -> Floats:
        """(rows, features): exact interventional Shapley values of the raw output."""

    def emit(self, do: Language[Value], features: Sequence[Value]) -> Value:
        """`raw`, written in SQL or ONNX. Every exact function has it."""
        raise NotImplementedError

    def importances(self, background: Floats) -> Floats:
        """scikit-learn's `feature_importances_`, which only trees have."""
        raise AttributeError("Only trees have feature_importances_. Use permutation_importance.")
