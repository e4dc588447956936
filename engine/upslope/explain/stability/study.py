"""Both models' figures on the held-out rows by group, and how those rows differ from the training rows.

As in `comparison`, each step runs as `call(function, *arguments)` for one model.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from upslope.arrays import Floats, Ints
from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.data.spread import sample_rows
from upslope.experiment.labels import ModelLabel
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.pair.comparison import Responses, responses
from upslope.explain.stability.groups import MOST_GROUPS, Grouping, Period, group_rows, is_date
from upslope.explain.stability.measures import Figures, Measures
from upslope.explain.stability.weakness import Weakness, furthest_off, outcomes_of, worst_weakness
from upslope.kernels.parallel import run_tasks
from upslope.model.estimator import Model
from upslope.model.schema import Column

BINS, MOST_LEVELS = 10, 20
SOME, MUCH = 0.1, 0.25  # The customary marks of a shift.
EMPTY_BIN = 0.5  # Rows, since the logarithm of none is infinite.
_CHANCE = 0.01


class Shift(NamedTuple):
    """One column's PSI in all the later rows, and then in each of their periods."""

    psi: Floats
    chance: Floats  # that so few rows would differ as much if nothing had changed
    tells_time: bool  # whether each period has one value of it, like a year of sale

    @property
    def marked(self) -> Floats:
        """The PSI where it counts as a shift, and 0 elsewhere."""
        return self.marked_among(1)

    def marked_among(self, n_comparisons: int) -> Floats:
        """`marked`, allowing for the largest of many shifts having been picked (Bonferroni)."""
        return np.where((self.chance < _CHANCE / n_comparisons) & (self.psi >= SOME), self.psi, 0.0)


def shift_of(before: "pd.Series[Any]", after: "pd.Series[Any]", periods: Ints, n_periods: int) -> Shift:
    """`periods` gives each later row's, or -1. Every row counts alike."""
    baseline, bins = _binned(before, after)
    size = len(baseline)
    counts = np.bincount((periods.astype(np.intp) + 1) * size + bins, minlength=(n_periods + 1) * size)
    counts = counts.reshape(-1, size)
    counts[0] = counts.sum(axis=0)
    used = (baseline > 0) | (counts > 0)
    rows = counts.sum(axis=1)
    old, new = np.maximum(baseline, EMPTY_BIN) / len(before), np.maximum(counts, EMPTY_BIN) / rows[:, None]
    psi = np.where(used, (new - old) * np.log(new / old), 0).sum(axis=1)
    # A G-test. The PSI itself is near chi-squared only with many rows in every bin.
    g = 2 * (_log_likelihood(baseline) + _log_likelihood(counts) - _log_likelihood(baseline + counts))
    chance = chdtrc(np.maximum(used.sum(axis=1) - 1, 1), np.maximum(g, 0))
    one_value = n_periods > 0 and bool(np.all(np.count_nonzero(counts[1:], axis=1) == 1))
    return Shift(psi, chance, one_value)


def _log_likelihood(counts: Ints) -> Floats:
    return xlogy(counts, counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1)


def _binned(before: "pd.Series[Any]", after: "pd.Series[Any]") -> tuple[Ints, Ints]:
    """The earlier rows' count in each bin, and each later row's bin. The last bin is for missing values."""
    if isinstance(before.dtype, pd.CategoricalDtype):
        size = len(before.cat.categories)
        counts = np.bincount(before.cat.codes.to_numpy(np.intp) + 1, minlength=size + 1)
        places = np.full(size + 1, MOST_LEVELS + 1)
        places[1:] = np.minimum(np.argsort(np.argsort(-counts[1:], kind="stable")), MOST_LEVELS)
        baseline = np.bincount(places, counts).astype(np.intp)
        return baseline, places[after.cat.codes.to_numpy(np.intp) + 1]
    old, new = (Column.infer("", values).encode(values) for values in (before, after))
    ordered = np.sort(old[~np.isnan(old)])
    deciles = ordered[-(-len(ordered) * np.arange(1, BINS) // BINS) - 1] if len(ordered) else ordered
    # A bin includes the decile that ends it. A value at several deciles gets a bin to itself.
    edges = np.union1d(deciles, np.nextafter(deciles[1:][np.diff(deciles) == 0], -np.inf))
    ends = np.append(np.searchsorted(ordered, edges, side="right"), [len(ordered), len(old)])
    return np.diff(ends, prepend=0), np.where(np.isnan(new), len(edges) + 1, np.searchsorted(edges, new))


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


def can_drift(pair: Pair) -> bool:
    """Rows that are held out at random differ from the training rows only by chance."""
    return pair.experiment.holdout.by != "random"


def grouping_by(
    pair: Pair, column: str | None, period: Period | None = None, call: Call = directly
) -> Grouping | None:
    return (
        None if column is None else call(group_rows, pair.test, column, period, column == time_column(pair))
    )


def study_by(pair: Pair, column: str | None, period: Period | None = None, call: Call = directly) -> Study:
    """Levels without an order come worst first. Raises `InputError` if a period makes too many groups."""
    grouping, measures = grouping_by(pair, column, period, call), Measures.of(pair)
    if grouping and grouping.kind == "levels":
        predicted = call(responses, pair.models[pair.subject_first[0]], pair.test)
        shared = predicted, pair.test, pair.experiment.holdout, measures
        grouping = call(_ranked, grouping, *shared, call(worst_weakness, *shared, time_column(pair)))
    return study_of(pair, grouping, measures, call)


def study_of(pair: Pair, grouping: Grouping | None, measures: Measures, call: Call = directly) -> Study:
    rows = pair.test, pair.experiment.holdout, grouping, measures
    figures = {
        label: call(_figures, call(responses, model, pair.test), *rows)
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


def _ranked(
    grouping: Grouping,
    predicted: Responses,
    test: Dataset,
    holdout: Holdout,
    measures: Measures,
    worst: Weakness | None,
) -> Grouping:
    """The group of the lead finding comes first, if it is among them."""
    column = grouping.quantity.name
    if test.roles[column].role == "ordered" and len(grouping.names) <= MOST_GROUPS:
        return grouping
    places = furthest_off(grouping, predicted, test, holdout, measures)
    if worst and worst.column == column:
        lead = grouping.names.index(str(worst.group))
        places = np.append(lead, places[places != lead])
    return grouping.ranked(places)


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
