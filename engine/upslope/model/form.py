"""The one form of every fitted model: inputs → function → output."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from upslope.arrays import Floats
from upslope.model.column_blocks import ColumnBlocks
from upslope.model.function import Function
from upslope.model.output import Output
from upslope.model.schema import Rows, Schema
from upslope.model.signs import Sign

if TYPE_CHECKING:
    from upslope.data.table_columns import TableColumns
    from upslope.data.units import Quantity
    from upslope.interchange.model import Source


@dataclass(frozen=True, eq=False)
class Inputs:
    """From the columns of a user's table to the matrix that the function reads."""

    schema: Schema
    # Encoded rows that contributions are measured against. An imported model has none until it meets a table.
    background: Floats
    table: "TableColumns | None" = None  # how a raw table is typed, if the model leaves an experiment
    takes_missing: bool = True
    wording: Mapping[str, str] = field(default_factory=dict)  # the user's own for reason codes, by feature
    # By position: how far ordinary values reach, for features whose codes were declared after training.
    ordinary_spans: Mapping[int, tuple[float, float]] = field(default_factory=dict)

    @property
    def quantities(self) -> "dict[str, Quantity]":
        """Each feature's label and real units. Empty unless the model knows its table."""
        return self.table.quantities_of(self.schema) if self.table else {}

    def typed(self, X: Rows) -> Rows:
        """The features as the schema takes them."""
        return self.table.typed(X, self.schema) if self.table else X

    def blocks(self, X: Rows) -> ColumnBlocks:
        return self.schema.blocks(self.typed(X))

    def encode(self, X: Rows) -> Floats:
        return self.blocks(X).matrix()


@dataclass(frozen=True, eq=False)
class Form:
    """A fitted model, free of how it was trained. Explanations, model files and exports read only this."""

    inputs: Inputs
    function: Function
    output: Output
    # By feature, with the turns that were learned. An imported model only claims them, and may not obey them.
    signs: Mapping[str, Sign] = field(default_factory=dict)
    source: "Source | None" = None  # what an imported model was read from
    notes: tuple[str, ...] = ()  # sentences on what had to be chosen or guessed
    is_bagged: bool = False  # whether it is one of Upslope's forests

    @property
    def is_import(self) -> bool:
        """Whether it is another library's trees, which take columns as that library does."""
        return self.source is not None and self.inputs.table is None

    def response(self, matrix: Floats) -> Floats:
        """The response for encoded rows."""
        return self.output.respond(self.function.raw(matrix))

    def with_inputs(self, **changes: Any) -> Self:
        return replace(self, inputs=replace(self.inputs, **changes))

    def with_output(self, **changes: Any) -> Self:
        return replace(self, output=replace(self.output, **changes))
