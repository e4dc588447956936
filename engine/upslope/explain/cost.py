"""How much accuracy one model gives up against another on the same rows, with a paired bootstrap."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from upslope.arrays import Floats, Ints
from upslope.errors import InputError
from upslope.explain.metrics import Metric, by_position
from upslope.kernels.parallel import run_tasks
from upslope.model.frames import as_column

LEVEL = 0.95
BATCHES, BATCH_RESAMPLES = 25, 40
BATCH_ROWS = 20_000  # A batch resamples about this many rows at most, so that time stops growing there.
ROUNDING = 1e-12  # Of a score: equal ones that were summed in another order differ by less.
LARGE = 0.2  # Of the baseline's score.


@dataclass(frozen=True)
class Difference:
    """`cost` and its interval are positive where the constrained model is worse.

    If `relative`, they are shares of the baseline's error. Otherwise they are in the metric's own points.
    """

    metric: str
    baseline: float
    constrained: float
    cost: float
    low: float
    high: float
    relative: bool
    higher_is_better: bool = False

    @property
    def is_cost(self) -> bool:
        return self.low > 0

    @property
    def is_gain(self) -> bool:
        return self.high < 0

    @property
    def is_unclear(self) -> bool:
        """Whether there seems to be a cost, which could be anything from nothing to a large one."""
        return self.low <= 0 < self.cost and self.share(self.high) > LARGE

    def share(self, cost: float) -> float:
        """A cost, or an end of its interval, as a share of the baseline's score."""
        return cost if self.relative else cost / (self.baseline or cost)


def compare(
    metric: Metric,
    y: ArrayLike,
    constrained: ArrayLike,
    baseline: ArrayLike,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Difference:
    """Score two models' responses, and resample the rows, or whole `groups`, for both alike.

    On a large table each batch takes its own m of the n groups, and its deviations shrink by √(m / n).
    """
    y, constrained, baseline, weights = by_position(y, constrained, baseline, weights)
    group_of = numbered(groups, len(y))
    if not group_of.any():  # One group would be drawn every time, and any difference would look certain.
        group_of = np.arange(len(y))
    n_groups = int(group_of.max()) + 1
    n_drawn = min(n_groups, max(BATCH_ROWS * n_groups // len(y), 30))
    worse = -1 if metric.higher_is_better else 1

    def deviations(batch: int) -> Floats:
        random = np.random.default_rng(batch)
        place = np.full(n_groups, -1)
        place[random.choice(n_groups, n_drawn, replace=False)] = np.arange(n_drawn)
        rows = np.flatnonzero(place[group_of] >= 0)
        first, second = (metric.prepare(y[rows], predicted[rows]) for predicted in (constrained, baseline))
        places, own = place[group_of[rows]], weights[rows]
        found = np.empty(BATCH_RESAMPLES + 1)
        for resample in range(len(found)):
            counts = np.bincount(random.integers(n_drawn, size=n_drawn), minlength=n_drawn)
            drawn = own * counts[places] if resample else own
            found[resample] = worse * (first(drawn) - second(drawn))
        return (found[1:] - found[0]) * np.sqrt(n_drawn / n_groups)

    spread = np.concatenate(run_tasks(deviations, range(BATCHES)))
    spread = spread[np.isfinite(spread)]  # AUC is undefined on a resample of one class.
    ends = np.quantile(spread, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]) if len(spread) else np.full(2, np.nan)
    # A bootstrap understates the variance of few draws by (n - 1) / n.
    widening = student_factor(n_groups) * np.sqrt(n_groups / max(n_groups - 1, 1))
    scores = metric(y, baseline, weights), metric(y, constrained, weights)
    relative = not metric.higher_is_better and scores[0] > 0
    costs = worse * (scores[1] - scores[0]) + np.append(0, ends * widening)
    costs[np.abs(costs) < ROUNDING * scores[0]] = 0
    cost, low, high = np.maximum(costs / scores[0], -1) if relative else costs
    return Difference(
        metric.name, *scores, float(cost), float(low), float(high), relative, metric.higher_is_better
    )


def numbered(groups: ArrayLike | None, n_rows: int) -> Ints:
    """Each row's group from 0. Without groups, each row is one."""
    if groups is None:
        return np.arange(n_rows)
    groups = np.ravel(as_column(groups))
    if np.size(groups) != n_rows:
        raise InputError(f"There are {n_rows} rows but groups has {np.size(groups)}. Give one group a row.")
    return pd.factorize(groups, use_na_sentinel=False)[0]


def student_factor(n_draws: int) -> float:
    """How much wider Student's interval is than the normal one, when this many draws give the variance."""
    upper = (1 + LEVEL) / 2
    return float(stdtrit(max(n_draws - 1, 1), upper) / ndtri(upper))
