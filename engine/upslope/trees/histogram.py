"""The loops over a node's rows, which forests and boosting share: sum them by bin, and part them.

A *cell* is two int64 sums over some rows. `total` is weight × target (boosting: the negative gradient) in
fixed point. `mass` is weight (boosting: the hessian) in fixed point, above COUNT_BITS bits that count the
rows. Integer sums do not depend on their order, so a model does not depend on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from upslope.arrays import Bytes, Ints
from upslope.jit import as_int, helper, routine
from upslope.trees.format import LEVEL_SET, MISSING, Tree, exceeds, goes_right
from upslope.trees.lanes import WIDTH, add_pair, prefetch, repeat, store

COUNT_BITS = 25
MAX_ROWS = (1 << COUNT_BITS) - 1
TOTAL_RANGE = 2.0**61  # Scale targets so that no sum of totals exceeds this,
WEIGHT_RANGE = 2.0 ** (62 - COUNT_BITS)  # and weights so that no sum of them exceeds this.
SLOTS = MISSING + 5  # Cells a feature. Four spare ones keep features from sharing cache sets.
GROUP = 16
BLOCK_ROWS = 512  # Rows that stay in cache while one group of features after another reads them.
LOOKAHEAD = 24
CELL_BYTES, CACHE_BYTES = 16, 1 << 22

Cell = tuple[int, int]


class Sample(NamedTuple):
    """The rows that a tree grows on."""

    binned: Bytes  # (rows, features)
    cells: Ints  # (rows, 2) int64
    # (2 × rows,) uint32. A node is a stretch of one half, and its children that of the other.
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
    """Zero one feature's (SLOTS, 2) histogram."""
    for place in range(0, 2 * n_bins, WIDTH):
        store(histogram, place, repeat(0))
    histogram[MISSING, 0] = histogram[MISSING, 1] = 0


@helper
def _fetch_row(sample: Sample, place: Any) -> None:
    row, width = sample.order[place], sample.binned.shape[1]
    prefetch(sample.binned, row * width)
    prefetch(sample.binned, row * width + width - 1)
    if width > 64:
        prefetch(sample.binned, row * width + 64)
    prefetch(sample.cells, 2 * row)


@routine
def fill(sample: Sample, start: int, end: int, features: Ints | None, histograms: Ints) -> None:
    """Add the rows `order[start:end]` to `histograms[k]`, of shape (SLOTS, 2), for each `features[k]`.

    None means every feature. Rows of a large table are fetched ahead at an even pace, since memory cannot
    keep up with a burst.
    """
    binned, cells, order = sample
    n_features = binned.shape[1] if features is None else len(features)
    n_groups, ahead, wait = -(-n_features // GROUP), np.uint64(start), 0
    if len(binned) * (binned.shape[1] + CELL_BYTES) > CACHE_BYTES:
        wait = 1
        for _ in range(min(LOOKAHEAD + BLOCK_ROWS - BLOCK_ROWS // n_groups, end - start)):
            _fetch_row(sample, ahead)
            ahead += np.uint64(1)
    for block in range(start, end, BLOCK_ROWS):
        for first in range(0, n_features, GROUP):
            target, size = histograms[first], n_features - first
            for place in range(np.uint64(block), np.uint64(min(block + BLOCK_ROWS, end))):
                wait -= 1
                if wait == 0 and ahead < np.uint64(end):
                    _fetch_row(sample, ahead)
                    ahead, wait = ahead + np.uint64(1), n_groups
                row = order[place]
                cell, bins = (cells[row, 0], cells[row, 1]), binned[row]
                for member in range(GROUP):
                    if member == size:
                        break
                    slot = np.uint64(first + member)
                    bin_ = bins[slot] if features is None else bins[np.uint64(features[slot])]
                    add_pair(target, 2 * (member * SLOTS + bin_), cell)


@helper
def twin(order: Ints, place: int) -> int:
    """The same place in the other half of `order`."""
    half = len(order) // 2
    return place + half if place < half else place - half


@helper
def partition(order: Ints, start: int, count: int, column: Bytes, tree: Tree, node: int) -> int:
    """Part `count` rows at a split into their twin stretch, left ones first. Return how many go left."""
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
