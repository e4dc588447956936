"""Where one feature's bins end."""

import numpy as np

from upslope.arrays import Floats
from upslope.kernels.jit import helper, kernel
from upslope.trees.format import MISSING

# The share of edges placed by value and not by rank, so that a long thin tail is not one bin.
SPAN_SHARE = 0.15
MOST_CUTS = MISSING - 1


def common_levels(codes: Floats) -> Floats:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    common = np.argsort(-counts, kind="stable")[:MISSING]
    return np.sort(common[counts[common] > 0]).astype(np.float64)


def number_edges(sample: Floats) -> Floats:
    values, edges = np.sort(sample), np.empty(MOST_CUTS)
    return edges[: _cut(values, np.empty(len(values)), edges)]


@helper
def _keep_distinct(values: Floats, counts: Floats) -> int:
    """Move the distinct finite values to the front, count the rows of each, and return their number."""
    found, previous = 0, np.nan
    for value in values:
        if np.isfinite(value):
            if value != previous:
                values[found], counts[found], previous = value, 0, value
                found += 1
            counts[found - 1] += 1
    return found


@helper
def _measure_gaps(values: Floats, widths: Floats) -> None:
    """Turn each value's count into the width of the gap after it, by rank and by value."""
    n_rows = 0.0
    for count in widths:
        n_rows += count
    span = values[-1] / 2 - values[0] / 2
    for gap in range(len(values) - 1):
        by_value = (values[gap + 1] / 2 - values[gap] / 2) / span if span else 0.0
        widths[gap] = (widths[gap] + widths[gap + 1]) * (
            (1 - SPAN_SHARE) / (2 * n_rows)
        ) + SPAN_SHARE * by_value


@helper
def _spacing(widths: Floats) -> float:
    """The width between two cuts, when no gap counts for more. So a value of many rows costs one bin only."""
    spacing = np.inf
    while True:
        n_wide, rest = 0, 0.0
        for width in widths:
            n_wide += width > spacing
            rest += 0.0 if width > spacing else width
        if n_wide >= MOST_CUTS or rest / (MOST_CUTS - n_wide) >= spacing:
            return spacing
        spacing = rest / (MOST_CUTS - n_wide)


@kernel
def _cut(values: Floats, scratch: Floats, edges: Floats) -> int:
    """Place edges in evenly spaced gaps between ascending values, or in all. Return their number."""
    n_gaps = _keep_distinct(values, scratch) - 1
    spacing = 0.0
    if n_gaps > MOST_CUTS:
        _measure_gaps(values[: n_gaps + 1], scratch[: n_gaps + 1])
        spacing = _spacing(scratch[:n_gaps])
    found, reach = 0, 0.0
    for gap in range(n_gaps):
        reach += min(scratch[gap], spacing)
        if found < MOST_CUTS and reach >= (found + 0.5) * spacing:
            below, beyond = values[gap], values[gap + 1]
            middle = below / 2 + beyond / 2
            edges[found] = middle if below <= middle < beyond else below
            found += 1
    return found
