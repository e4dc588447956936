"""The 80% interval round a pair's constrained prediction, and how often it held on the held-out rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from upslope.arrays import Floats
from upslope.data.dataset import Dataset
from upslope.data.split import Holdout
from upslope.data.spread import power_of_ten
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.recipe import emptied
from upslope.explain.words import percent
from upslope.model.estimator import Model
from upslope.model.signs import Sign, without_bends
from upslope.trees.boosted.interval import COVERAGE, Interval

MOST_ROWS = 50_000
NAME = f"{COVERAGE:.0%} interval"


class PairInterval(NamedTuple):
    interval: Interval
    inside: Model | None  # The ends are widened to hold this model's prediction.
    coverage: float = np.nan  # on the held-out rows

    def ends(self, matrix: Floats) -> Floats:
        """(2, rows), as the model's response."""
        low, high = self.interval.ends(matrix)
        if self.inside is None:
            return np.array([low, high])
        predicted = self.inside.response(matrix)
        return np.array([np.minimum(low, predicted), np.maximum(high, predicted)])


def interval_of(pair: Pair, call: Call = directly) -> PairInterval | None:
    """None for a yes/no target, for the SVM, and for too few rows."""
    if pair.dataset.classes or pair.experiment.kind.gives_score:
        return None
    experiment, signs = pair.experiment, without_bends(pair.signs)
    interval = call(_fitted, pair.train.unlabelled, experiment.holdout, signs, experiment.withheld)
    if interval is None:
        return None
    level = experiment.quantile or 0.5
    found = PairInterval(interval, pair.constrained if abs(2 * level - 1) <= COVERAGE else None)
    return found._replace(coverage=call(_coverage, found, pair.test.unlabelled))


def ends_in_words(pair: Pair, found: PairInterval, matrix: Floats) -> str:
    """For one encoded row. The ends are rounded outwards, to about a hundredth of their distance."""
    low, high = pair.real(found.ends(matrix)[:, 0])
    if 0 < high - low < np.inf:
        step = power_of_ten(high - low) / 100
        low, high = np.floor(low / step) * step, np.ceil(high / step) * step
    return " to ".join(pair.response.format(end, 12 if high > low else 4) for end in (low, high))


def coverage_in_words(pair: Pair, found: PairInterval) -> str:
    rows = f"{len(pair.test):,} held-out {pair.experiment.rows_called}"
    weighed = "" if pair.test.weights is None else ", by weight"
    held = f"It holds the real value for {percent(found.coverage)} of the {rows}{weighed}."
    if any(sign.bend for sign in pair.signs.values()):
        return f"{held} Both ends keep the rules' directions, but not their diminishing or growing returns."
    return f"{held} Both ends obey the rules." if pair.signs else held


def _fitted(
    train: Dataset, holdout: Holdout, signs: Mapping[str, Sign], withheld: tuple[str, ...]
) -> Interval | None:
    if len(train) > MOST_ROWS:
        train = train.take(np.sort(np.random.default_rng(0).choice(len(train), MOST_ROWS, replace=False)))
    y, origins = np.asarray(train.y, np.float64), holdout.origins(train)
    return Interval.fit(emptied(train.X, withheld), y, train.weights, signs, train.codes, **origins)


def _coverage(found: PairInterval, test: Dataset) -> float:
    (low, high), y = found.ends(found.interval.models[0].encode(test.X)), test.y.to_numpy()
    return float(np.average((low <= y) & (y <= high), weights=test.weights))
