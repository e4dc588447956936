"""What a model remembers of its training table's columns, so that it can take a raw table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from upslope.arrays import Ints
from upslope.data.presets import PRESETS, Preset
from upslope.data.reading.options import StrayText
from upslope.data.roles import Roles
from upslope.data.units import Quantity
from upslope.data.values import as_levels, folded
from upslope.errors import InputError, listed
from upslope.model.frames import as_pandas
from upslope.model.schema import Rows, Schema


@dataclass(frozen=True)
class TableColumns:
    roles: Roles  # of the target, the features in use and the exposure
    quantities: tuple[Quantity, ...]  # of the features; their levels are in the model's schema
    stray_text: StrayText | None = None  # how the training file's words among numbers were read

    @property
    def preset(self) -> Preset | None:
        """The one that the model was trained on. Only a preset describes its columns."""
        described = {quantity.name if quantity.description else None for quantity in self.quantities}
        return next((preset for preset in PRESETS.values() if preset.quantities.keys() >= described), None)

    def quantities_of(self, schema: Schema) -> dict[str, Quantity]:
        return {
            column.name: replace(quantity, levels=tuple(map(str, column.levels)))
            for column, quantity in zip(schema.columns, self.quantities, strict=True)
        }

    def typed(self, X: Rows, schema: Schema) -> pd.DataFrame:
        """The schema's features, with the roles, missing-value codes and level orders of training."""
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            raise InputError("This model finds its columns by name. Give it a DataFrame, as from read_table.")
        X = X.rename(columns=str)
        X = self.preset.completed(X, schema.names) if self.preset else X
        return self.roles.apply(X, schema)

    def places(self, y: ArrayLike, classes: NDArray[Any]) -> Ints:
        """The place among the classes of each of the target's cells, as the table holds them, or -1."""
        if (order := self.roles.order) and len(classes) == 2:  # They are the two sides of the chosen class.
            return (self.places(y, np.array(order)) >= order.index(self.roles.positive)).astype(np.intp)
        levels = as_levels(pd.Series(y))
        found = folded([str(name) for name in classes]).get_indexer(folded(levels.categories))
        if (found < 0).all():
            raise InputError(f"y has none of the model's classes. Give {listed(classes)}.")
        return np.append(found, -1)[levels.codes]
