"""A feature's rule as linear inequalities on its coefficients, and the curve that keeps it exactly."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from upslope.arrays import Floats
from upslope.model.claim import Claim
from upslope.model.signs import Turn
from upslope.smooth.basis import Layout
from upslope.smooth.curve import Curve


def inequalities(layout: Layout, claim: Claim) -> Floats:
    """(m, coefficients): the rule holds where this matrix times the coefficients is nowhere negative."""
    sign, knots, unit = claim.sign, layout.knots, np.eye(layout.size)
    heights = unit[: len(knots)]
    slopes = np.diff(heights, axis=0) / np.diff(knots)[:, None]
    rows = [sign.bend * np.diff(slopes, axis=0)]
    if sign.bend:  # The slopes are in order, so only the last or the first can go the wrong way.
        slopes = slopes[-1:] if sign.bend * sign.direction < 0 else slopes[:1]
        rows.append(sign.direction * slopes)
    else:
        way = sign.first_direction
        rows += [way * slopes[knots[:-1] < claim.turn], -way * slopes[knots[1:] > claim.turn]]
    for code, rank in sign.ranked.items():
        rows.append(rank * (unit[len(knots) + layout.column.codes.index(code)] - heights))
    matrix = np.vstack(rows)
    sizes = np.abs(matrix).max(axis=1)
    return matrix[sizes > 0] / sizes[sizes > 0, None]


def nearest_allowed(factor: Floats, free: Floats, rules: Floats) -> tuple[Floats, float]:
    """The x with `rules @ x ≥ 0` that is nearest to `free` in the norm |factor.T @ x|, and that distance.

    `factor` is lower triangular. The dual problem is one of non-negative least squares.
    """
    if (rules @ free >= 0).all():
        return free, 0.0
    directions = solve_triangular(factor, rules.T, lower=True, check_finite=False)
    directions /= np.linalg.norm(directions, axis=0)
    move = directions @ nnls(directions, -factor.T @ free, maxiter=30 * len(rules))[0]
    moved = free + solve_triangular(factor, move, lower=True, trans="T", check_finite=False)
    return moved, float(np.linalg.norm(move))


def likely_turn(layout: Layout, claim: Claim, free: Floats, covariance: Floats) -> Turn:
    """Near a flat top many knots fit alike and the best is mostly noise, so take the middle likely one."""
    steadied = covariance + 1e-8 * covariance.max() * np.eye(len(free))
    factor = np.linalg.cholesky(np.linalg.inv(steadied))
    rules = (inequalities(layout, claim._replace(turn=knot)) for knot in layout.knots)
    misfits = np.array([nearest_allowed(factor, free, each)[1] ** 2 for each in rules])
    likelihood = np.exp((misfits.min() - misfits) / 2).cumsum()
    return layout.column.value(layout.knots[likelihood.searchsorted(likelihood[-1] / 2)])


def curve_of(layout: Layout, claim: Claim, heights: Floats, errors: Floats, trend: Floats | None) -> Curve:
    """The curve through these coefficients, rid of the solver's rounding errors against the rule.

    With `trend`, the rows' weight at each coefficient, it goes on past its last knot at its average slope.
    """
    column, knots = layout.column, layout.knots
    if column.kind == "category":
        places = layout.positions(np.append(np.arange(len(column.levels)), np.nan)).astype(np.intp)
        return replace(Curve.flat(column), apart=heights[places], errors=np.append(0, errors[places]))
    ordinary, apart = heights[: len(knots)], heights[len(knots) :].copy()
    onward = 0.0
    if trend is not None and len(knots) > 1 and (mass := trend[: len(knots)]).all():
        offsets = knots - np.average(knots, weights=mass)
        onward = float((mass * offsets) @ ordinary / ((mass * offsets) @ offsets))
    slopes = _allowed_slopes(np.diff(ordinary) / np.diff(knots), onward, knots, claim)
    curve = Curve(column, knots, slopes, float(ordinary[0]), apart, errors)
    for code, rank in claim.sign.ranked.items():
        place = column.codes.index(code)
        apart[place] = rank * max(rank * apart[place], (rank * curve.heights).max())
    return replace(curve, apart=apart)


def _allowed_slopes(inner: Floats, onward: float, knots: Floats, claim: Claim) -> Floats:
    """With the slopes beyond both ends. They are 0 and `onward`, unless a bend needs steeper ones."""
    sign = claim.sign
    if sign.bend:
        inner = sign.bend * np.maximum.accumulate(sign.bend * inner)
        before = sign.bend * (sign.bend * inner).min(initial=0.0)
        slopes = np.concatenate(
            [[before], inner, [sign.bend * (sign.bend * inner).max(initial=sign.bend * onward)]]
        )
    else:
        slopes = np.concatenate([[0.0], inner, [onward]])
    low, high, ahead = np.append(-np.inf, knots), np.append(knots, np.inf), sign.first_direction * slopes
    is_wrong = (ahead < 0) & (low < claim.turn) | (ahead > 0) & (high > claim.turn)
    return np.where(is_wrong, 0.0, slopes) + 0.0
