"""A node's best split on one feature, for forests and boosting alike.

First list the *candidates*: for each possible threshold, the cell of the rows at or below it. Then score them
all with one formula, eight at a time.
"""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Ints
from upslope.kernels.jit import as_int, helper, routine
from upslope.kernels.lanes import (
    WIDTH,
    Lanes,
    clip,
    count_true,
    float_bits,
    greatest,
    lane_numbers,
    load,
    odd_lanes,
    repeat,
    store,
    to_floats,
    true_lanes,
    where,
)
from upslope.kernels.random_bits import below
from upslope.trees.format import LEVEL_SET, MISSING, MISSING_LEFT, MISSING_RIGHT, Tree
from upslope.trees.histogram import N_CELLS, Cell, count_of, mean_of, minus, weight_of

# Rows of the scratch array. A candidate is a KEY (a bin or a rank) with the cumulative TOTAL and MASS up to
# it. The OWN rows hold each key's own sums.
KEY, TOTAL, MASS, OWN_TOTAL, OWN_MASS, LEVEL, CHOSEN_SET = range(7)
STRIDE = N_CELLS + 4
SCRATCH_SHAPE = (7, STRIDE)
FEW_LEVELS = 3  # A category with no more levels than this needs no guard.
LEVEL_PRIOR_ROWS = 10  # A level ranks as if it had this many more rows at the node's mean.


class Node(NamedTuple):
    """What a split must respect. Values are in units of total / weight."""

    cell: Cell
    value: float  # The mean, within the bounds.
    low: float
    high: float
    min_rows: int  # The fewest rows on each side of a split.
    min_weight: float  # The least weight on each side.
    penalty: float  # The L2 penalty, which is added to a side's weight when its mean is taken.


class LevelGuard(NamedTuple):
    """Keeps boosting from fitting noise in a category of many levels. The first two follow LightGBM."""

    min_rows: int  # The fewest rows on each side.
    weight: float  # The gain is halved when the lighter side has this much weight.
    chance_gain: float  # The gain expected by chance for each level. A gain of just that size is halved.


class Draw(NamedTuple):
    """Try only this many thresholds, chosen by these random bits."""

    size: int
    bits: np.uint64


class Split(NamedTuple):
    score: int  # The bits of the gain, a positive float64, so that scores compare as gains do.
    feature: int
    threshold: int
    kind: int
    left: Cell


@helper
def bits_of(value: float) -> int:
    return as_int(np.float64(value).view(np.int64))


@helper
def float_of(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))


@helper
def make_node(cell: Cell, low: float, high: float, min_rows: int) -> Node:
    return Node(cell, min(max(mean_of(cell), low), high), low, high, min_rows, 0.0, 0.0)


@helper
def _child(parent: Node, cell: Cell, low: float, high: float) -> Node:
    value = cell[0] / (weight_of(cell[1]) + parent.penalty)
    return Node(cell, min(max(value, low), high), low, high, parent.min_rows, 0.0, parent.penalty)


@helper
def demanding(node: Node, min_rows: int, by_weight: bool) -> Node:
    """The node, but each side of a split needs `min_rows` rows and, if `by_weight`, their average weight."""
    min_weight = (min_rows - 0.5) * weight_of(node.cell[1]) / count_of(node.cell[1]) if by_weight else 0.0
    return Node(node.cell, node.value, node.low, node.high, min_rows, min_weight, node.penalty)


@helper
def no_split(node: Node) -> Split:
    """A placeholder that any real split beats. Its score is the gain that rounding alone could give."""
    weight = weight_of(node.cell[1])
    least_gain = weight * (1e-13 * abs(node.value) + 4 * count_of(node.cell[1]) / weight) ** 2
    return Split(bits_of(least_gain), -1, MISSING, MISSING_RIGHT, node.cell)


@helper
def children(node: Node, split: Split, sign: int) -> tuple[Node, Node]:
    """After a signed split, all values on one side stay below the midpoint and all on the other above it."""
    left = _child(node, split.left, node.low, node.high)
    right = _child(node, minus(node.cell, split.left), node.low, node.high)
    if sign == 0 or split.threshold >= MISSING - 1:
        return left, right
    middle = left.value / 2 + right.value / 2
    lower, upper = (node.low, middle), (middle, node.high)
    left_bounds, right_bounds = (lower, upper) if sign > 0 else (upper, lower)
    return (
        _child(node, left.cell, left_bounds[0], left_bounds[1]),
        _child(node, right.cell, right_bounds[0], right_bounds[1]),
    )


@helper
def _list_bins(histogram: Ints, n_bins: int, scratch: Ints) -> int:
    """List the candidates of a histogram, and return their number."""
    found = np.uint64(0)
    for first in range(0, n_bins, WIDTH):
        masses = odd_lanes(load(histogram, 2 * first), load(histogram, 2 * first + WIDTH))
        occupied = (masses > 0) & (lane_numbers() < n_bins - first)
        store(scratch, KEY * STRIDE + as_int(found), true_lanes(occupied) + first)
        found += count_true(occupied)
    total = mass = 0
    for index in range(found):
        bin_ = np.uint64(scratch[KEY, index])
        total += histogram[bin_, 0]
        mass += histogram[bin_, 1]
        scratch[TOTAL, index], scratch[MASS, index] = total, mass
    return as_int(found)


@helper
def _thin(node: Node, count: int, draw: Draw, scratch: Ints) -> int:
    """Keep `draw.size` of the candidates that leave enough rows a side, evenly spaced from a random start."""
    if count <= draw.size:
        return count
    first, end = 0, count
    while first < end and count_of(scratch[MASS, first]) < node.min_rows:
        first += 1
    while first < end and count_of(node.cell[1] - scratch[MASS, end - 1]) < node.min_rows:
        end -= 1
    if end - first <= draw.size:
        return count
    offset = below(draw.bits, end - first)
    for place in range(draw.size):
        kept = first + (offset + place * (end - first)) // draw.size
        for field in range(MASS + 1):
            scratch[field, place] = scratch[field, kept]
    return draw.size


@helper
def cumulate(segment: int, count: int, scratch: Ints) -> None:
    """For each key from `segment` on, sum the cells at or below it. With few keys this beats sorting."""
    for first in range(segment, segment + count, WIDTH):
        keys = load(scratch, KEY * STRIDE + first)
        totals = masses = repeat(0)
        for other in range(np.uint64(count)):
            included = keys >= scratch[KEY, np.uint64(segment) + other]
            totals = where(included, totals + scratch[OWN_TOTAL, other], totals)
            masses = where(included, masses + scratch[OWN_MASS, other], masses)
        store(scratch, TOTAL * STRIDE + first, totals)
        store(scratch, MASS * STRIDE + first, masses)


@helper
def _scores(node: Node, sign: int, totals: Lanes, masses: Lanes) -> Lanes:
    """The fall in squared error when each side moves from the node's value to its own bounded mean."""
    other_masses = repeat(node.cell[1]) - masses
    left_weight = to_floats(weight_of(masses)) + node.penalty
    right_weight = to_floats(weight_of(other_masses)) + node.penalty
    left_pull = to_floats(totals) - left_weight * node.value
    right_pull = to_floats(repeat(node.cell[0]) - totals) - right_weight * node.value
    inverse = to_floats(repeat(1)) / (left_weight * right_weight)
    left, right = left_pull * right_weight * inverse, right_pull * left_weight * inverse
    if node.low > -np.inf or node.high < np.inf:
        low, high = node.low - node.value, node.high - node.value
        left, right = clip(left, low, high), clip(right, low, high)
    gain = left * (left_pull + left_pull - left * left_weight) - node.penalty * node.value * node.value
    gain = gain + right * (right_pull + right_pull - right * right_weight)
    rows = count_of(masses)
    allowed = (rows >= node.min_rows) & (rows < count_of(node.cell[1]) - node.min_rows + 1)
    least = node.min_weight + node.penalty
    allowed = allowed & (left_weight >= least) & (right_weight >= least)
    return where(allowed & ((right - left) * sign >= 0), float_bits(gain) & ~MISSING, 0)


@helper
def rate(best: Lanes, node: Node, sign: int, segment: int, count: int, extra: Cell, scratch: Ints) -> Lanes:
    """Keep each lane's best score, with `extra` added to the left side. A score's low byte is its index."""
    for first in range(segment, segment + count, WIDTH):
        totals, masses = load(scratch, TOTAL * STRIDE + first), load(scratch, MASS * STRIDE + first)
        places = lane_numbers() + first
        scores = _scores(node, sign, totals + extra[0], masses + extra[1]) | places
        best = where((places < segment + count) & (scores > best), scores, best)
    return best


@helper
def _best_candidate(node: Node, sign: int, count: int, extra: Cell, scratch: Ints) -> tuple[int, int]:
    winner = greatest(rate(repeat(0), node, sign, 0, count, extra, scratch))
    return winner & ~MISSING, winner & MISSING


@helper
def heavier_side(node: Node, left: Cell) -> int:
    """Where missing values go when the node has none to learn from."""
    return MISSING_LEFT if 2 * weight_of(left[1]) >= weight_of(node.cell[1]) else MISSING_RIGHT


@helper
def improve_by_bins(
    best: Split,
    node: Node,
    feature: int,
    sign: int,
    histogram: Ints,
    n_bins: int,
    draw: Draw | None,
    scratch: Ints,
) -> Split:
    """The better of `best` and any split of a numeric or ordered feature."""
    count, missing = _list_bins(histogram, n_bins, scratch), (histogram[MISSING, 0], histogram[MISSING, 1])
    if draw is not None:
        count = _thin(node, count, draw, scratch)
    if missing[1]:
        # Parting the missing values from all others has no direction, so any sign allows it.
        present = minus(node.cell, missing)
        score = greatest(_scores(node, 0, repeat(present[0]), repeat(present[1])))
        if score > best.score:
            best = Split(score, feature, MISSING - 1, MISSING_RIGHT, present)
    for kind in range(MISSING_LEFT + 1 if missing[1] else 1):
        extra = missing if kind == MISSING_LEFT else (0, 0)
        score, index = _best_candidate(node, sign, count, extra, scratch)
        if score > best.score:
            key, left = (
                scratch[KEY, index],
                (scratch[TOTAL, index] + extra[0], scratch[MASS, index] + extra[1]),
            )
            following = key + 1
            while following < n_bins and not histogram[following, 1]:
                following += 1
            threshold = (key + (following if following < n_bins else MISSING) - 1) >> 1
            best = Split(score, feature, threshold, kind if missing[1] else heavier_side(node, left), left)
    return best


@routine
def improve_by_levels(
    best: Split, node: Node, feature: int, histogram: Ints, n_bins: int, guard: LevelGuard, scratch: Ints
) -> Split:
    """`improve_by_bins` for a category: rank its levels by their means and cut the ranking (Fisher, 1958).

    A winner leaves its level set in `scratch[CHOSEN_SET, :4]`.
    """
    prior = LEVEL_PRIOR_ROWS * weight_of(node.cell[1]) / count_of(node.cell[1])
    mean = mean_of(node.cell)
    count = 0
    for position in range(n_bins + 1):
        level = position if position < n_bins else MISSING
        total, mass = histogram[level, 0], histogram[level, 1]
        if mass:
            pull = (total - mean * weight_of(mass)) / (weight_of(mass) + prior)
            if 2 * count_of(mass) < node.min_rows:
                pull = 0.0  # Rare levels move together.
            size = bits_of(abs(pull))
            scratch[KEY, count], scratch[LEVEL, count] = size if pull > 0 else -size, level
            scratch[OWN_TOTAL, count], scratch[OWN_MASS, count] = total, mass
            count += 1
    cumulate(0, count, scratch)
    if n_bins > FEW_LEVELS:
        node = demanding(node, max(node.min_rows, guard.min_rows), node.min_weight > 0)
    score, index = _best_candidate(node, 0, count, (0, 0), scratch)
    left = scratch[TOTAL, index], scratch[MASS, index]
    if n_bins > FEW_LEVELS and score > 0:
        lighter = min(weight_of(left[1]), weight_of(node.cell[1] - left[1]))
        gain = float_of(score) * (lighter / (lighter + guard.weight))
        gain *= gain / (gain + guard.chance_gain * max(count - FEW_LEVELS, 0))
        score = bits_of(gain) & ~MISSING
    if score <= best.score:
        return best
    unseen_go_right = heavier_side(node, left) == MISSING_RIGHT
    for word in range(4):
        scratch[CHOSEN_SET, word] = -1 if unseen_go_right else 0
    for other in range(count):
        if (scratch[KEY, other] > scratch[KEY, index]) != unseen_go_right:
            scratch[CHOSEN_SET, scratch[LEVEL, other] >> 6] ^= 1 << (scratch[LEVEL, other] & 63)
    return Split(score, feature, 0, LEVEL_SET, left)


@helper
def record(tree: Tree, index: int, split: Split, level_set: Ints, n_sets: int) -> int:
    """Write a split's test into a tree, and return the tree's new number of level sets."""
    entry = tree.splits[index]
    entry["feature"], entry["threshold"], entry["kind"] = max(split.feature, 0), split.threshold, split.kind
    entry["level_set"] = entry["steps_end"] = 0
    if split.kind != LEVEL_SET:
        return n_sets
    entry["level_set"] = n_sets
    for word in range(4):
        tree.level_sets[n_sets, word] = level_set[word]
    return n_sets + 1


@helper
def attach(tree: Tree, parent: int, child: int) -> None:
    """`parent` is a split's index for its left child, and ~index for its right one."""
    if parent >= 0:
        tree.splits[parent]["left"] = child
    else:
        tree.splits[~parent]["right"] = child
