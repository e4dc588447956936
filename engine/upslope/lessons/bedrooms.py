"""When a sign is wrong: bedrooms, with and without the living area held fixed."""

import numpy as np

from upslope.charts.curves import Look
from upslope.data.presets import KING_COUNTY
from upslope.experiment.labels import UNCONSTRAINED
from upslope.experiment.opening import open_named
from upslope.experiment.pair import Call, directly, fit_pair
from upslope.explain.advising import advice_for, evidence_text
from upslope.explain.pair.comparison import both_curves
from upslope.explain.words.phrases import counted
from upslope.lessons.charts import pair_figure
from upslope.lessons.scene import USUAL, Fact, Lesson, Scene, cost_fact, cost_sentence, difference, only

LESSON = Lesson(
    "When a sign is wrong",
    "More bedrooms, a higher price?",
    "It sounds obvious, so we give bedrooms the sign ↑. But let the model see the living area too, and an "
    "extra bedroom means smaller rooms, not a bigger house.",
    "A sign is a claim about one feature with all the others held fixed, not about a correlation. The model "
    "obeys a wrong sign as faithfully as a right one, so check it on Audit first.",
)
FEATURE = "bedrooms"
SEEN = {"alone": "Bedrooms alone", "area": "With living area", "all": "With every feature"}
_OTHERS = {"alone": (), "area": ("sqft_living",), "all": KING_COUNTY.roles.features}


def scene(seen: str, call: Call = directly) -> Scene:
    opening, table = call(open_named, KING_COUNTY.name)
    boosted = opening.edit(model="boosting", boosting={"cross_validate": True}, signs={FEATURE: 1})
    experiment = only(boosted, FEATURE, *_OTHERS[seen])
    pair, alone = fit_pair(experiment, table, call), fit_pair(only(boosted, FEATURE), table, call)
    ends = np.quantile(pair.train.X[FEATURE], USUAL, method="nearest")
    fewer, more = pair.real(both_curves(pair, FEATURE, call)[1].at(ends))
    change, cost = f"{more / fewer - 1:+.0%}".replace("-", "−"), difference(pair, call)
    facts = [
        Fact(change, f"in price from {ends[0]:g} to {ends[1]:g} bedrooms, unconstrained", UNCONSTRAINED),
        cost_fact(cost),
    ]
    advice = advice_for(experiment, pair.train, call)
    finding = f"Audit says: “{evidence_text(pair.train, advice, FEATURE)[0]}” {cost_sentence(cost)}"
    caption = (
        f"Boosting on {counted(len(experiment.features), 'feature')}, averaged over sampled houses (PDP). "
        "Red marks any place where one more bedroom lowers the price."
    )
    figure, widest = (pair_figure(each, FEATURE, Look(individual=False), call) for each in (pair, alone))
    figure.layout.yaxis.range = widest.layout.yaxis.range  # On one scale, a small effect looks small.
    return Scene(experiment, table, FEATURE, figure, caption, facts, finding)
