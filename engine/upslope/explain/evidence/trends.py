"""Every feature's effect with the others held fixed, from one regression, and the shape that it supports.

The regression has a broken line for each feature. One more term carries what boosting has learned of their
interactions, so that a feature gets no credit for those of its correlated neighbours.
"""

from dataclasses import dataclass, field

import numpy as np

from upslope import progress
from upslope.arrays import Floats
from upslope.data.describe.sampling import sample_rows
from upslope.explain.curves import Effect
from upslope.explain.evidence.regression import Ramps, Regression, regress
from upslope.explain.evidence.sample import Sample
from upslope.explain.evidence.shapes import Finding, best_shape
from upslope.explain.evidence.signed_fits import dealt_folds, small_trees
from upslope.explain.exact.ensemble_curves import trace_bins
from upslope.kernels.parallel import run_tasks
from upslope.model.estimator import inverse_link
from upslope.model.signs import Shape, Sign, SignLike
from upslope.trees.boosted.booster import boost
from upslope.trees.boosted.folds import Fold
from upslope.trees.boosted.losses import LOSSES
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
    """A broken line overshoots beside a sharp step, by much in log-odds but by little in the response."""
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
