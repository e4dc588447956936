"""The QR factorisation that the interior-point method falls back on when Cholesky's would be noise."""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Floats
from upslope.kernels.jit import kernel
from upslope.kernels.lanes import WIDTH, lane_numbers
from upslope.svm.sums import add_product, load_where, sum_of, zeros


class StackedQR(NamedTuple):
    """[V I] = L·Qᵀ, so that L·Lᵀ = I + V·Vᵀ, without rounding the I away as that sum would."""

    lower: Floats  # L
    basis: Floats  # Qᵀ, whose rows are orthonormal

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        """Gram-Schmidt, repeated on a row for as long as most of it cancels."""
        count, length = vectors.shape
        lower, basis = np.zeros((count, count)), np.zeros((count, length + count))
        basis[:, :length], basis[:, length:] = vectors, np.eye(count)
        for index, row in enumerate(basis):
            before, size = np.inf, np.sqrt(np.square(row).sum())
            while size < 0.5 * before:
                overlaps = times(basis[:index], row)
                row -= combination(basis[:index], overlaps)
                lower[index, :index] += overlaps
                before, size = size, np.sqrt(np.square(row).sum())
            lower[index, index] = size
            row /= size
        return cls(lower, basis)


def times(rows: Floats, vector: Floats) -> Floats:
    """rows·vector, without BLAS."""
    found = np.empty(len(rows))
    _times(rows, vector, found)
    return found


def combination(rows: Floats, amounts: Floats) -> Floats:
    """rowsᵀ·amounts, without BLAS."""
    total = np.zeros(rows.shape[1])
    _combine(rows, amounts, total)
    return total


@kernel
def _times(rows: Floats, vector: Floats, out: Floats) -> None:
    size = len(vector)
    for row in range(len(rows)):
        total = zeros()
        for column in range(0, size, WIDTH):
            inside = lane_numbers() < size - column
            entries = load_where(rows, row * size + column, inside, zeros())
            total = add_product(total, entries, load_where(vector, column, inside, zeros()))
        out[row] = sum_of(total)


@kernel
def _combine(rows: Floats, amounts: Floats, total: Floats) -> None:
    for row in range(len(rows)):
        amount = amounts[row]
        for column in range(len(total)):
            total[column] += amount * rows[row, column]
