"""An encoded table that leaves a DataFrame's columns where they lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upslope import progress
from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.parallel import run_tasks, spans

TRANSPOSED_ROWS = 3000  # Few enough to stay in cache.


@dataclass(frozen=True, eq=False)
class ColumnBlocks:
    """C-ordered (rows, some features) matrices that, side by side, make up the table."""

    parts: Sequence[Floats]

    @classmethod
    def of(cls, table: "ColumnBlocks | Floats") -> "ColumnBlocks":
        return table if isinstance(table, ColumnBlocks) else cls([table])

    @classmethod
    def of_columns(cls, columns: Sequence[Floats]) -> "ColumnBlocks":
        """Short or scattered columns are quicker to copy than to visit one by one."""
        if len(columns) > 1 and all(len(c) > TRANSPOSED_ROWS and c.flags.c_contiguous for c in columns):
            return cls([column[:, None] for column in columns])
        return cls([_stacked(columns)])

    def __len__(self) -> int:
        return len(self.parts[0])

    def columns(self) -> list[Floats]:
        return [column for part in self.parts for column in part.T]

    def take(self, rows: Ints | Flags) -> "ColumnBlocks":
        return ColumnBlocks([part[rows] for part in self.parts])

    def matrix(self) -> Floats:
        """One C-ordered (rows, features) matrix, which is no copy if there is one part."""
        return self.parts[0] if len(self.parts) == 1 else _stacked(self.columns())


def transposed(matrix: NDArray[Any]) -> NDArray[Any]:
    """`matrix.T.copy()`, which is far slower on a matrix that does not fit the cache."""
    result = np.empty(matrix.T.shape, matrix.dtype)
    source, target = (matrix, result.T) if len(matrix) > len(result) else (matrix.T, result)
    _copy_rows(source.__getitem__, target)
    return result


def _stacked(columns: Sequence[Floats]) -> Floats:
    matrix = np.empty((len(columns[0]), len(columns)))
    _copy_rows(lambda rows: np.array([column[rows] for column in columns]).T, matrix)
    return matrix


def _copy_rows(source: Callable[[slice], NDArray[Any]], target: NDArray[Any]) -> None:
    with progress.unreported():
        run_tasks(
            lambda rows: np.copyto(target[rows], source(rows)),
            spans(len(target), TRANSPOSED_ROWS),
            None if target.size > 500_000 else 1,
        )
