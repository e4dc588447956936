"""Signs against an order, on the SVM's simulated example."""

import numpy as np

from upslope.charts.svm import weights_figure
from upslope.data.presets import SIMULATED
from upslope.experiment.labels import CONSTRAINED
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, directly, fit_pair
from upslope.explain.metrics import SCORE_ACCURACY
from upslope.explain.pair import svm
from upslope.explain.pair.comparison import held_out_responses
from upslope.explain.words.phrases import joined
from upslope.lessons.scene import Fact, Lesson, Scene

LESSON = Lesson(
    "Signs against order",
    "A sign is not an order",
    "A linear SVM adds up its features, each times a weight. “Monotonic” can mean two things here: that no "
    "weight is negative, or that the weights fall in a given order.",
    "Only a sign promises that more of a feature never lowers the score. An order ranks the weights and says "
    "nothing about direction, and a wrong one drags useful and useless features together.",
)
CONSTRAINTS = {"signs": "Signs: every weight ↑", "order": "Order: decreasing", "both": "Both"}


def scene(constraint: str, call: Call = directly) -> Scene:
    opening, table = call(open_named, SIMULATED.name)
    features = opening.features
    experiment = opening.edit(
        model="svm",
        signs={} if constraint == "order" else dict.fromkeys(features, 1),
        svm=opening.svm.edit(order=() if constraint == "signs" else features[::-1]),
    )
    pair = fit_pair(experiment, table, call)
    weights, y = svm.both_weights(pair), np.asarray(pair.test.y)
    facts = [
        Fact(f"{SCORE_ACCURACY(y, scores):.1%}", f"held-out accuracy, {model.word}", model)
        for model, scores in reversed(held_out_responses(pair, call).items())
    ]
    negative = [weight.label for weight in weights[CONSTRAINED] if weight.standardised < 0]
    finding = (
        f"The constrained score still falls as {joined(negative)} {'rise' if negative[1:] else 'rises'}."
        if negative
        else "No constrained weight is negative, so the score never falls as a feature rises."
    )
    caption = "A bar to the right raises the score. A constraint binds (◆) when the data push against it."
    if experiment.active_order:
        caption += f" The order is {svm.order_in_words(pair)}."
    feature = negative[0] if negative else SIMULATED.feature
    return Scene(
        experiment, table, feature, weights_figure(weights), caption, facts, f"{svm.verdict(pair)} {finding}"
    )
