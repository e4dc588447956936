"""Both models' curves for the row of a counterexample."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from upslope.data.describe.spread import Spread
from upslope.experiment.pair import Pair
from upslope.explain.curves import Curves, trace
from upslope.explain.pair.comparison import spread_of
from upslope.explain.violations.counterexamples import Counterexample


class CounterexampleCurves(NamedTuple):
    constrained: Curves
    reference: Curves
    spread: Spread  # the training rows', with both ends of the move in view


def counterexample_curves(pair: Pair, feature: str, case: Counterexample) -> CounterexampleCurves:
    index, inputs = pair.dataset.features.index(feature), case.from_start[0]
    first, second = (trace(model, inputs[:1], index) for model in pair.models.values())
    ends, spread = inputs[:, index], spread_of(pair.train, feature)
    is_code = np.isin(ends, first.column.codes)
    spread = replace(
        spread, code_shares=dict.fromkeys(ends[is_code].tolist(), 0.0) | dict(spread.code_shares)
    )
    return CounterexampleCurves(first, second, _reaching(spread, ends[~is_code].min(), ends[~is_code].max()))


def _reaching(spread: Spread, low: float, high: float) -> Spread:
    values = np.union1d(spread.values, [low, high])
    shares = np.zeros(len(values))
    shares[values.searchsorted(spread.values)] = spread.shares
    return replace(
        spread, values=values, shares=shares, low=min(spread.low, low), high=max(spread.high, high)
    )
