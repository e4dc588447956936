"""Noise or signal: California's house values from income alone."""

import numpy as np

from upslope.arrays import Ints
from upslope.charts.curves import Look
from upslope.data.presets import CALIFORNIA
from upslope.experiment.labels import UNCONSTRAINED
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, directly, fit_pair
from upslope.explain.pair.comparison import both_curves
from upslope.explain.words.phrases import counted
from upslope.lessons.charts import pair_figure
from upslope.lessons.scene import Fact, Lesson, Scene, cost_fact, cost_sentence, difference, only

LESSON = Lesson(
    "Noise or signal",
    "Is that dip noise or signal?",
    "Do richer districts ever have cheaper houses, or has the model learned noise? Real data can only hint. "
    "In a simulation you know the truth, so you can see when a sign helps.",
    "If the truth only rises, a sign filters out noise, and it matters most when data are few and noisy. If "
    "the truth turns down, no amount of data will get a constrained model there.",
)
FEATURE = "MedInc"


def scene(call: Call = directly) -> Scene:
    """Raises `Unreachable` if the table must be downloaded and cannot be."""
    opening, table = call(open_named, CALIFORNIA.name)
    settings = {"model": "boosting", "boosting": {"cross_validate": True}, "signs": {FEATURE: 1}}
    pair = fit_pair(only(opening, FEATURE).edit(**settings), table, call)
    constrained, unconstrained = (_dips(curves.moves[0]) for curves in both_curves(pair, FEATURE, call))
    cost = difference(pair, call)
    facts = [
        Fact(counted(unconstrained, "dip"), "in the unconstrained curve", UNCONSTRAINED),
        cost_fact(cost),
    ]
    finding = (
        f"Five-fold cross-validation stopped boosting at {counted(pair.reference.n_estimators_, 'tree')} "
        f"without the sign and {pair.constrained.n_estimators_:,} with it, which leaves "
        f"{counted(constrained, 'dip') if constrained else 'no dip'}. {cost_sentence(cost)}"
    )
    if unconstrained and not cost.is_cost:
        finding += " So nothing shows that the dips are more than noise."
    caption = (
        f"House values in {len(pair.train):,} districts, predicted from income alone. Red is where a richer "
        "district gets a lower value."
    )
    figure = pair_figure(pair, FEATURE, Look(side_by_side=True, individual=False, trimmed=False), call)
    return Scene(pair.experiment, table, FEATURE, figure, caption, facts, finding)


def _dips(moves: Ints) -> int:
    """Falls that no rise comes between count as one."""
    falling = moves[moves != 0] < 0
    return int(np.count_nonzero(np.diff(falling.astype(int), prepend=0) > 0))
