"""The jobs on all of a shard's rows, before and after a tree grows."""

import numpy as np

from upslope.arrays import Ints
from upslope.kernels.jit import as_int, helper
from upslope.kernels.random_bits import bits_at
from upslope.trees.boosted.losses import (
    GAMMA,
    LOG_LOSS,
    POISSON,
    QUANTILE,
    SQUARED_ERROR,
    TWEEDIE,
    pull_and_hessian,
)
from upslope.trees.boosted.work import ALL_DRAWN, DRAWN, IDLE, Problem, Work
from upslope.trees.histogram import COUNT_BITS, TOTAL_RANGE, clear, fill
from upslope.trees.splitting import bits_of, float_of

PLANTED_ROWS = 16_384  # Their cells stay in cache until they are summed.
SQUARE_SCALE = 2.0**37  # For a pull as a share of the largest.
LARGEST_MISS, MISS_SCALE = 5.0, 2.0**30  # In units of the last mean miss, so that outliers do not set it.


@helper
def _slopes(branch: int, problem: Problem, work: Work, part: int) -> None:
    state, slopes, y, weights = work.state, work.slopes, problem.y, problem.weights
    kept, miss = work.orders[0]["kept"], work.orders[0]["miss"]
    largest_pull = largest_hessian = 0  # As bits, whose maximum vectorises.
    for row in range(np.uint64(problem.row_cuts[part]), np.uint64(problem.row_cuts[part + 1])):
        state[row] *= kept
        pull, hessian = pull_and_hessian(branch, problem.constant, y[row], state[row], miss)
        weight = weights[row] if len(weights) else 1.0
        slopes[row, 0], slopes[row, 1] = pull * weight, hessian * weight
        largest_pull = max(largest_pull, bits_of(abs(pull * weight)))
        largest_hessian = max(largest_hessian, bits_of(hessian * weight))
    work.largest[part, 0] = float_of(largest_pull)
    work.largest[part, 1] = float_of(largest_hessian)


@helper
def find_slopes(problem: Problem, work: Work, part: int) -> None:
    """Fade the rows' states, and find their pulls and hessians. A constant loss lets the loop vectorise."""
    if problem.loss == SQUARED_ERROR:
        _slopes(SQUARED_ERROR, problem, work, part)
    elif problem.loss == LOG_LOSS:
        _slopes(LOG_LOSS, problem, work, part)
    elif problem.loss == POISSON:
        _slopes(POISSON, problem, work, part)
    elif problem.loss == GAMMA:
        _slopes(GAMMA, problem, work, part)
    elif problem.loss == TWEEDIE:
        _slopes(TWEEDIE, problem, work, part)
    else:
        _slopes(QUANTILE, problem, work, part)


@helper
def clear_all(histograms: Ints, n_bins: Ints) -> None:
    for feature in range(len(histograms)):
        clear(histograms[feature], n_bins[feature])


@helper
def plant(problem: Problem, work: Work, part: int) -> None:
    """Put the shard's rows in the root, in fixed point: the drawn ones first, and the idle ones last."""
    cells, order, slopes, orders = work.sample.cells, work.sample.order, work.slopes, work.orders[0]
    total_scale, weight_scale, stream = orders["total_scale"], orders["weight_scale"], orders["row_stream"]
    start, end, weights = problem.row_cuts[part], problem.row_cuts[part + 1], problem.weights
    front, back = np.uint64(start), np.uint64(end - 1)
    squares, to_share = 0, len(problem.y) / TOTAL_RANGE
    clear_all(work.partial[part], problem.n_bins)
    for block in range(start, end, PLANTED_ROWS):
        first, rows = front, range(np.uint64(block), np.uint64(min(block + PLANTED_ROWS, end)))
        for row in rows:
            total, weight = (
                as_int(slopes[row, 0] * total_scale),
                as_int(slopes[row, 1] * weight_scale + 0.5),
            )
            cells[row, 0], cells[row, 1] = total, (max(weight, 1) << COUNT_BITS) + 1
            squares += as_int((total * to_share) * (total * to_share) * SQUARE_SCALE)
        if problem.drawn_rows == ALL_DRAWN and not len(weights):
            for row in rows:
                order[row] = row
            front = np.uint64(min(block + PLANTED_ROWS, end))
        else:
            for row in rows:
                drawn = as_int(bits_at(stream, row) >> np.uint64(33)) < problem.drawn_rows
                drawn &= not len(weights) or weights[row] > 0
                order[front] = order[back] = row
                front += np.uint64(drawn)
                back -= np.uint64(not drawn)
        fill(work.sample, as_int(first), as_int(front), None, work.partial[part], 0)
    work.squares[part], root = squares, work.stretches[part, 0]
    root[DRAWN, 0], root[DRAWN, 1] = start, as_int(front) - start
    root[IDLE, 0], root[IDLE, 1] = front, end - as_int(front)


@helper
def add_tree(problem: Problem, work: Work, part: int) -> None:
    """Add the grown tree to the rows' states."""
    state, order = work.state, work.sample.order
    for leaf in range(work.orders[0]["n_leaves"]):
        value = work.tree.leaves[leaf]
        for kind in range(IDLE + 1):
            start, count = work.stretches[part, leaf, kind, 0], work.stretches[part, leaf, kind, 1]
            for place in range(np.uint64(start), np.uint64(start + count)):
                state[order[place]] += value
    if problem.loss == QUANTILE:
        total = count = 0
        scale, weights = MISS_SCALE / work.orders[0]["miss"], problem.weights
        for row in range(np.uint64(problem.row_cuts[part]), np.uint64(problem.row_cuts[part + 1])):
            counted = not len(weights) or weights[row] > 0
            total += counted * as_int(
                min(abs(problem.y[row] - state[row]) * scale, LARGEST_MISS * MISS_SCALE)
            )
            count += counted
        work.misses[part, 0], work.misses[part, 1] = total, count
