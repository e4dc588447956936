"""How much accuracy one model gives up against another on the same rows, with a paired bootstrap."""

from dataclasses import dataclass

import numpy as np

from upslope.arrays import Floats, Ints
from upslope.explain.metrics import Metric
from upslope.parallel import run_tasks

LEVEL = 0.95
BATCHES, BATCH_RESAMPLES = 25, 40
BATCH_ROWS = 20_000  # A batch resamples about this many rows at most, so that time stops growing there.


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


def compare(
    metric: Metric,
    y: Floats,
    constrained: Floats,
    baseline: Floats,
    weights: Floats | None = None,
    groups: Ints | None = None,
) -> Difference:
    """Score two models' responses, and resample the rows, or whole `groups` numbered from 0, for both alike.

    On a large table each batch takes its own m of the n groups, and its deviations shrink by √(m / n).
    """
    row_weights = np.ones(len(y)) if weights is None else weights
    group_of = np.arange(len(y)) if groups is None else groups
    n_groups = int(group_of.max()) + 1
    n_drawn = min(n_groups, max(BATCH_ROWS * n_groups // len(y), 30))
    worse = -1 if metric.higher_is_better else 1

    def deviations(batch: int) -> Floats:
        random = np.random.default_rng(batch)
        place = np.full(n_groups, -1)
        place[random.choice(n_groups, n_drawn, replace=False)] = np.arange(n_drawn)
        rows = np.flatnonzero(place[group_of] >= 0)
        first, second = (metric.prepare(y[rows], predicted[rows]) for predicted in (constrained, baseline))
        places, own = place[group_of[rows]], row_weights[rows]
        found = np.empty(BATCH_RESAMPLES + 1)
        for resample in range(len(found)):
            counts = np.bincount(random.integers(n_drawn, size=n_drawn), minlength=n_drawn)
            drawn = own * counts[places] if resample else own
            found[resample] = worse * (first(drawn) - second(drawn))
        return (found[1:] - found[0]) * np.sqrt(n_drawn / n_groups)

    spread = np.concatenate(run_tasks(deviations, range(BATCHES)))
    spread = spread[np.isfinite(spread)]  # AUC is undefined on a resample of one class.
    ends = np.quantile(spread, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]) if len(spread) else np.full(2, np.nan)
    scores = metric(y, baseline, weights), metric(y, constrained, weights)
    relative = not metric.higher_is_better and scores[0] > 0
    cost, low, high = (worse * (scores[1] - scores[0]) + np.append(0, ends)) / (scores[0] if relative else 1)
    return Difference(
        metric.name, *scores, float(cost), float(low), float(high), relative, metric.higher_is_better
    )
