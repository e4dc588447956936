"""The QR factorisation that the interior-point method falls back on when Cholesky's would be noise."""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Floats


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
    return np.einsum("ij,j->i", rows, vector)


def combination(rows: Floats, amounts: Floats) -> Floats:
    """rowsᵀ·amounts, without BLAS."""
    return np.einsum("ij,i->j", rows, amounts)
