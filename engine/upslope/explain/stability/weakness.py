"""Which group of the held-out rows is predicted worst, and whether that is clear and large enough to say."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import isotonic_regression

from upslope.arrays import Floats, Ints
from upslope.data.dataset import Dataset
from upslope.data.leakage import gives_away
from upslope.data.split import Holdout
from upslope.explain.pair.comparison import Responses
from upslope.explain.stability import estimates
from upslope.explain.stability.estimates import Estimate, Outcomes
from upslope.explain.stability.groups import FEWEST_ROWS, Grouping, cells_of, group_columns, group_rows
from upslope.explain.stability.measures import SMALL, Measure, Measures
from upslope.kernels.parallel import run_tasks

# What is large enough to mention. A gap counts in the model's RMSEs, and is at least 1% of an amount.
GAP_IN_RMSES, LEAST_RELATIVE_GAP, MORE_ERROR, LESS_AUC = 0.1, 0.01, 0.5, 0.05
# Any model has some uneven groups, so a group's gap must be this many times as large, and at least this share
# of an amount. The IAAO's Standard on Ratio Studies allows a group of properties the same 5%.
GROUP_FACTOR, LEAST_GROUP_GAP = 2, 0.05
FALSE_ALARMS = 0.01  # The chance of any finding where there is none, divided among the comparisons.
FEWEST_COMPARISONS = 10
LEAST_SHARE_GAP = 0.03  # A quantile's gap is a share of the rows.
MOST_TIED = 0.05  # Where more outcomes share one value, even a true quantile misses its share.


class Weakness(NamedTuple):
    """`size` is its certain part, over what is worth mentioning, times the root of its share of the rows."""

    size: float
    measure: Measure
    column: str | None = None  # None for all the held-out rows
    group: str | None = None


def outcomes_of(predicted: Responses, test: Dataset, holdout: Holdout) -> tuple[Outcomes, Ints]:
    """The held-out rows, and their order from the lowest prediction to the highest."""
    weights = np.ones(len(test)) if test.weights is None else test.weights
    rows = Outcomes(np.asarray(test.y, np.float64), predicted.values, weights, holdout.groups(test))
    return rows, np.argsort(predicted.values)


@dataclass(frozen=True, eq=False)
class _Yardstick:
    """One model's figures on all the held-out rows, against which a group is judged."""

    rows: Outcomes
    order: Ints
    measures: Measures
    dispersion: float
    gap: Estimate
    error: float
    auc: float
    least_gap: float
    least_error: float

    @classmethod
    def of(cls, rows: Outcomes, order: Ints, measures: Measures) -> Self:
        everyone, dispersion = rows.take(order), measures.dispersion(rows)
        error = estimates.root_mean_square(everyone).value
        least = GAP_IN_RMSES * error / (float(rows.shares @ rows.actual) if measures.kind == "amount" else 1)
        least = max(least, LEAST_RELATIVE_GAP if measures.is_amount else 1e-9 * np.abs(rows.actual).max())
        least_gap = np.inf if measures.kind == "score" else least
        if measures.quantile is not None:
            tied = np.unique(rows.actual, return_counts=True)[1].max() / len(rows.actual)
            least_gap = LEAST_SHARE_GAP if tied <= MOST_TIED else np.inf
        auc = estimates.area_under_curve(everyone).value if measures.is_yes_no else np.nan
        gap = measures.gap(everyone, dispersion)
        return cls(rows, order, measures, dispersion, gap, error, auc, least_gap, least)

    @property
    def overall(self) -> Weakness:
        """The gap that all the rows share. Its size is 0 if it is slight, or within chance."""
        is_large = abs(self.gap.value) >= self.least_gap
        return Weakness(abs(self.gap.beyond(0)) / self.least_gap if is_large else 0.0, "gap")

    @cached_property
    def chances(self) -> Floats:
        """For each row, the share of yeses among all those with about its prediction."""
        found, ordered = np.empty(len(self.order)), self.rows.take(self.order)
        found[self.order] = isotonic_regression(ordered.actual, weights=ordered.weights).x
        return found

    def weakness(self, members: Ints, kind: str) -> Weakness:
        """A group's worst. Its size is 0 if it has none."""
        share = len(members) / len(self.order)
        sizes = self._sizes(members, kind)
        found = (Weakness(size * np.sqrt(share), measure) for size, measure in sizes if size > 0)
        return max(found, default=Weakness(0.0, "gap"))

    def _sizes(self, members: Ints, kind: str) -> Iterator[tuple[float, Measure]]:
        measures, group = self.measures, self.rows.take(members)
        if measures.is_small(group):
            return
        gap, usual = measures.gap(group, self.dispersion), self.gap.value if self.overall.size else 0.0
        least = max(GROUP_FACTOR * self.least_gap, LEAST_GROUP_GAP if measures.is_amount else 0.0)
        # A large group pulls the overall figure towards its own, so it is set against the rest.
        rest, apart = 1 - len(members) / len(self.order), gap.value - self.gap.value
        if abs(gap.value) >= abs(usual) + least / 2 and np.sign(gap.value) * apart >= rest * least > 0:
            margin = (gap.value - gap.low if apart > 0 else gap.high - gap.value) * np.sqrt(rest)
            yield (min(abs(apart), abs(gap.value)) - margin) / self.least_gap, "gap"
        # Any model ranks less well within a narrow band, and misses by more where the amounts are larger.
        if measures.is_yes_no and kind != "bands":
            own = estimates.area_under_curve(group)
            # So it does within one level of a strong feature, where the rows' chances are much alike.
            due = min(self.auc, estimates.expected_area(group, self.chances[members]))
            if own.value <= due - LESS_AUC:
                yield -own.beyond(due) / LESS_AUC, "auc"
        elif measures.kind == "logged" or kind == "periods":
            own = estimates.root_mean_square(group)
            if own.value >= max(self.error * (1 + MORE_ERROR), self.least_error):
                yield own.beyond(self.error) / self.error / MORE_ERROR, "error"


def worst_weakness(
    predicted: Responses, test: Dataset, holdout: Holdout, measures: Measures, time_column: str | None
) -> Weakness | None:
    """Intervals widen with the number of comparisons (Bonferroni), so that chance alone rarely yields one."""
    rows, order = outcomes_of(predicted, test, holdout)
    if measures.is_small(rows):
        return None

    def large_groups(name: str) -> list[tuple[Grouping, str, Ints]]:
        # A column that was left out for giving the answer away is as good as the target itself.
        if name not in (*test.features, time_column) and gives_away(cells_of(test, name), test):
            return []
        grouping = group_rows(test, name, None, name == time_column)
        named = zip(grouping.names, grouping.members(order), strict=True)
        return [(grouping, group, members) for group, members in named if len(members) >= SMALL]

    columns = list(dict.fromkeys(filter(None, (time_column, *group_columns(test)))))
    by_column = run_tasks(large_groups, columns)
    level = 1 - FALSE_ALARMS / max(1 + 2 * sum(map(len, by_column)), FEWEST_COMPARISONS)
    yardstick = _Yardstick.of(rows._replace(level=level), order, measures)

    def weaknesses(groups: list[tuple[Grouping, str, Ints]]) -> Iterator[Weakness]:
        for grouping, group, members in groups:
            found = yardstick.weakness(members, grouping.kind)
            yield found._replace(column=grouping.quantity.name, group=group)

    found = [each for some in run_tasks(lambda groups: [*weaknesses(groups)], by_column) for each in some]
    worst = max(yardstick.overall, *found, Weakness(0.0, "gap"), key=lambda each: each.size)
    return worst if worst.size else None


def furthest_off(
    grouping: Grouping, predicted: Responses, test: Dataset, holdout: Holdout, measures: Measures
) -> Ints:
    """The groups' places, by the part of their gap that chance cannot explain, and then by all of it."""
    rows, order = outcomes_of(predicted, test, holdout)
    dispersion = measures.dispersion(rows)

    def badness(members: Ints) -> tuple[float, float]:
        if len(members) < FEWEST_ROWS:
            return 0.0, -np.inf
        if measures.kind == "score":  # It has no gap, so the lowest AUC leads.
            return 0.0, -np.nan_to_num(estimates.area_under_curve(rows.take(members)).value, nan=1.0)
        gap = measures.gap(rows.take(members), dispersion)
        return abs(gap.beyond(0)), abs(gap.value)

    certain, whole = np.reshape([badness(members) for members in grouping.members(order)], (-1, 2)).T
    return np.lexsort((-whole, -certain))
