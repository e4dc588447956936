"""Which sign do the data support for each feature, with the other features held fixed?

One regression gives every feature's trend. Boosting is then cross-validated with each feature free, forced up
and forced down, which prices the signs and finds effects whose direction depends on other features.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtri

from upslope import progress
from upslope.arrays import Floats
from upslope.explain import metrics
from upslope.explain.cost import LEVEL, Difference, student_factor
from upslope.explain.evidence.sample import Sample, Trials
from upslope.explain.evidence.trends import Trend, find_trends
from upslope.kernels.parallel import run_tasks
from upslope.model.output import inverse_link
from upslope.model.signs import FREE, Sign, SignLike
from upslope.trees.boosted.losses import LOSSES

MOST_FEATURES = 40
MOST_ROWS = 20_000
MOST_WORK = 8_000_000  # rows × features²: there are three trials a feature, and each reads every feature.
TREND_ROWS = 10  # The trends are found in this many times as many rows.

FALSE_ALARMS = 0.05  # The chance of any false "clear" finding, divided among the features (Bonferroni).
LEAST_CLEAR = 2.6  # A clear finding never needs fewer standard errors than this.
# The data contradict both signs only if the better sign's added loss exceeds both of these shares.
BOTH_SHARE = 0.15  # of the worse sign's added loss
EFFECT_SHARE = 0.01  # of the loss added by leaving the feature out
# A peak or a valley stands if the feature alone, in this many bands, explains this share of what the better
# sign changes. Otherwise the direction depends on other features.
OWN_BANDS, OWN_SHARE = 16, 0.4

Suggestion = Literal["up", "down", "unclear", "neither"]


@dataclass(frozen=True)
class Evidence:
    """One feature's trend, and what forcing it up, or down, does to the cross-validated error."""

    trend: Trend
    up: Difference
    down: Difference
    correlation: float  # of ranks, with the target, ignoring the other features

    @property
    def rule(self) -> Sign:
        """The sign that the data clearly support, which may be a peak or a valley."""
        return Sign(self.trend.shape) if self.trend.clear else FREE

    @property
    def sign(self) -> int:
        return self.rule.direction

    @property
    def lean(self) -> int:
        """The direction that the data favour, clearly or not."""
        return Sign(self.trend.shape).direction

    @property
    def suggestion(self) -> Suggestion:
        if not self.trend.clear:
            return "unclear"
        return "up" if self.sign > 0 else "down" if self.sign else "neither"

    @property
    def in_a_word(self) -> str:
        """The suggestion, with a peak or a valley by its name."""
        return self.rule.shape if self.rule.turns else self.suggestion

    def under(self, sign: int) -> Difference:
        return self.up if sign > 0 else self.down

    def fights(self, sign: SignLike) -> bool:
        """Whether the data clearly contradict a sign."""
        return self.trend.clear and self.trend.opposes(sign)


@dataclass(frozen=True, eq=False)
class Advice:
    evidence: dict[str, Evidence]  # in the table's order
    untested: tuple[str, ...]  # could take a sign, but matter least in a table too wide to test them all
    undeclared: dict[str, tuple[float, ...]]  # numbers that look like special codes, and were taken as such
    n_rows: int

    @property
    def signs(self) -> dict[str, int]:
        """The suggested directions, with 0 for a tested feature that has none."""
        return {name: evidence.sign for name, evidence in self.evidence.items()}

    @property
    def trends(self) -> dict[str, Trend]:
        return {name: evidence.trend for name, evidence in self.evidence.items()}

    @property
    def rules(self) -> dict[str, Sign]:
        """`signs`, with the suggested peaks and valleys."""
        return {name: evidence.rule for name, evidence in self.evidence.items()}

    def __repr__(self) -> str:
        return f"Advice({ {name: evidence.in_a_word for name, evidence in self.evidence.items()} })"


def advice_on(whole: Sample, include: Sequence[str]) -> Advice:
    with progress.stage(0, 0.3):
        large, undeclared, trends = trends_in(whole, include)
    sample = large.thinned(_most_rows(large)).balanced()
    with progress.stage(0.3, 0.95, "Trying each feature with ↑ and with ↓"):
        with progress.stage(0, 0.2):
            trials = Trials.prepare(sample.training(), sample.groups, sample.loss)

        def weigh(name: str) -> Evidence:
            index = sample.schema.index(name)
            return _weighed(sample, index, trends[name], _clear(whole), trials.run(index))

        with progress.stage(0.2, 1):
            evidence = dict(zip(trends, run_tasks(weigh, list(trends)), strict=True))
    untested = tuple(name for name in _signable(whole) if name not in evidence)
    return Advice(evidence, untested, undeclared, len(large.y))


def trends_in(
    whole: Sample, include: Sequence[str] = ()
) -> tuple[Sample, dict[str, tuple[float, ...]], dict[str, Trend]]:
    """The quick part of the advice: the rows and features in use, their undeclared codes and trends."""
    for name in include:
        whole.schema.index(name)
    sample = whole.thinned(TREND_ROWS * _most_rows(whole))
    undeclared = sample.spotted_codes()
    sample = sample.with_codes(undeclared)
    if len(sample.schema.columns) > MOST_FEATURES:
        with progress.stage(0, 0.4, "Finding the features that matter most"):
            sample = sample.only(sample.thinned(_most_rows(whole)).most_telling(MOST_FEATURES, include))
    with progress.stage(0.4, 1, "Learning every feature's effect"):
        return sample, undeclared, find_trends(sample, _clear(whole)) if _signable(sample) else {}


def _most_rows(sample: Sample) -> int:
    return min(MOST_ROWS, MOST_WORK // min(len(sample.schema.columns), MOST_FEATURES) ** 2)


def _signable(sample: Sample) -> list[str]:
    return [column.name for column in sample.schema.columns if column.kind != "category"]


def _clear(sample: Sample) -> float:
    """The number of standard errors from which a finding is clear."""
    return max(LEAST_CLEAR, float(-ndtri(FALSE_ALARMS / max(len(_signable(sample)), 1))))


def _weighed(sample: Sample, feature: int, trend: Trend, clear: float, raw: Floats) -> Evidence:
    """Price both signs from the outputs of `Trials.run`, and overrule the trend if both do clear harm."""
    loss = LOSSES[sample.loss]
    metric = metrics.metric_of(loss)
    without, freed, raised, lowered = raw

    def loss_of(outputs: Floats) -> Floats:
        return loss.errors(sample.y, inverse_link(loss.link, outputs))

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
    better, kept, broken = (raised, up, down) if rising else (lowered, down, up)
    (least, error), (most, _) = (_mean_and_error(forced - free, sample) for forced in (kept, broken))
    effect = np.average(loss_of(without) - free, weights=sample.weights)
    is_one_turn = Sign(trend.shape).turns and _own_share(sample, feature, freed - better) > OWN_SHARE
    if least > max(clear * error, BOTH_SHARE * most, EFFECT_SHARE * effect) and not is_one_turn:
        trend = replace(trend, shape="free", clear=True)
    return Evidence(trend, difference(up), difference(down), _correlation(sample, feature))


def _own_share(sample: Sample, feature: int, values: Floats) -> float:
    """The share of the values' variance that the feature explains alone."""
    own = np.nan_to_num(sample.ordinary[:, feature], nan=np.inf, posinf=np.inf)
    bands = np.sort(own).searchsorted(own) * OWN_BANDS // len(own)
    means = np.bincount(bands, values) / np.bincount(bands).clip(1)
    return float(means[bands].var() / (values.var() or 1))


def _mean_and_error(values: Floats, sample: Sample) -> tuple[float, float]:
    """A weighted mean and its standard error, with each group as one draw, widened if they are few."""
    shares = sample.weights / sample.weights.sum()
    mean = float(shares @ values)
    by_group = np.bincount(sample.groups, shares * (values - mean))
    count = len(by_group)
    return mean, float(np.linalg.norm(by_group) * np.sqrt(count / (count - 1))) * student_factor(count)


def _correlation(sample: Sample, feature: int) -> float:
    """Spearman's correlation with the target, weighted."""
    present = ~np.isnan(sample.ordinary[:, feature])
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
