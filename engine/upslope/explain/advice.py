"""Which sign do the data support for each feature, with the other features held fixed?

Boosting is cross-validated with each feature free, forced up and forced down. A sign that the data contradict
raises the error; one that they agree with does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from upslope import progress
from upslope.arrays import Floats
from upslope.explain import metrics
from upslope.explain.cost import LEVEL, Difference, student_factor
from upslope.explain.evidence.sample import Sample
from upslope.explain.evidence.signed_fits import Trials
from upslope.kernels.parallel import run_tasks
from upslope.model.estimator import Model, inverse_link
from upslope.model.schema import Rows
from upslope.trees.boosted.losses import LOSSES, LossName

MOST_FEATURES = 40
MOST_ROWS = 20_000
MOST_WORK = 8_000_000  # rows × features²: there are three trials a feature, and each reads every feature.

FALSE_ALARMS = 0.1  # Shared between the features: sets how many standard errors a sign's harm must reach.
LEAST_CLEAR = 2.2  # But never fewer than this.
LEAN_MARGIN = 0.4  # More standard errors for a direction's lean, whose error cross-fitting understates.
BOTH_LEAN = 2.0  # Standard errors that the rows must lean against the better sign too, to reject both,
BOTH_SHARE = 0.1  # and its share of the worse sign's harm. Less is a blemish on a clear direction.
EFFECT_SHARE = 0.01  # So is less than this share of the feature's effect, which a near copy may take over.

Suggestion = Literal["up", "down", "unclear", "neither"]
SIGNS: dict[Suggestion, int] = {"up": 1, "down": -1, "unclear": 0, "neither": 0}


@dataclass(frozen=True)
class Evidence:
    """What forcing one feature up, or down, does to the cross-validated error."""

    suggestion: Suggestion
    up: Difference
    down: Difference
    correlation: float  # of ranks, with the target, ignoring the other features

    @property
    def sign(self) -> int:
        return SIGNS[self.suggestion]

    def under(self, sign: int) -> Difference:
        return self.up if sign > 0 else self.down

    def fights(self, sign: int) -> bool:
        """Whether the data contradict a sign."""
        return bool(sign) and (self.suggestion == "neither" or self.sign == -sign)


@dataclass(frozen=True, eq=False)
class Advice:
    evidence: dict[str, Evidence]  # in the table's order
    untested: tuple[str, ...]  # could take a sign, but matter least in a table too wide to test them all
    model: Model  # an unconstrained fit like the trials', to draw effects from
    n_rows: int
    n_folds: int

    @property
    def signs(self) -> dict[str, int]:
        """The suggested signs, with 0 for a tested feature that should stay free."""
        return {name: evidence.sign for name, evidence in self.evidence.items()}


def advise(
    X: Rows,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    loss: LossName = "squared_error",
    groups: ArrayLike | None = None,
    include: Sequence[str] = (),
) -> Advice:
    """Suggest a sign for every feature that can take one. Give it training rows only.

    Use `loss="log_loss"` for a yes/no target. Rows with equal `groups` stay in one fold. A large table is
    sampled, and of a wide one only the features that matter most are tested, those in `include` first.
    """
    whole = Sample.of(X, y, sample_weight, loss, groups)
    for name in include:
        whole.schema.index(name)
    width = min(len(whole.schema.columns), MOST_FEATURES)
    sample = whole.thinned(min(MOST_ROWS, MOST_WORK // width**2))
    if len(whole.schema.columns) > MOST_FEATURES:
        with progress.stage(0, 0.1, "Finding the features that matter most"):
            sample = sample.narrowed(MOST_FEATURES, include)
    tested = [index for index, column in enumerate(sample.schema.columns) if column.kind != "category"]

    with progress.stage(0.1 * (width < len(whole.schema.columns)), 0.3, "Learning every feature's effect"):
        balanced = sample.balanced()
        trials = Trials.prepare(balanced.training(), sample.groups, loss)
    signable = [column.name for column in whole.schema.columns if column.kind != "category"]
    clear = max(LEAST_CLEAR, -ndtri(FALSE_ALARMS / max(len(signable), 1)))
    with progress.stage(0.3, 0.95, "Trying each feature with ↑ and with ↓"):
        weighed = run_tasks(lambda index: _weighed(balanced, index, clear, trials.run(index)), tested)
    evidence = {sample.schema.columns[index].name: each for index, each in zip(tested, weighed, strict=True)}
    untested = tuple(name for name in signable if name not in evidence)
    n_folds = len(trials.folds) // trials.repeats
    return Advice(evidence, untested, sample.fitted(trials.settings), len(sample.y), n_folds)


def _weighed(sample: Sample, feature: int, clear: float, raw: Floats) -> Evidence:
    loss = LOSSES[sample.loss]
    metric = metrics.metric_of(loss)
    without, freed, raised, lowered = raw

    def loss_of(outputs: Floats) -> Floats:
        return loss.errors(sample.y, inverse_link(loss.link, outputs))

    def leans(start: Floats, step: Floats, errors: float) -> bool:
        """A score test: is the loss clearly lower half a step on from `start` than half a step back?"""
        gain, error = _mean_and_error(loss_of(start - step / 2) - loss_of(start + step / 2), sample)
        return gain > errors * error

    free, up, down = loss_of(raw[1:])
    baseline = np.average(free, weights=sample.weights)

    def difference(forced: Floats) -> Difference:
        rise, error = _mean_and_error(forced - free, sample)
        reach = ndtri((1 + LEVEL) / 2) * error
        levels = np.maximum(baseline + np.array([0, rise, rise - reach, rise + reach]), 0)
        start, *ends = np.sqrt(levels) if metric is metrics.RMSE else levels
        cost, low, high = (float((end - start) / (start or 1)) for end in ends)
        return Difference(metric.name, float(start), float(ends[0]), cost, low, high, bool(start > 0))

    rising = np.average(down - up, weights=sample.weights) > 0
    better, worse = (raised, lowered) if rising else (lowered, raised)
    kept, broken = (up, down) if rising else (down, up)
    (least, _), (most, most_error), (gap, gap_error) = (
        _mean_and_error(rise, sample) for rise in (kept - free, broken - free, broken - kept)
    )
    verdict: Suggestion = "unclear"
    both = (
        most > clear * most_error and least > BOTH_SHARE * most and leans(better, freed - better, BOTH_LEAN)
    )
    if both and least > EFFECT_SHARE * np.average(loss_of(without) - free, weights=sample.weights):
        verdict = "neither"
    elif gap > max(gap_error, both * least) and leans(without, better - worse, clear + LEAN_MARGIN):
        verdict = "up" if rising else "down"
    return Evidence(verdict, difference(up), difference(down), _correlation(sample, feature))


def _mean_and_error(values: Floats, sample: Sample) -> tuple[float, float]:
    """A weighted mean and its standard error, with each group as one draw, widened if they are few."""
    shares = sample.weights / sample.weights.sum()
    mean = float(shares @ values)
    by_group = np.bincount(sample.groups, shares * (values - mean))
    count = len(by_group)
    return mean, float(np.linalg.norm(by_group) * np.sqrt(count / (count - 1))) * student_factor(count)


def _correlation(sample: Sample, feature: int) -> float:
    present = ~np.isnan(sample.matrix[:, feature])
    both = np.array([sample.matrix[present, feature], sample.y[present]])
    if not (both != both[:, :1]).any(axis=1).all():
        return 0.0
    weights = sample.weights[present]
    ranks = []
    for values in both:
        places = np.unique(values, return_inverse=True)[1]
        totals = np.bincount(places, weights)
        ranks.append((totals.cumsum() - totals / 2)[places])
    covariance = np.cov(ranks, aweights=weights)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
