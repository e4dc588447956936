"""Both models' curves for the row of a counterexample."""

from typing import NamedTuple

from upslope.data.spread import Spread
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
    spread = spread_of(pair.train, feature).reaching(first.column, inputs[:, index])
    return CounterexampleCurves(first, second, spread)
