"""The jobs that threads share while they grow a boosted tree.

Gradients, partitions and histograms never leave the core that owns a shard of the rows. The search then adds
up the shards' histograms, with the features dealt among the threads.
"""

from upslope.arrays import Ints
from upslope.kernels.jit import helper, routine
from upslope.kernels.lanes import WIDTH, load, store
from upslope.kernels.random_bits import bits_at
from upslope.trees.boosted.losses import QUANTILE, SQUARED_ERROR
from upslope.trees.boosted.row_jobs import add_tree, clear_all, find_slopes, plant
from upslope.trees.boosted.work import DRAWN, IDLE, Problem, Work
from upslope.trees.format import MISSING
from upslope.trees.histogram import fill, partition, twin
from upslope.trees.splitting import (
    CHOSEN_SET,
    Caution,
    Draw,
    Node,
    Split,
    bits_of,
    demanding,
    float_of,
    improve_by_bins,
    improve_by_levels,
    no_split,
)

GRADIENTS, PLANT, PART, SEARCH, ADD = range(5)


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
    min_rows, hessian, luck = problem.caution
    caution = Caution(min_rows, hessian * work.orders[0]["weight_scale"], luck * work.orders[0]["noise"])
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
                best = improve_by_levels(best, node, feature, histogram, n_bins, caution, scratch)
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
