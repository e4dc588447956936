import numpy as np
import pandas as pd
import pytest

from upslope import BoostedRegressor
from upslope.model.column_blocks import transposed

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "frame of rows": lambda X: pd.DataFrame(np.ascontiguousarray(X), copy=False),
    "frame of columns": lambda X: pd.DataFrame(np.asfortranarray(X), copy=False),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("width", [1, 4])
def test_the_layout_in_memory_changes_no_result(layout, width):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(7000, width)), rng.integers(0, 3, 7000)
    y = np.sin(X).sum(axis=1)
    plain, laid_out = (BoostedRegressor(3).fit(table, y, weights) for table in (X, layout(X)))
    assert np.array_equal(laid_out.predict(layout(X)), plain.predict(X))
    assert np.array_equal(laid_out.encode(layout(X)), X)
    assert np.array_equal(laid_out.background_, plain.background_)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (5, 7000), (7000, 5), (4000, 200)])
def test_transposing_in_blocks_is_transposing(shape):
    matrix = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert transposed(matrix).flags.c_contiguous
    assert np.array_equal(transposed(matrix), matrix.T)
