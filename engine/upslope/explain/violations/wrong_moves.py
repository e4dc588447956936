"""Each row's largest move against a claim, and the turn that suits the rows best."""

from collections.abc import Callable

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.explain.curves import Curves, trace
from upslope.model.claim import Claim
from upslope.model.estimator import Model
from upslope.model.signs import FREE, Sign


def claim_on(model: Model, matrix: Floats, feature: int, sign: Sign) -> Claim:
    """A peak or a valley without a turn gets the one that these rows' curves break least, if at all."""
    claim = Claim.of(model.schema_.columns[feature], sign)
    if not claim.lacks_turn:
        return claim
    costs = np.zeros(1)
    for span in model.structure().row_spans(len(matrix), feature):
        curves = trace(model, matrix[span], feature)
        costs = costs + curves.turn_costs(sign)
    learned = model.signs_.get(claim.column.name, FREE).turn
    return claim._replace(turn=curves.cheapest_turn(costs, learned))


def largest_moves(
    curves: Curves, rows: Ints, claim: Claim, real: Callable[[Floats], Floats] = np.asarray
) -> tuple[Floats, Floats]:
    """These rows' worst move between any two values, in `real` units, and its (rows, 2) ends, lower first."""
    heights, each = real(curves.individual[rows]), np.arange(len(rows))
    sizes, ends = [], []
    for points, direction in claim.stretches(curves.borders):
        rising, values = direction * heights[:, points], curves.points[points]
        drops = np.maximum.accumulate(rising, axis=1) - rising
        last, places = drops.argmax(axis=1), np.arange(len(values))
        first = np.where((drops == 0) & (places <= last[:, None]), places, 0).max(axis=1)
        sizes.append(drops[each, last])
        ends.append(values[np.column_stack([first, last])])
    for code, rank in claim.sign.ranked.items():
        beyond = rank * (heights - real(curves.apart([code])[rows]))
        sizes.append(beyond.max(axis=1))
        ends.append(np.column_stack([np.full(len(rows), code), curves.points[beyond.argmax(axis=1)]]))
    worst = np.argmax(sizes, axis=0), each
    return np.array(sizes)[worst], np.sort(np.array(ends)[worst])
