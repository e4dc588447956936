"""The split search for nodes of a few rows, which are most of a forest's.

Each row is a candidate, so no histogram is needed. Several features are scored before one winner is picked,
because here a mispredicted branch costs as much as the arithmetic.
"""

import numpy as np

from upslope.arrays import Flags, Ints
from upslope.kernels.jit import helper
from upslope.kernels.lanes import WIDTH, greatest, lane_numbers, least, load, repeat, where
from upslope.trees.format import MISSING, MISSING_LEFT, MISSING_RIGHT
from upslope.trees.histogram import Sample, count_of, minus
from upslope.trees.splitting import (
    KEY,
    MASS,
    OWN_MASS,
    OWN_TOTAL,
    STRIDE,
    TOTAL,
    Node,
    Split,
    cumulate,
    heavier_side,
    rate,
)

SMALL_ROWS = 32
GROUP = 4  # Features scored together. Each has two segments of candidates: missing values last, and first.


@helper
def _next_key(key: int, segment: int, count: int, scratch: Ints) -> int:
    """The node's next bin, or MISSING. Thresholds go half-way to it."""
    following = repeat(MISSING)
    for first in range(0, count, WIDTH):
        keys = load(scratch, KEY * STRIDE + segment + first)
        closer = (lane_numbers() < count - first) & (keys > key) & (keys < following)
        following = where(closer, keys, following)
    return least(following)


@helper
def improve_by_rows(
    best: Split,
    node: Node,
    sample: Sample,
    start: int,
    features: Ints,
    signs: Ints,
    categorical: Flags,
    scratch: Ints,
) -> Split:
    """The better of `best` and any split on up to GROUP features. Categories are passed over."""
    count, have_missing = count_of(node.cell[1]), 0
    for place in range(np.uint64(count)):
        row = sample.order[np.uint64(start) + place]
        scratch[OWN_TOTAL, place], scratch[OWN_MASS, place] = sample.cells[row, 0], sample.cells[row, 1]
        for member in range(GROUP):
            bin_ = sample.binned[row, np.uint64(features[min(member, len(features) - 1)])]
            scratch[KEY, np.uint64(member * SMALL_ROWS) + place] = bin_
            have_missing |= (bin_ == MISSING) << member

    scores = repeat(0)
    for member in range(len(features)):
        if categorical[features[member]]:
            continue
        for side in range(1 + (have_missing >> member & 1)):
            segment = (side * GROUP + member) * SMALL_ROWS
            for offset in range(count * side):
                key = scratch[KEY, member * SMALL_ROWS + offset]
                scratch[KEY, segment + offset] = -1 if key == MISSING else key
            cumulate(segment, count, scratch)
            scores = rate(scores, node, signs[features[member]], segment, count, (0, 0), scratch)
    winner = greatest(scores)
    score, index = winner & ~MISSING, winner & MISSING
    if score <= best.score:
        return best

    segment_number = index // SMALL_ROWS
    feature, key = features[segment_number % GROUP], scratch[KEY, index]
    left = scratch[TOTAL, index], scratch[MASS, index]
    beyond = _next_key(key, segment_number * SMALL_ROWS, count, scratch)
    if key < 0 or beyond == MISSING:  # The missing values against all others.
        return Split(score, feature, MISSING - 1, MISSING_RIGHT, minus(node.cell, left) if key < 0 else left)
    kind = heavier_side(node, left)
    if have_missing >> segment_number % GROUP & 1:
        kind = MISSING_LEFT if segment_number >= GROUP else MISSING_RIGHT
    return Split(score, feature, (key + beyond - 1) >> 1, kind, left)
