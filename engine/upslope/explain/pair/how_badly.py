"""How badly a pair's models break its signs, in real units, at the experiment's tolerance and cut-off."""

from collections.abc import Sequence

import numpy as np

from upslope.data.dataset import Dataset
from upslope.data.spread import sample_rows
from upslope.data.units import Quantity
from upslope.experiment.opening import chosen_tolerance, cutoff
from upslope.experiment.pair import Call, Pair, directly
from upslope.explain.violations.falls import Falls, Severity, falls_of, usual_tolerance
from upslope.model.estimator import Model
from upslope.model.signs import Sign

_TOLERANCE_ROWS = 1000


def tolerance(pair: Pair, call: Call = directly) -> float:
    """The default follows the reference's predictions, so that it stays put when a sign changes."""
    chosen = chosen_tolerance(pair.experiment)
    return call(_usual_tolerance, pair.reference, pair.train, pair.response) if chosen is None else chosen


def severity_of(
    pair: Pair, model: Model, broken: Sequence[str], rows: Dataset, most_rows: int, call: Call = directly
) -> Severity:
    """On a sample of `rows`: the worst that any of the `broken` features' signs does to each."""
    limits = tolerance(pair, call), cutoff(pair)
    if not broken:
        return Severity.none(*limits, min(most_rows, len(rows)))
    found = [call(_falls, model, rows, most_rows, name, pair.sign(name), pair.response) for name in broken]
    return Falls.worst_of(found).judged(*limits)


def sample_of(rows: Dataset, most: int) -> Dataset:
    return rows.take(np.sort(sample_rows(len(rows), most, rows.weights)))


def _falls(model: Model, rows: Dataset, most_rows: int, feature: str, sign: Sign, unit: Quantity) -> Falls:
    sample = sample_of(rows, most_rows)
    return falls_of(model, model.encode(sample.X), model.schema_.index(feature), sign, sample.weights, unit)


def _usual_tolerance(model: Model, train: Dataset, unit: Quantity) -> float:
    return usual_tolerance(unit.real(model.response(model.encode(sample_of(train, _TOLERANCE_ROWS).X))))
