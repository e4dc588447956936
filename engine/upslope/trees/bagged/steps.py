"""Steps: how a forest's tree learns a signed feature without splitting on it.

The node records a monotone function of the feature, subtracts it from its rows' targets, and goes on. The
path through the tree then depends on free features only, and all that is added on it has the right sign.
"""

from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import as_int, helper, routine
from upslope.trees.format import MISSING, MISSING_LEFT, MISSING_RIGHT, Tree, exceeds
from upslope.trees.histogram import Cell, Sample, count_of, mean_of, minus, weight_of
from upslope.trees.splitting import Node, Split

STEP_ROWS = 40  # Below the root, smaller nodes use free features only.
ISOTONIC_ROWS = 200  # The root and nodes this large take an isotonic fit; others a single step.
SHRINKAGE = 0.6  # An overshoot can never be taken back, so each step goes only part of the way.

FIRST_BIN, LAST_BIN, TOTAL, MASS = range(4)


def most_rounds(n_signed: int) -> int:
    """How often one node may step: enough for its residual slopes to fade."""
    return 10 + 4 * n_signed


class Stepper(NamedTuple):
    blocks: Ints  # (256, 4) scratch: runs of bins that share a value
    table: Floats  # (256,) scratch: the function by bin


@helper
def _add_step(tree: Tree, own: tuple[int, int], test: tuple[int, int, int], value: float) -> int:
    """Merge a step into the node's `own` stretch of steps, which stays sorted. Return the stretch's end."""
    first, end = own
    place = end
    while place > first:
        step = tree.steps[place - 1]
        earlier = as_int(step["feature"]), as_int(step["threshold"]), as_int(step["kind"])
        if earlier == test:
            tree.step_values[place - 1] += value
            return end
        if earlier < test:
            break
        place -= 1
    for later in range(end, place, -1):
        tree.steps[later], tree.step_values[later] = tree.steps[later - 1], tree.step_values[later - 1]
    step = tree.steps[place]
    step["feature"], step["threshold"], step["kind"] = test
    tree.step_values[place] = value
    return end + 1


@helper
def take_single_step(
    sample: Sample, start: int, node: Node, split: Split, sign: int, tree: Tree, own: tuple[int, int]
) -> tuple[int, int]:
    """Step at the split's threshold. Return the node's new total and the end of its steps."""
    value = SHRINKAGE * (mean_of(minus(node.cell, split.left)) - mean_of(split.left))
    if value * sign < 0 and split.threshold < MISSING - 1:
        return node.cell[0], own[1]
    total = node.cell[0]
    for place in range(np.uint64(start), np.uint64(start + count_of(node.cell[1]))):
        row = sample.order[place]
        passes = exceeds(sample.binned[row, np.uint64(split.feature)], split.threshold, split.kind)
        taken = as_int(value * weight_of(sample.cells[row, 1])) * passes
        sample.cells[row, 0] -= taken
        total -= taken
    return total, _add_step(tree, own, (split.feature, split.threshold, split.kind), value)


@helper
def _block_mean(blocks: Ints, block: int) -> float:
    return mean_of((blocks[block, TOTAL], blocks[block, MASS]))


@helper
def _pool_violators(
    histogram: Ints, n_bins: int, sign: int, min_rows: int, present: int, blocks: Ints
) -> int:
    """Isotonic regression on the bins, in blocks of at least `min_rows` rows. Return the number of blocks."""
    count = total = mass = 0
    first = -1
    for bin_ in range(n_bins):
        if histogram[bin_, 1] == 0:
            continue
        first = bin_ if first < 0 else first
        total += histogram[bin_, 0]
        mass += histogram[bin_, 1]
        present -= count_of(histogram[bin_, 1])
        if present > 0 and min(count_of(mass), present) < min_rows:
            continue
        while count > 0 and sign * (mean_of((total, mass)) - _block_mean(blocks, count - 1)) <= 0:
            count -= 1
            first = blocks[count, FIRST_BIN]
            total += blocks[count, TOTAL]
            mass += blocks[count, MASS]
        blocks[count, FIRST_BIN], blocks[count, LAST_BIN] = first, bin_
        blocks[count, TOTAL], blocks[count, MASS] = total, mass
        count += 1
        total = mass = 0
        first = -1
    return count


@routine
def take_isotonic_steps(
    sample: Sample,
    start: int,
    node: Node,
    feature: tuple[int, int, int],
    histogram: Ints,
    stepper: Stepper,
    tree: Tree,
    own: tuple[int, int],
) -> tuple[int, int]:
    """As `take_single_step`, but along the isotonic fit of `feature`, given as (index, sign, bins)."""
    index, sign, n_bins = feature
    blocks, table = stepper
    missing: Cell = histogram[MISSING, 0], histogram[MISSING, 1]
    present = minus(node.cell, missing)
    n_blocks = _pool_violators(histogram, n_bins, sign, node.min_rows, count_of(present[1]), blocks)
    learn_missing = count_of(missing[1]) >= node.min_rows

    end, lighter, height, missing_height = own[1], 0, 0.0, 0.0
    for block in range(n_blocks):
        if block > 0:
            rise = SHRINKAGE * (_block_mean(blocks, block) - _block_mean(blocks, block - 1))
            threshold = (blocks[block - 1, LAST_BIN] + blocks[block, FIRST_BIN] - 1) >> 1
            # Missing values start from the median's height.
            kind = MISSING_LEFT if 2 * lighter >= weight_of(present[1]) else MISSING_RIGHT
            end = _add_step(tree, (own[0], end), (index, threshold, kind), rise)
            height += rise
            missing_height += rise if kind == MISSING_RIGHT else 0.0
        lighter += weight_of(blocks[block, MASS])
        for bin_ in range(blocks[block, FIRST_BIN], blocks[block, LAST_BIN] + 1):
            table[bin_] = height
    if learn_missing:
        rise = SHRINKAGE * (mean_of(missing) - _block_mean(blocks, 0)) - missing_height
        end = _add_step(tree, (own[0], end), (index, MISSING - 1, MISSING_RIGHT), rise)
        missing_height += rise
    table[MISSING] = missing_height

    total = node.cell[0]
    for place in range(np.uint64(start), np.uint64(start + count_of(node.cell[1]))):
        row = sample.order[place]
        taken = as_int(table[sample.binned[row, np.uint64(index)]] * weight_of(sample.cells[row, 1]))
        sample.cells[row, 0] -= taken
        total -= taken
    return total, end
