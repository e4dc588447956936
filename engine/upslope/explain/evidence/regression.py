"""A generalised linear fit of broken lines, with standard errors that allow for weights and groups.

Each term is a *ramp*, which climbs from 0 to 1 over one stretch of a feature's values. Its coefficient is the
effect's rise over that stretch. Levels, missing values and codes get ramps too, in no meaningful order.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.special import logit

from upslope import progress
from upslope.arrays import Floats, Ints
from upslope.explain.evidence.sample import Sample
from upslope.kernels.parallel import spans
from upslope.model.output import inverse_link
from upslope.trees.boosted.losses import LOSSES, Loss

MOST_STRETCHES = 8
ROWS_A_RAMP = 12
MOST_LEVELS = 150  # Shared between the categories. Rarer levels are pooled.
TAIL = 0.002  # Values beyond these quantiles count as the quantile, so that a wild one has no leverage.
BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Ramps:
    """The design matrix, stored by *scale*: a feature's ordinary values, or its levels, gaps and codes."""

    knots: dict[int, Floats]  # by feature that can take a sign: the values that bound its stretches
    slices: dict[int, slice]  # by the same features: their ramps
    positions: Floats  # (scales, rows) how many of a scale's ramps each row has climbed
    scales: Ints  # (ramps,) each one's scale
    starts: Floats  # (ramps,) the position at which each starts to climb

    @classmethod
    def of(cls, sample: Sample) -> Self:
        columns, n_groups = sample.schema.columns, sample.groups.max() + 1
        a_feature = sample.informative_rows / ROWS_A_RAMP / len(columns)
        n_stretches = int(np.clip(min(a_feature, np.cbrt(n_groups)), 2, MOST_STRETCHES))
        n_categories = sum(column.kind == "category" for column in columns)
        n_levels = int(np.clip(min(3 * a_feature, MOST_LEVELS / max(n_categories, 1)), 3, MOST_LEVELS))
        knots, slices, positions, sizes = {}, {}, [], list[int]()
        for feature, (column, values) in enumerate(zip(columns, sample.matrix.T, strict=True)):
            states = values
            if column.kind != "category":
                ordinary = column.ordinary(values)
                own = knots[feature] = _knots(ordinary[np.isfinite(ordinary)], n_stretches)
                slices[feature] = slice(sum(sizes), sum(sizes) + len(own) - 1)
                climbed = np.interp(ordinary, own, np.arange(len(own)))
                positions.append(np.nan_to_num(climbed, nan=len(own) // 2))
                sizes.append(len(own) - 1)
                states = np.where(np.isnan(ordinary), values, np.inf)
            positions.append(_by_frequency(states, n_levels + len(column.codes)))
            sizes.append(int(positions[-1].max()))
        scales = np.repeat(np.arange(len(sizes)), sizes)
        starts = np.concatenate([np.arange(size, dtype=np.float32) for size in sizes])
        return cls(knots, slices, np.array(positions, np.float32), scales, starts)

    def __len__(self) -> int:
        return len(self.scales)

    def heights(self, rows: slice | Ints) -> Floats:
        """The design matrix for these rows, as (ramps, rows)."""
        return (self.positions[:, rows][self.scales] - self.starts[:, None]).clip(0, 1)

    def blocks(self, extra: Floats, within: slice | None = None) -> Iterator[tuple[slice, Floats]]:
        """The heights with (k, rows) further lines below them, a few rows at a time."""
        first, end = (0, self.positions.shape[1]) if within is None else (within.start, within.stop)
        for span in spans(end - first, BLOCK_ROWS):
            rows = slice(first + span.start, first + span.stop)
            yield rows, np.vstack([self.heights(rows), extra[:, rows]])


def _knots(values: Floats, n_stretches: int) -> Floats:
    """Quantiles that are denser in the tails, where values lie far apart. Ties count for little."""
    distinct, counts = np.unique(values if len(values) else np.zeros(1), return_counts=True)
    if len(distinct) <= n_stretches + 1:
        return distinct
    reach = np.minimum(counts, len(values) / n_stretches / 2).cumsum()
    even = np.linspace(0, 1, n_stretches + 1)
    shares = ((even + (1 - np.cos(np.pi * even)) / 2) / 2).clip(TAIL, 1 - TAIL)
    return np.unique(distinct[reach.searchsorted(shares * reach[-1])])


def _by_frequency(states: Floats, most: int) -> Floats:
    """0 for the commonest state, 1 for the next, and so on up to `most`."""
    _, found, counts = np.unique(states, return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), most)[found].astype(np.float64)


RIDGE = 0.1  # Weak: it only keeps copied features and perfectly separated outcomes finite.
MOST_STEPS = 25
LONGEST_STEP = 6.0  # in any row's logarithm or log-odds
SETTLED = 1.0  # The fit ends after a step whose squared length, in standard errors, is below this.
MOST_PARTS = 100
LEAST_NOISE = 1e-6  # as a share of the target's variance, so that rounding is never an effect


class Regression(NamedTuple):
    coefficients: Floats  # of the ramps, and then of the other terms
    plain: Floats  # their covariance if the rows are independent and as noisy as the loss assumes
    robust: Floats  # their sandwich covariance or, with groups, their jackknife one
    freedom: float  # the degrees of freedom of that covariance
    raw: Floats  # (rows,) the fit, before the link

    def covariance(self, mix: Floats) -> Floats:
        """That of the sums `mix @ coefficients`.

        In every direction it is the larger of the two, since the robust one is too small where rows are few.
        """
        root = linalg.cholesky(mix @ self.plain @ mix.T, lower=True)
        ratios, axes = linalg.eigh(linalg.solve(root, linalg.solve(root, mix @ self.robust @ mix.T).T))
        factor = root @ axes * np.sqrt(np.maximum(ratios, 1))
        return factor @ factor.T


def regress(sample: Sample, ramps: Ramps, covariate: Floats) -> Regression:
    """Fit rows that are sorted by group. A quantile's effects are taken to be those of the mean."""
    loss, weights = LOSSES[sample.loss], sample.weights / sample.weights.mean()
    y, mean, base, unit = sample.y, float(np.average(sample.y, weights=weights)), 0.0, 1.0
    if loss.link == "identity":
        base, unit = mean, float(y.std()) or 1.0
        y = (y - base) / unit if np.ptp(y) else np.zeros(len(y))
    elif loss.link == "log":
        y, base = y / mean, np.log(mean)
    extra = np.array([covariate / (covariate.std() or 1), np.ones(len(y))])
    coefficients, hessian, raw = _solve(loss, y, weights, ramps, extra)

    scores, curvatures = weights * _scores_and_curvatures(loss, y, raw)
    inverse = linalg.inv(hessian)
    freedom = max(len(y) - len(inverse) + RIDGE * np.trace(inverse), 1.0)
    dispersion = max(scores @ scores / curvatures.sum() * len(y) / freedom, LEAST_NOISE)
    if loss.link == "logit":  # Where the outcomes are separated, the residuals say nothing of the noise.
        dispersion = max(dispersion, min(weights[y == outcome].mean() for outcome in (0, 1)))
    if sample.groups[-1] + 1 == len(y):
        robust = inverse @ _sums(ramps.blocks(extra), scores, scores**2)[1] @ inverse * len(y) / freedom
    else:
        robust, n_parts = _jackknife(sample.groups, ramps, extra, scores, curvatures)
        freedom = min(freedom, n_parts - 1)
    covariances = unit**2 * dispersion * inverse, unit**2 * robust
    return Regression(unit * coefficients, *covariances, freedom, base + unit * raw)


def _solve(
    loss: Loss, y: Floats, weights: Floats, ramps: Ramps, extra: Floats
) -> tuple[Floats, Floats, Floats]:
    """Fisher scoring, from the mean. Return the coefficients, their hessian and the rows' fit."""
    coefficients = np.zeros(len(ramps) + len(extra))
    raw = np.full(len(y), logit(np.average(y, weights=weights)) if loss.link == "logit" else 0.0)
    for count in range(MOST_STEPS):
        scores, curvatures = weights * _scores_and_curvatures(loss, y, raw)
        gradient, hessian = _sums(ramps.blocks(extra), scores, curvatures)
        gradient, hessian = gradient - RIDGE * coefficients, hessian + RIDGE * np.eye(len(hessian))
        step = linalg.cho_solve(linalg.cho_factor(hessian), gradient)
        change = np.concatenate([step @ block for _, block in ramps.blocks(extra)])
        share = 1.0 if loss.link == "identity" else LONGEST_STEP / max(np.abs(change).max(), LONGEST_STEP)
        coefficients, raw = coefficients + share * step, raw + share * change
        progress.report(1 - 0.7 ** (count + 1))
        if loss.link == "identity" or step @ gradient <= SETTLED * (scores @ scores) / curvatures.sum():
            break
    return coefficients, hessian, raw


def _scores_and_curvatures(loss: Loss, y: Floats, raw: Floats) -> Floats:
    """Each row's score (the gradient of its log-likelihood) and its Fisher information."""
    mean = inverse_link(loss.link, raw)
    if loss.link == "log":
        factor = mean ** (1 - getattr(loss, "power", 1))
        return np.array([(y - mean) * factor, mean * factor])
    return np.array([y - mean, mean * (1 - mean) if loss.link == "logit" else np.ones(len(y))])


def _sums(
    blocks: Iterable[tuple[slice, Floats]], scores: Floats, curvatures: Floats
) -> tuple[Floats, Floats]:
    """These rows' gradient and hessian."""
    gradient, hessian = np.zeros(()), np.zeros(())
    for rows, block in blocks:
        gradient = gradient + block @ scores[rows]
        block *= np.sqrt(curvatures[rows])
        hessian = hessian + block @ block.T
    return gradient, hessian


def _jackknife(
    groups: Ints, ramps: Ramps, extra: Floats, scores: Floats, curvatures: Floats
) -> tuple[Floats, int]:
    """The covariance from leaving out each set of groups in turn, and their number.

    A sandwich by group would be far too small where features vary only between a few groups.
    """
    n_parts = min(int(groups[-1]) + 1, MOST_PARTS)
    ends = (groups * n_parts // (groups[-1] + 1)).searchsorted(np.arange(n_parts + 1))
    hessian = _sums(ramps.blocks(extra), scores, curvatures)[1] + RIDGE * np.eye(len(ramps) + len(extra))
    moves = []
    for first, end in pairwise(ends):
        gradient, own = _sums(ramps.blocks(extra, slice(first, end)), scores, curvatures)
        moves.append(linalg.cho_solve(linalg.cho_factor(hessian - own), gradient))
    return np.transpose(moves) @ moves * (n_parts - 1) / n_parts, n_parts
