"""Every feature's effect with the others held fixed, from one regression, and the shape that it supports.

The regression has a broken line for each feature. One more term carries what boosting has learned of their
interactions, so that a feature gets no credit for those of its correlated neighbours. Near copies cannot
be held fixed for each other, so they move together.
"""

from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.optimize import nnls
from scipy.sparse.csgraph import connected_components
from scipy.special import fdtrc, ndtri

from upslope import progress
from upslope.arrays import Floats
from upslope.data.spread import sample_rows
from upslope.data.ties import FEWEST_ROWS, NEAR_COPY, ROWS, matching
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

_TARGET = -1  # Its name among the features' places.

BOOSTED_ROWS = 20_000
AVERAGED_ROWS = 200
EFFECT_ROWS = 1000
LEAST_ARM = 0.05  # The shorter side of a turn, as a share of the longer.
STRONG = 0.3  # From this rank correlation with the target, a feature's effect is strong when taken alone.


@dataclass(frozen=True)
class Trend:
    """A `Finding`, and the effect that it is about."""

    shape: Shape
    clear: bool
    strength: float
    effect: Effect = field(compare=False, repr=False)
    copies: tuple[str, ...] = ()  # the near copies that move with the feature
    alone: int = 0  # the direction of a strong effect that the feature has when the others are ignored

    def opposes(self, sign: SignLike) -> bool:
        """Whether the data contradict a sign, or lean against it. One direction is half of any turn."""
        sign, own = Sign.of(sign).unbent, Sign(self.shape)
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
    names, trends = sample.schema.names, {}
    alike = _rank_correlations(sample, list(ramps.slices))
    for feature, copies in _near_copies(alike.drop(index=_TARGET, columns=_TARGET)).items():
        mix = _moved_together(sample, ramps, feature, copies, len(fit.coefficients))
        rises, alone = mix @ fit.coefficients, _strong_direction(sample, alike[_TARGET][feature], clear)
        found, effect = Finding("free", False, 0.0), _effect(sample, ramps, fit, feature, rises)
        if len(rises):
            found = best_shape(
                rises, fit.covariance(mix), fit.freedom, clear, _goes_both_ways(effect.average)
            )
        # A direction that the feature shows strongly on its own was not picked from many by chance.
        if alone and Sign(found.shape).direction == alone:
            found = found._replace(clear=True)
        trends[names[feature]] = Trend(*found, effect, tuple(names[other] for other in copies), alone)
    return trends


def _rank_correlations(sample: Sample, features: list[int]) -> pd.DataFrame:
    """Between these features and the target, in a sample that is drawn by weight."""
    rows = sample_rows(len(sample.y), ROWS, sample.balanced().weights)
    values = np.column_stack([sample.ordinary[rows][:, features], sample.y[rows]])
    return pd.DataFrame(values, columns=[*features, _TARGET]).rank().corr(min_periods=FEWEST_ROWS).fillna(0)


def _strong_direction(sample: Sample, correlation: float, clear: float) -> int:
    """0 unless the correlation is both large and far beyond chance."""
    least = max(STRONG, (clear + 1) / np.sqrt(min(sample.informative_rows, sample.groups.max() + 1)))
    return int(np.sign(correlation)) if abs(correlation) >= least else 0


def _near_copies(alike: pd.DataFrame) -> dict[int, dict[int, bool]]:
    """For each feature: its near copies and theirs, and whether each rises with it."""
    features, correlations = [*map(int, alike.columns)], alike.to_numpy()
    sets = connected_components(np.abs(correlations) >= NEAR_COPY)[1]
    return {
        feature: {
            features[other]: bool(correlations[place, other] > 0)
            for other in np.flatnonzero(sets == sets[place])
            if other != place
        }
        for place, feature in enumerate(features)
    }


def _moved_together(
    sample: Sample, ramps: Ramps, feature: int, copies: dict[int, bool], width: int
) -> Floats:
    """(stretches, coefficients): how far each ramp climbs as the feature crosses each of its stretches."""
    knots, values = ramps.knots[feature], sample.ordinary
    mix = np.zeros((len(knots) - 1, width))
    mix[:, ramps.slices[feature]] = np.eye(len(mix))
    for other, rising in copies.items():
        if (~np.isnan(values[:, [feature, other]])).all(axis=1).any():
            steps = np.arange(len(ramps.knots[other]))
            reached = matching(values[:, feature], values[:, other], knots, rising)
            heights = (np.interp(reached, ramps.knots[other], steps)[:, None] - steps[:-1]).clip(0, 1)
            mix[:, ramps.slices[other]] = np.diff(heights, axis=0)
    return mix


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
        raw = sum_trees(ensemble.trees, scored, 1)
        traces = trace_bins(ensemble, training.binned[usual], ordered)
        for feature, curves in zip(ordered, traces, strict=True):
            raw -= curves.mean(axis=0)[np.minimum(scored[:, feature], counts[feature])]
        found[fold.scored] = raw - raw.mean()

    run_tasks(fill, dealt_folds(sample.y, sample.groups, sample.loss, seed=0))
    return found


def _effect(sample: Sample, ramps: Ramps, fit: Regression, feature: int, rises: Floats) -> Effect:
    """The mean response at each knot of the feature, over rows that have it."""
    column = sample.schema.columns[feature]
    knots = ramps.knots[feature]
    heights = np.append(0, rises.cumsum())
    if len(knots) == 1:
        knots, heights = np.append(knots, knots + abs(knots) + 1), np.zeros(2)
    present = 1.0 - np.isnan(sample.ordinary[:, feature])
    rows = sample_rows(len(present), EFFECT_ROWS, present if present.any() else None)
    others = fit.raw[rows] - rises @ ramps.heights(rows)[ramps.slices[feature]]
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
