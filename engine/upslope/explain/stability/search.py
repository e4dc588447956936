"""The search through every feature's groups, and every period, for where a model does worst."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.explain.cost import LEVEL
from upslope.explain.pair.comparison import Responses
from upslope.explain.stability import estimates
from upslope.explain.stability.groups import Grouping, group_rows
from upslope.explain.stability.measures import Measure, Measures
from upslope.explain.stability.study import outcomes_of
from upslope.kernels.parallel import run_tasks

# What is large enough to mention. A gap counts in the model's RMSEs, and is at least 1% of an amount.
GAP_IN_RMSES, LEAST_RELATIVE_GAP, MORE_ERROR, LESS_AUC = 0.1, 0.01, 0.5, 0.05
LEAST_SHARE_GAP = 0.03  # A quantile's gap is a share of the rows.
MOST_TIED = 0.05  # Where more outcomes share one value, even a true quantile misses its share.


class Weakness(NamedTuple):
    """`size` is its certain part, over what is worth mentioning, times the root of its share of the rows."""

    size: float
    measure: Measure
    column: str | None  # None for all the held-out rows
    place: int  # in a study's figures, where 0 is all the rows


def worst_weakness(
    predicted: Responses, test: Dataset, holdout: Holdout, measures: Measures, time_column: str | None
) -> Weakness | None:
    """Intervals widen with the number of comparisons (Bonferroni), so that chance alone rarely yields one."""
    columns = list(dict.fromkeys(filter(None, (time_column, *test.features))))
    groupings = run_tasks(lambda name: group_rows(test, name, None, name == time_column), columns)
    rows, order = outcomes_of(predicted, test, holdout)
    rows = rows._replace(level=1 - (1 - LEVEL) / (1 + 2 * sum(len(each.names) for each in groupings)))
    everyone, dispersion = rows.take(order), measures.dispersion(rows)
    if measures.is_small(everyone):
        return None

    error = estimates.root_mean_square(everyone).value
    least_gap = GAP_IN_RMSES * error / (float(rows.shares @ rows.actual) if measures.kind == "amount" else 1)
    least_gap = max(least_gap, LEAST_RELATIVE_GAP if measures.is_amount else 1e-9 * np.abs(rows.actual).max())
    least_error = least_gap
    if measures.quantile is not None:
        tied = np.unique(rows.actual, return_counts=True)[1].max() / len(rows.actual)
        least_gap = LEAST_SHARE_GAP if tied <= MOST_TIED else np.inf
    auc = estimates.area_under_curve(everyone).value if measures.is_yes_no else np.nan
    found, usual_gap = [], 0.0
    if measures.kind != "score" and abs((gap := measures.gap(everyone, dispersion)).value) >= least_gap:
        found.append(Weakness(abs(gap.beyond(0)) / least_gap, "gap", None, 0))
        usual_gap = gap.value if gap.beyond(0) else 0.0

    def sizes(group: estimates.Outcomes, kind: str) -> Iterator[tuple[Measure, float]]:
        if measures.kind != "score":
            gap = measures.gap(group, dispersion)
            if abs(gap.value) >= abs(usual_gap) + least_gap:
                yield "gap", min(abs(gap.beyond(usual_gap)), abs(gap.beyond(0))) / least_gap
        # Any model ranks less well within a narrow band, and misses by more where the amounts are larger.
        if measures.is_yes_no and kind != "bands":
            own = estimates.area_under_curve(group)
            if own.value <= auc - LESS_AUC:
                yield "auc", -own.beyond(auc) / LESS_AUC
        elif measures.kind == "logged" or kind == "periods":
            own = estimates.root_mean_square(group)
            if own.value >= max(error * (1 + MORE_ERROR), least_error):
                yield "error", own.beyond(error) / error / MORE_ERROR

    def weaknesses(grouping: Grouping) -> list[Weakness]:
        groups = enumerate(map(rows.take, grouping.members(order)), 1)
        return [
            Weakness(size * np.sqrt(len(group.actual) / len(test)), measure, grouping.quantity.name, place)
            for place, group in groups
            if not measures.is_small(group)
            for measure, size in sizes(group, grouping.kind)
        ]

    found += [each for some in run_tasks(weaknesses, groupings) for each in some]
    return max((each for each in found if each.size > 0), key=lambda each: each.size, default=None)
