"""Rows in a few groups by the value of one feature, to tell their curves apart."""

import numpy as np

from upslope.arrays import Flags, Floats

QUARTERS = 4


def row_groups(values: Floats, most: int, is_category: bool) -> list[Flags]:
    """One group a value if there are few, else quartiles or the commonest levels. A row may be in none."""
    found, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(found) <= most or is_category:
        return [values == value for value in np.sort(found[np.argsort(-counts, kind="stable")[:most]])]
    cuts = np.nanquantile(values, np.arange(1, QUARTERS) / QUARTERS, method="inverted_cdf")
    quarter = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return [quarter == index for index in np.unique(quarter[quarter >= 0])]
