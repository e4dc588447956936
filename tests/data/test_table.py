from dataclasses import replace

import numpy as np
import pandas as pd

from tests.data.tables import table_of
from upslope.data.loading import load_table

CELLS = {"n": [1, 2, None], "t": ["a", None, "é"], "d": pd.to_datetime(["2020-01-01", None, "2021-06-30"])}


def test_the_digest_that_saved_experiments_hold_never_changes():
    assert table_of(CELLS).digest == "f51c0da18bc3757a897ed1670a2dc52cdd09d043dce61c723a3b2c959af16bcd"


def test_the_digest_ignores_how_cells_are_stored():
    stored = pd.DataFrame(CELLS).astype({"n": "Int8", "t": "category", "d": "datetime64[ns]"})
    assert table_of(stored).digest == table_of(CELLS).digest


def test_the_digest_sees_any_one_cell_or_name():
    values = np.zeros(200_000)
    edited = np.where(np.arange(200_000) == 123_457, 1e-300, 0)
    assert len({table_of(cells).digest for cells in ({"x": values}, {"x": edited}, {"X": values})}) == 3


def test_king_countys_digest_does_not_hang_on_a_logarithms_last_bit():
    table = load_table("king_county")
    nudged = table.frame.assign(log_sqft_lot=np.nextafter(table.frame.log_sqft_lot, np.inf))
    assert replace(table, frame=nudged).digest == table.digest
