"""The loops over a node's rows, which forests and boosting share: building histograms, and partitioning.

A *cell* is two int64 sums over some rows. `total` is weight × target (boosting: the negative gradient) in
fixed point. `mass` is weight (boosting: the hessian) in fixed point, above COUNT_BITS bits that count the
rows. Integer sums do not depend on their order, so a model does not depend on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Bytes, Ints
from upslope.kernels.jit import as_int, helper, routine
from upslope.kernels.lanes import WIDTH, add_pair, prefetch, repeat, store
from upslope.trees.format import LEVEL_SET, MISSING, Tree, exceeds, goes_right

COUNT_BITS = 25
MAX_ROWS = (1 << COUNT_BITS) - 1
TOTAL_RANGE = 2.0**61  # Targets are scaled so that no sum of totals exceeds this.
WEIGHT_RANGE = 2.0 ** (62 - COUNT_BITS)  # Weights are scaled so that no sum of them exceeds this.
N_CELLS = MISSING + 5  # Cells in a histogram. Four spare ones keep features from sharing cache sets.
NEIGHBOURS, DRAWN = 16, 4  # Features summed in one pass: when all are used, and when a few are drawn.
BLOCK_ROWS = 512  # Rows that stay in cache while one group of features after another reads them.
RUN_ROWS = 32  # Rows summed between two prefetches.
CELL_BYTES, CACHE_BYTES = 16, 1 << 22

Cell = tuple[int, int]


class Sample(NamedTuple):
    """The rows that a tree grows on."""

    binned: Bytes  # (rows, features)
    cells: Ints  # (rows, 2) int64
    # (2 × rows,) uint32. A node's rows are a range in one half. A split writes them to the other half.
    order: Ints


def new_sample(binned: Bytes) -> Sample:
    n_rows = len(binned)
    return Sample(binned, np.empty((n_rows, 2), np.int64), np.zeros(2 * n_rows, np.uint32))


@helper
def count_of(mass: Any) -> Any:
    return mass & MAX_ROWS


@helper
def weight_of(mass: Any) -> Any:
    return mass >> COUNT_BITS


@helper
def mean_of(cell: Cell) -> float:
    return cell[0] / weight_of(cell[1])


@helper
def minus(whole: Cell, part: Cell) -> Cell:
    return whole[0] - part[0], whole[1] - part[1]


@helper
def clear(histogram: Ints, n_bins: int) -> None:
    """Zero one feature's (N_CELLS, 2) histogram."""
    for place in range(0, 2 * n_bins, WIDTH):
        store(histogram, place, repeat(0))
    histogram[MISSING, 0] = histogram[MISSING, 1] = 0


@helper
def _fetch_rows(sample: Sample, start: int, end: int) -> None:
    width = sample.binned.shape[1]
    for place in range(np.uint64(start), np.uint64(end)):
        row = sample.order[place]
        prefetch(sample.cells, 2 * row)
        prefetch(sample.binned, row * width)
        prefetch(sample.binned, row * width + width - 1)
        if width > 64:
            prefetch(sample.binned, row * width + 64)


@helper
def _add_neighbours(sample: Sample, start: int, end: int, first: int, histograms: Ints) -> None:
    """Add rows to up to NEIGHBOURS histograms, which are those of the features from `first` on."""
    for place in range(np.uint64(start), np.uint64(end)):
        row = sample.order[place]
        cell, bins = (sample.cells[row, 0], sample.cells[row, 1]), sample.binned[row]
        for member in range(NEIGHBOURS):
            if member == len(histograms):
                break
            add_pair(histograms, 2 * (member * N_CELLS + bins[np.uint64(first + member)]), cell)


@helper
def _add_few(sample: Sample, start: int, end: int, features: Ints, size: int, histograms: Ints) -> None:
    own = features[0], features[min(1, size - 1)], features[min(2, size - 1)], features[size - 1]
    for place in range(np.uint64(start), np.uint64(end)):
        row = sample.order[place]
        cell, bins = (sample.cells[row, 0], sample.cells[row, 1]), sample.binned[row]
        for member in range(size):
            add_pair(histograms, 2 * (member * N_CELLS + bins[np.uint64(own[member])]), cell)


@helper
def _add_drawn(sample: Sample, start: int, end: int, features: Ints, histograms: Ints) -> None:
    """Add rows to the histograms of the first DRAWN features. A constant size keeps them in registers."""
    if len(features) >= DRAWN:
        _add_few(sample, start, end, features, DRAWN, histograms)
    elif len(features) == 3:
        _add_few(sample, start, end, features, 3, histograms)
    elif len(features) == 2:
        _add_few(sample, start, end, features, 2, histograms)
    else:
        _add_few(sample, start, end, features, 1, histograms)


@routine
def fill(sample: Sample, start: int, end: int, features: Ints | None, histograms: Ints, skipped: int) -> None:
    """Add the rows `order[start:end]` to `histograms[k]`, of shape (N_CELLS, 2), for each `features[k]`.

    With None for `features`, that is feature `skipped + k`. Rows of a large table are fetched ahead a few
    at a time, since memory cannot keep up with a burst.
    """
    n_rows, width = sample.binned.shape
    n_features, group = (len(histograms), NEIGHBOURS) if features is None else (len(features), DRAWN)
    fetched, pace, run_rows = start, 0, BLOCK_ROWS
    if n_rows * (width + CELL_BYTES) > CACHE_BYTES:
        n_groups, run_rows = -(-n_features // group), RUN_ROWS
        pace = -(-RUN_ROWS // n_groups)
        fetched = min(start + RUN_ROWS + BLOCK_ROWS - BLOCK_ROWS // n_groups, end)
        _fetch_rows(sample, start, fetched)
    for block in range(start, end, BLOCK_ROWS):
        block_end = min(block + BLOCK_ROWS, end)
        for first in range(0, n_features, group):
            run = block
            while run < block_end:
                run_end = min(run + run_rows, block_end)
                due = min(fetched + pace, block_end + BLOCK_ROWS + RUN_ROWS, end)
                _fetch_rows(sample, fetched, due)
                if features is None:
                    _add_neighbours(sample, run, run_end, skipped + first, histograms[first:])
                else:
                    _add_drawn(sample, run, run_end, features[first:], histograms[first])
                fetched, run = due, run_end


@helper
def twin(order: Ints, place: int) -> int:
    """The same place in the other half of `order`."""
    half = len(order) // 2
    return place + half if place < half else place - half


@helper
def partition(order: Ints, start: int, count: int, column: Bytes, tree: Tree, node: int) -> int:
    """Copy `count` rows to the other half of `order`, those that go left first. Return how many do."""
    split = tree.splits[node]
    front = np.uint64(twin(order, start))
    back = front + np.uint64(count - 1)
    threshold, kind = split["threshold"], split["kind"]
    for place in range(np.uint64(start), np.uint64(start + count)):
        row = order[place]
        bin_ = column[row]
        right = goes_right(tree, split, bin_) if kind == LEVEL_SET else exceeds(bin_, threshold, kind)
        order[front] = order[back] = row
        front += np.uint64(not right)
        back -= np.uint64(right)
    return as_int(front) - twin(order, start)
