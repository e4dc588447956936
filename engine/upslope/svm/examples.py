"""The training rows as the matrix A, whose row i is yᵢ·(xᵢ, bias), and the products with it.

A is never built, so the solver does not copy X. Weights w are the coefficients and then the intercept.
"""

from typing import NamedTuple, Self

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.jit import kernel
from upslope.svm.dense import TILE, add_gram, add_products, dot, dot_four, four_down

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

    def take(self, rows: Ints) -> Self:
        return self.of(self.X.take(rows, axis=0), self.y[rows], self.costs[rows], self.bias)

    def matrix(self) -> Floats:
        """A itself."""
        return np.column_stack([self.X, np.full(len(self.y), self.bias)]) * self.y[:, None]

    def shortfalls(self, weights: Floats, out: Floats | None = None) -> Floats:
        """1 − A·w: above zero for a row inside the margin."""
        margins = np.empty(len(self.y)) if out is None else out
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


class GramSpace(NamedTuple):
    """The scratch space and the output of `weighted_gram`."""

    picks: Ints
    panel: Floats
    gram: Floats

    @classmethod
    def of(cls, width: int) -> Self:
        padded = -(-width // TILE) * TILE
        panel = np.zeros((padded, _PANEL_ROWS + 8))  # Rows a power of two apart would share cache sets.
        return cls(np.empty(_PANEL_ROWS, np.uintp), panel, np.empty((padded, padded)))


@kernel
def multiply(examples: Examples, weights: Floats, out: Floats) -> None:
    """out = A·w."""
    X, y = examples.X, examples.y
    n_rows, n_features = X.shape
    intercept = float(examples.bias * weights[n_features])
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
    """total += Aᵀ·amounts. Stretches of rows with no amount are not read."""
    X, y = examples.X, examples.y
    n_rows, n_features = X.shape
    for tile in range(n_rows // TILE):
        top = TILE * tile
        factors = (
            amounts[top] * y[top],
            amounts[top + 1] * y[top + 1],
            amounts[top + 2] * y[top + 2],
            amounts[top + 3] * y[top + 3],
        )
        if abs(factors[0]) + abs(factors[1]) + abs(factors[2]) + abs(factors[3]) != 0:
            for feature in range(n_features):
                total[feature] += dot_four(factors, four_down(X, top, feature))
    for row in range(n_rows - n_rows % TILE, n_rows):
        for feature in range(n_features):
            total[feature] += amounts[row] * y[row] * X[row, feature]
    total[n_features] += examples.bias * dot(amounts, y, n_rows)


@kernel
def weighted_gram(examples: Examples, stiffness: Floats, space: GramSpace) -> None:
    """Set the lower triangle of `space.gram` to I + Aᵀ·diag(stiffness)·A, skipping rows with none."""
    n_rows, n_features = examples.X.shape
    picks, panel, gram = space
    for down in range(len(gram)):
        for across in range(len(gram)):
            gram[down, across] = down == across
    row = np.uintp(0)
    while row < n_rows:
        filled = np.uintp(0)
        while filled < _PANEL_ROWS and row < n_rows:
            picks[filled] = row
            filled += np.uintp(stiffness[row] > 0)
            row += np.uintp(1)
        for slot in range(filled):
            root, values = np.sqrt(stiffness[picks[slot]]), examples.X[picks[slot]]
            for feature in range(n_features):
                panel[feature, slot] = root * values[feature]
            panel[n_features, slot] = root * examples.bias
        add_gram(panel, int(filled), gram)
