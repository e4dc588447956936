"""Any library's dataframe as a pandas one, so that its columns are matched by name."""

from collections.abc import Collection
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd


def as_pandas(data: Any, wanted: Collection[str] = ()) -> Any:
    """A frame or column of polars, pyarrow, DuckDB and the like in pandas' form. Anything else as it is.

    A frame that has all the `wanted` columns gives only those.
    """
    if isinstance(data, np.ndarray | pd.DataFrame | pd.Series):
        return data
    found = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(found, nw.Series):
        return found.to_pandas()
    if not isinstance(found, nw.DataFrame | nw.LazyFrame):
        return data
    names = found.collect_schema().names()
    if wanted and set(wanted) < set(names):
        found = found.drop([name for name in names if name not in wanted])
    return (found.collect() if isinstance(found, nw.LazyFrame) else found).to_pandas()


def as_column(data: Any) -> Any:
    """Targets, weights or groups, which may come as a frame of one column."""
    data = as_pandas(data)
    return data.iloc[:, 0] if isinstance(data, pd.DataFrame) and data.shape[1] == 1 else data
