"""Exact interventional Shapley values of a sum of trees.

A *blend* takes some features from the explained row and the rest from a background row. It collects a leaf's
or a step's value if it passes every test on the way there. Say that the background row fails tests on `a`
features and the explained row on `b`. If they fail on the same feature, no blend arrives. Otherwise each of
the `a` gains value × (a - 1)! b! / (a + b)!, and each of the `b` loses value × a! (b - 1)! / (a + b)!.

Which features a row fails does not depend on the row that it is paired with. So each tree is walked once for
128 explained and 128 background rows, held as bit sets, and explained rows that fail the same features travel
as one *group*, whose gains and losses are counted once.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.special import beta

from upslope.arrays import Floats, Ints
from upslope.kernels.jit import helper, kernel
from upslope.kernels.parallel import run_tasks, spans
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact.row_sets import (
    CAPACITY,
    Batch,
    RowSet,
    both,
    either,
    every_row,
    load,
    make_batch,
    others,
    rows_above,
    rows_going_right,
    size,
    some,
    store,
)
from upslope.trees.format import Tree, Trees, steps_start, tree_at

TREE_TASKS = 8  # Fixed, so that a row's sums are the same whatever the threads and the other rows.
FIRST_DEPTH = 32  # Scratch space doubles from this for deeper trees.

_FRAME = np.dtype([(name, np.int64) for name in ("node", "branch", "entry", "n_entries", "groups_end")])


class _Walk(NamedTuple):
    """Scratch space. Each distinct feature on the current path has one *entry*."""

    frames: Ints  # (depth,) _FRAME: a split, its next branch, and the entry that its current branch tests
    features: Ints  # (entries,)
    failing: Ints  # (2, entries) the explained rows that fail a test on the entry's feature
    failing_background: Ints  # (2, entries)
    saved: Ints  # (2, 2 × depth) both sets of the frame's entry, before its current branch
    by_failures: Ints  # (2, depth × entries) the background rows that fail on exactly so many features
    members: Ints  # (2, groups) a group's explained rows
    partners: Ints  # (2, groups) the background rows that fail none of the features that the group fails
    failures: Ints  # (groups,) how many features the group fails
    credits: Floats  # (entries,)
    weights: Floats  # (entries, entries) at [b, a]: (a - 1)! (b - 1)! / (a + b - 1)!, or 0 if either is 0


def tree_shapley(ensemble: Ensemble, matrix: Floats, background: Floats) -> Floats:
    """The (rows, features) values of encoded rows against encoded background rows."""
    bins, background_bins = ensemble.bins.apply(matrix), ensemble.bins.apply(background)
    tree_spans = spans(ensemble.n_trees, 1 + ensemble.n_trees // TREE_TASKS)
    values, counts = np.zeros(matrix.shape), ensemble.bins.counts

    def add_batch(rows: slice, against: Batch) -> None:
        explained = make_batch(bins[rows], counts)
        values[rows] += sum(
            run_tasks(lambda span: _sum_over(ensemble.trees, span, explained, against), tree_spans)
        )

    def add_background(part: slice) -> None:
        against = make_batch(background_bins[part], counts)
        run_tasks(lambda rows: add_batch(rows, against), spans(len(matrix), CAPACITY))

    run_tasks(add_background, spans(len(background), CAPACITY), n_jobs=1)
    return values / len(background)


def _sum_over(trees: Trees, span: slice, explained: Batch, background: Batch) -> Floats:
    depth = FIRST_DEPTH
    n_rows, n_features = explained.bins.shape
    while True:
        values = np.zeros((n_rows, n_features))
        walk = _new_walk(depth, n_rows, n_features)
        if _add_trees(trees, span.start, span.stop, explained, background, walk, values):
            return values
        depth *= 2


def _new_walk(depth: int, n_rows: int, n_features: int) -> _Walk:
    n_entries, n_groups = min(depth, n_features) + 2, depth * n_rows + 2
    weights = np.zeros((n_entries, n_entries))
    weights[1:, 1:] = beta(*np.ogrid[1:n_entries, 1:n_entries])

    def sets(count: int) -> Ints:
        return np.empty((2, count), np.uint64)

    return _Walk(
        frames=np.zeros(depth, _FRAME),
        features=np.empty(n_entries, np.uintp),
        failing=sets(n_entries),
        failing_background=sets(n_entries),
        saved=sets(2 * depth),
        by_failures=sets(depth * n_entries),
        members=sets(n_groups),
        partners=sets(n_groups),
        failures=np.empty(n_groups, np.int64),
        credits=np.empty(n_entries),
        weights=weights,
    )


@kernel
def _add_trees(
    trees: Trees, first: int, end: int, explained: Batch, background: Batch, walk: _Walk, values: Floats
) -> bool:
    """Add up over trees and background rows. False means that a tree is too deep for the scratch space."""
    for index in range(first, end):
        store(walk.members, 0, every_row(explained))
        store(walk.partners, 0, every_row(background))
        store(walk.by_failures, 0, every_row(background))
        walk.failures[0] = 0
        root = walk.frames[0]
        root["branch"], root["groups_end"] = 0, 1
        if not _add_tree(tree_at(trees, index), explained, background, walk, values):
            return False
    return True


@helper
def _add_tree(tree: Tree, explained: Batch, background: Batch, walk: _Walk, values: Floats) -> bool:
    """A split's branches are its steps, which end at once like leaves, and then its two children."""
    depth = 0
    while depth + 1 < len(walk.frames):
        frame, below = walk.frames[depth], walk.frames[depth + 1]
        split, branch = tree.splits[frame["node"]], frame["branch"]
        frame["branch"] += 1
        if branch < split["steps_end"]:
            step = tree.steps[branch]
            feature, child, value = step["feature"], -1, tree.step_values[branch]
            out = others(rows_above(explained, feature, step["threshold"], step["kind"]))
            background_out = others(rows_above(background, feature, step["threshold"], step["kind"]))
        elif branch < split["steps_end"] + 2:
            feature, child = split["feature"], split["left"]
            out = rows_going_right(explained, tree, split)
            background_out = rows_going_right(background, tree, split)
            if branch > split["steps_end"]:
                child, out, background_out = split["right"], others(out), others(background_out)
            value = tree.leaves[~child] if child < 0 else 0.0
        elif depth > 0:
            depth -= 1
            _leave_branch(walk, depth)
            continue
        else:
            return True
        _enter_branch(walk, depth, feature, out, background_out)
        if child >= 0 and below["groups_end"] > frame["groups_end"]:
            below["node"], below["branch"] = child, steps_start(tree, child)
            depth += 1
            continue
        if value != 0:
            for group in range(frame["groups_end"], below["groups_end"]):
                _credit(walk, depth + 1, group, value, values)
        _leave_branch(walk, depth)
    return False


@helper
def _enter_branch(walk: _Walk, depth: int, feature: int, out: RowSet, background_out: RowSet) -> None:
    """Fill in the next frame, given the rows that fail the branch's test."""
    frame, below = walk.frames[depth], walk.frames[depth + 1]
    nobody = np.uint64(0), np.uint64(0)
    entry = n_entries = frame["n_entries"]
    for known in range(n_entries):
        entry = known if walk.features[known] == np.uintp(feature) else entry
    walk.features[entry] = feature
    frame["entry"], below["n_entries"] = entry, max(n_entries, entry + 1)

    failed = load(walk.failing, entry) if entry < n_entries else nobody
    failed_background = load(walk.failing_background, entry) if entry < n_entries else nobody
    store(walk.saved, 2 * depth, failed)
    store(walk.saved, 2 * depth + 1, failed_background)
    failing, failing_background = either(failed, out), either(failed_background, background_out)
    store(walk.failing, entry, failing)
    store(walk.failing_background, entry, failing_background)

    fresh, moved = both(background_out, others(failed_background)), nobody
    start, width = depth * len(walk.features), len(walk.features)
    for count in range(n_entries + 1):
        rows = load(walk.by_failures, start + count)
        store(walk.by_failures, start + width + count, either(moved, both(rows, others(fresh))))
        moved = both(rows, fresh)
    store(walk.by_failures, start + width + n_entries + 1, moved)

    # Each group parts in two. Both halves are written, and kept only if some blend is still under way.
    end = frame["groups_end"]
    for group in range(walk.frames[depth - 1]["groups_end"] if depth > 0 else 0, frame["groups_end"]):
        members, partners = load(walk.members, group), load(walk.partners, group)
        failures = walk.failures[group]
        end += _put_group(walk, end, both(members, others(failing)), partners, failures)
        failures += not some(both(members, failed))
        partners = both(partners, others(failing_background))
        end += _put_group(walk, end, both(members, failing), partners, failures)
    below["groups_end"] = end


@helper
def _put_group(walk: _Walk, group: int, members: RowSet, partners: RowSet, failures: int) -> bool:
    store(walk.members, group, members)
    store(walk.partners, group, partners)
    walk.failures[np.uintp(group)] = failures
    return some(members) & some(partners)


@helper
def _leave_branch(walk: _Walk, depth: int) -> None:
    entry = walk.frames[depth]["entry"]
    store(walk.failing, entry, load(walk.saved, 2 * depth))
    store(walk.failing_background, entry, load(walk.saved, 2 * depth + 1))


@helper
def _credit(walk: _Walk, depth: int, group: int, value: float, values: Floats) -> None:
    """Share out a leaf's or a step's value among the features on its path, for one group."""
    members, partners, failures = load(walk.members, group), load(walk.partners, group), walk.failures[group]
    n_entries, credits = walk.frames[depth]["n_entries"], walk.credits
    for entry in range(n_entries):
        credits[entry] = 0.0
    loss = 0.0
    for count in range(n_entries + 1 - failures):
        rows = both(partners, load(walk.by_failures, depth * len(walk.features) + count))
        if some(rows):
            loss -= size(rows) * walk.weights[failures, count + 1]
            gain = walk.weights[failures + 1, count]
            for entry in range(n_entries):
                credits[entry] += gain * size(both(rows, load(walk.failing_background, entry)))
    for entry in range(n_entries):
        credits[entry] = value * (loss if some(both(members, load(walk.failing, entry))) else credits[entry])
    for half in range(2):
        word = members[half]
        while word:
            row = np.uintp(64 * half) + trailing_zeros(word)
            word &= word - np.uint64(1)
            for entry in range(n_entries):
                values[row, walk.features[entry]] += credits[entry]
