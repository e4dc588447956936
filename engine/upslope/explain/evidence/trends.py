"""Every feature's effect with the others held fixed, from one regression, and the shape that it supports.

The regression has a broken line for each feature. One more term carries what boosting has learned of their
interactions, so that a feature gets no credit for those of its correlated neighbours.
"""

from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import nnls
from scipy.special import fdtrc, ndtri

from upslope import progress
from upslope.arrays import Floats
from upslope.data.spread import sample_rows
from upslope.explain.curves import Effect
from upslope.explain.evidence.regression import Ramps, Regression, regress
from upslope.explain.evidence.sample import Sample, dealt_folds, small_trees
from upslope.kernels.parallel import run_tasks
from upslope.model.output import inverse_link
from upslope.model.signs import Shape, Sign, SignLike
from upslope.trees.boosted.booster import boost
from upslope.trees.boosted.folds import Fold
from upslope.trees.boosted.losses import LOSSES
from upslope.trees.exact.tracing import trace_bins
from upslope.trees.prediction import sum_trees

BOOSTED_ROWS = 20_000
AVERAGED_ROWS = 200
EFFECT_ROWS = 1000
LEAST_ARM = 0.05  # The shorter side of a turn, as a share of the longer.


@dataclass(frozen=True)
class Trend:
    """A `Finding`, and the effect that it is about."""

    shape: Shape
    clear: bool
    strength: float
    effect: Effect = field(compare=False, repr=False)

    def opposes(self, sign: SignLike) -> bool:
        """Whether the data contradict a sign, or lean against it. One direction is half of any turn."""
        sign, own = Sign.of(sign), Sign(self.shape)
        if not sign or not own:
            return bool(sign) and self.clear
        return sign.shape != self.shape and (own.turns or not sign.turns)


def find_trends(sample: Sample, clear: float) -> dict[str, Trend]:
    """Of the features that can take a sign. `clear` is the strength from which one is more than a lean."""
    sample = sample.by_group()
    with progress.stage(0, 0.5):
        interactions = _interactions(sample.balanced())
    ramps = Ramps.of(sample)
    with progress.stage(0.5, 1):
        fit = regress(sample, ramps, interactions)
    trends = {}
    for feature, part in ramps.slices.items():
        found, effect = Finding("free", False, 0.0), _effect(sample, ramps, fit, feature)
        if len(rises := fit.coefficients[part]):
            found = best_shape(
                rises, fit.covariance(part), fit.freedom, clear, _goes_both_ways(effect.average)
            )
        trends[sample.schema.columns[feature].name] = Trend(*found, effect)
    return trends


def _goes_both_ways(curve: Floats) -> bool:
    """Judged on the response, since beside a sharp step a broken line can overshoot far in log-odds."""
    fall, rise = ((np.maximum.accumulate(each) - each).max() for each in (curve, -curve))
    return bool(min(fall, rise) > LEAST_ARM * max(fall, rise))


def _interactions(sample: Sample) -> Floats:
    """Each row's out-of-fold boosted output, less the average effect of each feature that can take a sign."""
    training, found = sample.training(), np.empty(len(sample.y))
    ordered, counts = np.flatnonzero(~training.bins.categorical).tolist(), training.bins.counts
    free = np.zeros(len(counts), np.int8)

    def fill(fold: Fold) -> None:
        rows = fold.fitted[sample_rows(len(fold.fitted), BOOSTED_ROWS)]
        rows = np.sort(rows) if LOSSES[sample.loss].takes(sample.y[rows]) else fold.fitted
        ensemble = boost(training.take(rows), free, small_trees(len(rows), sample.loss), n_jobs=1)
        scored, usual = training.binned[fold.scored], rows[sample_rows(len(rows), AVERAGED_ROWS)]
        raw, traces = (
            sum_trees(ensemble.trees, scored, 1),
            trace_bins(ensemble, training.binned[usual], ordered),
        )
        for feature, curves in zip(ordered, traces, strict=True):
            raw -= curves.mean(axis=0)[np.minimum(scored[:, feature], counts[feature])]
        found[fold.scored] = raw - raw.mean()

    run_tasks(fill, dealt_folds(sample.y, sample.groups, sample.loss, seed=0))
    return found


def _effect(sample: Sample, ramps: Ramps, fit: Regression, feature: int) -> Effect:
    """The mean response at each knot, over rows that have the feature."""
    column, knots, part = sample.schema.columns[feature], ramps.knots[feature], ramps.slices[feature]
    heights = np.append(0, fit.coefficients[part].cumsum())
    if len(knots) == 1:
        knots, heights = np.append(knots, knots + abs(knots) + 1), np.zeros(2)
    present = 1.0 - np.isnan(sample.ordinary[:, feature])
    rows = sample_rows(len(present), EFFECT_ROWS, present if present.any() else None)
    others = fit.raw[rows] - fit.coefficients[part] @ ramps.heights(rows)[part]
    responses = inverse_link(LOSSES[sample.loss].link, others[:, None] + heights)
    return Effect(column, knots, None, np.average(responses, axis=0, weights=sample.weights[rows]), np.nan)


LEAN = 1.96  # The standard errors from which the data lean one way.
TURN = 2.2  # The standard errors by which a peak or a valley must beat both directions.
BLEMISH = 0.08  # A turn that explains less than this share of an effect leaves its direction standing.
ZIGZAG = 0.25  # If one turn leaves more than this share of it unexplained, there are several.


class Finding(NamedTuple):
    shape: Shape  # "free" if none stands out or, if clear, none fits
    clear: bool  # Otherwise the data only lean that way.
    strength: float  # in standard errors


def best_shape(
    rises: Floats, covariance: Floats, freedom: float, clear: float, may_turn: bool = True
) -> Finding:
    """The shape that the estimated rises support, by order-restricted tests.

    A shape's *misfit* is the squared distance, in standard errors, from the rises to the nearest that it
    allows. `clear` is the strength from which a finding is more than a lean.
    """
    count = len(rises)
    whitening = linalg.inv(linalg.cholesky(covariance, lower=True))
    target = whitening @ rises

    def misfit(n_rising: int, first: int = 1) -> float:
        directions = np.where(np.arange(count) < n_rising, first, -first)
        return float(nnls(whitening * directions, target)[1] ** 2)

    def strength(gain: float) -> float:
        return _standard_errors(gain, count, freedom)

    flat, up, down = float(target @ target), misfit(count), misfit(0)
    peak, valley = (min(misfit(turn, first) for turn in range(count + 1)) for first in (1, -1))
    straight, turning = min(up, down), min(peak, valley)
    turn = strength(straight - turning)
    if may_turn and turn > TURN and straight > BLEMISH * flat and strength(flat - turning) > clear + 0.3:
        zigzags = turning > ZIGZAG * flat and strength(turning) > clear + 1
        return Finding("free" if zigzags else "peak" if peak < valley else "valley", True, turn)
    way = strength(abs(up - down))
    return Finding("free" if way < LEAN else "up" if up < down else "down", way > clear, way)


def _standard_errors(gain: float, n_rises: int, freedom: float) -> float:
    """The normal quantile that is as unlikely as this gain in misfit from a direction, if there is no effect.

    The gain is then a mixture of chi-squares, weighted by the chance that so many rises have the right sign
    (Bartholomew's test for ordered means). F stands in for chi-square, since the variance is estimated.
    """
    chances = reduce(np.convolve, ([1 - 1 / size, 1 / size] for size in range(2, n_rises + 2)), np.ones(1))
    counts = np.arange(1, n_rises + 1)
    tail = chances[1:] @ fdtrc(counts, freedom, max(gain, 0) / counts)
    return max(float(-ndtri(max(tail, 1e-300))), 0.0)
