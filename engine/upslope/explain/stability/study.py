"""Both models' figures on the held-out rows by group, and how those rows differ from the training rows.

As in `comparison`, each step runs as `call(function, *arguments)` for one model.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from upslope.arrays import Ints
from upslope.data.dataset import Dataset
from upslope.data.describe.sampling import sample_rows
from upslope.data.split import Holdout
from upslope.experiment.labels import ModelLabel
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.pair.comparison import Responses, responses
from upslope.explain.stability.drift import Shift, shift_of
from upslope.explain.stability.estimates import Outcomes
from upslope.explain.stability.groups import Grouping, Period, group_rows, is_date
from upslope.explain.stability.measures import Figures, Measures
from upslope.kernels.parallel import run_tasks
from upslope.model.estimator import Model

SCORED_ROWS = 50_000  # The training rows' scores are those of a sample, which moves a PSI by about 0.0002.


@dataclass(frozen=True)
class Study:
    """For each model, the figures of all the held-out rows, and then those of each group."""

    grouping: Grouping | None
    measures: Measures
    figures: dict[ModelLabel, list[Figures]]


class Drift(NamedTuple):
    """Without periods, each shift is that of all the held-out rows alone."""

    periods: Grouping | None
    scores: dict[ModelLabel, Shift]
    features: dict[str, Shift]


def time_column(pair: Pair) -> str | None:
    """The column whose latest values were held out, or else the first that holds dates."""
    holdout, test = pair.experiment.holdout, pair.test
    if holdout.by == "date" and holdout.column in test.table.frame:
        return holdout.column
    names = (column.name for column in test.roles.columns if column.name in test.table.frame)
    return next((name for name in names if is_date(test, name)), None)


def grouping_by(
    pair: Pair, column: str | None, period: Period | None = None, call: Call = directly
) -> Grouping | None:
    return (
        None if column is None else call(group_rows, pair.test, column, period, column == time_column(pair))
    )


def study_by(pair: Pair, column: str | None, period: Period | None = None, call: Call = directly) -> Study:
    """Raises `InputError` if the period would make too many groups."""
    grouping, measures = grouping_by(pair, column, period, call), Measures.of(pair)
    shared = pair.test, pair.experiment.holdout, grouping, measures
    figures = {
        label: call(_figures, call(responses, model, pair.test), *shared)
        for label, model in pair.models.items()
    }
    return Study(grouping, measures, figures)


def drift_of(pair: Pair, column: str | None, period: Period | None = None, call: Call = directly) -> Drift:
    """From the training rows to the held-out rows of each period of a time column."""
    periods = grouping_by(pair, column, period, call)
    scores = {
        label: call(_score_shift, model, pair.train, call(responses, model, pair.test), periods)
        for label, model in pair.models.items()
    }
    return Drift(periods, scores, call(_feature_shifts, pair.train, pair.test, periods))


def outcomes_of(predicted: Responses, test: Dataset, holdout: Holdout) -> tuple[Outcomes, Ints]:
    """The held-out rows, and their order from the lowest prediction to the highest."""
    weights = np.ones(len(test)) if test.weights is None else test.weights
    rows = Outcomes(np.asarray(test.y, np.float64), predicted.values, weights, holdout.groups(test))
    return rows, np.argsort(predicted.values)


def _figures(
    predicted: Responses, test: Dataset, holdout: Holdout, grouping: Grouping | None, measures: Measures
) -> list[Figures]:
    rows, order = outcomes_of(predicted, test, holdout)
    dispersion = measures.dispersion(rows)
    groups = [order, *(grouping.members(order) if grouping else ())]
    return [measures.figures(rows.take(members), dispersion) for members in groups]


def _places(periods: Grouping | None, n_rows: int) -> tuple[Ints, int]:
    return (periods.codes, len(periods.names)) if periods else (np.full(n_rows, -1), 0)


def _score_shift(model: Model, train: Dataset, later: Responses, periods: Grouping | None) -> Shift:
    sample = train.take(np.sort(sample_rows(len(train), SCORED_ROWS)))
    before, after = (pd.Series(each.values) for each in (responses(model, sample), later))
    return shift_of(before, after, *_places(periods, len(after)))


def _feature_shifts(train: Dataset, test: Dataset, periods: Grouping | None) -> dict[str, Shift]:
    """Dates are left out: later rows always have later ones."""
    clock = periods.quantity.name if periods else None
    names = [name for name, each in train.quantities.items() if each.kind != "date" and name != clock]
    places, columns = _places(periods, len(test)), [(train.X[name], test.X[name]) for name in names]
    return dict(zip(names, run_tasks(lambda both: shift_of(*both, *places), columns), strict=True))
