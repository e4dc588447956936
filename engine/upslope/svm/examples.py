"""The training rows as the matrix A, whose row i is yᵢ·(xᵢ, bias), and the products with it.

A is never built, so the solver does not copy X. Weights w are the coefficients and then the intercept.
"""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.jit import kernel
from upslope.svm.dense import TILE, add_gram, add_product, add_products, dot, four_down

_PANEL_ROWS = 256
_GOLDEN = (5**0.5 - 1) / 2


class Examples(NamedTuple):
    X: Floats  # (rows, features), C-ordered and read-only, so that kernels see one type
    y: Floats  # (rows,) −1 or 1
    costs: Floats  # (rows,) C × weight, above zero
    bias: float  # 1 with an intercept, 0 without

    @classmethod
    def of(cls, X: Floats, y: Floats, costs: Floats, bias: float) -> Self:
        view = np.ascontiguousarray(X).view()
        view.flags.writeable = False
        return cls(view, y, costs, bias)

    @property
    def width(self) -> int:
        return self.X.shape[1] + 1

    def take(self, rows: Ints | Flags) -> Self:
        return self.of(self.X[rows], self.y[rows], self.costs[rows], self.bias)

    def matrix(self) -> Floats:
        """A itself."""
        return np.column_stack([self.X, np.full(len(self.y), self.bias)]) * self.y[:, None]

    def shortfalls(self, weights: Floats) -> Floats:
        """1 − A·w: above zero for a row inside the margin."""
        margins = np.empty(len(self.y))
        multiply(self, weights, margins)
        return np.subtract(1, margins, out=margins)

    def pull(self, duals: Floats) -> Floats:
        """Aᵀ·α."""
        total = np.zeros(self.width)
        accumulate(self, duals, total)
        return total


def spread(total: int, count: int) -> Ints:
    """About `count` evenly spread positions below `total`, with no period that a table could share."""
    return (np.arange(count) * _GOLDEN % 1 * total).astype(np.intp)


def gram_space(width: int) -> tuple[Floats, Floats]:
    """The panel and the output of `weighted_gram`."""
    padded = -(-width // TILE) * TILE
    # Rows a power of two apart would compete for the same cache sets.
    return np.zeros((padded, _PANEL_ROWS + 8)), np.empty((padded, padded))


@kernel
def multiply(examples: Examples, weights: Floats, out: Floats) -> None:
    """out = A·w."""
    X, y = examples.X, examples.y
    n_rows, n_features = X.shape
    intercept = examples.bias * weights[n_features]
    for tile in range(n_rows // TILE):
        top, totals = TILE * tile, (intercept, intercept, intercept, intercept)
        for feature in range(n_features):
            totals = add_products(totals, weights[feature], four_down(X, top, feature))
        for offset in range(TILE):
            out[top + offset] = y[top + offset] * totals[offset]
    for row in range(n_rows - n_rows % TILE, n_rows):
        out[row] = y[row] * (intercept + dot(X[row], weights, n_features))


@kernel
def accumulate(examples: Examples, amounts: Floats, total: Floats) -> None:
    """total += Aᵀ·amounts. Rows with no amount are not read."""
    n_rows, n_features = examples.X.shape
    net = 0.0
    for row in range(n_rows):
        if amounts[row] != 0:
            amount, values = amounts[row] * examples.y[row], examples.X[row]
            net += amount
            for feature in range(n_features):
                total[feature] = add_product(total[feature], amount, values[feature])
    total[n_features] += net * examples.bias


@kernel
def weighted_gram(examples: Examples, stiffness: Floats, panel: Floats, gram: Floats) -> None:
    """The lower triangle of I + Aᵀ·diag(stiffness)·A. Rows with no stiffness are not read."""
    n_rows, n_features = examples.X.shape
    for row in range(len(gram)):
        for column in range(len(gram)):
            gram[row, column] = row == column
    filled = 0
    for row in range(n_rows):
        if stiffness[row] > 0:
            root, values = np.sqrt(stiffness[row]), examples.X[row]
            for feature in range(n_features):
                panel[feature, filled] = root * values[feature]
            panel[n_features, filled] = root * examples.bias
            filled += 1
        if filled == _PANEL_ROWS or row == n_rows - 1:
            add_gram(panel, filled, gram)
            filled = 0
