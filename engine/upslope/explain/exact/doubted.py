"""The moves that a claim forbids, and which of them the one-pass certificate leaves in doubt."""

import numpy as np

from upslope.arrays import Ints
from upslope.errors import InputError
from upslope.explain.exact.certificate import doubts
from upslope.model.claim import Claim
from upslope.model.estimator import Model
from upslope.svm.linear import Linear
from upslope.trees.ensemble import Ensemble


def doubted_moves(model: Model, ensemble: Ensemble, feature: int, claim: Claim) -> list[tuple[int, Ints]]:
    """A direction, and the (moves, 2) pairs of bins that may go against it, the most doubted first.

    Between ordinary values it is enough to check neighbours. Given those, a ranked code need only be set
    beside the two ends and the turn.
    """
    edges = ensemble.bins.edges[feature][: ensemble.bins.counts[feature] - 1]
    low, high = model.ordinary_spans_.get(feature, (-np.inf, np.inf))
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


def line_in_doubt(linear: Linear, feature: int, claim: Claim) -> bool:
    column, sign, slope = claim.column, claim.sign, linear.slopes[feature]
    if sign.turns:
        raise InputError(
            f"The SVM's score is a straight line in {column.name!r}, so it has no {sign.shape}. "
            "Check 1 or -1, or fit a forest or boosting."
        )
    low, high = linear.limits(feature)
    varies = low < high and (column.kind != "ordered" or len(column.levels) > 1)
    reach = slope * np.array([low, high]) if slope else np.zeros(2)
    return bool(varies and sign.direction * slope < 0) or any(
        (rank * (linear.term(feature, np.array([code])) - reach) < 0).any()
        for code, rank in sign.ranked.items()
    )
