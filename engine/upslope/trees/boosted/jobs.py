"""The jobs that threads share while they grow a boosted tree.

Gradients, partitions and histograms never leave the core that owns a shard of the rows. The search then adds
up the shards' histograms, with the features dealt among the threads.
"""

import numpy as np

from upslope.arrays import Ints
from upslope.kernels.jit import as_int, helper, routine
from upslope.kernels.lanes import WIDTH, load, store
from upslope.kernels.random_bits import bits_at
from upslope.trees.boosted.losses import (
    GAMMA,
    LOG_LOSS,
    ORDERED,
    POISSON,
    QUANTILE,
    SQUARED_ERROR,
    TWEEDIE,
    ordered_pull_and_hessian,
    pull_and_hessian,
)
from upslope.trees.boosted.work import ALL_DRAWN, DRAWN, IDLE, Problem, Work
from upslope.trees.format import MISSING
from upslope.trees.histogram import COUNT_BITS, TOTAL_RANGE, clear, fill, partition, twin
from upslope.trees.splitting import (
    CHOSEN_SET,
    Draw,
    LevelGuard,
    Node,
    Split,
    bits_of,
    demanding,
    float_of,
    improve_by_bins,
    improve_by_levels,
    no_split,
)

PLANTED_ROWS = 16_384  # Rows are converted in blocks of this size, which stay in cache until summed.
SQUARE_SCALE = 2.0**37  # The fixed-point scale of a squared pull, taken as a share of the largest.
MISS_SCALE = 2.0**30  # The fixed-point scale of a miss, taken as a share of the last mean miss.
LARGEST_MISS = 5.0  # That share is capped, so that outliers do not set the next mean.
GRADIENTS, PLANT, PART, SEARCH, ADD = range(5)  # The kinds of job.


@helper
def _slopes(branch: int, problem: Problem, work: Work, part: int) -> None:
    state, slopes, y, weights = work.state, work.slopes, problem.y, problem.weights
    kept, miss = work.orders[0]["kept"], work.orders[0]["miss"]
    largest_pull = largest_hessian = 0  # Floats are compared by their bits, so that the loop vectorises.
    for row in range(np.uint64(problem.row_cuts[part]), np.uint64(problem.row_cuts[part + 1])):
        state[row] *= kept
        if branch == ORDERED:
            pull, hessian = ordered_pull_and_hessian(problem.edges, y[row], state[row])
        else:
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
    elif problem.loss == ORDERED:
        _slopes(ORDERED, problem, work, part)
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


@helper
def node_of(problem: Problem, work: Work, index: int) -> Node:
    leaf, penalty = work.leaves[index], problem.penalty * work.orders[0]["weight_scale"]
    cell = leaf["total"], leaf["mass"]
    return Node(cell, leaf["value"], leaf["low"], leaf["high"], problem.min_rows, 0.0, penalty)


@helper
def shared_by_feature(problem: Problem, n_rows: int) -> bool:
    """Whether each thread should sum all of a leaf's rows, for its own features only.

    In a wide table, a small leaf's rows cost less to pass between cores than its histograms do.
    """
    return 4 * n_rows < len(problem.n_bins) ** 2


@helper
def _fill_shard(work: Work, part: int, histograms: Ints, skipped: int) -> None:
    """Add one shard's rows of the new leaf."""
    stretch = work.stretches[part, work.orders[0]["new_leaf"], DRAWN]
    fill(work.sample, stretch[0], stretch[0] + stretch[1], None, histograms, skipped)


@helper
def _part(problem: Problem, work: Work, part: int) -> None:
    orders, stretches = work.orders[0], work.stretches[part]
    leaf, new_leaf = orders["leaf"], orders["new_leaf"]
    column = problem.columns[work.tree.splits[orders["split"]]["feature"]]
    left, right = (new_leaf, leaf) if orders["new_is_left"] else (leaf, new_leaf)
    for kind in range(IDLE + 1):
        start, count = stretches[leaf, kind, 0], stretches[leaf, kind, 1]
        n_left = partition(work.sample.order, start, count, column, work.tree, orders["split"])
        start = twin(work.sample.order, start)
        stretches[left, kind, 0], stretches[left, kind, 1] = start, n_left
        stretches[right, kind, 0], stretches[right, kind, 1] = start + n_left, count - n_left
    if orders["search"] and not orders["by_feature"]:
        clear_all(work.partial[part], problem.n_bins)
        _fill_shard(work, part, work.partial[part], 0)


@helper
def _merge(work: Work, feature: int, n_bins: int, leaf: int, new_leaf: int) -> None:
    """The new leaf's histogram is the sum of the shards'. Its sibling's is the rest of their parent's."""
    new, sibling = work.histograms[new_leaf, feature], work.histograms[leaf, feature]
    last, by_feature = 2 * (MISSING + 1) - WIDTH, work.orders[0]["by_feature"]
    for stop in range(0, min(2 * n_bins + WIDTH, last + 1), WIDTH):
        place = stop if stop < 2 * n_bins else last  # The last lanes hold the missing bin.
        cells = load(new if by_feature else work.partial[0, feature], place)
        if not by_feature:
            for part in range(1, len(work.partial)):
                cells = cells + load(work.partial[part, feature], place)
            store(new, place, cells)
        if leaf != new_leaf:
            store(sibling, place, load(sibling, place) - cells)


@helper
def _search(problem: Problem, work: Work, part: int) -> None:
    leaf, new_leaf, scratch = work.orders[0]["leaf"], work.orders[0]["new_leaf"], work.scratch[part]
    min_rows, hessian, chance = problem.guard
    guard = LevelGuard(min_rows, hessian * work.orders[0]["weight_scale"], chance * work.orders[0]["noise"])
    first, last = problem.feature_cuts[part], problem.feature_cuts[part + 1]
    if work.orders[0]["by_feature"] and first < last:
        mine = work.histograms[new_leaf][first:last]
        clear_all(mine, problem.n_bins[first:])
        for shard in range(len(work.partial)):
            _fill_shard(work, shard, mine, first)
    for side in range(1 if leaf == new_leaf else 2):
        index = leaf if side else new_leaf
        node = node_of(problem, work, index)
        # Rows that the model is already sure of have tiny hessians, and alone would take a wild Newton step.
        node = demanding(node, problem.min_rows, problem.loss != SQUARED_ERROR and problem.loss != QUANTILE)
        best: Split = no_split(node)
        for feature in range(first, last):
            histogram, n_bins = work.histograms[index, feature], problem.n_bins[feature]
            if side == 0:
                _merge(work, feature, n_bins, leaf, new_leaf)
            if not work.tried[index, feature]:
                continue
            if problem.categorical[feature]:
                best = improve_by_levels(best, node, feature, histogram, n_bins, guard, scratch)
            else:
                sign = problem.signs[feature]
                draw = Draw(problem.n_thresholds, bits_at(work.leaves[index]["stream"], feature))
                share = work.orders[0]["signed_share"] if sign else 1.0
                to_beat = best if share == 1 else no_split(node)
                own = improve_by_bins(to_beat, node, feature, sign, histogram, n_bins, draw, scratch)
                score = bits_of(float_of(own.score) * share)
                if own.feature == feature and score > best.score:
                    best = Split(score, feature, own.threshold, own.kind, own.left)
        found = work.found[part, index]
        found["score"] = best.score if best.feature >= 0 else 0
        found["feature"], found["threshold"], found["kind"] = best.feature, best.threshold, best.kind
        found["left_total"], found["left_mass"] = best.left
        for word in range(4):
            found["level_set"][word] = scratch[CHOSEN_SET, word]


@routine
def do_part(problem: Problem, work: Work, part: int) -> None:
    job = work.orders[0]["job"]
    if job == GRADIENTS:
        find_slopes(problem, work, part)
    elif job == SEARCH:
        _search(problem, work, part)
    elif job == PLANT:
        plant(problem, work, part)
    elif job == ADD:
        add_tree(problem, work, part)
    else:
        _part(problem, work, part)
