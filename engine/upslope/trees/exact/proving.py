"""Deciding a sign for a sum of trees, with a made-up row that shows a wrong-way move if there is one.

Proofs are about the exact sum, but the library that an imported model came from rounds it.
"""

from functools import partial
from typing import Any

import numpy as np

from upslope.arrays import Flags, Floats, Ints
from upslope.kernels.jit import helper, kernel
from upslope.kernels.parallel import run_tasks, spans
from upslope.model.claim import Claim
from upslope.model.form import Inputs
from upslope.model.function import Answer, Inquiry
from upslope.model.output import Link, inverse_link
from upslope.trees.ensemble import Ensemble
from upslope.trees.exact import branch_and_bound
from upslope.trees.exact.tracing import bin_points, inside
from upslope.trees.format import (
    LEVEL_SET,
    Tree,
    Trees,
    as_bin,
    goes_right,
    missing_bin,
    steps_start,
    tree_at,
    value_bound,
)
from upslope.trees.prediction import staged_sums

_SPLITS_A_TASK = 100_000


def doubts(ensemble: Ensemble, feature: int, sign: int) -> Floats:
    """For each boundary between the feature's bins, a bound on how far the sum can go the wrong way there.

    A tree's output changes between two neighbouring bins only through a step or a split that separates them.
    A step is harmless if its value has the right sign. A split is harmless if every output of its low side is
    in order with every output of its high side. If all are harmless, that one pass proves the sum monotone.
    """
    n_boundaries, most_splits = ensemble.bins.counts[feature] - 1, ensemble.trees.most_splits

    def of_trees(span: slice) -> Floats:
        found, ranges = np.zeros(n_boundaries), np.empty((most_splits, 2))
        _add_doubts(ensemble.trees, (span.start, span.stop), feature, float(sign), ranges, found)
        return found

    trees_a_task = 1 + _SPLITS_A_TASK // (1 + most_splits)
    return np.sum(run_tasks(of_trees, spans(ensemble.n_trees, trees_a_task)), axis=0)


@helper
def _range_of(tree: Tree, child: int, sign: float, ranges: Floats) -> tuple[float, float]:
    if child < 0:
        return sign * tree.leaves[~child], sign * tree.leaves[~child]
    return ranges[child, 0], ranges[child, 1]


@helper
def _doubt_set(tree: Tree, split: Any, entering: float, leaving: float, found: Floats) -> None:
    """A level set parts two neighbouring bins wherever they enter it or leave it."""
    for boundary in range(len(found)):
        lower = goes_right(tree, split, as_bin(boundary, split["threshold"]))
        if lower != goes_right(tree, split, as_bin(boundary + 1, split["threshold"])):
            found[boundary] += leaving if lower else entering


@kernel
def _add_doubts(
    trees: Trees, span: tuple[int, int], feature: int, sign: float, ranges: Floats, found: Floats
) -> None:
    """`ranges[node]` bounds sign × the output from that node down, for rows that have the feature."""
    for index in range(*span):
        tree = tree_at(trees, index)
        for node in range(len(tree.splits) - 1, -1, -1):
            split = tree.splits[node]
            low, high = _range_of(tree, split["left"], sign, ranges)
            own, threshold = split["feature"] == feature, split["threshold"]
            unpassed = threshold == missing_bin(threshold) or (own and threshold >= len(found))
            if split["kind"] == LEVEL_SET or not unpassed:
                right_low, right_high = _range_of(tree, split["right"], sign, ranges)
                if own and split["kind"] == LEVEL_SET:
                    _doubt_set(tree, split, max(high - right_low, 0.0), max(right_high - low, 0.0), found)
                elif own:
                    found[threshold] += max(high - right_low, 0.0)
                low, high = min(low, right_low), max(high, right_high)
            for place in range(steps_start(tree, node), split["steps_end"]):
                step, value = tree.steps[place], sign * tree.step_values[place]
                if value < 0 and step["feature"] == feature and step["threshold"] < len(found):
                    found[step["threshold"]] -= value
                low, high = low + min(value, 0.0), high + max(value, 0.0)
            ranges[node, 0], ranges[node, 1] = low, high


PROBES = 200  # Random rows whose curves are tried before the search.
_MORE_PROBES = 5000  # Those that are tried before it is given up.
NEIGHBOURS = 2000  # Rows among which the one nearest to a cell is looked for.


def doubted_moves(ensemble: Ensemble, inputs: Inputs, feature: int, claim: Claim) -> list[tuple[int, Ints]]:
    """A direction, and the (moves, 2) pairs of bins that may go against it, the most doubted first.

    Between ordinary values it is enough to check neighbours. Given those, a ranked code need only be set
    beside the two ends and the turn.
    """
    edges = ensemble.bins.edges[feature][: ensemble.bins.counts[feature] - 1]
    low, high = inputs.ordinary_spans.get(feature, (-np.inf, np.inf))
    bottoms, tops = np.append(-np.inf, edges), np.append(edges, np.inf)
    only_a_code = np.isin(tops, claim.column.codes) & (bottoms == np.nextafter(tops, -np.inf))
    ordinary = np.flatnonzero((tops >= low) & (bottoms < high) & ~only_a_code)
    stretches, found = claim.stretches(tops[ordinary[:-1]]), []
    for stretch, direction in stretches:
        bins = ordinary[stretch]
        sizes = np.maximum.reduceat(doubts(ensemble, feature, direction)[: bins[-1]], bins[:-1])
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        found.append((direction, np.column_stack([bins[order], bins[order + 1]])))
    extremes = np.unique([ordinary[stretch][[0, -1]] for stretch, _ in stretches])
    for code, rank in claim.sign.ranked.items():
        others = extremes[extremes != (own := edges.searchsorted(code))]
        found.append((rank, np.column_stack([others, np.full(len(others), own)])))
    return [(direction, moves) for direction, moves in found if len(moves)]


def search(ensemble: Ensemble, inquiry: Inquiry) -> Answer:
    """Try random rows, then search all inputs.

    Without a given turn, each input found joins the rows that the next turn must suit, until there is none.
    """
    inputs, sign = inquiry.form.inputs, inquiry.sign
    values = [_bin_values(ensemble, inputs, feature) for feature in range(len(inputs.schema.columns))]
    probes = _probes(ensemble, inputs, values, PROBES, False)
    near, rows, tried = probes if inquiry.like is None else inquiry.like, probes, set()
    while True:
        claim = inquiry.claim_on(rows)
        if (found := inquiry.worst_of(rows, claim)) is not None:
            return Answer(claim, found)
        answer = Answer(claim, by_parts=True)
        for doubted in doubted_moves(ensemble, inputs, inquiry.feature, claim):
            each = _among_moves(ensemble, inquiry, claim, doubted, values, near[:NEIGHBOURS])
            if each.found is not None:
                answer = each
                break
            answer = Answer(claim, None, answer.complete and each.complete, answer.by_parts and each.by_parts)
        if answer.found is None or not sign.turns or sign.turn is not None or claim.turn in tried:
            return answer
        tried.add(claim.turn)
        rows = np.vstack([rows, answer.found[:1]])


def _probes(ensemble: Ensemble, inputs: Inputs, values: list[Floats], n_rows: int, gaps: bool) -> Floats:
    takes_gap = [gaps and inputs.schema.takes_gap(feature) for feature in range(len(values))]
    drawn = np.random.default_rng(0).integers(
        (ensemble.bins.counts + takes_gap).clip(1), size=(n_rows, len(values))
    )
    probes = np.column_stack([own[bins] for own, bins in zip(values, drawn.T, strict=True)])
    for feature, (low, high) in inputs.ordinary_spans.items():
        is_ordinary = (low <= probes[:, feature]) & (probes[:, feature] <= high)
        is_gap = np.isnan(probes[:, feature]) & takes_gap[feature]
        probes[~(is_ordinary | is_gap), feature] = probes[is_ordinary.argmax(), feature]
    return probes


def _among_moves(
    ensemble: Ensemble,
    inquiry: Inquiry,
    claim: Claim,
    doubted: tuple[int, Ints],
    values: list[Floats],
    near: Floats,
) -> Answer:
    counts, budget = np.array([np.isfinite(own).sum() for own in values]), inquiry.budget
    whole, with_gaps = (branch_and_bound.Inputs(counts, missing) for missing in (False, True))
    for margin, negligible in margins(ensemble):
        falls = branch_and_bound.Falls(inquiry.form.output.raw_range, margin)
        find = partial(branch_and_bound.search, ensemble, inquiry.feature, *doubted, falls=falls)
        # A row without gaps is the more convincing one.
        cell = find(whole, budget=budget // 4).cell if counts.all() else None
        if cell is None:
            cell, complete, each_tree_obeys = find(with_gaps, budget=budget)
            if cell is None:
                return Answer(claim, None, complete and negligible, each_tree_obeys)
        if (found := inquiry.worst_of(_nearest_inside(cell, values, ensemble, near), claim)) is not None:
            return Answer(claim, found)
    # The sum does fall, but a calibrator or another fold hides that in the rows tried so far.
    more = _probes(ensemble, inquiry.form.inputs, values, _MORE_PROBES, inquiry.form.inputs.takes_missing)
    found = inquiry.worst_of(more, claim)
    return Answer(claim, found, complete=found is not None)


def _bin_values(ensemble: Ensemble, inputs: Inputs, feature: int) -> Floats:
    """(bins + 1,) a value that the column can hold in each bin, and then NaN for the missing one."""
    bins, column = ensemble.bins, inputs.schema.columns[feature]
    count, edges = bins.counts[feature], bins.edges[feature]
    values = np.full(count + 1, np.nan)
    if bins.categorical[feature]:
        values[:count] = edges[:count]
    elif not column.has_levels:
        values[:count] = bin_points(ensemble, feature)
        if span := inputs.ordinary_spans.get(feature):
            values[:count] = inside(values[:count], edges[: count - 1], span)
    elif column.levels:
        tops = np.floor(edges[: count - 1])
        values[:count] = np.append(tops, tops.max(initial=-1) + 1)
    return values


def _nearest_inside(cell: list[Flags], values: list[Floats], ensemble: Ensemble, rows: Floats) -> Floats:
    """(1, features): the row that needs the fewest changes to lie in the cell, with those changes made."""
    binned = np.minimum(ensemble.bins.apply(rows), ensemble.bins.counts)
    within = np.column_stack([flags[bins] for flags, bins in zip(cell, binned.T, strict=True)])
    nearest = within.sum(axis=1).argmax()
    row = rows[nearest].copy()
    for feature in np.flatnonzero(~within[nearest]):
        bins = np.flatnonzero(cell[feature][:-1])
        moved = bins[np.abs(bins - binned[nearest, feature]).argmin()] if len(bins) else -1
        row[feature] = values[feature][moved]
    return row[None]


def _last_digit(ensemble: Ensemble) -> float:
    """No partial sum in the source's arithmetic has a coarser last binary digit than this."""
    if ensemble.source_type is None:
        return 0.0
    return float(np.finfo(ensemble.source_type).eps) * (abs(ensemble.base) + value_bound(ensemble.trees))


def rounding_bound(ensemble: Ensemble) -> float:
    """The most that the source's rounding can add to the difference between two raw outputs."""
    return ensemble.noise + (ensemble.n_trees + 4) * _last_digit(ensemble)


def margins(ensemble: Ensemble) -> list[tuple[float, bool]]:
    """The sizes of fall to search above, in turn, while rounding hides the falls that are found.

    With each goes whether smaller falls are below the source's last digit, so that finding none is a proof.
    """
    if ensemble.source_type is None:
        return [(0.0, True)]
    unheld = ensemble.noise + _last_digit(ensemble)
    return [(ensemble.noise, True), (unheld, True), (rounding_bound(ensemble), False)]


def coverage(ensemble: Ensemble, link: Link, each_tree_obeys: bool) -> str:
    """What a proof about imported trees says of the source's own predictions."""
    kind = np.dtype(ensemble.source_type).name
    if each_tree_obeys:  # Rounding never reverses the order of two sums whose terms are in order.
        return f"Every tree keeps the sign by itself, so the proof also holds for the source's {kind} sums."
    output = {"identity": "prediction", "logit": "log-odds"}.get(link, "log of the prediction")
    return (
        f"The proof is of the exact sum of the trees. The source rounds that sum to {kind}, which can move "
        f"the {output} the wrong way by at most {rounding_bound(ensemble):.2g}."
    )


def source_confirms(ensemble: Ensemble, link: Link, pairs: Floats, ways: Ints) -> Flags:
    """Whether (pairs, 2, features) inputs still go against their `ways` when added as the source does."""
    sums = staged_sums(ensemble.trees, ensemble.bins.apply(np.concatenate(pairs)))
    terms = np.vstack([np.full(sums.shape[1], ensemble.base), np.diff(sums, axis=0, prepend=0)])
    with np.errstate(over="ignore", invalid="ignore"):
        raw = terms.astype(ensemble.source_type).cumsum(axis=0)[-1]
        first, second = inverse_link(link, raw).reshape(-1, 2).T
        # Libraries differ in the last digit of their exponentials.
        doubt = 0 if link == "identity" else 2 * np.spacing(np.maximum(first, second))
        return (ways * (first - second) > doubt) & (np.abs(np.diff(sums[-1])[::2]) > ensemble.noise)
