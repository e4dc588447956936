"""An encoded table that leaves a DataFrame's columns where they lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.parallel import run_tasks, spans

TRANSPOSED_BYTES = 1 << 18  # Few enough to stay in cache.


@dataclass(frozen=True, eq=False)
class Slabs:
    """C-ordered (rows, some features) matrices that, side by side, make up the table."""

    parts: Sequence[Floats]

    @classmethod
    def of(cls, table: "Slabs | Floats") -> "Slabs":
        return table if isinstance(table, Slabs) else cls([table])

    @classmethod
    def of_columns(cls, columns: Sequence[Floats]) -> "Slabs":
        if all(column.flags.c_contiguous for column in columns):
            return cls([column[:, None] for column in columns])
        return cls([transposed(columns)])

    def __len__(self) -> int:
        return len(self.parts[0])

    def columns(self) -> list[Floats]:
        return [column for part in self.parts for column in part.T]

    def take(self, rows: Ints | Flags) -> "Slabs":
        return Slabs([part[rows] for part in self.parts])

    def matrix(self) -> Floats:
        """One C-ordered (rows, features) matrix, which is no copy if there is one part."""
        return self.parts[0] if len(self.parts) == 1 else transposed(self.columns())


def transposed(columns: Sequence[NDArray[Any]] | NDArray[Any]) -> NDArray[Any]:
    """A C-ordered matrix of these columns."""
    matrix = np.empty((len(columns[0]), len(columns)), columns[0].dtype)

    def copy(rows: slice) -> None:
        matrix[rows] = np.array([column[rows] for column in columns]).T

    size = max(3000, TRANSPOSED_BYTES // matrix.strides[0]) if matrix.size else 1
    with progress.unreported():
        run_tasks(copy, spans(len(matrix), size), None if matrix.size > 500_000 else 1)
    return matrix
